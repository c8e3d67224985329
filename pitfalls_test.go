package pglean_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/faultproxy"
	"github.com/pglean/pglean/internal/pgtest"
)

// onEveryConnection calls fn once with each of db's connections.
func onEveryConnection(t *testing.T, db *pglean.Pool, fn func(*pglean.Conn)) {
	t.Helper()
	var borrow func(left int)
	borrow = func(left int) {
		check.OK(t, db.Use(t.Context(), func(c *pglean.Conn) error {
			if fn(c); left > 1 {
				borrow(left - 1)
			}
			return nil
		}))
	}
	borrow(db.Stats().MaxSize)
}

func TestNestedBorrowSaysWhyThePoolIsStuck(t *testing.T) {
	db, ctx := check.Pool(t, pgtest.URL(t)+"&pool_size=1&pool_wait=100ms"), t.Context()
	err := db.Tx(ctx, func(tx *pglean.Tx) error {
		check.Exec(t, tx, "select 1")
		return check.Err(db.Exec(ctx, "select 1"))
	})
	check.Is(t, err, pglean.ErrBusy)
	check.Says(t, err, "1 of 1 in use", "inside Use or Tx")
	check.Exec(t, db, "select 1")
}

func TestWaiterIsServedWhenTheHoldersConnectionDies(t *testing.T) {
	for _, refill := range []string{"answered", "never answered"} {
		t.Run(refill, func(t *testing.T) {
			proxy, ctx := faultproxy.New(t, pgtest.URL(t)), t.Context()
			db := check.Pool(t, proxy.URL()+"&pool_size=1&pool_wait=30s&connect_timeout=2")
			var waiter func() error
			check.OK(t, db.Use(ctx, func(c *pglean.Conn) error {
				check.Exec(t, c, "select 1")
				waiter = check.Go(func() error { return db.Ping(ctx) })
				check.Eventually(t, "a caller waits", func() bool { return db.Stats().Waiting == 1 })
				proxy.Cut()
				if refill != "answered" {
					proxy.StallAt(faultproxy.ToClient, 0)
				}
				check.Says(t, c.Ping(ctx), "lost")
				return nil
			}))
			check.OK(t, waiter())
		})
	}
}

func TestZeroLifetimeIsUnlimited(t *testing.T) {
	db := check.Pool(t, pgtest.URL(t)+"&pool_size=1&pool_max_lifetime=0&pool_idle_check=20ms")
	pid := check.PID(t, db)
	time.Sleep(100 * time.Millisecond) // many rounds of upkeep
	check.Equal(t, check.PID(t, db), pid)
}

func TestSlowCancelsNeverPushThePoolPastItsSize(t *testing.T) {
	url := pgtest.URL(t)
	proxy, admin := faultproxy.New(t, url), check.Conn(t, url)
	db := check.Pool(t, proxy.URL()+"&pool_size=2&sslmode=disable")
	proxy.DelayCancels(50 * time.Millisecond)
	var callers sync.WaitGroup
	defer callers.Wait()
	storm := check.Within(t, 400*time.Millisecond)
	for range 8 {
		callers.Go(func() {
			for storm.Err() == nil {
				_, _ = db.Exec(check.Within(t, 10*time.Millisecond), "select pg_sleep(60)")
			}
		})
	}
	for ; storm.Err() == nil; time.Sleep(5 * time.Millisecond) {
		check.Yields(t, admin, true, "select count(*) <= 3 from pg_stat_activity where datname = current_database() and backend_type = 'client backend'")
	}
}

func TestCloseWaitsForACancelInFlight(t *testing.T) {
	url := pgtest.URL(t)
	proxy, admin := faultproxy.New(t, url), check.Conn(t, url)
	db := check.Pool(t, proxy.URL()+"&pool_size=1&sslmode=disable")
	ctx, cancel := context.WithCancel(t.Context())
	call := check.Go(func() error { return check.Err(db.Exec(ctx, "select pg_sleep(120)")) })
	check.Running(t, admin, "pg_sleep(120)", 1)
	cancel()
	check.Is(t, call(), context.Canceled)
	check.OK(t, db.Close())
	check.Equal(t, proxy.Stats().Cancels > 0, true)
	check.Running(t, admin, "pg_sleep(120)", 0)
}

func TestOwnReadOnlyTransactionEvictsNothing(t *testing.T) {
	db, ctx := check.Pool(t, pgtest.URL(t)+"&pool_size=1&target_session_attrs=read-write"), t.Context()
	check.Exec(t, db, "create table t (n int)")
	pid := check.PID(t, db)
	check.Code(t, db.TxWith(ctx, pglean.TxOptions{ReadOnly: true}, func(tx *pglean.Tx) error {
		return check.Err(tx.Exec(ctx, "insert into t values (1)"))
	}), "25006")
	check.Code(t, check.Err(db.Exec(ctx, "begin read only; insert into t values (1)")), "25006")
	check.Code(t, db.Use(ctx, func(c *pglean.Conn) error {
		check.Exec(t, c, "set default_transaction_read_only = on")
		return check.Err(c.Exec(ctx, "insert into t values (1)"))
	}), "25006")
	check.Exec(t, db, "insert into t values (1)")
	check.Equal(t, check.PID(t, db), pid)
}

func TestChangedResultTypeIsLearntOnceForThePool(t *testing.T) {
	url := pgtest.URL(t)
	db, admin := check.Pool(t, url+"&pool_size=3"), check.Conn(t, url)
	check.Exec(t, admin, "create table t (v varchar(5)); insert into t values ('a')")
	const query = "select * from t"
	check.Yields(t, db, "a", query)
	onEveryConnection(t, db, func(c *pglean.Conn) { check.Yields(t, c, "a", query) })
	check.Exec(t, admin, "alter table t alter v type varchar(9)")
	check.Yields(t, db, "a", query)
	onEveryConnection(t, db, func(c *pglean.Conn) {
		check.OK(t, c.Tx(t.Context(), func(tx *pglean.Tx) error {
			check.Exec(t, tx, "set local lock_timeout = 0") // rules out a retry
			check.Yields(t, tx, "a", query)
			return nil
		}))
	})
}

func TestRecreatedEnumArray(t *testing.T) {
	url := pgtest.URL(t)
	db, admin := check.Pool(t, url+"&pool_size=1"), check.Conn(t, url)
	for _, label := range []string{"old", "new"} {
		check.Exec(t, admin, fmt.Sprintf(`drop table if exists t; drop type if exists mood;
			create type mood as enum ('%s'); create table t (moods mood[])`, label))
		check.Yields(t, db, []string{label}, "insert into t values ($1) returning moods", []string{label})
	}
}

func TestOneTransactionCanAvoidGenericPlans(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t))
	const query, generic = "select $1::int", "select sum(generic_plans) > 0 from pg_prepared_statements where statement = $1"
	run := func(q pglean.Querier) {
		for i := range 8 {
			check.Yields(t, q, i, query, i)
		}
	}
	options := pglean.TxOptions{Settings: map[string]string{"plan_cache_mode": "force_custom_plan"}}
	check.OK(t, c.TxWith(t.Context(), options, func(tx *pglean.Tx) error { run(tx); return nil }))
	check.Yields(t, c, false, generic, query)
	run(c)
	check.Yields(t, c, true, generic, query)
}

func TestRotatingPasswordsLeaveNoPoolsBehind(t *testing.T) {
	server, ctx := pgtest.Shared(t), t.Context()
	registry := pglean.NewRegistry(pglean.RegistryConfig{Logger: check.Config(t, "").Logger})
	defer func() { check.OK(t, registry.Close()) }()
	check.OK(t, registry.Warm(ctx, server.URLFor(pgtest.User, pgtest.Password, "postgres")))
	for i := range 5 {
		check.Code(t, registry.Warm(ctx, server.URLFor(pgtest.User, fmt.Sprint("expired", i), "postgres")), "28P01")
	}
	check.Equal(t, len(registry.Stats().Pools), 1)
}

func TestCopyWhoseBackendIsTerminated(t *testing.T) {
	url := pgtest.URL(t)
	db, admin := check.Pool(t, url+"&pool_size=1"), check.Conn(t, url)
	check.Exec(t, admin, "create table t (n int)")
	starts := 0
	_, err := pglean.CopyFrom(t.Context(), db, "t", func(yield func(int) bool) {
		starts++
		for n := 0; yield(n); n++ {
			if n == 50_000 {
				check.KillOthers(t, admin)
			}
		}
	})
	check.Code(t, err, "57P01")
	check.Equal(t, errors.Is(err, pglean.ErrOutcomeUnknown), false)
	check.Equal(t, starts, 1)
	check.Yields(t, db, 0, "select count(*) from t")
}

func TestPoolKeepsNoArgumentsOrRows(t *testing.T) {
	db := check.Pool(t, pgtest.URL(t)+"&pool_size=1")
	sent := make([]byte, 1<<20)
	received := check.One[[]byte](t, db, "select $1::bytea", sent)
	argument, row := weak.Make(&sent[0]), weak.Make(&received[0])
	check.Eventually(t, "both are collected", func() bool {
		runtime.GC()
		return argument.Value() == nil && row.Value() == nil
	})
}

func TestNilAndEmptySlicesDiffer(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t))
	const others = "select count(*) from generate_series(1, 3) n where n <> all($1)"
	check.Yields(t, c, 0, others, []int(nil))
	check.Yields(t, c, 3, others, []int{})
}

func TestRowTypeWithADroppedColumn(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t))
	check.Exec(t, c, "create table t (a int, gone text, b text); alter table t drop column gone")
	type row struct {
		B string
		A int
	}
	check.Yields(t, c, []row{{"x", 1}}, "select array[$1::t]", row{"x", 1})
}

func TestValuesNeverEnterTheText(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t))
	check.Yields(t, c, 2, "select 1-$1", -1)
	check.Yields(t, c, "$1'; --", "select $$$1$$ || $1", "'; --")
	var b pglean.Batch
	var first, second int
	pglean.QueueOne(&b, &first, "select $1::int -- a comment", 1)
	pglean.QueueOne(&b, &second, "select 2")
	check.OK(t, b.Run(t.Context(), c))
	check.Equal(t, []int{first, second}, []int{1, 2})
}

func TestParameterLimit(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t))
	count := func(n int) (int, error) {
		var list strings.Builder
		for i := range n {
			fmt.Fprintf(&list, ",$%d", i+1)
		}
		return pglean.One[int](t.Context(), c, "select cardinality(array["+list.String()[1:]+"])", slices.Repeat([]any{"x"}, n)...)
	}
	n, err := count(65_535)
	check.OK(t, err)
	check.Equal(t, n, 65_535)
	check.Says(t, check.Err(count(65_536)), "65535")
	check.OK(t, c.Ping(t.Context()))
}

func TestPrintedHandlesShowNoPassword(t *testing.T) {
	url := pgtest.URL(t)
	registry := pglean.NewRegistry(pglean.RegistryConfig{})
	defer func() { check.OK(t, registry.Close()) }()
	check.OK(t, registry.Warm(t.Context(), url))
	for _, handle := range []any{registry, registry.Tenant(url), registry.Stats(), check.Conn(t, url)} {
		if strings.Contains(fmt.Sprintf("%v %+v %#v", handle, handle, handle), pgtest.Password) {
			t.Errorf("%T shows the password", handle)
		}
	}
}
