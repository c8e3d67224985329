package dial

import (
	"net"
	"os"
	"os/user"
	"strconv"
	"syscall"
	"testing"

	"github.com/pglean/pglean/internal/pgtest"
)

func TestSocketOptions(t *testing.T) {
	url := pgtest.Shared(t).URL()
	for suffix, want := range map[string][5]int{
		"": {1, 15, 15, 9, 0},
		"&keepalives_idle=7&keepalives_interval=3&keepalives_count=2&tcp_user_timeout=4500": {1, 7, 3, 2, 4500},
		"&keepalives=0": {},
	} {
		socket := must(connect(t, newDialer(t, url+suffix)).Conn.(*net.TCPConn).SyscallConn())
		var got [5]int
		check(t, socket.Control(func(fd uintptr) {
			if got[0] = must(syscall.GetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_KEEPALIVE)); got[0] == 0 {
				return
			}
			for i, option := range []int{syscall.TCP_KEEPIDLE, syscall.TCP_KEEPINTVL, syscall.TCP_KEEPCNT, tcpUserTimeout} {
				got[i+1] = must(syscall.GetsockoptInt(int(fd), syscall.IPPROTO_TCP, option))
			}
		}))
		if got != want {
			t.Errorf("%q: got %v, want %v", suffix, got, want)
		}
	}
}

func TestUnixSocket(t *testing.T) {
	s := pgtest.New(t, pgtest.Options{UnixSocket: true, HBA: []string{"local all clear password"}})
	must(s.Psql("create user clear password 'pw'"))
	uid := must(os.Stat(s.Addr())).Sys().(*syscall.Stat_t).Uid
	owner := must(user.LookupId(strconv.Itoa(int(uid)))).Username
	wantOutcomes(t, map[string]outcome{
		"sslmode is ignored": {s.URL() + "&sslmode=verify-full", "plain"},
		"cleartext":          {s.URLFor("clear", "pw", "postgres"), "plain"},
		"right peer":         {s.URL() + "&requirepeer=" + owner, "plain"},
		"wrong peer":         {s.URL() + "&requirepeer=someone", "requirepeer: the server runs as"},
		"channel binding":    {s.URL() + "&channel_binding=require", "not encrypted"},
	})
	wantCancel(t, s, connect(t, newDialer(t, s.URL())))
}
