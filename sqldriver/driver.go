// Package sqldriver is pglean's driver for database/sql. Importing it registers
// the name "pglean":
//
//	db, err := sql.Open("pglean", connString)
//
// There database/sql owns the sessions, as it does with other drivers. [OpenDB]
// puts a *sql.DB on top of a pglean pool instead, for clean sessions and shared
// reads.
package sqldriver

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"math"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/conn"
	"github.com/pglean/pglean/conninfo"
)

func init() { sql.Register("pglean", Driver{}) }

// Driver is what is registered as "pglean". Register it again to give it a name
// that a tool insists on.
type Driver struct{}

// Open makes one connection.
func (d Driver) Open(connString string) (driver.Conn, error) {
	connector, err := d.OpenConnector(connString)
	if err != nil {
		return nil, err
	}
	return connector.Connect(context.Background())
}

// OpenConnector parses connString, and connects to nothing yet.
func (Driver) OpenConnector(connString string) (driver.Connector, error) {
	config, err := pglean.ParseConfig(connString)
	if err != nil {
		return nil, err
	}
	return NewConnector(config)
}

// NewConnector is sql.Open for a parsed configuration: give its result to
// sql.OpenDB. io_timeout is off unless the connection string gave it or
// IOTimeout was changed, since migrations and reports can be silent for long.
func NewConnector(config *pglean.Config) (driver.Connector, error) {
	if !config.Given("io_timeout") && config.IOTimeout == conninfo.DefaultIOTimeout {
		config = config.Clone()
		config.IOTimeout = 0
	}
	dialer, err := conn.NewConnector(config, nil)
	if err != nil {
		return nil, err
	}
	return connector{dialer: dialer}, nil
}

// OpenDB returns a *sql.DB that borrows its sessions from pool, whose limits
// apply. A sql.Conn or sql.Tx keeps one session for as long as it is held; any
// other call gets a clean one. Closing the DB leaves the pool open.
func OpenDB(pool *pglean.Pool) *sql.DB {
	db := sql.OpenDB(connector{pool: pool})
	db.SetMaxIdleConns(math.MaxUint16) // an idle one holds no session
	return db
}

// A connector has either a dialer or a pool.
type connector struct {
	dialer *conn.Connector
	pool   *pglean.Pool
}

func (connector) Driver() driver.Driver { return Driver{} }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	if c.pool != nil {
		return &connection{pool: c.pool}, nil
	}
	session, err := c.dialer.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &connection{session: session, idleCheck: c.dialer.Config().PoolIdleCheck}, nil
}

// Conn is what the callback of sql.Conn.Raw is given.
type Conn interface {
	// Use calls fn with the native connection, in the open transaction if there
	// is one. The handle ends when fn returns.
	Use(ctx context.Context, fn func(*pglean.Conn) error) error
}

// Use calls fn with the native connection beneath c, for COPY, batches and the
// generic query functions. It is a short way to write c.Raw with [Conn].
func Use(ctx context.Context, c *sql.Conn, fn func(*pglean.Conn) error) error {
	return c.Raw(func(raw any) error {
		ours, ok := raw.(Conn)
		if !ok {
			return fmt.Errorf("pglean: the connection is a %T, which belongs to another driver or wraps this one", raw)
		}
		return ours.Use(ctx, fn)
	})
}
