//go:build pgbouncer

package pool_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/pgtest"
)

func TestBehindPgBouncer(t *testing.T) {
	for mode, backends := range map[string]string{"session": "20", "transaction": "2"} {
		t.Run(mode, func(t *testing.T) {
			url, ctx := pgtest.PgBouncerURL(t, mode, "default_pool_size = "+backends), t.Context()
			stranger := check.Conn(t, url)
			check.Exec(t, stranger, "create schema app; create table app.t (n int); create type mood as enum ('ok')")
			db := check.Pool(t, url+"&search_path=app,public&TimeZone=Asia/Tokyo&application_name=shop&options=-c%20work_mem%3D7MB")

			parallel(t, 16, func(caller int) error {
				sql := fmt.Sprintf(`select concat_ws(' ', $1::int + %d, $2::mood, current_setting('TimeZone'), current_setting('application_name'),
					current_setting('work_mem'), (select count(*) >= 0 from t))`, caller)
				for i := range 30 {
					query := func(q pglean.Querier) error {
						got, err := pglean.One[string](ctx, q, sql, i, "ok")
						if want := fmt.Sprint(i+caller, " ok Asia/Tokyo shop 7MB t"); err == nil && got != want {
							err = fmt.Errorf("got %q, want %q", got, want)
						}
						return err
					}
					err := errors.Join(query(db),
						db.Use(ctx, func(c *pglean.Conn) error { return errors.Join(query(c), query(c)) }),
						db.TxWith(ctx, pglean.TxOptions{Isolation: pglean.RepeatableRead}, func(tx *pglean.Tx) error { return errors.Join(query(tx), query(tx)) }))
					if err != nil {
						return err
					}
				}
				return nil
			})

			var b pglean.Batch
			b.Exec("insert into t values ($1)", 1)
			b.Exec("insert into t values (2)")
			check.OK(t, b.Run(ctx, db))
			check.OK(t, check.Err(pglean.CopyFrom(ctx, db, "t", slices.Values([]int{3, 4}))))
			check.OK(t, pglean.Script(ctx, db, "create index concurrently on t (n); vacuum t; begin isolation level serializable; insert into t values (5); commit"))
			check.Exec(t, db, "insert into t values (6); insert into t values (7)")
			check.Is(t, check.Err(db.Exec(check.Within(t, 50*time.Millisecond), sleep)), context.DeadlineExceeded)
			check.Yields(t, db, 28, "select sum(n) from t")
			check.Equal(t, db.Stats().Groups, 0)
			for range 4 {
				check.Yields(t, stranger, `"$user", public`, "show search_path")
			}
		})
	}
}

func TestSessionModeKeepsBorrowersApart(t *testing.T) {
	db := check.Pool(t, pgtest.PgBouncerURL(t, "session")+"&pool_size=1&work_mem=7MB&TimeZone=Asia/Tokyo")
	const settings = "select current_setting('work_mem') || ' ' || current_setting('TimeZone')"
	check.OK(t, db.Use(t.Context(), func(c *pglean.Conn) error {
		check.Exec(t, c, "set work_mem = '9MB'")
		check.Exec(t, c, "set timezone = 'UTC'")
		check.Yields(t, c, "9MB UTC", settings)
		return nil
	}))
	check.Yields(t, db, "7MB Asia/Tokyo", settings)
}

// Start-up settings must hold for whatever is sent, and never stay on a backend.
func TestPoolerSettingsFollowEveryShapeOfCall(t *testing.T) {
	url, ctx := pgtest.PgBouncerURL(t, "transaction", "default_pool_size = 1"), t.Context()
	stranger := check.Conn(t, url)
	check.Exec(t, stranger, `create schema app; create table app.t (n int); create table public.t (n int);
		create procedure app.put(n int) language sql as 'insert into t values (n)'`)
	db := check.Pool(t, url+"&search_path=app&pool_size=1")
	exec := func(sql string, args ...any) func() error {
		return func() error { return check.Err(db.Exec(ctx, sql, args...)) }
	}
	batch := func(statements ...string) func() error {
		return func() error {
			var b pglean.Batch
			for _, sql := range statements {
				b.Exec(sql)
			}
			return b.Run(ctx, db)
		}
	}
	const insert = "insert into t values (1)"
	for name, c := range map[string]struct {
		run     func() error
		rows    int
		refusal string
	}{
		"text that starts with BEGIN":  {run: exec("begin; " + insert + "; commit"), rows: 1},
		"text that starts with SET":    {run: exec("set local lock_timeout = 0; " + insert), rows: 1},
		"text that starts with CALL":   {run: exec("call put(1); call put(2)"), rows: 2},
		"batch that starts with SET":   {run: batch("set local lock_timeout = 0", insert), rows: 1},
		"batch that starts with CALL":  {run: batch("call put(1)", insert), rows: 2},
		"DO that commits":              {run: exec("do $$ begin " + insert + "; commit; " + insert + "; end $$"), rows: 2},
		"CALL that is only described":  {run: exec("call put($1)", 1.5), refusal: "$1"},
		"text with work after COMMIT":  {run: exec(insert + "; commit; " + insert), refusal: "Script"},
		"batch with work after COMMIT": {run: batch(insert, "commit", insert), refusal: "Script"},
		"text that fails after COMMIT": {run: exec("insert into app.t values (1); commit; vacuum"), refusal: "Script"},
		"text with VACUUM":             {run: exec(insert + "; vacuum"), refusal: "25001"},
	} {
		t.Run(name, func(t *testing.T) {
			check.Exec(t, stranger, "reset search_path; truncate app.t, public.t")
			if err := c.run(); c.refusal == "" {
				check.OK(t, err)
			} else {
				check.Says(t, err, c.refusal)
			}
			check.Yields(t, stranger, `"$user", public`, "show search_path")
			check.Yields(t, stranger, []int{c.rows, 0}, "select array[(select count(*) from app.t), (select count(*) from public.t)]")
		})
	}
}

func TestOnlyItsOwnSetOverridesAPoolerSetting(t *testing.T) {
	c := check.Conn(t, pgtest.PgBouncerURL(t, "session")+"&work_mem=7MB")
	for _, step := range [][2]string{
		{"set maintenance_work_mem = '9MB'", "7MB"},
		{"set lock_timeout = 0; select current_setting('work_mem')", "7MB"},
		{"SET\n  LOCAL work_mem = '9MB'", "7MB"},
		{"set local lock_timeout = 0; /* set it */ SET SESSION work_mem TO '9MB'", "9MB"},
		{"reset work_mem", "7MB"},
		{"set work_mem='8MB'", "8MB"},
		{"RESET  ALL", "7MB"},
	} {
		check.Exec(t, c, step[0])
		check.Yields(t, c, step[1], "show work_mem")
	}
}
