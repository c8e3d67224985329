package sqldriver_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/pgtest"
	"github.com/pglean/pglean/sqldriver"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

type querier interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

// open gives a DB that owns one session.
func open(t testing.TB, url string) *sql.DB {
	t.Helper()
	db, err := sql.Open("pglean", url)
	check.OK(t, err)
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { check.OK(t, db.Close()) })
	return db
}

// openOnPool gives a DB on a pool of one session.
func openOnPool(t testing.TB, url string) *sql.DB {
	t.Helper()
	db := sqldriver.OpenDB(check.Pool(t, url+"&pool_size=1"))
	t.Cleanup(func() { check.OK(t, db.Close()) })
	return db
}

var constructors = map[string]func(testing.TB, string) *sql.DB{"sql.Open": open, "OpenDB": openOnPool}

// eachDB runs test on both kinds of DB, in a database with an empty table t.
func eachDB(t *testing.T, test func(t *testing.T, db *sql.DB, url string)) {
	for name, open := range constructors {
		t.Run(name, func(t *testing.T) {
			url := pgtest.URL(t)
			db := open(t, url)
			exec(t, db, "create table t (n int primary key)")
			test(t, db, url)
		})
	}
}

func exec(t testing.TB, q querier, sql string, args ...any) {
	t.Helper()
	if _, err := q.ExecContext(t.Context(), sql, args...); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
}

func one[T any](t testing.TB, q querier, sql string, args ...any) (value T) {
	t.Helper()
	if err := q.QueryRowContext(t.Context(), sql, args...).Scan(&value); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return value
}

func pid(t testing.TB, q querier) int {
	t.Helper()
	return one[int](t, q, "select pg_backend_pid()")
}

// stored returns what is in table t.
func stored(t testing.TB, q querier) string {
	t.Helper()
	return one[string](t, q, "select array(select n from t order by n)")
}

func hold(t testing.TB, db *sql.DB) *sql.Conn {
	t.Helper()
	c, err := db.Conn(t.Context())
	check.OK(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func begin(t testing.TB, db *sql.DB) *sql.Tx {
	t.Helper()
	tx, err := db.BeginTx(t.Context(), nil)
	check.OK(t, err)
	return tx
}

// sets reads the first column of every result.
func sets(rows *sql.Rows, err error) (all [][]string, _ error) {
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	for more := true; more; more = rows.NextResultSet() {
		set := []string{}
		for rows.Next() {
			var value string
			if err := rows.Scan(&value); err != nil {
				return nil, err
			}
			set = append(set, value)
		}
		all = append(all, set)
	}
	return all, rows.Err()
}
