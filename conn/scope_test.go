package conn_test

import (
	"testing"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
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
