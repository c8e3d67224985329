package dial

import (
	"context"
	"errors"
	"fmt"
	"net"
	"testing"

	"github.com/pglean/pglean/conninfo"
	"github.com/pglean/pglean/internal/faultproxy"
	"github.com/pglean/pglean/internal/pgtest"
)

func onPorts(ports ...int) func(*conninfo.Config) {
	return func(c *conninfo.Config) {
		c.Hosts = nil
		for _, port := range ports {
			c.Hosts = append(c.Hosts, conninfo.Host{Name: "127.0.0.1", Port: uint16(port)})
		}
	}
}

func portOf(url string) int { return int(must(conninfo.Parse(url)).Hosts[0].Port) }

func TestTargetSessionAttrs(t *testing.T) {
	primary := pgtest.New(t, pgtest.Options{})
	standby := must(primary.Standby(t.Context()))
	t.Cleanup(func() { check(t, standby.Stop()) })
	p, s := primary.Port(), standby.Port()
	dialer := func(attrs string, ports ...int) *Dialer {
		return newDialer(t, primary.URL()+"&target_session_attrs="+attrs, onPorts(ports...))
	}
	for _, tt := range []struct {
		attrs string
		ports []int
		want  int
	}{
		{"any", []int{s, p}, s},
		{"read-write", []int{s, p}, p},
		{"primary", []int{s, p}, p},
		{"read-only", []int{p, s}, s},
		{"standby", []int{p, s}, s},
		{"prefer-standby", []int{p, s}, s},
		{"prefer-standby", []int{p, p}, p},
		{"read-only&default_transaction_read_only=on", []int{p, s}, p},
		{"primary&default_transaction_read_only=on", []int{s, p}, p},
	} {
		d := dialer(tt.attrs, tt.ports...)
		if link := connect(t, d); query(t, link, "show port") != fmt.Sprint(tt.want) || !d.Suits(link.Params) {
			t.Errorf("%s went to %d, want %d", tt.attrs, link.Port, tt.want)
		}
	}
	_ = refused(t, dialer("read-write", s), "the server is read-only")
	_ = refused(t, dialer("standby", p), "the server is a primary")
	wantCancel(t, standby, connect(t, dialer("standby", p, s)))

	balanced, seen := dialer("any&load_balance_hosts=random", p, s), map[uint16]bool{}
	eventually(t, "both hosts", func() bool {
		link := must(balanced.Connect(t.Context(), nil))
		link.hangUp()
		seen[link.Port] = true
		return len(seen) == 2
	})
	_ = refused(t, newDialer(t, primary.URL()+"&sslmode=require"), "does not offer TLS")
	wantOutcome(t, newDialer(t, primary.URL()+"&sslmode=prefer"), "plain")

	writer := dialer("read-write", p, s)
	old := connect(t, writer)
	old.Params[readOnlyParam] = "on"
	if writer.Suits(old.Params) {
		t.Error("a session that turned read-only still suits read-write")
	}
	check(t, standby.Promote())
	must(primary.Psql("alter system set default_transaction_read_only = on", "select pg_reload_conf()"))
	eventually(t, "the new primary", func() bool { return int(connect(t, writer).Port) == s })
}

func TestEveryAddressIsTried(t *testing.T) {
	s := pgtest.Shared(t)
	d := newDialer(t, s.URL()+"&host=gone.invalid,db.invalid")
	d.lookup = func(_ context.Context, host string) ([]string, error) {
		if host == "gone.invalid" {
			return nil, &net.DNSError{Name: host, Err: "no such host"}
		}
		return []string{"127.0.0.1", "127.0.0.1"}, nil
	}
	// The name's first address hangs up, and its second is the server.
	proxy := faultproxy.New(t, s.URL())
	proxy.CutAt(faultproxy.ToServer, 1)
	d.cfg.Hosts[1].Port = uint16(portOf(proxy.URL()))
	if link := connect(t, d); link.Host != "db.invalid" || proxy.Stats().Connections != 2 {
		t.Errorf("reached %s in %d tries", link.Host, proxy.Stats().Connections)
	}
	proxy.Refuse(true)
	if err := refused(t, d, "; db.invalid (127.0.0.1:"); !errors.As(err, new(*net.DNSError)) {
		t.Errorf("the first host's error is lost in %v", err)
	}
}

func TestSilentHostIsTriedLast(t *testing.T) {
	s := pgtest.Shared(t)
	for _, attrs := range []string{"any", "prefer-standby"} {
		silent := faultproxy.New(t, newFake(t, func(*fake) {}))
		d := newDialer(t, s.URL()+"&connect_timeout=2&target_session_attrs="+attrs, onPorts(portOf(silent.URL()), s.Port()))
		connect(t, d)
		connect(t, d)
		if n := silent.Stats().Connections; n != 1 {
			t.Errorf("%s: the silent host was tried %d times", attrs, n)
		}
	}
}
