package conn_test

import (
	"context"
	"database/sql/driver"
	"errors"
	"testing"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/faultproxy"
	"github.com/pglean/pglean/internal/pgtest"
)

const sleep = "select pg_sleep(600)"

// cancelSleep cancels a statement once the server runs it, and returns its error.
func cancelSleep(t *testing.T, q, admin pglean.Querier) error {
	ctx, cancel := context.WithCancelCause(t.Context())
	wait := check.Go(func() error { return check.Err(q.Exec(ctx, sleep)) })
	check.Running(t, admin, sleep, 1)
	cancel(errMine)
	return wait()
}

func TestCancelKeepsTheConnection(t *testing.T) {
	for _, extra := range []string{"", "&sslmode=require", "&max_protocol_version=3.2", "&io_timeout=0"} {
		url := pgtest.URL(t)
		c, admin := check.Conn(t, url+extra), check.Conn(t, url)
		pid := check.PID(t, c)
		check.Is(t, cancelSleep(t, c, admin), context.Canceled, errMine, pglean.ErrOutcomeUnknown)
		check.Running(t, admin, sleep, 0)
		check.Equal(t, check.PID(t, c), pid)
	}
}

func TestCancelledBeforeSending(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t))
	err := check.Err(c.Exec(check.Within(t, 0), "create table t ()"))
	check.Is(t, err, context.DeadlineExceeded)
	check.Equal(t, errors.Is(err, pglean.ErrOutcomeUnknown), false)
	check.Yields(t, c, true, "select to_regclass('t') is null")
}

func TestLongLivedContextStillCancels(t *testing.T) {
	url := pgtest.URL(t)
	c, admin := check.Conn(t, url), check.Conn(t, url)
	ctx, cancel := context.WithCancel(t.Context())
	for range 20 {
		check.OK(t, c.Ping(ctx))
	}
	wait := check.Go(func() error { return check.Err(c.Exec(ctx, sleep)) })
	check.Running(t, admin, sleep, 1)
	cancel()
	check.Is(t, wait(), context.Canceled)
	check.OK(t, c.Ping(t.Context()))
}

func TestLateCancelNeverHitsTheNextStatement(t *testing.T) {
	proxy := faultproxy.New(t, pgtest.URL(t))
	proxy.DelayCancels(150 * time.Millisecond)
	c := check.Conn(t, proxy.URL())
	check.OK(t, c.Ping(t.Context()))
	check.Is(t, check.Err(c.Exec(check.Within(t, 10*time.Millisecond), "select pg_sleep(0.1)")), context.DeadlineExceeded)
	check.Exec(t, c, "select pg_sleep(0.3)")
}

func TestNoFenceNoReuse(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	proxy := faultproxy.New(t, url)
	proxy.DropCancels(true)
	c, admin := check.Conn(t, proxy.URL()), check.Conn(t, url)
	check.Is(t, cancelSleep(t, c, admin), context.Canceled)
	check.Is(t, c.Ping(t.Context()), pglean.ErrClosed)
	check.OK(t, c.Revive(t.Context()))
	check.KillOthers(t, admin)
}

func TestCancelInAHugeResult(t *testing.T) {
	c, rows := check.Conn(t, pgtest.URL(t)), 0
	pid := check.PID(t, c)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	check.Is(t, pglean.Each(ctx, c, func(int) error {
		if rows++; rows == 10 {
			cancel()
		}
		return nil
	}, "select generate_series(1, 2000000000)"), context.Canceled)
	check.Equal(t, rows, 10)
	check.Equal(t, check.PID(t, c), pid)
}

func TestTimeout(t *testing.T) {
	url := pgtest.URL(t)
	c, admin := check.Conn(t, url), check.Conn(t, url)
	check.Equal(t, c.Timeout(), 30*time.Second)
	pid := check.PID(t, c)
	c.SetTimeout(100 * time.Millisecond)
	err := check.Err(c.Exec(t.Context(), sleep))
	check.Is(t, err, pglean.ErrTimeout)
	check.Says(t, err, "io_timeout", "SetTimeout")
	c.SetTimeout(0)
	check.Running(t, admin, sleep, 0)
	check.Exec(t, c, "select pg_sleep(0.2)")
	check.Equal(t, check.PID(t, c), pid)
}

func TestBlockedWriteEnds(t *testing.T) {
	proxy := faultproxy.New(t, pgtest.URL(t))
	c := check.Conn(t, proxy.URL())
	const length = "select length($1::bytea)"
	check.Exec(t, c, length, []byte{})
	proxy.At(faultproxy.ToServer, 1000, func(*faultproxy.Link) { <-t.Context().Done() })
	c.SetTimeout(200 * time.Millisecond)
	check.Is(t, check.Err(c.Exec(t.Context(), length, make([]byte, 64<<20))), pglean.ErrTimeout)
	check.Is(t, c.Ping(t.Context()), pglean.ErrClosed)
}

func TestCloseStopsARunningStatement(t *testing.T) {
	url := pgtest.URL(t)
	c, admin := check.Conn(t, url), check.Conn(t, url)
	wait := check.Go(func() error { return check.Err(c.Exec(t.Context(), sleep)) })
	check.Running(t, admin, sleep, 1)
	check.OK(t, c.Close())
	check.Is(t, wait(), pglean.ErrClosed)
	check.Running(t, admin, sleep, 0)
}

// cancelling ends a context as it is encoded.
type cancelling context.CancelFunc

func (cancel cancelling) Value() (driver.Value, error) {
	cancel()
	return int64(1), nil
}

func TestCallCancelledBeforeItsWriteNeverRuns(t *testing.T) {
	c := withTable(t, pgtest.URL(t))
	for _, batch := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		var err error
		if batch {
			var b pglean.Batch
			b.Exec("insert into t values ($1)", cancelling(cancel))
			err = b.Run(ctx, c)
		} else {
			_, err = c.Exec(ctx, "insert into t values ($1)", cancelling(cancel))
		}
		check.Is(t, err, context.Canceled)
		check.Equal(t, errors.Is(err, pglean.ErrOutcomeUnknown), false)
		check.Yields(t, c, "", contents)
	}
}

func TestCancelledConnectGivesTheCause(t *testing.T) {
	proxy := faultproxy.New(t, pgtest.URL(t))
	ctx, cancel := context.WithCancelCause(t.Context())
	proxy.At(faultproxy.ToServer, 0, func(l *faultproxy.Link) { l.Silence(); cancel(errMine) })
	check.Is(t, check.Err(pglean.Connect(ctx, proxy.URL())), context.Canceled, errMine)
}
