package conn_test

import (
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/pgtest"
)

type item struct {
	N    int
	Name string
}

func items(count int, each func(n int) error) func(func(item, error) bool) {
	return func(yield func(item, error) bool) {
		for n := 1; n <= count && yield(item{n, "name"}, each(n)); n++ {
		}
	}
}

func fine(int) error { return nil }

func TestCopyFrom(t *testing.T) {
	c, ctx := check.Conn(t, pgtest.URL(t)), t.Context()
	check.Exec(t, c, `create schema "My.Schema"; create table "My.Schema"."a""b" (
		n int, name text default 'none', twice int generated always as (2 * n) stored, price numeric)`)
	type full struct {
		item
		Twice int
		Price string
	}
	const table = `"My.Schema".a"b`
	n, err := pglean.CopyFrom(ctx, c, table, slices.Values([]full{{item{1, "tab\there"}, 0, "1.50"}}))
	check.OK(t, err)
	check.Equal(t, n, 1)
	check.OK(t, check.Err(pglean.CopyFromErr(ctx, c, table, items(1, fine), "n")))
	check.OK(t, check.Err(pglean.CopyFrom(ctx, c, table, slices.Values([]item{}))))
	check.OK(t, check.Err(pglean.CopyIn(ctx, c, strings.NewReader("3,three\r\n"), `copy "My.Schema"."a""b" (n, name) from stdin (format csv)`)))

	var out strings.Builder
	n, err = pglean.CopyOut(ctx, c, &out, `copy (table "My.Schema"."a""b") to stdout (format csv)`)
	check.OK(t, err)
	check.Equal(t, n, 3)
	check.Equal(t, out.String(), "1,tab\there,2,1.50\n1,none,2,\n3,three,6,\n")
}

func TestFailedCopyWritesNothing(t *testing.T) {
	c, ctx := check.Conn(t, pgtest.URL(t)), t.Context()
	check.Exec(t, c, "create table t (n int check (n <> 60000), name text); create table small (n int2, name text)")
	pid := check.PID(t, c)
	at := func(row int, fail func() error) func(int) error {
		return func(n int) error {
			if n == row {
				return fail()
			}
			return nil
		}
	}
	for _, row := range []int{1, 50_000} {
		if _, err := pglean.CopyFromErr(ctx, c, "t", items(55_000, at(row, func() error { return errMine }))); err != errMine {
			t.Fatalf("got %v", err)
		}
		check.Panics(t, "boom", func() { _, _ = pglean.CopyFromErr(ctx, c, "t", items(55_000, at(row, func() error { panic("boom") }))) })
		cancelled, cancel := context.WithCancel(ctx)
		_, err := pglean.CopyFromErr(cancelled, c, "t", items(55_000, at(row, func() error { cancel(); return nil })))
		check.Is(t, err, context.Canceled)
		check.Equal(t, errors.Is(err, pglean.ErrOutcomeUnknown), false)
	}
	check.Says(t, check.Err(pglean.CopyFromErr(ctx, c, "t", items(1<<30, fine))), "23514", "line 60000")
	check.Says(t, check.Err(pglean.CopyFromErr(ctx, c, "small", items(40_000, fine))), "row 32768", `"n"`)
	check.Code(t, check.Err(pglean.CopyFromErr(ctx, c, "t; drop table t", items(1, fine))), "42P01")
	check.Says(t, check.Err(pglean.CopyFromErr(ctx, c, "a..b", items(1, fine))), "empty part")
	check.Says(t, check.Err(pglean.CopyFromErr(ctx, c, "t\x00", items(1, fine))), "NUL")
	check.Code(t, check.Err(pglean.CopyFromErr(ctx, c, `"t"" (n) from stdin; --`, items(1, fine))), "42P01")

	const copyIn = "copy t from stdin (format csv)"
	check.Is(t, check.Err(pglean.CopyIn(ctx, c, io.MultiReader(strings.NewReader("1,a\n"), iotest.ErrReader(errMine)), copyIn)), errMine)
	check.Says(t, check.Err(pglean.CopyIn(ctx, c, strings.NewReader("1,a\nx,b\n"), copyIn)), "line 2, column n")
	check.Says(t, check.Err(pglean.CopyIn(ctx, c, strings.NewReader(""), "insert into t values (1)")), "not a COPY")
	check.Says(t, check.Err(pglean.CopyOut(ctx, c, io.Discard, copyIn)), "not a COPY")

	check.Yields(t, c, 0, "select (select count(*) from t) + (select count(*) from small)")
	check.Equal(t, check.PID(t, c), pid)
}

func TestCopyWithANoticePerRow(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t)+"&sslmode=require")
	check.Exec(t, c, `create table t (n int, name text);
		create function talk() returns trigger language plpgsql as $$ begin raise notice '%', new.name; return null; end $$;
		create trigger talk before insert on t for each row execute function talk()`)
	rows := slices.Repeat([]item{{1, strings.Repeat("x", 10_000)}}, 4000)
	check.OK(t, check.Err(pglean.CopyFrom(t.Context(), c, "t", slices.Values(rows))))
}

func TestCopyOutKeepsRowsThatWentNowhere(t *testing.T) {
	c := withTable(t, pgtest.URL(t))
	check.OK(t, add(t.Context(), c, 1))
	r, w := io.Pipe()
	check.OK(t, r.CloseWithError(errMine))
	check.Is(t, check.Err(pglean.CopyOut(t.Context(), c, w, "copy (delete from t returning n) to stdout")), errMine)
	check.Is(t, check.Err(pglean.CopyOut(t.Context(), c, w, "copy (select generate_series(1, 2000000000)) to stdout")), errMine)
	check.Yields(t, c, "1", contents)
}

func TestCopyTakesConstantMemory(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t))
	check.Exec(t, c, "create unlogged table t (n int, name text)")
	rows := 10_000_000
	if testing.Short() {
		rows /= 10
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	n, err := pglean.CopyFromErr(t.Context(), c, "t", items(rows, fine))
	runtime.ReadMemStats(&after)
	check.OK(t, err)
	check.Equal(t, n, int64(rows))
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 4<<20 {
		t.Fatalf("%d rows allocated %d bytes", rows, allocated)
	}
}

func TestBackendKilledDuringCopy(t *testing.T) {
	url := pgtest.URL(t)
	c, admin := check.Conn(t, url), check.Conn(t, url)
	check.Exec(t, c, "create table t (n int, name text)")
	_, err := pglean.CopyFromErr(t.Context(), c, "t", items(1<<30, func(n int) error {
		if n == 50_000 {
			check.KillOthers(t, admin)
		}
		return nil
	}))
	check.Code(t, err, "57P01")
	check.Equal(t, errors.Is(err, pglean.ErrOutcomeUnknown), false)
	check.Yields(t, admin, 0, "select count(*) from t")
}
