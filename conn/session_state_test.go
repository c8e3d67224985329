package conn_test

import (
	"slices"
	"testing"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/pgtest"
)

func TestBatchIsNotRepeatedPastACommit(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t))
	check.Exec(t, c, "create table t (n int)")
	const parse = "select $1::uuid"
	check.Exec(t, c, parse, [16]byte{})

	var b pglean.Batch
	b.Exec("insert into t values (1)")
	b.Exec("commit")
	b.Exec(parse, "no uuid") // refused as a stale statement would be
	check.Code(t, b.Run(t.Context(), c), "22P02")
	check.Yields(t, c, 1, "select count(*) from t")
}

func TestSchemaChangeInADoBlockIsSeen(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t))
	check.Exec(t, c, "create table t (code int)")
	const insert = "insert into t values ($1)"
	check.Exec(t, c, insert, "1")
	check.Exec(t, c, "DO $$ BEGIN TRUNCATE t; ALTER TABLE t ALTER code TYPE text; END $$")
	check.Exec(t, c, insert, "007")
	check.Yields(t, c, "007", "select code from t")
}

func TestValuesAreRefusedInAnotherClientEncoding(t *testing.T) {
	db, ctx := check.Pool(t, pgtest.URL(t)+"&pool_size=1"), t.Context()
	check.Exec(t, db, "create table t (name text)")
	const insert = "insert into t values ($1)"
	check.Exec(t, db, insert, "é")
	check.OK(t, db.Use(ctx, func(c *pglean.Conn) error {
		check.OK(t, pglean.Script(ctx, c, "set client_encoding = latin1; insert into t values ('\xe9')"))
		check.Says(t, check.Err(c.Exec(ctx, insert, "é")), "client_encoding", "LATIN1")
		check.Says(t, check.Err(pglean.All[string](ctx, c, "select name from t")), "client_encoding")
		check.Says(t, check.Err(pglean.CopyFrom(ctx, c, "t", slices.Values([]string{"é"}))), "client_encoding")
		return nil
	}))
	check.OK(t, check.Err(pglean.CopyFrom(ctx, db, "t", slices.Values([]string{"é"}))))
	check.Yields(t, db, "ééé", "select string_agg(name, '') from t")
}
