package compat

import (
	"database/sql"
	"testing"

	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/pgtest"
	"github.com/pglean/pglean/sqldriver"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func open(t *testing.T, driver, url string) *sql.DB {
	t.Helper()
	db, err := sql.Open(driver, url)
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, db.Close()) })
	return db
}

// eachDB runs test on both kinds of DB, each in an empty database.
func eachDB(t *testing.T, test func(*testing.T, *sql.DB)) {
	t.Run("sql.Open", func(t *testing.T) { test(t, open(t, "pglean", pgtest.URL(t))) })
	t.Run("OpenDB", func(t *testing.T) {
		db := sqldriver.OpenDB(check.Pool(t, pgtest.URL(t)+"&pool_size=3"))
		defer func() { check.OK(t, db.Close()) }()
		test(t, db)
	})
}

func exec(t *testing.T, db *sql.DB, sql string, args ...any) {
	t.Helper()
	check.OK(t, check.Err(db.Exec(sql, args...)))
}

func one[T any](t *testing.T, db *sql.DB, sql string, args ...any) (value T) {
	t.Helper()
	check.OK(t, db.QueryRow(sql, args...).Scan(&value))
	return value
}
