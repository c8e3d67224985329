package conn_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/faultproxy"
	"github.com/pglean/pglean/internal/pgtest"
)

func TestCacheIsBoundedOnTheServer(t *testing.T) {
	const prepared = "select count(*) from pg_prepared_statements"
	url := pgtest.URL(t)
	c := check.Conn(t, url+"&statement_cache=4")
	for i := range 20 {
		check.Yields(t, c, i+1, fmt.Sprintf("select $1::int + %d", i), 1)
	}
	check.Yields(t, c, 4, prepared)

	c = check.Conn(t, url)
	for i := range 40 {
		check.Yields(t, c, i, fmt.Sprintf("select %d -- %s", i, strings.Repeat("x", 100_000+i*1000)))
	}
	check.Yields(t, c, true, "select sum(length(statement)) <= 2 << 20 from pg_prepared_statements")

	c = check.Conn(t, url+"&statement_cache=0")
	check.OK(t, c.Tx(t.Context(), func(tx *pglean.Tx) error { return check.Err(tx.Exec(t.Context(), "select $1::int", 1)) }))
	check.Yields(t, c, 0, prepared)
}

func TestOneRoundTripOnceSeen(t *testing.T) {
	bothCaches(t, func(t *testing.T, url string) {
		proxy := faultproxy.New(t, url)
		c := check.Conn(t, proxy.URL())
		run := func() {
			check.Yields(t, c, 7, "select $1::int", 7)
			check.Exec(t, c, "select 1")
		}
		run()
		check.Equal(t, roundTrips(proxy, run), 2)
		check.Equal(t, roundTrips(proxy, run), 2)
	})
}

func TestSchemaChangesAreInvisible(t *testing.T) {
	bothCaches(t, func(t *testing.T, url string) {
		c, admin := check.Conn(t, url), check.Conn(t, url)
		check.Exec(t, admin, "create table t (v int8)")
		const insert = "insert into t (v) values ($1) returning *"
		type row = map[string]any
		for _, step := range []struct {
			change string
			arg    any
			want   row
		}{
			{"", 5, row{"v": int64(5)}},
			{"alter table t alter v type float8", 5, row{"v": 5.0}},
			{"", 1.5, row{"v": 1.5}},
			{"alter table t add extra text default 'x'", 2, row{"v": 2.0, "extra": "x"}},
			{"alter table t rename extra to more", 2, row{"v": 2.0, "more": "x"}},
			{"alter table t alter v type text, drop more", "007", row{"v": "007"}},
			{"drop table t; create type mood as enum ('ok'); create table t (v mood)", "ok", row{"v": "ok"}},
			{"drop table t; drop type mood; create type mood as enum ('new'); create table t (v mood)", "new", row{"v": "new"}},
		} {
			check.Exec(t, admin, step.change)
			check.Yields(t, c, step.want, insert, step.arg)
		}
		check.Yields(t, admin, 1, "select count(*) from t")

		for _, forget := range []string{"deallocate all", "discard all", "do $$ begin execute 'deallocate all'; end $$"} {
			check.OK(t, c.Tx(t.Context(), func(tx *pglean.Tx) error { return check.Err(tx.Exec(t.Context(), insert, "new")) }))
			check.Exec(t, c, forget)
			check.OK(t, c.Tx(t.Context(), func(tx *pglean.Tx) error { return check.Err(tx.Exec(t.Context(), insert, "new")) }))
		}
		check.Yields(t, admin, 7, "select count(*) from t")
	})
}

func TestOwnSchemaChangeIsSeenInATransaction(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t))
	check.Exec(t, c, "create table t (v int)")
	check.OK(t, c.Tx(t.Context(), func(tx *pglean.Tx) error {
		check.Exec(t, tx, "insert into t values ($1)", "1")
		check.Exec(t, tx, "alter table t alter v type text")
		check.Exec(t, tx, "insert into t values ($1)", "007")
		check.Yields(t, tx, "1 007", "select string_agg(v, ' ') from t")
		return nil
	}))
}

func TestChangedCompositeIsDecodedWithoutRunningTwice(t *testing.T) {
	bothCaches(t, func(t *testing.T, url string) {
		c, admin := check.Conn(t, url), check.Conn(t, url)
		check.Exec(t, admin, "create type pair as (a int, b int); create table t (p pair); insert into t values ((1, 2)); create sequence runs")
		type row struct {
			Run int
			P   map[string]any
		}
		const query = "select nextval('runs') as run, p from t"
		check.Equal(t, len(check.One[row](t, c, query).P), 2)
		check.Exec(t, admin, "alter type pair add attribute c text")
		got := check.One[row](t, c, query)
		check.Equal(t, []int{got.Run, len(got.P)}, []int{2, 3})
	})
}

func TestStaleLookingErrorAfterWorkIsNotRetried(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t))
	check.Exec(t, c, `create sequence runs; create function f(n int) returns int language plpgsql as $$
		begin perform nextval('runs'); execute 'execute missing'; return n; end $$`)
	for range 3 {
		check.Code(t, check.Err(c.Exec(t.Context(), "select f($1)", 1)), "26000")
	}
	check.Yields(t, c, 4, "select nextval('runs')")
}

func TestLiteralsFollowTheSessionsSettings(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t)+"&TimeZone=UTC")
	const epoch = "select extract(epoch from '1970-01-02'::timestamptz)::int"
	check.Yields(t, c, 86400, epoch)
	check.OK(t, c.TxWith(t.Context(), pglean.TxOptions{Settings: map[string]string{"timezone": "Asia/Dubai"}}, func(tx *pglean.Tx) error {
		check.Yields(t, tx, 72000, epoch)
		return nil
	}))
	check.Yields(t, c, 86400, epoch)
	check.Exec(t, c, "set timezone = 'Asia/Tokyo'")
	check.Yields(t, c, 54000, epoch)
}
