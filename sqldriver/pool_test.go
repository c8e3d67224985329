package sqldriver_test

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"testing"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/pgtest"
	"github.com/pglean/pglean/pool"
	"github.com/pglean/pglean/sqldriver"
)

func TestWhoKeepsSettings(t *testing.T) {
	url := pgtest.URL(t)
	for db, want := range map[*sql.DB]string{open(t, url): "7MB", openOnPool(t, url): "4MB"} {
		c := hold(t, db)
		exec(t, c, "set work_mem = '7MB'")
		check.Equal(t, one[string](t, c, "show work_mem"), "7MB")
		check.OK(t, c.Close())
		check.Equal(t, one[string](t, db, "show work_mem"), want)
	}
}

func onPool(t *testing.T, settings string) (*sql.DB, *pglean.Pool) {
	p := check.Pool(t, pgtest.URL(t)+settings)
	db := sqldriver.OpenDB(p)
	t.Cleanup(func() { check.OK(t, db.Close()) })
	return db, p
}

// load repeats call on many goroutines until stop is called.
func load(t *testing.T, call func(caller int) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	for caller := range 32 {
		callers.Go(func() {
			for ctx.Err() == nil {
				if err := call(caller); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	stop = func() {
		cancel()
		callers.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func TestReadsAreShared(t *testing.T) {
	const query = "select $1::int, repeat('x', $1)"
	for _, name := range []string{"DB", "Stmt"} {
		t.Run(name, func(t *testing.T) {
			db, p := onPool(t, "&pool_size=2&pool_wait=60s")
			prepared, err := db.Prepare(query)
			check.OK(t, err)
			read := prepared.QueryRow
			if name == "DB" {
				read = func(args ...any) *sql.Row { return db.QueryRow(query, args...) }
			}
			stop := load(t, func(caller int) error {
				var n int
				var text string
				if err := read(caller).Scan(&n, &text); err != nil || n != caller || len(text) != caller {
					return fmt.Errorf("caller %d got %d, %q, %v", caller, n, text, err)
				}
				return nil
			})
			check.Eventually(t, "reads are shared", func() bool { return p.Stats().SharedReads > 500 })
			stop()
			check.Equal(t, db.Stats().MaxIdleClosed, 0)
			check.Eventually(t, "the idle DB holds nothing", func() bool { return p.Stats().InUse == 0 })
		})
	}
}

func TestHeldConnNeverShares(t *testing.T) {
	db, p := onPool(t, "&pool_size=3&pool_wait=60s")
	load(t, func(int) error { return db.QueryRow("select pg_backend_pid()").Scan(new(int)) })
	check.Eventually(t, "reads are shared", func() bool { return p.Stats().SharedReads > 0 })
	for range 50 {
		c := hold(t, db)
		check.Equal(t, pid(t, c), pid(t, c))
		check.OK(t, c.Close())
	}
}

func TestSharedReadOutgrowsItsBuffer(t *testing.T) {
	db, p := onPool(t, "&pool_size=1")
	const query = "select n / $2 from generate_series(1, $1::int) n"
	check.Eventually(t, "the read is proven", func() bool {
		one[int](t, db, query, 1, 1)
		return pool.Shares(p, query)
	})
	check.Code(t, check.Err(db.Query(query, 1, 0)), "22012")
	check.Is(t, db.QueryRow(query, 0, 1).Scan(new(int)), sql.ErrNoRows)

	// Buffered rows hold no session, so the pool's only one is free for more.
	rows, err := db.Query(query, 2, 1)
	check.Equal(t, one[int](t, db, "select 7"), 7)
	got, err := sets(rows, err)
	check.OK(t, err)
	check.Equal(t, got, [][]string{{"1", "2"}})

	got, err = sets(db.Query(query, 50000, 1))
	check.OK(t, err)
	check.Equal(t, len(got[0]), 50000)
	check.Equal(t, pool.Shares(p, query), false)
}

func TestPoolErrorsReachTheCaller(t *testing.T) {
	db, p := onPool(t, "&pool_size=1&pool_wait=20ms")
	tx := begin(t, db)
	check.Is(t, db.Ping(), pglean.ErrBusy)
	check.OK(t, tx.Rollback())
	check.OK(t, p.Close())
	check.Is(t, db.Ping(), pglean.ErrClosed)
}
