package conn_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/faultproxy"
	"github.com/pglean/pglean/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

var errMine = errors.New("the caller's own error")

// roundTrips counts those that fn makes through proxy.
func roundTrips(proxy *faultproxy.Proxy, fn func()) int {
	proxy.Reset()
	fn()
	return proxy.Stats().RoundTrips
}

// bothCaches runs a test with prepared statements and with the unnamed one.
func bothCaches(t *testing.T, test func(t *testing.T, url string)) {
	t.Run("named", func(t *testing.T) { test(t, pgtest.URL(t)) })
	t.Run("unnamed", func(t *testing.T) { test(t, pgtest.URL(t)+"&statement_cache=0") })
}

func TestTags(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t))
	for _, tt := range []struct {
		sql, tag string
		rows     int64
	}{
		{"create table t (n int)", "CREATE TABLE", 0},
		{"insert into t select generate_series(1, 100)", "INSERT 0 100", 100},
		{"update t set n = 0 where n < 0", "UPDATE 0", 0},
		{"select * from t", "SELECT 100", 100},
		{"-- nothing", "", 0},
		{"insert into t values (1); delete from t where n <= 10", "DELETE 11", 11},
	} {
		tag, err := c.Exec(t.Context(), tt.sql)
		check.OK(t, err)
		check.Equal(t, tag.String(), tt.tag)
		check.Equal(t, tag.RowsAffected(), tt.rows)
	}
}

func TestBadInputLeavesTheConnectionUsable(t *testing.T) {
	bothCaches(t, func(t *testing.T, url string) {
		c, ctx := check.Conn(t, url), t.Context()
		check.Exec(t, c, "create table t (n int)")
		pid := check.PID(t, c)
		many := make([]any, 1<<16)
		var list strings.Builder
		for i := range many {
			many[i] = i
			fmt.Fprintf(&list, ",$%d", i+1)
		}
		for _, tt := range []struct {
			sql  string
			args []any
			says string
		}{
			{"select 1\x00; drop table t", nil, "NUL"},
			{"select $1::int", []any{1, 2}, "takes 1 arguments but was given 2"},
			{"select $1::int", nil, "SQLSTATE 08P01"},
			{"select $1::int", []any{1.5}, "parameter $1"},
			{"select 1 in (" + list.String()[1:] + ")", many, "65535"},
			{"select 1,\n  'é', nope from t where 'secret' = $1", []any{""}, "at line 2, column 8: nope from t where"},
			{"copy t from stdin", nil, "CopyIn"},
			{"select 1; copy t from stdin", nil, "CopyIn"},
			{"insert into t values (1); select 1/0", nil, "22012"},
			{"select $1::int; select 2", []any{1}, "multiple commands"},
		} {
			for range 3 {
				_, err := c.Exec(ctx, tt.sql, tt.args...)
				check.Says(t, err, tt.says)
				if strings.Contains(err.Error(), "secret") {
					t.Fatalf("the error quotes a literal: %v", err)
				}
			}
			check.Equal(t, check.PID(t, c), pid)
		}
		check.Yields(t, c, 0, "select count(*) from t")
	})
}

func TestSuccessWaitsForTheCommit(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t))
	check.Exec(t, c, "create table t (n int unique deferrable initially deferred); insert into t values (1)")
	check.Code(t, check.Err(pglean.One[int](t.Context(), c, "insert into t values ($1) returning n", 1)), "23505")
	err := pglean.Each(t.Context(), c, func(int) error { return errMine }, "insert into t values (1) returning n")
	check.Is(t, err, errMine)
	check.Code(t, err, "23505")
}

func TestStoppingEarlyKeepsTheWrite(t *testing.T) {
	c, ctx := check.Conn(t, pgtest.URL(t)), t.Context()
	check.Exec(t, c, "create table t (n int)")
	const insert = "insert into t select generate_series(1, 20000) returning n"
	if err := pglean.Each(ctx, c, func(int) error { return errMine }, insert); err != errMine {
		t.Fatalf("got %v", err)
	}
	for _, err := range pglean.Rows[int](ctx, c, insert) {
		check.OK(t, err)
		break
	}
	check.Is(t, check.Err(pglean.One[int](ctx, c, insert)), pglean.ErrTooManyRows)
	check.Yields(t, c, 60000, "select count(*) from t")
}

func TestSecondStatementIsRefused(t *testing.T) {
	c, sum := check.Conn(t, pgtest.URL(t)), 0
	check.OK(t, pglean.Each(t.Context(), c, func(n int) error {
		sum += n
		check.Says(t, check.Err(c.Exec(t.Context(), "select 2")), "still running", "generate_series(1, 3)")
		return nil
	}, "select generate_series(1, 3)"))
	check.Equal(t, sum, 6)
}

func TestPanicClosesUntilRevive(t *testing.T) {
	c, ctx := check.Conn(t, pgtest.URL(t)), t.Context()
	pid := check.PID(t, c)
	check.OK(t, c.Revive(ctx))
	check.Equal(t, check.PID(t, c), pid)

	check.Panics(t, "boom", func() { _ = pglean.Each(ctx, c, func(int) error { panic("boom") }, "select 1") })
	check.Is(t, c.Ping(ctx), pglean.ErrClosed)
	check.OK(t, c.Revive(ctx))
	if check.PID(t, c) == pid {
		t.Fatal("the backend is the same")
	}

	check.OK(t, c.Close())
	check.Is(t, c.Ping(ctx), pglean.ErrClosed)
	check.Is(t, c.Revive(ctx), pglean.ErrClosed)
}

func TestKilledWhileIdle(t *testing.T) {
	url := pgtest.URL(t)
	c, admin := check.Conn(t, url), check.Conn(t, url)
	check.OK(t, c.Ping(t.Context()))
	check.KillOthers(t, admin)
	err := check.Err(c.Exec(t.Context(), "create table t ()"))
	check.Code(t, err, "57P01")
	check.Equal(t, errors.Is(err, pglean.ErrOutcomeUnknown), false)
	check.OK(t, c.Revive(t.Context()))

	check.KillOthers(t, admin)
	check.OK(t, c.Revive(t.Context()))
	check.OK(t, c.Ping(t.Context()))
}

func TestLargeValues(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t)+"&sslmode=require")
	for _, size := range []int{4090, 8 << 10, 64 << 10, 1<<20 + 1, 20 << 20} {
		value := strings.Repeat("0123456789", size/10)
		if check.One[string](t, c, "select $1::text", value) != value {
			t.Fatalf("%d bytes came back changed", size)
		}
	}
}

func TestNotices(t *testing.T) {
	config := check.Config(t, pgtest.URL(t))
	var got []string
	config.OnNotice = func(n *pglean.Error) { got = append(got, n.Severity+" "+n.Message+" "+n.Hint) }
	c, err := pglean.ConnectConfig(t.Context(), config)
	check.OK(t, err)
	check.Exec(t, c, "do $$ begin raise warning 'look' using hint = 'here'; end $$")
	check.Equal(t, got, []string{"WARNING look here"})
	check.OK(t, c.Close())
}
