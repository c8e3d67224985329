//go:build go1.27

package sqldriver_test

import (
	"database/sql"
	"testing"
	"time"
	"uuid"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/pgtest"
)

func TestScanTakesArraysAndRanges(t *testing.T) {
	db := open(t, pgtest.URL(t))
	exec(t, db, "create type mood as enum ('ok')")
	id := uuid.New()
	for range runsToPrepare {
		check.Equal(t, one[[]int](t, db, "select array[1, 2]"), []int{1, 2})
		check.Equal(t, one[*[]int](t, db, "select null::int[]"), nil)
		check.Equal(t, one[[]string](t, db, "select array['ok'::mood]"), []string{"ok"})
		check.Equal(t, one[[]time.Time](t, db, "select array[to_timestamp(5)]"), []time.Time{time.Unix(5, 0)})
		check.Equal(t, one[pglean.Range[int]](t, db, "select int4range(1, 3)"), pglean.Range[int]{Lower: 1, Upper: 3})
		check.Equal(t, one[[]pglean.Range[int]](t, db, "select '{[1,3)}'::int4multirange"), []pglean.Range[int]{{Lower: 1, Upper: 3}})
		check.Equal(t, one[uuid.UUID](t, db, "select $1::uuid", id), id)
		check.Equal(t, one[[]uuid.UUID](t, db, "select $1::uuid[]", []uuid.UUID{id}), []uuid.UUID{id})
		check.Equal(t, one[[]byte](t, db, "select array[1]"), []byte("{1}"))
		check.Equal(t, one[sql.NullInt32](t, db, "select 7"), sql.NullInt32{Int32: 7, Valid: true})
	}
	check.Says(t, db.QueryRow("select array[null::int]").Scan(new([]int)), "NULL")
	check.Says(t, db.QueryRow("select 70000").Scan(new(int16)), "out of range")
	check.Says(t, db.QueryRow("select 1").Scan((*int)(nil)), "nil")
}
