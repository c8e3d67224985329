package dial

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pglean/pglean/conninfo"
	"github.com/pglean/pglean/internal/faultproxy"
	"github.com/pglean/pglean/internal/pgtest"
	"github.com/pglean/pglean/sqlstate"
	"github.com/pglean/pglean/wire"
)

func TestStartupSettings(t *testing.T) {
	s := pgtest.Shared(t)
	link := connect(t, newDialer(t, s.URL()+"&application_name=a%20b&search_path=x,y&options=-c%20app.n%3D7&io_timeout=20s"))
	got := query(t, link, "reset all; select concat_ws('|', current_setting('search_path'), current_setting('app.n'), pg_backend_pid())")
	if want := fmt.Sprint("x,y|7|", link.PID); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if link.Params["application_name"] != "a b" || link.Host != s.Host() || int(link.Port) != s.Port() || link.Deferred != nil {
		t.Errorf("link = %+v", link)
	}
	if got := query(t, link, "select repeat('x', 2000000)"); len(got) != 2000000 {
		t.Errorf("a large row came as %d bytes", len(got))
	}
	if err := refused(t, newDialer(t, s.URL()+"&no_such=1"), "no_such"); sqlstate.Of(err) != "42704" {
		t.Errorf("the server's error is lost in %v", err)
	}
}

func TestOtherDatabaseEncoding(t *testing.T) {
	s := pgtest.Shared(t)
	must(s.Psql("drop database if exists latin", "create database latin encoding 'LATIN1' locale 'C' template template0"))
	if got := query(t, connect(t, newDialer(t, s.URL()+"&dbname=latin")), "select chr(233)"); got != "é" {
		t.Errorf("got %q", got)
	}
}

// The parser's guesses at typing slips must never catch a real setting.
func TestEveryServerSettingIsAccepted(t *testing.T) {
	link := connect(t, newDialer(t, pgtest.Shared(t).URL()))
	names := query(t, link, `select name from pg_settings
		where context in ('user', 'superuser', 'backend', 'superuser-backend') and name <> 'client_encoding'`)
	for name := range strings.Lines(names) {
		if _, err := conninfo.Parse("host=h password=p " + name + "=1"); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestProtocolVersions(t *testing.T) {
	s := pgtest.Shared(t)
	latestKey := 4
	if s.Version() >= 18 {
		latestKey = 32
	} else {
		_ = refused(t, newDialer(t, s.URL()+"&min_protocol_version=3.2"), "min_protocol_version")
	}
	for suffix, want := range map[string]int{"": 4, "&max_protocol_version=latest": latestKey} {
		if got := len(connect(t, newDialer(t, s.URL()+suffix)).cancelKey); got != want {
			t.Errorf("%q: the cancel key has %d bytes, want %d", suffix, got, want)
		}
	}
}

func wantCancel(t *testing.T, s *pgtest.Server, link *Link) {
	t.Helper()
	pid := query(t, link, "select pg_backend_pid()")
	send(t, link, "select pg_sleep(60)")
	eventually(t, "the sleep", func() bool {
		return must(s.Psql("select wait_event from pg_stat_activity where pid = "+pid)) == "PgSleep"
	})
	check(t, link.Cancel(t.Context()))
	if _, err := receive(t, link); sqlstate.Of(err) != "57014" {
		t.Errorf("the statement ended with %v", err)
	}
}

func TestCancel(t *testing.T) {
	s := pgtest.Shared(t)
	suffixes := []string{"", "&sslmode=require", "&max_protocol_version=3.2"}
	if s.Version() >= 17 {
		suffixes = append(suffixes, "&sslmode=require&sslnegotiation=direct")
	}
	for _, suffix := range suffixes {
		t.Run(suffix, func(t *testing.T) {
			var last *spy
			link := connect(t, newDialer(t, s.URL()+suffix, spyOn(&last)))
			wantCancel(t, s, link)
			if inClear := bytes.Contains(last.sent, link.cancelKey); inClear == strings.Contains(suffix, "sslmode") {
				t.Errorf("the key was sent in clear: %v", inClear)
			}
		})
	}
}

func TestCancelThatIsNotAnswered(t *testing.T) {
	proxy := faultproxy.New(t, pgtest.Shared(t).URL())
	link := connect(t, newDialer(t, proxy.URL()))
	proxy.DelayCancels(time.Minute)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := link.Cancel(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("with a deadline: %v", err)
	}
	link.dialer.cfg.IOTimeout = 20 * time.Millisecond
	if err := link.Cancel(t.Context()); !errors.Is(err, ErrTimeout) {
		t.Errorf("with io_timeout: %v", err)
	}
}

func TestPending(t *testing.T) {
	s := pgtest.Shared(t)
	for _, mode := range []string{"disable", "require"} {
		link := connect(t, newDialer(t, s.URL()+"&sslmode="+mode))
		check(t, link.Conn.SetReadDeadline(time.Unix(1, 0)))
		if link.Pending() {
			t.Errorf("%s: an idle link has something pending", mode)
		}
		if n := testing.AllocsPerRun(100, func() { link.Pending() }); n > 0 {
			t.Errorf("%s: Pending allocates %v times", mode, n)
		}
		check(t, link.Conn.SetReadDeadline(time.Time{}))
		must(s.Psql(fmt.Sprintf("select pg_terminate_backend(%d)", link.PID)))
		eventually(t, "the server's last words", link.Pending)
		if kind, _, err := link.Reader.Next(); kind != wire.ErrorResponse {
			t.Errorf("%s: after Pending, read %q, %v", mode, kind, err)
		}
		eventually(t, "the end of the stream", link.Pending)
	}
}

func TestDialFunc(t *testing.T) {
	s := pgtest.Shared(t)
	var dials atomic.Int32
	link := connect(t, newDialer(t, s.URL()+"&host=tunnel.invalid", func(c *conninfo.Config) {
		c.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
			if want := "tunnel.invalid:" + strconv.Itoa(s.Port()); network != "tcp" || address != want {
				t.Errorf("dialled %s %s, want %s", network, address, want)
			}
			dials.Add(1)
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Addr())
			return struct{ net.Conn }{conn}, err
		}
	}))
	wantCancel(t, s, link)
	if dials.Load() != 2 || link.Pending() {
		t.Errorf("%d dials, pending %v", dials.Load(), link.Pending())
	}
}

func TestNoDeadlineIsLeft(t *testing.T) {
	var last *spy
	connect(t, newDialer(t, pgtest.Shared(t).URL()+"&sslmode=require", spyOn(&last)))
	if !last.deadline.IsZero() {
		t.Errorf("the deadline is %v", last.deadline)
	}
}

// A spy records what is done to a socket.
type spy struct {
	net.Conn
	deadline time.Time
	sent     []byte
}

func spyOn(last **spy) func(*conninfo.Config) {
	return func(c *conninfo.Config) {
		c.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			*last = &spy{Conn: conn}
			return *last, err
		}
	}
}

func (s *spy) SetDeadline(t time.Time) error {
	s.deadline = t
	return s.Conn.SetDeadline(t)
}

func (s *spy) Write(p []byte) (int, error) {
	s.sent = append(s.sent, p...)
	return s.Conn.Write(p)
}
