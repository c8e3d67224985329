package pgtest

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

var shared struct {
	managed   bool // Main is running, and will stop the server
	once      sync.Once
	server    *Server
	err       error
	databases atomic.Int64
}

// Main is a package's TestMain. It runs the tests without the user's PG*
// variables, and then stops the shared server.
func Main(m *testing.M) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); isLibpqVariable(name) {
			_ = os.Unsetenv(name)
		}
	}
	shared.managed = true
	code := m.Run()
	if shared.server != nil {
		if err := shared.server.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, "pgtest: stopping the shared server:", err)
			code = 1
		}
	}
	os.Exit(code)
}

// Shared returns the package's server, started on first use with TLS and 300
// connections. A test that restarts or reconfigures a server uses New instead.
func Shared(t testing.TB) *Server {
	t.Helper()
	if !shared.managed {
		t.Fatal("pgtest: the package needs func TestMain(m *testing.M) { pgtest.Main(m) }")
	}
	s, err := startShared()
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func startShared() (*Server, error) {
	shared.once.Do(func() {
		shared.server, shared.err = Start(context.Background(), Options{TLS: true, Settings: map[string]string{"max_connections": "300"}})
	})
	return shared.server, shared.err
}

// New starts a server that stops when the test ends.
func New(t testing.TB, o Options) *Server {
	t.Helper()
	s, err := Start(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Stop(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// URL makes a database for this test alone on the shared server, and returns
// its connection string in the form of Server.URL.
func URL(t testing.TB) string {
	t.Helper()
	return Shared(t).URLFor(User, Password, newDatabase(t))
}

// ExampleURL is URL for an Example, which has no testing.TB. It runs statements
// in the new database, and panics if anything fails.
func ExampleURL(statements ...string) string {
	s, err := startShared()
	if err != nil {
		panic(err)
	}
	name, err := s.createDatabase()
	url := s.URLFor(User, Password, name)
	if err == nil {
		_, err = Psql(url, statements...)
	}
	if err != nil {
		panic(err)
	}
	return url
}

func (s *Server) createDatabase() (name string, err error) {
	name = fmt.Sprint("test_", shared.databases.Add(1))
	_, err = s.Psql("create database " + name + " template template0")
	return name, err
}

func newDatabase(t testing.TB) string {
	t.Helper()
	s := Shared(t)
	name, err := s.createDatabase()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		// This only saves disk, so it does not wait for another test's blocked backend.
		_, _ = s.Psql("set statement_timeout = '2s'", "drop database "+name+" with (force)")
	})
	return name
}

// PgBouncerURL is URL through a PgBouncer in "session" or "transaction" mode.
// settings are more lines for its [pgbouncer] section. PgBouncer cannot be
// downloaded as PostgreSQL can, so tests that call this carry the build tag pgbouncer.
func PgBouncerURL(t testing.TB, mode string, settings ...string) string {
	t.Helper()
	bouncer, url, err := Shared(t).startBouncer(newDatabase(t), mode, settings)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(bouncer.stop)
	return url
}
