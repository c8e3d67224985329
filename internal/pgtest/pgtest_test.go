package pgtest

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"
)

func TestMain(m *testing.M) { Main(m) }

func expect(t *testing.T, url, want string, statements ...string) {
	t.Helper()
	if got, err := Psql(url, statements...); err != nil || got != want {
		t.Fatalf("%q = %q, %v; want %q", statements, got, err, want)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDatabasesAreApart(t *testing.T) {
	expect(t, URL(t), "", "create table mine ()")
	expect(t, URL(t), "t", "select to_regclass('mine') is null")
}

func TestCertificates(t *testing.T) {
	s := New(t, Options{TLS: true, HBA: []string{"hostssl all alice all cert"}})
	expect(t, s.URL(), "", "create role alice login")
	alice, err := s.CA.IssueClient("alice")
	check(t, err)
	url := s.URLFor("alice", "", "postgres") + "&sslmode=verify-full&sslrootcert=" + s.CA.CertFile
	if _, err := Psql(url, "select"); err == nil {
		t.Error("alice signed in with no certificate")
	}
	url += "&sslcert=" + alice.CertFile + "&sslkey=" + alice.KeyFile
	expect(t, url, "alice", "select current_user")
	list, err := s.CA.Revoke(s.Cert.Cert)
	check(t, err)
	if _, err := Psql(url+"&sslcrl="+list, "select"); err == nil || !strings.Contains(err.Error(), "certificate verify failed") {
		t.Errorf("with the server's certificate revoked: %v", err)
	}
}

func TestRestartThenStop(t *testing.T) {
	for _, network := range []string{"tcp", "unix"} {
		if network == "unix" && runtime.GOOS == "windows" {
			continue
		}
		s := New(t, Options{UnixSocket: network == "unix"})
		url := s.URL()
		expect(t, url, "", "create table kept as select 7")
		check(t, s.Restart(t.Context()))
		expect(t, url, "7", "table kept")
		check(t, s.Stop())
		if _, err := net.Dial(network, s.Addr()); err == nil {
			t.Errorf("%s answers after Stop", s.Addr())
		}
		if _, err := os.Stat(s.folder.path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the folder after Stop: %v", err)
		}
	}
}

func TestStandby(t *testing.T) {
	primary := Shared(t)
	standby, err := primary.Standby(t.Context())
	check(t, err)
	defer func() { check(t, standby.Stop()) }()
	expect(t, primary.URL(), "", "create table if not exists streamed as select 7")
	check(t, standby.CatchUp(t.Context(), primary))
	expect(t, standby.URL(), "t|7", "select pg_is_in_recovery(), * from streamed")
	check(t, standby.Promote())
	expect(t, standby.URL(), "f", "select pg_is_in_recovery()")
}
