package conn_test

import (
	"slices"
	"strings"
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

// Servers before 18 do not report search_path.
func TestTenantSchemasChosenBySetConfigKeepTheirOwnTypes(t *testing.T) {
	db, ctx := check.Pool(t, pgtest.URL(t)+"&pool_size=1"), t.Context()
	check.Exec(t, db, `create schema a; create type a.mood as enum ('ok'); create table a.t (m a.mood, code int);
		create schema b; create type b.mood as enum ('ok'); create table b.t (m b.mood, code text)`)
	for _, tenant := range []string{"a", "b", "a", "b"} {
		check.OK(t, db.Tx(ctx, func(tx *pglean.Tx) error {
			check.Exec(t, tx, "select set_config('search_path', $1, true)", tenant)
			check.Exec(t, tx, "insert into t (m) values ($1)", "ok")
			check.Exec(t, tx, "update t set code = $1", "007")
			return nil
		}))
	}
	check.Yields(t, db, "007", "select distinct code from b.t")
}

func TestTablesMadeBySelectIntoKeepTheirOwnTypes(t *testing.T) {
	db := check.Pool(t, pgtest.URL(t)+"&pool_size=1")
	for _, step := range [][2]string{{"1", "7"}, {"'a'::text", "007"}} {
		check.OK(t, db.Use(t.Context(), func(c *pglean.Conn) error {
			check.Exec(t, c, "select "+step[0]+" as v into temp t")
			check.Yields(t, c, step[1], "insert into t values ($1) returning v::text", "007")
			return nil
		}))
	}
}

func TestBatchCannotLeaveAPoolsTransactionOpen(t *testing.T) {
	db, ctx := check.Pool(t, pgtest.URL(t)+"&pool_size=1"), t.Context()
	check.Exec(t, db, "create table t (n int)")
	var b pglean.Batch
	b.Exec("begin")
	b.Exec("insert into t values (1)")
	check.Says(t, b.Run(ctx, db), "left a transaction open")
	check.OK(t, db.Use(ctx, func(c *pglean.Conn) error {
		check.OK(t, b.Run(ctx, c))
		return check.Err(c.Exec(ctx, "commit"))
	}))
	check.Yields(t, db, 1, "select count(*) from t")
}

func TestCopyInDropsAByteOrderMark(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t))
	check.Exec(t, c, "create table t (name text)")
	for _, file := range []string{"\uFEFFa\r\nb\r\n", "\uFEFF", "", "c", "d\n\uFEFFe\n"} {
		check.OK(t, check.Err(pglean.CopyIn(t.Context(), c, strings.NewReader(file), "copy t from stdin (format csv)")))
	}
	check.Yields(t, c, "a b c d \uFEFFe", "select string_agg(name, ' ') from t")
}
