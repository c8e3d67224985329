package dial

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pglean/pglean/conninfo"
	"github.com/pglean/pglean/internal/pgtest"
	"github.com/pglean/pglean/wire"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newDialer also gives the test an empty home. Start servers before calling it.
func newDialer(t testing.TB, url string, edits ...func(*conninfo.Config)) *Dialer {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	cfg, err := conninfo.Parse(url)
	check(t, err)
	for _, edit := range edits {
		edit(cfg)
	}
	check(t, cfg.Validate())
	return New(cfg)
}

func connect(t testing.TB, d *Dialer) *Link {
	t.Helper()
	link, err := d.Connect(t.Context(), nil)
	check(t, err)
	t.Cleanup(link.hangUp)
	return link
}

// refused returns the error of a connect that must fail with want in its text.
func refused(t testing.TB, d *Dialer, want string) error {
	t.Helper()
	link, err := d.Connect(t.Context(), nil)
	link.hangUp()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("err = %v, want %q in it", err, want)
	}
	if text := err.Error(); strings.LastIndex(text, "pglean: ") != 0 || strings.Contains(text, pgtest.Password) {
		t.Errorf("the error repeats its prefix or shows the password: %v", err)
	}
	return err
}

func send(t testing.TB, l *Link, sql string) {
	t.Helper()
	_, err := l.Conn.Write(wire.AppendQuery(nil, sql))
	check(t, err)
}

// receive returns the first column of an answer's rows, and the server's error.
func receive(t testing.TB, l *Link) (rows []string, failure error) {
	t.Helper()
	for {
		kind, body, err := l.Reader.Next()
		check(t, err)
		switch kind {
		case wire.DataRow:
			rows = append(rows, string(must(wire.DecodeDataRow(nil, body))[0]))
		case wire.ErrorResponse:
			failure = must(wire.DecodeError(body))
		case wire.ReadyForQuery:
			return rows, failure
		}
	}
}

func query(t testing.TB, l *Link, sql string) string {
	t.Helper()
	send(t, l, sql)
	rows, err := receive(t, l)
	check(t, err)
	return strings.Join(rows, "\n")
}

// An outcome is what a connect should come to: "tls", "plain", or part of an error.
type outcome struct{ url, want string }

func wantOutcome(t *testing.T, d *Dialer, want string) {
	t.Helper()
	if want != "tls" && want != "plain" {
		_ = refused(t, d, want)
		return
	}
	link := connect(t, d)
	if got := query(t, link, "select case when ssl then 'tls' else 'plain' end from pg_stat_ssl where pid = pg_backend_pid()"); got != want {
		t.Errorf("the connection is %s, want %s", got, want)
	}
}

func wantOutcomes(t *testing.T, outcomes map[string]outcome) {
	for name, o := range outcomes {
		t.Run(name, func(t *testing.T) { wantOutcome(t, newDialer(t, o.url), o.want) })
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

func writeFile(t testing.TB, path string, data []byte) string {
	t.Helper()
	check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)))
	return path
}

func tempFile(t testing.TB, data []byte) string {
	return writeFile(t, filepath.Join(t.TempDir(), "file"), data)
}
