package pool_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const sleep = "select pg_sleep(600)"

// occupy borrows n connections until the returned function is called.
func occupy(t *testing.T, db pglean.Querier, n int) (release func()) {
	var held, holders sync.WaitGroup
	free := make(chan struct{})
	for range n {
		held.Add(1)
		holders.Go(func() {
			if err := db.Use(t.Context(), func(*pglean.Conn) error { held.Done(); <-free; return nil }); err != nil {
				t.Error(err)
				held.Done()
			}
		})
	}
	held.Wait()
	release = sync.OnceFunc(func() { close(free); holders.Wait() })
	t.Cleanup(release)
	return release
}

func awaitWaiting(t *testing.T, db *pglean.Pool, n int) {
	t.Helper()
	check.Eventually(t, "the callers wait", func() bool { return db.Stats().Waiting == n })
}

func awaitBackends(t *testing.T, admin pglean.Querier, n int) {
	t.Helper()
	check.Eventually(t, fmt.Sprint("the server has ", n, " other backends"), func() bool {
		return n == check.One[int](t, admin, "select count(*) - 1 from pg_stat_activity where datname = current_database() and backend_type = 'client backend'")
	})
}

// parallel runs fn on n goroutines and reports their errors.
func parallel(t *testing.T, n int, fn func(i int) error) {
	t.Helper()
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { errs[i] = fn(i) })
	}
	wg.Wait()
	check.OK(t, errors.Join(errs...))
}

func TestOpenIsAllOrNothing(t *testing.T) {
	url := pgtest.URL(t)
	admin := check.Conn(t, url)
	role := fmt.Sprint("limited_", check.PID(t, admin))
	check.Exec(t, admin, "create role "+role+" login password 'x' connection limit 3")
	limited := url + "&user=" + role + "&password=x"
	check.Code(t, check.Err(pglean.Open(t.Context(), limited+"&pool_size=6")), "53300")
	check.Code(t, check.Err(pglean.Open(t.Context(), url+"&password=wrong")), "28P01")
	awaitBackends(t, admin, 0)

	db := check.Pool(t, limited+"&pool_size=3")
	check.Equal(t, db.Stats(), pglean.Stats{MaxSize: 3, Size: 3, Idle: 3, Opened: 3})
	awaitBackends(t, admin, 3)
	check.OK(t, db.Close())
	awaitBackends(t, admin, 0)
}

func TestUseTakesTheConnectionBack(t *testing.T) {
	db, ctx := check.Pool(t, pgtest.URL(t)+"&pool_size=1"), t.Context()
	pid := check.PID(t, db)
	var kept *pglean.Conn
	check.Panics(t, "boom", func() {
		_ = db.Use(ctx, func(c *pglean.Conn) error { kept = c; c.SetTimeout(time.Hour); panic("boom") })
	})
	check.OK(t, db.Use(ctx, func(c *pglean.Conn) error {
		kept.SetTimeout(time.Nanosecond)
		check.OK(t, kept.Close())
		check.Is(t, kept.Ping(ctx), pglean.ErrClosed)
		check.Is(t, kept.Revive(ctx), pglean.ErrClosed)
		check.Equal(t, c.Timeout(), 30*time.Second)
		check.Equal(t, check.PID(t, c), pid)
		return c.Close()
	}))
	check.Panics(t, "boom", func() { _ = pglean.Each(ctx, db, func(int) error { panic("boom") }, "select 1") })
	check.OK(t, db.Ping(ctx))
	check.Equal(t, db.Stats().Replaced, 2)
}

func TestStatementLeftRunningIsStopped(t *testing.T) {
	url := pgtest.URL(t)
	db, admin := check.Pool(t, url+"&pool_size=1"), check.Conn(t, url)
	var wait func() error
	check.OK(t, db.Use(t.Context(), func(c *pglean.Conn) error {
		wait = check.Go(func() error { return check.Err(c.Exec(t.Context(), sleep)) })
		check.Running(t, admin, sleep, 1)
		return nil
	}))
	check.Is(t, wait(), pglean.ErrClosed)
	check.Yields(t, db, 1, "select 1")
	check.Running(t, admin, sleep, 0)
}

func TestBusy(t *testing.T) {
	db := check.Pool(t, pgtest.URL(t)+"&pool_size=2&pool_wait=50ms")
	check.OK(t, db.Use(t.Context(), func(c *pglean.Conn) error {
		check.Exec(t, c, "select 7, 'secret'")
		time.Sleep(20 * time.Millisecond)
		defer occupy(t, db, 1)()
		check.Says(t, db.Ping(t.Context()), `statement is "select 7,"`)
		return nil
	}))
	release := occupy(t, db, 2)
	err := db.Ping(t.Context())
	check.Is(t, err, pglean.ErrBusy)
	check.Says(t, err, "2 of 2 in use, the longest for", "inside Use or Tx")
	check.Is(t, db.Ping(check.Within(t, time.Millisecond)), context.DeadlineExceeded)
	release()
	check.OK(t, db.Ping(t.Context()))
}

func TestWaitersAreServedInOrder(t *testing.T) {
	db := check.Pool(t, pgtest.URL(t)+"&pool_size=1&pool_wait=1m")
	release := occupy(t, db, 1)
	var order []int
	var waits []func() error
	for i := range 5 {
		waits = append(waits, check.Go(func() error {
			return db.Use(t.Context(), func(*pglean.Conn) error { order = append(order, i); return nil })
		}))
		awaitWaiting(t, db, i+1)
	}
	release()
	for _, wait := range waits {
		check.OK(t, wait())
	}
	check.Equal(t, order, []int{0, 1, 2, 3, 4})
}

func TestClose(t *testing.T) {
	url := pgtest.URL(t)
	db, admin := check.Pool(t, url+"&pool_size=1&pool_wait=1h"), check.Conn(t, url)
	check.OK(t, db.Use(t.Context(), func(c *pglean.Conn) error {
		wait := check.Go(func() error { return db.Ping(t.Context()) })
		awaitWaiting(t, db, 1)
		check.OK(t, db.Close())
		check.Is(t, wait(), pglean.ErrClosed)
		check.Is(t, db.Ping(t.Context()), pglean.ErrClosed)
		return c.Ping(t.Context())
	}))
	check.OK(t, db.Shutdown(t.Context()))
	awaitBackends(t, admin, 0)
}

func TestShutdownCancelsAtItsDeadline(t *testing.T) {
	url := pgtest.URL(t)
	db, admin := check.Pool(t, url), check.Conn(t, url)
	wait := check.Go(func() error { return check.Err(db.Exec(t.Context(), sleep)) })
	check.Running(t, admin, sleep, 1)
	check.Is(t, db.Shutdown(check.Within(t, 20*time.Millisecond)), context.DeadlineExceeded)
	check.Is(t, wait(), pglean.ErrClosed)
	awaitBackends(t, admin, 0)
}

func TestGrowsOnDemandAndShrinksUnderTraffic(t *testing.T) {
	db := check.Pool(t, pgtest.URL(t)+"&pool_size=70&pool_min_size=1&pool_max_idle_time=200ms&pool_wait=1m")
	check.Equal(t, db.Stats().Size, 1)
	release := occupy(t, db, 70)
	check.Equal(t, db.Stats().InUse, 70)
	release()
	check.Eventually(t, "the pool shrinks", func() bool {
		check.OK(t, db.Ping(t.Context()))
		return db.Stats().Size == 1
	})
}

func TestLifetime(t *testing.T) {
	db := check.Pool(t, pgtest.URL(t)+"&pool_size=2&pool_max_lifetime=100ms")
	pids := map[int]bool{}
	check.Eventually(t, "connections are replaced", func() bool {
		pids[check.PID(t, db)] = true
		return len(pids) > 4
	})
}

func TestIdleCheckReplacesInTheBackground(t *testing.T) {
	url := pgtest.URL(t)
	db, admin := check.Pool(t, url+"&pool_size=3&pool_idle_check=50ms"), check.Conn(t, url)
	check.KillOthers(t, admin)
	awaitBackends(t, admin, 3)
	check.Eventually(t, "the replacements are counted", func() bool { return db.Stats().Replaced >= 3 })
}

func TestPrintedHandlesHideThePassword(t *testing.T) {
	url := pgtest.URL(t)
	db, r := check.Pool(t, url+"&pool_size=1"), newRegistry(t, pglean.RegistryConfig{})
	check.OK(t, r.Warm(t.Context(), url))
	check.OK(t, db.Tx(t.Context(), func(tx *pglean.Tx) error {
		for _, handle := range []any{db, tx, check.Conn(t, url), r, r.Tenant(url)} {
			for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
				if strings.Contains(fmt.Sprintf(verb, handle), pgtest.Password) {
					t.Errorf("%s of a %T shows the password", verb, handle)
				}
			}
		}
		return nil
	}))
}
