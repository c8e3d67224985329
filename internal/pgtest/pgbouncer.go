package pgtest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

var errNoPgBouncer = errors.New("pgtest: pgbouncer is not installed")

func (s *Server) startBouncer(database, mode string, settings []string) (_ *process, url string, err error) {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		// Debian's place is not on an ordinary user's PATH.
		if program, err = exec.LookPath("/usr/sbin/pgbouncer"); err != nil {
			return nil, "", errNoPgBouncer
		}
	}
	port, err := freePort()
	if err != nil {
		return nil, "", err
	}
	base := filepath.Join(s.folder.path, fmt.Sprint("pgbouncer-", port))
	config := fmt.Sprintf(`[databases]
* = host=%s port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s.users
admin_users = %s
max_client_conn = 500
pool_mode = %s
%s
`, s.Host(), s.port, port, base, User, mode, strings.Join(settings, "\n"))
	users := fmt.Appendf(nil, "%q %q\n", User, Password)
	if err := errors.Join(writeOwned(base+".ini", []byte(config)), writeOwned(base+".users", users)); err != nil {
		return nil, "", err
	}
	const script = `trap '' INT HUP; "$1" "$2.ini" >"$2.log" 2>&1 & read _; kill -KILL $!; wait`
	bouncer, err := startScript(asServerAccount(command(context.Background(), "/bin/sh", "-c", script, "pgbouncer", program, base)))
	if err != nil {
		return nil, "", err
	}
	if err := awaitBouncer(base + ".log"); err != nil {
		bouncer.stop()
		return nil, "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bouncers = append(s.bouncers, bouncer)
	return bouncer, formatURL("127.0.0.1", port, User, Password, database), nil
}

func awaitBouncer(logFile string) error {
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		log, _ := os.ReadFile(logFile)
		switch text := string(log); {
		case strings.Contains(text, "process up"):
			return nil
		case strings.Contains(text, "FATAL") || time.Now().After(deadline):
			return fmt.Errorf("pgtest: PgBouncer did not start: %s", text)
		}
	}
}

func freePort() (int, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return l.Addr().(*net.TCPAddr).Port, l.Close()
}
