//go:build pgbouncer

package sqldriver_test

import (
	"testing"

	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/pgtest"
)

func TestBehindPgBouncer(t *testing.T) {
	db := open(t, pgtest.PgBouncerURL(t, "transaction"))
	exec(t, db, "create table t (n int)")
	for range runsToPrepare {
		tx := begin(t, db)
		check.Equal(t, one[int](t, tx, "insert into t values ($1) returning n", 1), 1)
		check.OK(t, tx.Commit())
		check.Equal(t, one[int](t, db, "select min(n) from t"), 1)
	}
}
