package conn

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pglean/pglean/internal/clock"
	"github.com/pglean/pglean/internal/dial"
	"github.com/pglean/pglean/types"
)

// A Connector opens sessions for one configuration and holds what they learn
// together: types, schema changes and whether a pooler is in the way.
type Connector struct {
	config *Config
	dialer *dial.Dialer
	// redial, set by a pool, paces a session's reconnect and marks it as pooled.
	redial Redial

	schema    atomic.Pointer[schema]
	poolers   sync.Map // address → bool
	sawPooler atomic.Bool
	// sawPrepare is set once a borrower has left a statement of SQL's PREPARE.
	sawPrepare atomic.Bool
}

// Redial calls dial until it works or the pool gives up. A pooled session uses
// it when its connection proves dead, for the given cause, before the borrower
// has run anything.
type Redial func(ctx context.Context, cause error, dial func(context.Context) error) error

// A schema stands for the database between two known changes.
type schema struct {
	catalog atomic.Pointer[catalog]
}

type catalog struct {
	types.Catalog
	expires clock.Time
}

// StatementLifetime bounds how long a change that nobody announced goes
// unnoticed: the server freezes a prepared statement's parameter types.
const StatementLifetime = time.Minute

// NewConnector checks and copies config. redial is nil except for a pool.
func NewConnector(config *Config, redial Redial) (*Connector, error) {
	config = config.Clone()
	if err := config.Validate(); err != nil {
		return nil, err
	}
	c := &Connector{config: config, dialer: dial.New(&config.Config), redial: redial}
	c.schemaChanged()
	return c, nil
}

// Config returns the Connector's own copy, which must not be changed.
func (c *Connector) Config() *Config { return c.config }

// SawPooler reports whether a session has found itself behind a pooler.
func (c *Connector) SawPooler() bool { return c.sawPooler.Load() }

// Connect opens a connection that belongs to no pool.
func (c *Connector) Connect(ctx context.Context) (*Conn, error) {
	s, err := c.Open(ctx)
	if err != nil {
		return nil, err
	}
	return s.Lend(), nil
}

// schemaChanged makes every session prepare its statements, and look up its
// types, again.
func (c *Connector) schemaChanged() { c.schema.Store(new(schema)) }

func (s *schema) types(now clock.Time) *catalog {
	current := s.catalog.Load()
	if current == nil || now > current.expires {
		current = &catalog{expires: clock.After(now, StatementLifetime)}
		s.catalog.Store(current)
	}
	return current
}
