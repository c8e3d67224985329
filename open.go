package pglean

import (
	"context"

	"github.com/pglean/pglean/conn"
	"github.com/pglean/pglean/pool"
)

// ParseConfig parses a connection string, a URI or keyword=value pairs, as libpq
// does: the PG* variables, service files and .pgpass apply.
func ParseConfig(connString string) (*Config, error) { return conn.ParseConfig(connString) }

// Open makes a pool and its connections. ctx bounds only the opening.
func Open(ctx context.Context, connString string) (*Pool, error) {
	config, err := ParseConfig(connString)
	if err != nil {
		return nil, err
	}
	return OpenConfig(ctx, config)
}

// OpenConfig is [Open] with a parsed configuration.
func OpenConfig(ctx context.Context, config *Config) (*Pool, error) { return pool.Open(ctx, config) }

// Connect makes one connection, outside any pool. ctx bounds only the connecting.
func Connect(ctx context.Context, connString string) (*Conn, error) {
	config, err := ParseConfig(connString)
	if err != nil {
		return nil, err
	}
	return ConnectConfig(ctx, config)
}

// ConnectConfig is [Connect] with a parsed configuration.
func ConnectConfig(ctx context.Context, config *Config) (*Conn, error) {
	connector, err := conn.NewConnector(config, nil)
	if err != nil {
		return nil, err
	}
	return connector.Connect(ctx)
}

// NewRegistry returns a registry, which keeps a pool for each connection string
// that it meets, within limits.
func NewRegistry(config RegistryConfig) *Registry { return pool.NewRegistry(config) }
