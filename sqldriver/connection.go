package sqldriver

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/conn"
	"github.com/pglean/pglean/internal/clock"
	"github.com/pglean/pglean/pool"
)

const (
	// peekAfter is how long a connection may be idle and still be presumed open.
	peekAfter = 100 * time.Microsecond
	// pingLimit bounds the check of one that has been idle for pool_idle_check.
	pingLimit = 5 * time.Second
)

var errLeftOpen = errors.New("pglean: the statement left a transaction open on a connection that any caller may get next, so it was rolled back; use BeginTx, or hold a sql.Conn")

// A connection is what database/sql pools. It either owns its session, or is
// virtual: it borrows one when it first needs it, and returns it when
// database/sql takes the connection back.
type connection struct {
	session *pglean.Conn // nil while a virtual connection has no loan

	pool *pglean.Pool // nil unless virtual
	loan pool.Loan
	uses int // calls on this loan

	idleCheck time.Duration
	idleSince clock.Time

	tx     *transaction
	copy   *copyStatement // a COPY that is taking rows
	caller callerMemo
	args   arguments
	rows   rows // reused once closed
}

var _ interface {
	Conn
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
	driver.Validator
} = (*connection)(nil)

// acquire makes sure that c has a session for one more call.
func (c *connection) acquire(ctx context.Context) (err error) {
	if c.session == nil {
		if c.loan, err = pool.Borrow(ctx, c.pool); err != nil {
			return err
		}
		c.session, c.uses = c.loan.Conn, 0
	}
	c.uses++
	return nil
}

func (c *connection) firstOnLoan() bool { return c.pool != nil && c.uses == 1 }

// report lets database/sql try another connection if this one is dead and
// nothing ran. For a loan's first call, the pool has tried that already.
func (c *connection) report(err error) error {
	if conn.NeverRan(err) && !c.firstOnLoan() {
		return fmt.Errorf("%w (%w)", err, driver.ErrBadConn)
	}
	return err
}

// IsValid is called as database/sql takes the connection back.
func (c *connection) IsValid() bool {
	c.abortCopy()
	if c.pool == nil {
		c.idleSince = clock.Now()
		return conn.Recycle(c.session)
	}
	if c.session != nil {
		c.session = nil
		c.loan.Return()
	}
	return true
}

// ResetSession keeps the session's settings, which migration tools rely on.
func (c *connection) ResetSession(ctx context.Context) error {
	if c.pool != nil {
		return nil
	}
	if idle := clock.Since(c.idleSince); c.idleCheck == 0 || idle < c.idleCheck {
		if idle > peekAfter && conn.NeverRan(conn.Peek(ctx, c.session)) {
			return driver.ErrBadConn
		}
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, pingLimit)
	defer cancel()
	if c.session.Ping(ctx) != nil {
		return driver.ErrBadConn
	}
	return nil
}

func (c *connection) Close() error {
	if c.pool != nil {
		c.IsValid()
		return nil
	}
	c.abortCopy()
	return c.session.Close()
}

func (c *connection) Ping(ctx context.Context) error {
	if err := c.acquire(ctx); err != nil {
		return err
	}
	err := c.session.Ping(ctx)
	if err != nil && ctx.Err() == nil && !c.firstOnLoan() && conn.NeverRan(conn.Peek(ctx, c.session)) {
		return fmt.Errorf("%w (%w)", err, driver.ErrBadConn) // a ping has no effect to repeat
	}
	return err
}

func (c *connection) Use(ctx context.Context, fn func(*pglean.Conn) error) error {
	if err := c.acquire(ctx); err != nil {
		return err
	}
	return conn.Sublet(c.session, fn)
}

func (c *connection) ExecContext(ctx context.Context, sql string, args []driver.NamedValue) (driver.Result, error) {
	return c.exec(ctx, sql, args, unknownOrigin)
}

func (c *connection) QueryContext(ctx context.Context, sql string, args []driver.NamedValue) (driver.Rows, error) {
	return c.query(ctx, sql, args, unknownOrigin)
}

func (c *connection) exec(ctx context.Context, sql string, named []driver.NamedValue, from origin) (driver.Result, error) {
	ctx, args := c.tx.govern(ctx), c.args.set(named)
	defer c.args.forget(len(args))
	if c.session == nil && len(args) > 0 && c.isOneShot(from) {
		tag, err := c.pool.Exec(ctx, sql, args...) // which can send the reset along
		return driver.RowsAffected(tag.Rows), err
	}
	if err := c.acquire(ctx); err != nil {
		return nil, err
	}
	tag, err := c.session.Exec(ctx, sql, args...)
	if err != nil {
		return nil, c.report(err)
	}
	if len(args) == 0 && c.tx == nil && conn.LeftOpen(c.session) && c.isOneShot(from) {
		return nil, errLeftOpen
	}
	return driver.RowsAffected(tag.Rows), nil
}

func (c *connection) query(ctx context.Context, sql string, named []driver.NamedValue, from origin) (driver.Rows, error) {
	ctx, args := c.tx.govern(ctx), c.args.set(named)
	defer c.args.forget(len(args))
	r := &c.rows
	if r.open {
		r = new(rows)
	}
	r.c = c
	if c.session == nil && pool.Shares(c.pool, sql) && c.isOneShot(from) {
		if done, err := r.share(ctx, sql, args); err != nil {
			return nil, err
		} else if done {
			return r, nil
		}
	}
	if err := c.acquire(ctx); err != nil {
		return nil, err
	}
	if err := r.stream(ctx, sql, args, from); err != nil {
		return nil, c.report(err)
	}
	return r, nil
}
