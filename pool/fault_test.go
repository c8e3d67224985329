package pool_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/faultproxy"
	"github.com/pglean/pglean/internal/pgtest"
)

func TestIdlePoolRidesOutLostBackends(t *testing.T) {
	t.Parallel()
	server := pgtest.New(t, pgtest.Options{TLS: true})
	check.OK(t, check.Err(server.Psql("create table t (n int)")))
	proxy := faultproxy.New(t, server.URL())
	plain, encrypted := check.Pool(t, proxy.URL()), check.Pool(t, server.URL()+"&sslmode=require")
	for _, fault := range []func(){
		func() { check.KillOthers(t, check.Conn(t, server.URL())) },
		func() { proxy.Cut(); time.Sleep(10 * time.Millisecond) },
		func() { check.OK(t, server.Restart(t.Context())) },
	} {
		fault()
		for _, db := range []*pglean.Pool{plain, encrypted} {
			parallel(t, 16, func(i int) error {
				if i%2 == 0 {
					return check.Err(db.Exec(t.Context(), "insert into t values (1)"))
				}
				return db.Tx(t.Context(), func(tx *pglean.Tx) error { return check.Err(tx.Exec(t.Context(), "insert into t values ($1)", 1)) })
			})
		}
	}
	check.Yields(t, plain, 3*2*16, "select count(*) from t")
}

func TestSilentLinksCostOneTimeout(t *testing.T) {
	t.Parallel()
	proxy := faultproxy.New(t, pgtest.URL(t))
	db := check.Pool(t, proxy.URL()+"&io_timeout=1s")
	proxy.Silence()
	check.Is(t, db.Ping(t.Context()), pglean.ErrTimeout)
	parallel(t, 16, func(int) error { return db.Ping(t.Context()) })
}

func TestRollbackThatNobodyAwaitsIsBounded(t *testing.T) {
	t.Parallel()
	proxy := faultproxy.New(t, pgtest.URL(t))
	db := check.Pool(t, proxy.URL()+"&pool_size=1&io_timeout=0&pool_wait=30s")
	ctx, cancel := context.WithCancel(t.Context())
	check.Is(t, db.Tx(ctx, func(tx *pglean.Tx) error {
		check.Exec(t, tx, "select 1")
		proxy.Silence()
		cancel()
		return nil
	}), context.Canceled)
	check.OK(t, db.Ping(t.Context()))
}

func TestSilentHousekeepingDoesNotHoldUpADial(t *testing.T) {
	t.Parallel()
	proxy := faultproxy.New(t, pgtest.URL(t))
	db := check.Pool(t, proxy.URL()+"&pool_size=2&pool_min_size=1&pool_wait=30s")
	var stall *faultproxy.Fault
	check.OK(t, db.Use(t.Context(), func(c *pglean.Conn) error {
		check.Exec(t, c, "select 1")
		stall = proxy.StallAt(faultproxy.ToServer, 0)
		return nil
	}))
	check.Eventually(t, "the reset is sent", stall.Fired)
	check.OK(t, db.Ping(t.Context()))
	check.Equal(t, db.Stats().Replaced, 0)
}

func TestRetryCancelsTheAttemptThatLostItsLink(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	admin, watcher, proxy := check.Conn(t, url), check.Conn(t, url), faultproxy.New(t, url)
	db := check.Pool(t, proxy.URL()+"&pool_size=1")
	check.Exec(t, admin, "create table t (n int)")
	check.Exec(t, admin, "begin; lock t")
	const update, backend = "update t set n = $1", "select coalesce(min(pid), 0) from pg_stat_activity where query = $1 and state = 'active' and datname = current_database()"
	wait := check.Go(func() error { return check.Err(db.Exec(t.Context(), update, 1)) })
	check.Running(t, watcher, update, 1)
	first := check.One[int](t, watcher, backend, update)
	proxy.Cut()
	check.Eventually(t, "the first attempt has stopped", func() bool {
		return check.One[bool](t, watcher, "select not exists (select from pg_stat_activity where pid = $1)", first)
	})
	check.Exec(t, admin, "commit")
	check.OK(t, wait())
}

func TestCallersThatNeverWaitEndAnOutage(t *testing.T) {
	t.Parallel()
	proxy := faultproxy.New(t, pgtest.URL(t))
	db := check.Pool(t, proxy.URL()+"&pool_min_size=0&pool_wait=0")
	proxy.Refuse(true)
	check.Eventually(t, "dials fail", func() bool { return db.Ping(t.Context()) != nil && db.Stats().DialErrors > 3 })
	proxy.Refuse(false)
	check.Eventually(t, "a call succeeds", func() bool { return db.Ping(t.Context()) == nil })
}

func TestRedialsBackOffAndWaitersSeeWhy(t *testing.T) {
	t.Parallel()
	proxy := faultproxy.New(t, pgtest.URL(t))
	db := check.Pool(t, proxy.URL()+"&pool_wait=1s")
	proxy.Refuse(true)
	proxy.Cut()
	time.Sleep(10 * time.Millisecond)
	start := time.Now()
	parallel(t, 200, func(int) error {
		if err := db.Ping(t.Context()); !errors.Is(err, pglean.ErrBusy) || !strings.Contains(err.Error(), proxy.Addr()) {
			return fmt.Errorf("got %v", err)
		}
		return nil
	})
	if refused := proxy.Stats().Refused; refused > 20+2*int(time.Since(start).Seconds()) {
		t.Errorf("%d dials in %v", refused, time.Since(start))
	}
	proxy.Refuse(false)
	check.Eventually(t, "the pool is full again", func() bool { return db.Stats().Idle == 8 })
	check.OK(t, db.Ping(t.Context()))
}

func TestDeadlineStorm(t *testing.T) {
	db := check.Pool(t, pgtest.URL(t)+"&pool_wait=1m")
	parallel(t, 10, func(worker int) error {
		for i := range 250 {
			if worker < 2 {
				if _, err := db.Exec(t.Context(), "select pg_sleep(0.002)"); err != nil {
					return fmt.Errorf("an innocent statement: %w", err)
				}
				continue
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i%10)*time.Millisecond+time.Microsecond)
			_, err := db.Exec(ctx, "select pg_sleep($1)", float64(i%7)/500)
			cancel()
			if err != nil && !errors.Is(err, context.DeadlineExceeded) {
				return err
			}
		}
		return nil
	})
	t.Logf("%d connections replaced", db.Stats().Replaced)
	if replaced := db.Stats().Replaced; replaced > 10 {
		t.Errorf("%d connections were replaced", replaced)
	}
}

func TestLostWriteIsNeverRepeated(t *testing.T) {
	proxy := faultproxy.New(t, pgtest.URL(t))
	db := check.Pool(t, proxy.URL()+"&pool_size=1&pool_reset=false")
	check.Exec(t, db, "create table t as select 0 as n")
	const bump = "update t set n = n + $1"
	check.Exec(t, db, bump, 1)
	proxy.CutAt(faultproxy.ToClient, 0)
	check.Is(t, check.Err(db.Exec(t.Context(), bump, 1)), pglean.ErrOutcomeUnknown)
	check.Yields(t, db, 2, "select n from t")
}

func TestPoolFollowsThePrimary(t *testing.T) {
	t.Parallel()
	ctx, old := t.Context(), pgtest.New(t, pgtest.Options{})
	check.OK(t, check.Err(old.Psql("create table t (n int)")))
	next, err := old.Standby(ctx)
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, next.Stop()) })
	both := strings.Replace(old.URL(), old.Addr(), old.Addr()+","+next.Addr(), 1)
	writer, reader := check.Pool(t, both+"&target_session_attrs=read-write"), check.Pool(t, both+"&target_session_attrs=prefer-standby")

	write := func(n int) error {
		if n%2 == 0 {
			return check.Err(writer.Exec(ctx, "insert into t values ($1)", 1))
		}
		var b pglean.Batch
		b.Exec("select 1")
		b.Exec("insert into t values ($1)", 1)
		return b.Run(ctx, writer)
	}
	parallel(t, 100, write)
	check.OK(t, next.CatchUp(ctx, old))
	check.Yields(t, reader, "100 true", "select count(*) || ' ' || pg_is_in_recovery() from t")
	check.Code(t, writer.TxWith(ctx, pglean.TxOptions{ReadOnly: true}, func(tx *pglean.Tx) error {
		return check.Err(tx.Exec(ctx, "insert into t values (1)"))
	}), "25006")
	check.Exec(t, writer, "set default_transaction_read_only = on")
	parallel(t, 8, func(int) error { return writer.Ping(ctx) })
	check.Equal(t, writer.Stats().Replaced, 0)

	witness := check.Conn(t, old.URL())
	check.OK(t, check.Err(old.Psql("alter system set default_transaction_read_only = on", "select pg_reload_conf()")))
	check.Eventually(t, "the old primary is read-only", func() bool { return check.One[string](t, witness, "show transaction_read_only") == "on" })
	check.OK(t, next.Promote())
	parallel(t, 100, write)
	check.Yields(t, writer, fmt.Sprint("200 ", next.Port()), "select count(*) || ' ' || inet_server_port() from t")
}
