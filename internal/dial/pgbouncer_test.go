//go:build pgbouncer

package dial

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pglean/pglean/conninfo"
	"github.com/pglean/pglean/internal/faultproxy"
	"github.com/pglean/pglean/internal/pgtest"
)

func TestPgBouncer(t *testing.T) {
	proxy := faultproxy.New(t, pgtest.PgBouncerURL(t, "session"))
	d := newDialer(t, proxy.URL()+"&application_name=app&work_mem=2MB&target_session_attrs=read-write"+
		"&options=-c%20work_mem%3D1MB%20--lock-timeout%3D1s%20-c%20TimeZone%3DAsia/Tokyo")
	for _, sockets := range []int{2, 3} { // only the first connect is refused
		link := connect(t, d)
		want := []conninfo.Setting{{Name: "lock_timeout", Value: "1s"}, {Name: "work_mem", Value: "2MB"}}
		if diff := cmp.Diff(want, link.Deferred); diff != "" {
			t.Errorf("Deferred (-want +got):\n%s", diff)
		}
		if got := query(t, link, "show timezone; show application_name"); got != "Asia/Tokyo\napp" {
			t.Errorf("settings = %q", got)
		}
		if got := proxy.Stats().Connections; got != sockets {
			t.Errorf("%d sockets so far, want %d", got, sockets)
		}
	}
	wantCancel(t, pgtest.Shared(t), connect(t, d))
	_ = refused(t, newDialer(t, proxy.URL()+"&options=-e"), "the pooler refuses options")
}

func TestPoolerGetsAWrongPasswordOnce(t *testing.T) {
	url := pgtest.PgBouncerURL(t, "session")
	err := refused(t, newDialer(t, url+"&password=wrong", onPorts(portOf(url), portOf(url))), "authentication failed")
	if strings.Count(err.Error(), "authentication failed") != 1 {
		t.Errorf("it went on to the next host: %v", err)
	}
}
