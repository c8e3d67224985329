package conn_test

import (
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

func TestBatch(t *testing.T) {
	bothCaches(t, func(t *testing.T, url string) {
		proxy := faultproxy.New(t, url)
		c := withTable(t, proxy.URL())
		var b pglean.Batch
		var count int
		var all []int
		b.Exec("delete from t")
		b.Exec("insert into t values ($1)", 1)
		b.Exec("insert into t values ($1)", 2)
		pglean.QueueOne(&b, &count, "select count(*) from t")
		pglean.QueueAll(&b, &all, "select n from t where n > $1 order by n", 0)
		run := func() { check.OK(t, b.Run(t.Context(), c)) }
		check.Equal(t, roundTrips(proxy, run), 2)
		check.Equal(t, roundTrips(proxy, run), 1)
		check.Equal(t, append(all, count, int(b.Tag(0).Rows), b.Len()), []int{1, 2, 2, 2, 5})

		check.Exec(t, check.Conn(t, url), "alter table t alter n type int8")
		run()
		check.Equal(t, all, []int{1, 2})
	})
}

func TestBatchParsesInOrder(t *testing.T) {
	for _, cache := range []string{"0", "1", "256"} {
		c := check.Conn(t, pgtest.URL(t)+"&statement_cache="+cache)
		var b pglean.Batch
		var before, after map[string]any
		b.Exec("create type mood as enum ('ok')")
		b.Exec("create table t (m mood)")
		b.Exec("insert into t values ($1)", "ok")
		pglean.QueueOne(&b, &before, "select * from t")
		b.Exec("alter table t add note text default 'x'")
		pglean.QueueOne(&b, &after, "select * from t")
		check.OK(t, c.Tx(t.Context(), func(tx *pglean.Tx) error { return b.Run(t.Context(), tx) }))
		check.Equal(t, []map[string]any{before, after}, []map[string]any{{"m": "ok"}, {"m": "ok", "note": "x"}})
	}
}

func TestBatchSetsTheSearchPathForItsStatements(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t))
	check.Exec(t, c, "create schema a create table t (v int); create schema b create table t (v text)")
	for range 3 {
		for schema, want := range map[string]string{"a": "7", "b": "007"} {
			var b pglean.Batch
			var got string
			b.Exec("select set_config('search_path', $1, true)", schema)
			pglean.QueueOne(&b, &got, "insert into t values ($1) returning v::text", "007")
			check.OK(t, b.Run(t.Context(), c))
			check.Equal(t, got, want)
		}
	}
}

func TestBatchThatCommitsMidwayIsNotRepeated(t *testing.T) {
	for _, leading := range [][]string{{"call add()"}, {"begin", "insert into t values (1)", "commit"}} {
		url := pgtest.URL(t)
		admin, proxy := check.Conn(t, url), faultproxy.New(t, url)
		check.Exec(t, admin, "create table t (n int); create procedure add() language plpgsql as $$ begin insert into t values (1); commit; end $$")
		db := check.Pool(t, proxy.URL()+"&pool_size=1")
		var b pglean.Batch
		for _, sql := range leading {
			b.Exec(sql)
		}
		b.Exec("select $1::int", 1)
		proxy.CutAt(faultproxy.ToClient, 0)
		check.Is(t, b.Run(t.Context(), db), pglean.ErrOutcomeUnknown)
		check.Yields(t, admin, 1, "select count(*) from t")
	}
}

func TestBatchIsAtomic(t *testing.T) {
	c := withTable(t, pgtest.URL(t))
	for _, tt := range []struct {
		sql  string
		arg  any
		says string
	}{
		{"insert into t values ($1)", 1, "23505"},
		{"insert into missing values ($1)", 1, "42P01"},
		{"insert into t select $1::int", 1.5, "parameter $1"},
		{"select pg_sleep($1)", 600, "deadline"},
	} {
		for range 2 { // unknown, then cached
			var b pglean.Batch
			b.Exec("set local work_mem = '5MB'")
			b.Exec("insert into t values ($1)", 1)
			b.Exec(tt.sql, tt.arg)
			b.Exec("insert into t values ($1) /* last */", 2)
			ctx := t.Context()
			if tt.says == "deadline" {
				ctx = check.Within(t, 100*time.Millisecond)
			}
			err := b.Run(ctx, c)
			check.Says(t, err, tt.says)
			if failed, ok := errors.AsType[*pglean.BatchError](err); tt.says != "deadline" && (!ok || failed.Index != 2) {
				t.Fatalf("%v blames the wrong statement", err)
			}
			check.Yields(t, c, "", contents)
		}
	}
}

func TestBatchReportsRowErrors(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t))
	var b pglean.Batch
	var first, second, third int
	pglean.QueueOne(&b, &first, "select generate_series(1, 5)")
	pglean.QueueOne(&b, &second, "select 1 where false")
	pglean.QueueOne(&b, &third, "select 3")
	err := b.Run(t.Context(), c)
	check.Is(t, err, pglean.ErrTooManyRows)
	check.Says(t, err, "statement 1")
	check.Equal(t, []int{second, third}, []int{0, 3})
}

func TestBatchCarriesCommit(t *testing.T) {
	proxy := faultproxy.New(t, pgtest.URL(t))
	c, ctx := withTable(t, proxy.URL()), t.Context()
	commit := func(n int) error {
		return c.Tx(ctx, func(tx *pglean.Tx) error {
			var b pglean.Batch
			b.Exec("insert into t values ($1)", n)
			if err := b.Commit(ctx, tx); err != nil {
				return err
			}
			check.Is(t, add(ctx, tx, 9), pglean.ErrClosed)
			return nil
		})
	}
	check.OK(t, commit(1))
	check.Equal(t, roundTrips(proxy, func() { check.OK(t, commit(2)) }), 1)
	check.Code(t, commit(2), "23505")
	check.Yields(t, c, "1 2", contents)
}

func TestBatchLargeBothWays(t *testing.T) {
	for _, mode := range []string{"disable", "require"} {
		c := check.Conn(t, pgtest.URL(t)+"&sslmode="+mode)
		var b pglean.Batch
		value, got := strings.Repeat("x", 20_000), make([]string, 2000)
		for i := range got {
			pglean.QueueOne(&b, &got[i], "select $1::text", value)
		}
		check.OK(t, b.Run(t.Context(), c))
		check.Equal(t, got[len(got)-1], value)
	}
}

func TestBatchRefusals(t *testing.T) {
	c, ctx := withTable(t, pgtest.URL(t)), t.Context()
	var empty, good, bad pglean.Batch
	good.Exec("insert into t values (1)")
	bad.Exec("insert into t values (1)")
	bad.Exec("select \x00")
	check.OK(t, empty.Run(ctx, c))
	check.Says(t, bad.Run(ctx, c), "statement 2", "NUL")
	check.Is(t, c.Tx(ctx, func(tx *pglean.Tx) error {
		check.Says(t, tx.Tx(ctx, func(inner *pglean.Tx) error { return good.Commit(ctx, inner) }), "outermost")
		_, _ = tx.Exec(ctx, "select 1/0")
		return good.Commit(ctx, tx)
	}), pglean.ErrRolledBack)
	check.OK(t, c.Tx(ctx, func(tx *pglean.Tx) error { return errors.Join(add(ctx, tx, 2), empty.Commit(ctx, tx)) }))
	check.Yields(t, c, "2", contents)
}

func TestBatchSurvivesAnothersSchemaChanges(t *testing.T) {
	bothCaches(t, func(t *testing.T, url string) {
		c, admin := check.Conn(t, url), check.Conn(t, url)
		check.Exec(t, admin, "create type pair as (a int); create table t (n int, p pair default row(1))")
		var rows [6]struct{ P map[string]any }
		run := func(n int64) {
			var b pglean.Batch
			for i := range rows {
				pglean.QueueOne(&b, &rows[i], fmt.Sprintf("insert into t (n) values ($1) returning p -- %d", i), n)
			}
			check.OK(t, b.Run(t.Context(), c))
		}
		run(1)
		check.Exec(t, admin, "alter table t alter n type int8")
		run(1 << 40)
		check.Exec(t, admin, "alter table t alter p drop default; alter type pair add attribute b text; alter table t alter p set default row(1, 'x')")
		run(3)
		check.Equal(t, rows[5].P["b"], "x")
		check.Yields(t, c, 3*len(rows), "select count(*) from t")
	})
}

func TestBatchOfTransactionsTakesOneRoundTrip(t *testing.T) {
	proxy := faultproxy.New(t, pgtest.URL(t))
	c := withTable(t, proxy.URL())
	var b pglean.Batch
	for _, sql := range []string{"insert into t values ($1)", "delete from t where n = $1"} {
		b.Exec("begin")
		b.Exec(sql, 1)
		b.Exec("commit")
	}
	run := func() { check.OK(t, b.Run(t.Context(), c)) }
	run()
	check.Equal(t, roundTrips(proxy, run), 1)
}

func TestBatchClosesWhatItEvicts(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t)+"&statement_cache=4")
	for round := range 10 {
		var b pglean.Batch
		for i := range 4 {
			b.Exec(fmt.Sprint("select ", round*10+i))
		}
		check.OK(t, errors.Join(b.Run(t.Context(), c), b.Run(t.Context(), c)))
	}
	check.Yields(t, c, 4, "select count(*) from pg_prepared_statements")
}

func TestTxTellsOfABatchsLostCommit(t *testing.T) {
	proxy := faultproxy.New(t, pgtest.URL(t))
	c := withTable(t, proxy.URL())
	err := c.Tx(t.Context(), func(tx *pglean.Tx) error {
		var b pglean.Batch
		b.Exec("insert into t values (1)")
		proxy.CutAt(faultproxy.ToClient, 0)
		check.Is(t, b.Commit(t.Context(), tx), pglean.ErrOutcomeUnknown)
		return nil
	})
	check.Is(t, err, pglean.ErrOutcomeUnknown)
	check.Equal(t, errors.Is(err, pglean.ErrRolledBack), false)
}

func TestAnswersKeepABlockedWriteAlive(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t)+"&io_timeout=1s")
	var b pglean.Batch
	value := strings.Repeat("x", 20_000)
	for i := range 1000 {
		b.Exec("select $1::text, pg_sleep(case when $2 then 0.1 else 0 end)", value, i < 20)
	}
	check.OK(t, b.Run(t.Context(), c))
}
