// Package conninfo turns connection strings, the PG* variables, service files
// and password files into a Config, by libpq's grammar and precedence.
//
// No error from this package quotes a value from its input, since a slip of
// the keyboard can put a password anywhere.
package conninfo

import (
	"context"
	"crypto/tls"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A Setting is a server setting that a session starts with.
type Setting struct{ Name, Value string }

// A Host is one server to try.
type Host struct {
	// Name is a host name, an IP address or the directory of a Unix socket.
	Name string
	// Addr (hostaddr) is an IP address to dial in place of Name, which then
	// serves only for TLS and the password file.
	Addr string
	Port uint16
}

// Unix reports whether h is reached through a Unix socket.
func (h Host) Unix() bool {
	return h.Addr == "" && (filepath.IsAbs(h.Name) || strings.HasPrefix(h.Name, "/") || strings.HasPrefix(h.Name, "@"))
}

// DefaultIOTimeout is what parsing gives IOTimeout when nothing else does.
const DefaultIOTimeout = 30 * time.Second

// A Config holds every setting. Get one from Parse, which fills in the
// defaults, and then edit it freely. Each field is named after its key in
// docs/settings.md. A duration of zero means no limit, unless it says otherwise.
type Config struct {
	Hosts          []Host
	User, Database string
	Password       Secret
	PassFile       string // empty means ~/.pgpass

	// Settings are sent at start-up, so they survive a reset. They include
	// application_name and options.
	Settings []Setting

	PoolSize        int
	PoolMinSize     int           // -1 means PoolSize
	PoolWait        time.Duration // zero means no wait
	PoolMaxLifetime time.Duration
	PoolMaxIdleTime time.Duration // connections above PoolMinSize close after it
	PoolIdleCheck   time.Duration
	PoolReset       bool
	PoolShareReads  bool

	IOTimeout       time.Duration
	ConnectTimeout  time.Duration // for each address
	ListenKeepAlive time.Duration
	StatementCache  int

	TargetSessionAttrs string
	LoadBalanceHosts   string
	MinProtocolVersion string
	MaxProtocolVersion string // empty means MinProtocolVersion

	KeepAlives         bool
	KeepAlivesIdle     time.Duration // zero means 15s
	KeepAlivesInterval time.Duration // zero means 15s
	KeepAlivesCount    int           // zero means 9
	TCPUserTimeout     time.Duration
	RequirePeer        string

	SSLMode        string
	SSLNegotiation string
	// SSLRootCert, SSLCert, SSLKey and SSLCRL each hold a path or PEM text.
	// Empty means the file in ~/.postgresql, if there is one.
	SSLRootCert           string
	SSLCert               string
	SSLKey                Secret
	SSLCRL                string
	SSLCRLDir             string
	SSLPassword           Secret
	SSLCertMode           string
	SSLSNI                bool
	SSLMinProtocolVersion string
	SSLMaxProtocolVersion string
	SSLKeyLogFile         string

	RequireAuth                    string
	ChannelBinding                 string
	SCRAMMaxIterations             int
	SCRAMClientKey, SCRAMServerKey Secret // in base64

	// The OAuth fields are kept for an OAuthTokenFunc to use.
	OAuthIssuer, OAuthClientID, OAuthScope string
	OAuthClientSecret                      Secret

	// DialFunc opens every socket, those of cancel requests too. It is given
	// host names unresolved, and keepalives and tcp_user_timeout are up to it.
	DialFunc func(ctx context.Context, network, address string) (net.Conn, error)
	// TLSConfig makes TLS a must over TCP, whatever SSLMode says, and takes the
	// place of the certificate settings. ServerName defaults to the host's name.
	TLSConfig *tls.Config
	// PasswordFunc is called each time a server asks for a password, in place of
	// Password and PassFile. It must be safe for concurrent use.
	PasswordFunc func(ctx context.Context, host Host) (string, error)
	// OAuthTokenFunc is called each time a server asks for a bearer token. It
	// must be safe for concurrent use.
	OAuthTokenFunc func(ctx context.Context, host Host) (string, error)

	given map[string]bool // never written after Parse
}

// Given reports whether the string, the service file or the environment gave
// this key a value, under its own name or another driver's.
func (c *Config) Given(key string) bool { return c.given[key] }

// Clone returns a copy that can be edited without changing c. The two share
// TLSConfig, which crypto/tls forbids changing once it is in use.
func (c *Config) Clone() *Config {
	clone := *c
	clone.Hosts, clone.Settings = slices.Clone(c.Hosts), slices.Clone(c.Settings)
	return &clone
}
