package sqldriver

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/conn"
)

var isolations = map[sql.IsolationLevel]conn.Isolation{
	sql.LevelDefault:         "",
	sql.LevelReadUncommitted: pglean.ReadCommitted, // which is what the server makes of it
	sql.LevelReadCommitted:   pglean.ReadCommitted,
	sql.LevelRepeatableRead:  pglean.RepeatableRead,
	sql.LevelSnapshot:        pglean.RepeatableRead,
	sql.LevelSerializable:    pglean.Serializable,
}

type transaction struct {
	c   *connection
	ctx context.Context // BeginTx's, which database/sql does not pass again
	tx  *pglean.Tx
}

func (c *connection) Begin() (driver.Tx, error) {
	return c.BeginTx(context.Background(), driver.TxOptions{})
}

func (c *connection) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	level := sql.IsolationLevel(options.Isolation)
	isolation, ok := isolations[level]
	if !ok {
		return nil, fmt.Errorf("pglean: PostgreSQL has no isolation level %v", level)
	}
	if err := c.acquire(ctx); err != nil {
		return nil, err
	}
	// BEGIN travels with the first statement, when it is too late for database/sql
	// to take another connection.
	if !c.firstOnLoan() {
		if err := conn.Peek(ctx, c.session); err != nil {
			return nil, c.report(err)
		}
	}
	if c.tx != nil || conn.LeftOpen(c.session) {
		return nil, errors.New("pglean: a transaction is already open on this connection")
	}
	tx, err := conn.Begin(ctx, c.session, pglean.TxOptions{Isolation: isolation, ReadOnly: options.ReadOnly})
	if err != nil {
		return nil, c.report(err)
	}
	c.tx = &transaction{c: c, ctx: ctx, tx: tx}
	return c.tx, nil
}

// govern gives BeginTx's context to a statement that has none, as from Tx.Exec.
// database/sql would wait for that statement before it rolls back.
func (t *transaction) govern(ctx context.Context) context.Context {
	if t != nil && ctx == context.Background() {
		return t.ctx
	}
	return ctx
}

func (t *transaction) Commit() error {
	if t.c.copy != nil {
		_ = t.Rollback()
		return fmt.Errorf("%w: its COPY was not ended by an Exec with no arguments", pglean.ErrRolledBack)
	}
	t.c.tx = nil
	return t.c.report(conn.Commit(t.ctx, t.tx))
}

// Rollback cannot fail: a session that cannot roll back is closed, which does.
func (t *transaction) Rollback() error {
	t.c.abortCopy()
	t.c.tx = nil
	conn.Rollback(t.ctx, t.tx)
	return nil
}
