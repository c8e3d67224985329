package sqldriver_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/faultproxy"
	"github.com/pglean/pglean/internal/pgtest"
)

func TestCommitAndRollback(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sql.DB, _ string) {
		insert, err := db.Prepare("insert into t values ($1)")
		check.OK(t, err)
		tx := begin(t, db)
		check.OK(t, check.Err(tx.Stmt(insert).Exec(1)))
		exec(t, tx, "savepoint s")
		check.Code(t, check.Err(tx.Stmt(insert).Exec(1)), "23505")
		exec(t, tx, "rollback to s")
		check.OK(t, tx.Commit())

		tx = begin(t, db)
		check.Equal(t, one[int](t, tx, "insert into t values (2) returning n"), 2)
		check.OK(t, tx.Rollback())

		tx = begin(t, db)
		exec(t, tx, "insert into t values (3)")
		check.Code(t, check.Err(tx.Query("select 1/0")), "22012")
		check.Is(t, tx.Commit(), pglean.ErrRolledBack)

		tx = begin(t, db)
		exec(t, tx, "rollback")
		check.Says(t, check.Err(tx.Exec("insert into t values (4)")), "has ended")
		check.Says(t, tx.Commit(), "has ended")

		check.OK(t, begin(t, db).Commit())
		check.Equal(t, stored(t, db), "{1}")
	})
}

func TestTransactionOptions(t *testing.T) {
	db := open(t, pgtest.URL(t))
	for options, want := range map[sql.TxOptions]string{
		{}: "read committed off", {ReadOnly: true}: "read committed on",
		{Isolation: sql.LevelSnapshot}: "repeatable read off", {Isolation: sql.LevelSerializable}: "serializable off",
	} {
		tx, err := db.BeginTx(t.Context(), &options)
		check.OK(t, err)
		check.Equal(t, one[string](t, tx, "select current_setting('transaction_isolation') || ' ' || current_setting('transaction_read_only')"), want)
		check.OK(t, tx.Rollback())
	}
	check.Says(t, check.Err(db.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelLinearizable})), "Linearizable")
}

func TestBeginTravelsWithTheFirstStatement(t *testing.T) {
	proxy := faultproxy.New(t, pgtest.URL(t))
	db := open(t, proxy.URL())
	for range 2 {
		proxy.Reset()
		tx := begin(t, db)
		exec(t, tx, "select $1::int", 1)
		check.OK(t, tx.Commit())
	}
	check.Equal(t, proxy.Stats().RoundTrips, 2)
}

func TestOneShotCallCannotLeaveATransactionOpen(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sql.DB, url string) {
		prepared, err := db.Prepare("begin")
		check.OK(t, err)
		session, other := pid(t, db), check.Conn(t, url)
		for i, call := range []func() error{
			func() error { return check.Err(db.Exec("begin")) },
			func() error { return check.Err(db.Exec("start transaction; insert into t values (-1)")) },
			func() error { return check.Err(prepared.Exec()) },
			func() error { return check.Err(prepared.Query()) },
			func() error { return check.Err(db.Query("begin")) },
			func() error { return check.Err(sets(db.Query("begin; insert into t values (-1) returning n"))) },
			func() error { return db.QueryRow("select 1; begin").Scan(new(int)) },
		} {
			check.Says(t, call(), "left a transaction open")
			exec(t, db, "insert into t values ($1)", i)
			check.Yields(t, other, i+1, "select count(*) from t")
		}
		check.Code(t, check.Err(db.Exec("begin; select 1/0; commit")), "22012")
		check.Equal(t, pid(t, db), session)
	})
}

func TestHeldConnMayManageItsOwnTransaction(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sql.DB, url string) {
		c := hold(t, db)
		prepared, err := c.PrepareContext(t.Context(), "begin")
		check.OK(t, err)
		check.OK(t, check.Err(prepared.Exec()))
		exec(t, c, "insert into t values (1)")
		check.Says(t, check.Err(c.BeginTx(t.Context(), nil)), "already open")
		exec(t, c, "commit")
		exec(t, c, "begin")
		exec(t, c, "insert into t values (2)")
		check.OK(t, c.Close())

		// The lock goes although the DB sits idle.
		other := check.Conn(t, url)
		check.Exec(t, other, "insert into t values (2)")
		exec(t, db, "insert into t values (3)")
		check.Yields(t, other, 3, "select count(*) from t")
	})
}

func TestCancelledTransactionKeepsItsConnection(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sql.DB, _ string) {
		session := pid(t, db)
		ctx, cancel := context.WithCancel(t.Context())
		tx, err := db.BeginTx(ctx, nil)
		check.OK(t, err)
		exec(t, tx, "insert into t values (1)")
		cancel()
		check.Equal(t, stored(t, db), "{}")
		check.Equal(t, pid(t, db), session)
	})
}

func TestCancellingAnAnsweredQuerySparesTheTransaction(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sql.DB, _ string) {
		tx := begin(t, db)
		ctx, cancel := context.WithCancel(t.Context())
		rows, err := tx.QueryContext(ctx, "insert into t values ($1) returning n", 1)
		check.OK(t, err)
		cancel()
		check.OK(t, rows.Close())
		check.OK(t, tx.Commit())
		check.Equal(t, stored(t, db), "{1}")
	})
}

func TestStatementWithNoContextFollowsBeginTx(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sql.DB, url string) {
		const sleep = "select pg_sleep(600)"
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		tx, err := db.BeginTx(ctx, nil)
		check.OK(t, err)
		wait, other := check.Go(func() error { return check.Err(tx.Exec(sleep)) }), check.Conn(t, url)
		check.Running(t, other, sleep, 1)
		cancel()
		check.Running(t, other, sleep, 0)
		check.Is(t, wait(), context.Canceled)
	})
}
