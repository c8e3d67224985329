package conn

import (
	"log/slog"

	"github.com/pglean/pglean/conninfo"
	"github.com/pglean/pglean/wire"
)

// Config is a parsed connection string and the settings that only code can
// give. Make one with [ParseConfig]. Constructors copy it.
type Config struct {
	conninfo.Config

	// Observer, if set, is handed every statement to run.
	Observer Observer
	// Logger takes a debug line per statement, and reports of slow waits and
	// lost connections. Nil means [slog.Default].
	Logger *slog.Logger
	// OnNotice, if set, is given the server's notices and warnings. It may run
	// on any goroutine and must not use the connection.
	OnNotice func(*wire.Error)
}

// ParseConfig parses a connection string in either of libpq's forms.
func ParseConfig(connString string) (*Config, error) {
	info, err := conninfo.Parse(connString)
	if err != nil {
		return nil, err
	}
	return &Config{Config: *info}, nil
}

// Clone returns a copy that shares nothing mutable with c.
func (c *Config) Clone() *Config {
	clone := *c
	clone.Config = *c.Config.Clone()
	return &clone
}

// Log returns the logger in force.
func (c *Config) Log() *slog.Logger {
	if c.Logger == nil {
		return slog.Default()
	}
	return c.Logger
}
