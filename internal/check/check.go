// Package check holds the assertions that the client's tests share.
package check

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pglean/pglean"
)

// patience is how long a test waits for what must happen, on the slowest machine.
const patience = 30 * time.Second

// Config parses a connection string, and keeps expected warnings out of the
// test's output.
func Config(t testing.TB, connString string) *pglean.Config {
	t.Helper()
	config, err := pglean.ParseConfig(connString)
	OK(t, err)
	config.Logger = slog.New(slog.DiscardHandler)
	return config
}

// Pool opens a pool that closes when the test ends.
func Pool(t testing.TB, connString string) *pglean.Pool {
	t.Helper()
	db, err := pglean.OpenConfig(t.Context(), Config(t, connString))
	OK(t, err)
	t.Cleanup(func() { OK(t, db.Close()) })
	return db
}

// Conn makes a connection that closes when the test ends.
func Conn(t testing.TB, connString string) *pglean.Conn {
	t.Helper()
	c, err := pglean.ConnectConfig(t.Context(), Config(t, connString))
	OK(t, err)
	t.Cleanup(func() { OK(t, c.Close()) })
	return c
}

// OK ends the test if err is not nil.
func OK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

// Is ends the test unless err matches every target.
func Is(t testing.TB, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Fatalf("got error %v, want %v", err, target)
		}
	}
}

// Says ends the test unless err's text holds every part.
func Says(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one that says %q", err, part)
		}
	}
}

// Code ends the test unless err holds a server's error with this SQLSTATE.
func Code(t testing.TB, err error, code string) {
	t.Helper()
	if e, ok := errors.AsType[*pglean.Error](err); !ok || e.Code != code {
		t.Fatalf("got error %v, want SQLSTATE %s", err, code)
	}
}

// Equal ends the test if got and want differ.
func Equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

// Exec runs a statement that must succeed.
func Exec(t testing.TB, q pglean.Querier, sql string, args ...any) {
	t.Helper()
	if _, err := q.Exec(t.Context(), sql, args...); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
}

// One returns the row of a query that must succeed.
func One[T any](t testing.TB, q pglean.Querier, sql string, args ...any) T {
	t.Helper()
	value, err := pglean.One[T](t.Context(), q, sql, args...)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return value
}

// Yields ends the test unless the query's row is want.
func Yields[T any](t testing.TB, q pglean.Querier, want T, sql string, args ...any) {
	t.Helper()
	Equal(t, One[T](t, q, sql, args...), want)
}

// PID returns the process ID of the backend that serves q.
func PID(t testing.TB, q pglean.Querier) int {
	t.Helper()
	return One[int](t, q, "select pg_backend_pid()")
}

// Eventually waits until done is true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Running waits until exactly n other backends of q's database run a statement
// whose text holds part.
func Running(t testing.TB, q pglean.Querier, part string, n int) {
	t.Helper()
	Eventually(t, "the expected backends run "+part, func() bool {
		return n == One[int](t, q, `select count(*) from pg_stat_activity
			where datname = current_database() and pid <> pg_backend_pid() and state = 'active' and strpos(query, $1) > 0`, part)
	})
}

// KillOthers ends the other backends of q's database, and waits until they are gone.
func KillOthers(t testing.TB, q pglean.Querier) {
	t.Helper()
	pids := One[[]int32](t, q, `select array(select pid from pg_stat_activity
		where datname = current_database() and pid <> pg_backend_pid() and backend_type = 'client backend')`)
	Exec(t, q, "select pg_terminate_backend(pid) from unnest($1::int[]) pid", pids)
	Eventually(t, "the backends are gone", func() bool {
		return One[bool](t, q, "select not exists(select from pg_stat_activity where pid = any($1))", pids)
	})
}

// Within returns a context that ends after d, or with the test.
func Within(t testing.TB, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

// Panics ends the test unless fn panics with want.
func Panics(t testing.TB, want string, fn func()) {
	t.Helper()
	defer func() {
		t.Helper()
		if got := recover(); got != want {
			t.Fatalf("recovered %v, want %q", got, want)
		}
	}()
	fn()
}

// Go runs fn on another goroutine, and returns a function that waits for its error.
func Go(fn func() error) (wait func() error) {
	done := make(chan error, 1)
	go func() { done <- fn() }()
	return func() error { return <-done }
}

// Err drops a call's value.
func Err[T any](_ T, err error) error { return err }
