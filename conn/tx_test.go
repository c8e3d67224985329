package conn_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/faultproxy"
	"github.com/pglean/pglean/internal/pgtest"
)

const contents = "select coalesce(string_agg(n::text, ' ' order by n), '') from t"

func withTable(t *testing.T, url string) *pglean.Conn {
	c := check.Conn(t, url)
	check.Exec(t, c, "create table t (n int primary key)")
	return c
}

func add(ctx context.Context, q pglean.Querier, n int) error {
	return check.Err(q.Exec(ctx, "insert into t values ($1)", n))
}

func TestTxEndings(t *testing.T) {
	bothCaches(t, func(t *testing.T, url string) {
		c, ctx := withTable(t, url), t.Context()
		pid := check.PID(t, c)
		var kept *pglean.Tx
		check.OK(t, c.Tx(ctx, func(tx *pglean.Tx) error { kept = tx; return add(ctx, tx, 1) }))
		check.Is(t, add(ctx, kept, 2), pglean.ErrClosed)

		check.Is(t, c.Tx(ctx, func(tx *pglean.Tx) error { return errors.Join(add(ctx, tx, 3), errMine) }), errMine)
		check.Panics(t, "boom", func() {
			_ = c.Tx(ctx, func(tx *pglean.Tx) error { check.OK(t, add(ctx, tx, 4)); panic("boom") })
		})
		cancelled, cancel := context.WithCancel(ctx)
		check.Is(t, c.Tx(cancelled, func(tx *pglean.Tx) error { defer cancel(); return add(ctx, tx, 5) }), context.Canceled)

		err := c.Tx(ctx, func(tx *pglean.Tx) error {
			check.OK(t, add(ctx, tx, 6))
			check.Code(t, add(ctx, tx, 1), "23505")
			check.Code(t, add(ctx, tx, 7), "25P02")
			return nil
		})
		check.Is(t, err, pglean.ErrRolledBack)
		check.Code(t, err, "23505")

		check.Says(t, c.Tx(ctx, func(tx *pglean.Tx) error {
			check.Exec(t, tx, "rollback")
			return add(ctx, tx, 8)
		}), "the transaction has ended")

		check.Yields(t, c, "1", contents)
		check.Equal(t, check.PID(t, c), pid)
	})
}

func TestAbandonedStatementIsNeverCommitted(t *testing.T) {
	proxy := faultproxy.New(t, pgtest.URL(t))
	c, ctx := withTable(t, proxy.URL()), t.Context()
	check.Is(t, c.Tx(ctx, func(tx *pglean.Tx) error {
		check.OK(t, add(ctx, tx, 1))
		short, cancel := context.WithCancel(ctx)
		left := make(chan struct{})
		proxy.At(faultproxy.ToClient, 0, func(*faultproxy.Link) { cancel(); <-left })
		err := add(short, tx, 2)
		close(left)
		check.Is(t, err, context.Canceled)
		check.Equal(t, errors.Is(err, pglean.ErrOutcomeUnknown), false)
		return nil
	}), pglean.ErrRolledBack)
	check.Yields(t, c, "", contents)
}

func TestLostCommit(t *testing.T) {
	proxy := faultproxy.New(t, pgtest.URL(t))
	c, runs := withTable(t, proxy.URL()), 0
	check.Is(t, c.TxWith(t.Context(), pglean.TxOptions{Retries: 3}, func(tx *pglean.Tx) error {
		runs++
		defer proxy.CutAt(faultproxy.ToClient, 0)
		return add(t.Context(), tx, 1)
	}), pglean.ErrOutcomeUnknown)
	check.OK(t, c.Revive(t.Context()))
	check.Yields(t, c, "1", contents)
	check.Equal(t, runs, 1)
}

func TestSavepoints(t *testing.T) {
	c, ctx := withTable(t, pgtest.URL(t)), t.Context()
	check.OK(t, c.Tx(ctx, func(tx *pglean.Tx) error {
		check.Is(t, tx.Tx(ctx, func(*pglean.Tx) error { return errMine }), errMine)
		check.OK(t, tx.Tx(ctx, func(inner *pglean.Tx) error {
			check.Is(t, inner.Tx(ctx, func(deep *pglean.Tx) error { return errors.Join(add(ctx, deep, 1), errMine) }), errMine)
			return add(ctx, inner, 2)
		}))
		check.Is(t, tx.Tx(ctx, func(*pglean.Tx) error { return errMine }), errMine)
		check.Code(t, tx.Tx(ctx, func(inner *pglean.Tx) error {
			check.OK(t, add(ctx, inner, 3))
			_ = add(ctx, inner, 2)
			return nil
		}), "23505")
		short := check.Within(t, 20*time.Millisecond)
		check.Is(t, tx.Tx(short, func(inner *pglean.Tx) error { return check.Err(inner.Exec(short, sleep)) }), context.DeadlineExceeded)
		check.Says(t, c.TxWith(ctx, pglean.TxOptions{ReadOnly: true}, nil), "savepoint")
		return tx.Tx(ctx, func(inner *pglean.Tx) error { return add(ctx, inner, 4) })
	}))
	check.Yields(t, c, "2 4", contents)
}

func TestOptionsTravelWithTheFirstStatement(t *testing.T) {
	proxy := faultproxy.New(t, pgtest.URL(t))
	c := check.Conn(t, proxy.URL())
	options := pglean.TxOptions{Isolation: pglean.Serializable, ReadOnly: true, Deferrable: true, Settings: map[string]string{"app.tenant": "it's 7"}}
	run := func() {
		check.OK(t, c.TxWith(t.Context(), options, func(tx *pglean.Tx) error {
			check.Yields(t, tx, "serializable on on it's 7", "select string_agg(current_setting(s), ' ') from unnest($1::text[]) s",
				[]string{"transaction_isolation", "transaction_read_only", "transaction_deferrable", "app.tenant"})
			return nil
		}))
	}
	run()
	check.Equal(t, roundTrips(proxy, run), 2)
	check.Yields(t, c, "", "select current_setting('app.tenant')")
	check.Equal(t, roundTrips(proxy, func() { check.OK(t, c.Tx(t.Context(), func(*pglean.Tx) error { return nil })) }), 0)

	check.Says(t, c.TxWith(t.Context(), pglean.TxOptions{Isolation: "x; drop"}, nil), "unknown isolation level")
	check.Says(t, c.TxWith(t.Context(), pglean.TxOptions{Settings: map[string]string{"a.b": "\x00"}}, func(tx *pglean.Tx) error {
		_, _ = tx.Exec(t.Context(), "select 1")
		return nil
	}), "rolled back", "22021")
}

func TestRetryIncludesCommit(t *testing.T) {
	url := pgtest.URL(t)
	c, other, ctx := withTable(t, url), check.Conn(t, url), t.Context()
	options, runs := pglean.TxOptions{Isolation: pglean.Serializable, Retries: 2}, 0
	check.OK(t, c.TxWith(ctx, options, func(tx *pglean.Tx) error {
		check.OK(t, add(ctx, tx, 10+check.One[int](t, tx, "select count(*) from t")))
		if runs++; runs > 1 {
			return nil
		}
		return other.TxWith(ctx, options, func(tx *pglean.Tx) error {
			return add(ctx, tx, check.One[int](t, tx, "select count(*) from t"))
		})
	}))
	check.Yields(t, c, "0 11", contents)

	runs = 0
	check.Code(t, c.TxWith(ctx, options, func(tx *pglean.Tx) error {
		runs++
		return check.Err(tx.Exec(ctx, "do $$ begin raise deadlock_detected; end $$"))
	}), "40P01")
	check.Equal(t, runs, 3)
}

func TestConnectionLostInsideTx(t *testing.T) {
	url := pgtest.URL(t)
	c, admin, ctx := withTable(t, url), check.Conn(t, url), t.Context()
	err := c.Tx(ctx, func(tx *pglean.Tx) error {
		check.OK(t, add(ctx, tx, 1))
		check.KillOthers(t, admin)
		check.Code(t, add(ctx, tx, 2), "57P01")
		check.Says(t, c.Revive(ctx), "inside Tx")
		return nil
	})
	check.Is(t, err, pglean.ErrRolledBack)
	check.Equal(t, errors.Is(err, pglean.ErrOutcomeUnknown), false)
	check.Is(t, check.Err(c.InTransaction(ctx)), pglean.ErrClosed)
	check.OK(t, c.Revive(ctx))
	check.OK(t, c.Tx(ctx, func(tx *pglean.Tx) error { return add(ctx, tx, 3) }))
	check.Yields(t, c, "3", contents)
}

func TestStatementLeftRunningInTxIsNeverCommitted(t *testing.T) {
	url := pgtest.URL(t)
	c, admin, ctx := withTable(t, url), check.Conn(t, url), t.Context()
	var wait func() error
	check.Says(t, c.Tx(ctx, func(tx *pglean.Tx) error {
		check.OK(t, add(ctx, tx, 1))
		wait = check.Go(func() error { return check.Err(tx.Exec(ctx, sleep)) })
		check.Running(t, admin, sleep, 1)
		return nil
	}), "still running")
	check.Is(t, wait(), pglean.ErrClosed)
	check.Yields(t, admin, "", contents)
}

func TestFailedSettingFailsTheWholeTransaction(t *testing.T) {
	c, ctx := withTable(t, pgtest.URL(t)), t.Context()
	err := c.TxWith(ctx, pglean.TxOptions{Settings: map[string]string{"work_mem": "lots"}}, func(tx *pglean.Tx) error {
		check.Code(t, tx.Tx(ctx, func(inner *pglean.Tx) error { return add(ctx, inner, 1) }), "22023")
		return nil
	})
	check.Is(t, err, pglean.ErrRolledBack)
	check.Yields(t, c, "", contents)
}

func TestSavepointsHandleEndsBeforeItsRollback(t *testing.T) {
	proxy := faultproxy.New(t, pgtest.URL(t))
	c, ctx := withTable(t, proxy.URL()), t.Context()
	check.OK(t, c.Tx(ctx, func(outer *pglean.Tx) error {
		late := make(chan error, 1)
		check.Is(t, outer.Tx(ctx, func(tx *pglean.Tx) error {
			check.OK(t, add(ctx, tx, 1))
			// The rollback is held on the wire until this call has returned.
			proxy.At(faultproxy.ToServer, 0, func(*faultproxy.Link) { late <- add(check.Within(t, 5*time.Second), tx, 2) })
			return errMine
		}), errMine)
		check.Is(t, <-late, pglean.ErrClosed)
		return nil
	}))
	check.Yields(t, c, "", contents)
}
