package conn_test

import (
	"testing"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/faultproxy"
	"github.com/pglean/pglean/internal/pgtest"
)

const midnight, inUTC, inTokyo = "select extract(epoch from '1970-01-02'::timestamptz)::int", 24 * 3600, 15 * 3600

var tokyo = pglean.TxOptions{Settings: map[string]string{"TimeZone": "Asia/Tokyo"}}

func TestTxSettingsDoNotFreezeIntoOthersStatements(t *testing.T) {
	url, ctx := pgtest.URL(t), t.Context()
	db := check.Pool(t, url+"&pool_size=1&TimeZone=UTC")
	check.KillOthers(t, check.Conn(t, url))
	check.OK(t, db.TxWith(ctx, tokyo, func(tx *pglean.Tx) error {
		check.Yields(t, tx, inTokyo, midnight)
		return nil
	}))
	check.Yields(t, db, inUTC, midnight)
	check.OK(t, db.Tx(ctx, func(tx *pglean.Tx) error {
		check.Is(t, tx.Use(ctx, func(c *pglean.Conn) error {
			return c.TxWith(ctx, tokyo, func(tx *pglean.Tx) error { check.Exec(t, tx, "select 1"); return errMine })
		}), errMine)
		check.Yields(t, tx, inUTC, midnight)
		return nil
	}))
}

func TestStatementsFollowTheSearchPath(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t))
	check.Exec(t, c, "create schema a create table t (v int); create table public.t (v text)")
	const inA, inPublic = "7", "007"
	for range 2 {
		for _, step := range [][2]string{
			{"begin; set local search_path = a", inA},
			{"commit", inPublic},
			{"begin; savepoint s; select set_config('search_path', 'a', false)", inA},
			{"rollback to s", inPublic},
			{"set schema 'a'", inA},
			{"rollback", inPublic},
			{"do $$ begin set search_path = a; end $$", inA},
			{"reset all", inPublic},
		} {
			check.Exec(t, c, step[0])
			check.Yields(t, c, step[1], "insert into t values ($1) returning v::text", "007")
		}
	}
	check.Exec(t, c, "begin; set local search_path = a")
	check.Exec(t, c, "set transaction isolation level serializable")
}

func TestANewTableHidesAnother(t *testing.T) {
	for _, create := range []string{"create table a.t (temp int)", "select 1; create table a.t as select 1 as temp where false"} {
		db := check.Pool(t, pgtest.URL(t)+"&pool_size=1&search_path=a,public")
		check.Exec(t, db, "create schema a; create table public.t (n int)")
		for _, sql := range []string{"select 1", create} {
			check.Exec(t, db, sql)
			check.Exec(t, db, "insert into t values ($1)", 1)
		}
		check.Yields(t, db, 1, "select count(*) from a.t")
	}
}

func TestAStagingTableKeepsItsStatements(t *testing.T) {
	proxy := faultproxy.New(t, pgtest.URL(t))
	c := withTable(t, proxy.URL())
	stage := func() {
		check.OK(t, c.Tx(t.Context(), func(tx *pglean.Tx) error {
			check.Exec(t, tx, "create temporary table t (n int) on\ncommit drop")
			return add(t.Context(), tx, 0)
		}))
	}
	for n := 1; n <= 2; n++ {
		stage()
		check.OK(t, add(t.Context(), c, n))
	}
	check.Equal(t, roundTrips(proxy, stage), 3)
	check.Yields(t, c, "1 2", contents)
}

func TestASavepointTakesASchemaChangeBack(t *testing.T) {
	c, ctx := withTable(t, pgtest.URL(t)), t.Context()
	const read = "insert into t values (default) returning n"
	check.Exec(t, c, "alter table t alter n set default 1")
	check.OK(t, c.Tx(ctx, func(tx *pglean.Tx) error {
		check.Is(t, tx.Tx(ctx, func(tx *pglean.Tx) error {
			check.Exec(t, tx, "alter table t alter n type int8")
			check.Yields(t, tx, 1, read)
			return errMine
		}), errMine)
		check.Yields(t, tx, 1, read)
		return nil
	}))
}

func TestACommitInABatchEndsItsLocalSettings(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t)+"&TimeZone=UTC")
	var b pglean.Batch
	var got [2]int
	b.Exec("set local timezone = 'Asia/Tokyo'")
	pglean.QueueOne(&b, &got[0], midnight)
	b.Exec("commit")
	pglean.QueueOne(&b, &got[1], midnight)
	check.OK(t, b.Run(t.Context(), c))
	check.Equal(t, got, [2]int{inTokyo, inUTC})
}
