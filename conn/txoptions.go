package conn

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pglean/pglean/internal/backoff"
	"github.com/pglean/pglean/internal/ctxerr"
	"github.com/pglean/pglean/sqlstate"
)

// An Isolation is a transaction's isolation level. The zero value is the
// session's default.
type Isolation string

// The isolation levels.
const (
	ReadCommitted  Isolation = "READ COMMITTED"
	RepeatableRead Isolation = "REPEATABLE READ"
	Serializable   Isolation = "SERIALIZABLE"
)

// TxOptions says how a transaction begins and whether it is tried again.
type TxOptions struct {
	Isolation  Isolation
	ReadOnly   bool
	Deferrable bool
	// Settings hold until the transaction ends, as with SET LOCAL. They suit
	// row-level security, and travel with BEGIN.
	Settings map[string]string
	// Retries is how many more times the function may run after a serialization
	// failure or a deadlock, COMMIT's included. It must then be safe to repeat.
	Retries int
}

const firstRetryDelay, longestRetryDelay = 2 * time.Millisecond, 500 * time.Millisecond

func (o *TxOptions) begin() (control, error) {
	sql := begin.sql
	switch o.Isolation {
	case "":
	case ReadCommitted, RepeatableRead, Serializable:
		sql += " ISOLATION LEVEL " + string(o.Isolation)
	default:
		return control{}, fmt.Errorf("pglean: unknown isolation level %q", o.Isolation)
	}
	if o.ReadOnly {
		sql += " READ ONLY"
	}
	if o.Deferrable {
		sql += " DEFERRABLE"
	}
	if sql == begin.sql {
		return begin, nil
	}
	return control{sql: sql}, nil
}

// Tx runs fn in a transaction, or inside one in a savepoint. It commits if fn
// returns nil, and rolls back after an error, a panic or the end of ctx.
func (c *Conn) Tx(ctx context.Context, fn func(*Tx) error) error {
	return c.TxWith(ctx, TxOptions{}, fn)
}

// TxWith is Tx with options.
func (c *Conn) TxWith(ctx context.Context, options TxOptions, fn func(*Tx) error) error {
	return c.transact(ctx, options, false, fn)
}

// RunTx runs one transaction for a pool, which holds the session's lease.
func (s *Session) RunTx(ctx context.Context, options TxOptions, fn func(*Tx) error) error {
	return s.Lend().transact(ctx, options, true, fn)
}

func (c *Conn) transact(ctx context.Context, options TxOptions, alone bool, fn func(*Tx) error) error {
	for failures := 1; ; failures++ {
		tx, err := Begin(ctx, c, options)
		if err != nil {
			return err
		}
		tx.alone = alone
		err = tx.run(ctx, fn)
		if err == nil || failures > options.Retries || tx.committed || !conflicted(err) {
			return err
		}
		if backoff.Sleep(ctx, backoff.Delay(failures, firstRetryDelay, longestRetryDelay)) != nil {
			return both(err, ctxerr.Of(ctx))
		}
	}
}

func (tx *Tx) run(ctx context.Context, fn func(*Tx) error) error {
	defer Rollback(ctx, tx)
	if err := fn(tx); err != nil {
		return err
	}
	return Commit(ctx, tx)
}

func conflicted(err error) bool {
	return sqlstate.Is(err, sqlstate.SerializationFailure, sqlstate.DeadlockDetected) && !errors.Is(err, ErrOutcomeUnknown)
}
