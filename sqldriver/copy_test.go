package sqldriver_test

import (
	"database/sql"
	"slices"
	"testing"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/sqldriver"
)

func TestNativeConnection(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sql.DB, _ string) {
		c := hold(t, db)
		var kept *pglean.Conn
		load := func(rows ...int) {
			check.OK(t, sqldriver.Use(t.Context(), c, func(native *pglean.Conn) error {
				kept = native
				return check.Err(pglean.CopyFrom(t.Context(), native, "t", slices.Values(rows)))
			}))
		}
		load(1, 2)
		tx, err := c.BeginTx(t.Context(), nil)
		check.OK(t, err)
		load(3)
		check.OK(t, tx.Rollback())
		check.Equal(t, stored(t, c), "{1,2}")
		check.Is(t, kept.Ping(t.Context()), pglean.ErrClosed)
	})
}

func TestPreparedCopy(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sql.DB, _ string) {
		exec(t, db, "create table c (n int, s text, b bytea, at timestamptz, list int[])")
		const rows, text = 5000, "a\tb\\N\r\n\\."
		tx := begin(t, db)
		st, err := tx.Prepare(`COPY "c" FROM STDIN`)
		check.OK(t, err)
		for n := range rows {
			check.OK(t, check.Err(st.Exec(n, text, []byte{0, '\\'}, time.Unix(5, 0), []int{1})))
		}
		check.OK(t, check.Err(st.Exec(nil, sql.NullString{}, []byte(nil), (*time.Time)(nil), []int(nil))))
		result, err := st.Exec()
		check.OK(t, err)
		n, _ := result.RowsAffected()
		check.Equal(t, n, rows+1)
		check.Says(t, check.Err(st.Exec(1)), "has ended")
		check.OK(t, st.Close())
		check.OK(t, tx.Commit())
		check.Equal(t, one[int](t, db, `select count(*) from c where s = $1 and b = '\x005c' and at = to_timestamp(5) and list = '{1}'`, text), rows)
		check.Equal(t, one[int](t, db, "select count(*) from c where c is null"), 1)
	})
}

func TestPreparedCopyFailures(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sql.DB, _ string) {
		session := pid(t, db)
		start := func() (*sql.Tx, *sql.Stmt) {
			tx := begin(t, db)
			st, err := tx.Prepare("copy t from stdin")
			check.OK(t, err)
			check.OK(t, check.Err(st.Exec(1)))
			return tx, st
		}
		tx, st := start()
		check.OK(t, check.Err(st.Exec(1)))
		check.Code(t, check.Err(st.Exec()), "23505")
		check.Is(t, tx.Commit(), pglean.ErrRolledBack)

		tx, st = start()
		check.Says(t, check.Err(st.Exec(func() {})), "COPY value 1")
		check.Is(t, tx.Commit(), pglean.ErrRolledBack)

		tx, _ = start()
		check.Is(t, tx.Commit(), pglean.ErrRolledBack)

		tx, _ = start()
		check.OK(t, tx.Rollback())

		tx = begin(t, db)
		check.Code(t, check.Err(tx.Prepare("copy missing from stdin")), "42P01")
		check.OK(t, tx.Rollback())
		check.Says(t, check.Err(db.Prepare("copy t from stdin")), "needs a sql.Tx")
		check.Equal(t, stored(t, db), "{}")

		tx, st = start()
		check.OK(t, st.Close())
		check.OK(t, tx.Commit())
		check.Equal(t, stored(t, db), "{1}")
		check.Equal(t, pid(t, db), session)
	})
}
