package conn

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/pglean/pglean/wire"
)

// A Querier runs statements: a pool, a connection, a transaction or a tenant.
// Embed one to wrap it.
type Querier interface {
	// Exec runs a statement and discards its rows.
	Exec(ctx context.Context, sql string, args ...any) (Tag, error)
	// Query runs a statement and gives its rows to a Receiver. It is what One,
	// All, Each and Rows call.
	Query(ctx context.Context, rows Receiver, sql string, args ...any) (Tag, error)
	// Use calls fn with one connection, for work that needs the same session
	// throughout, as batches, COPY and scripts do.
	Use(ctx context.Context, fn func(*Conn) error) error
}

// A Lender, embedded in a Querier of type *Q, says that its Use lends a session
// for that one use: a batch is then all that the session runs before its reset.
type Lender[Q any] struct{}

// lendsForOneUse is false for a wrapper, which inherits the method but whose
// Use may do more with the session.
func (Lender[Q]) lendsForOneUse(q Querier) bool {
	_, unwrapped := any(q).(*Q)
	return unwrapped
}

// A Conn is a handle on one connection. It runs one statement at a time and
// refuses a second meanwhile. One that was lent to a callback gives [ErrClosed]
// once that callback has returned.
type Conn struct {
	s     *Session
	lease uint64
	ended atomic.Bool
}

// Exec runs a statement and discards its rows. With no arguments, sql may hold
// several statements, which run as one transaction unless they say otherwise.
func (c *Conn) Exec(ctx context.Context, sql string, args ...any) (Tag, error) {
	return c.Query(ctx, nil, sql, args...)
}

// Query runs a statement and gives its rows to rows.
func (c *Conn) Query(ctx context.Context, rows Receiver, sql string, args ...any) (Tag, error) {
	if c.s.connector.Observed(ctx) {
		return c.s.connector.Observe(ctx, Operation{Kind: KindStatement, SQL: sql}, func(ctx context.Context) (Tag, error) {
			return c.s.run(ctx, c, &Request{SQL: sql, Args: args, Rows: rows})
		})
	}
	return c.s.run(ctx, c, &Request{SQL: sql, Args: args, Rows: rows})
}

// Use calls fn with c.
func (c *Conn) Use(_ context.Context, fn func(*Conn) error) error { return fn(c) }

// do runs exchange as one observed call.
func (c *Conn) do(ctx context.Context, op Operation, exchange func(*Session) (Tag, error)) (Tag, error) {
	return c.s.connector.Observe(ctx, op, func(ctx context.Context) (tag Tag, err error) {
		err = c.hold(ctx, op.SQL, func(s *Session) (err error) {
			tag, err = exchange(s)
			return err
		})
		return tag, err
	})
}

// hold runs fn as one call.
func (c *Conn) hold(ctx context.Context, what string, fn func(*Session) error) error {
	if err := c.s.enter(ctx, c, what); err != nil {
		return err
	}
	defer c.s.leave()
	return fn(c.s)
}

// Ping checks that the server answers.
func (c *Conn) Ping(ctx context.Context) error {
	_, err := c.s.run(ctx, c, &Request{})
	return err
}

// InTransaction reports whether a transaction is open, whoever began it. It
// makes no round trip, and gives [ErrClosed] if the connection is closed.
func (c *Conn) InTransaction(ctx context.Context) (open bool, err error) {
	err = c.hold(ctx, "InTransaction", func(s *Session) error {
		open = s.inTransaction()
		if s.cause != nil {
			return s.admit()
		}
		return nil
	})
	return open, err
}

func (s *Session) inTransaction() bool {
	return s.server.status != wire.TxIdle || s.tx.depth.Load() > 0
}

// Timeout returns the longest that a read or write waits for bytes to move.
// Zero is no limit.
func (c *Conn) Timeout() time.Duration { return time.Duration(c.s.timeout.Load()) }

// SetTimeout changes what Timeout returns, at first io_timeout. A pool restores
// that when it takes the connection back.
func (c *Conn) SetTimeout(d time.Duration) {
	s := c.s
	s.mu.Lock()
	defer s.mu.Unlock()
	for state := s.state.Load(); s.usableLocked(c, state); state = s.state.Load() {
		if s.state.CompareAndSwap(state, state|flagUsed) {
			s.timeout.Store(int64(max(d, 0)))
			return
		}
	}
}

// Revive makes a new connection in place of one that a failure closed; the old
// session's state is gone. It does nothing to an open connection, and gives
// [ErrClosed] after Close.
func (c *Conn) Revive(ctx context.Context) error {
	return c.hold(ctx, "Revive", func(s *Session) error {
		if s.cause == nil && s.link.Pending() {
			s.try = try{}
			_ = s.finish(s.poll()) // the server may have closed it unnoticed
		}
		switch {
		case s.cause == nil:
			return nil
		case s.tx.depth.Load() > 0:
			return errors.New("pglean: a connection cannot be revived inside Tx, whose transaction is gone")
		}
		s.tx.clear()
		return s.dial(ctx)
	})
}

// Close closes the connection for good and tells the server. A statement that
// is running is cancelled. A pool replaces a connection closed this way. The
// error is always nil.
func (c *Conn) Close() error {
	s := c.s
	s.mu.Lock()
	usable := s.usableLocked(c, s.state.Load())
	if usable {
		s.state.Or(flagUsed)
	}
	s.mu.Unlock()
	if usable {
		s.Close()
	}
	return nil
}
