package dial

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"os/user"
	"strconv"
	"syscall"
	"time"
)

const tcpUserTimeout = 0x12 // package syscall lacks it on most architectures

func control(socket syscall.RawConn, f func(fd int) error) error {
	var inner error
	err := socket.Control(func(fd uintptr) { inner = f(int(fd)) })
	return cmp.Or(err, inner)
}

func userTimeout(limit time.Duration) func(network, address string, socket syscall.RawConn) error {
	milliseconds := int(min(max(limit.Milliseconds(), 1), math.MaxInt32))
	return func(_, _ string, socket syscall.RawConn) error {
		return blame("tcp_user_timeout", control(socket, func(fd int) error {
			return syscall.SetsockoptInt(fd, syscall.IPPROTO_TCP, tcpUserTimeout, milliseconds)
		}))
	}
}

func checkPeer(conn net.Conn, want string) error {
	unix, ok := conn.(*net.UnixConn)
	if !ok {
		return errors.New("requirepeer needs DialFunc to return a *net.UnixConn")
	}
	socket, err := unix.SyscallConn()
	if err != nil {
		return blame("requirepeer", err)
	}
	return blame("requirepeer", control(socket, func(fd int) error {
		peer, err := syscall.GetsockoptUcred(fd, syscall.SOL_SOCKET, syscall.SO_PEERCRED)
		if err != nil {
			return err
		}
		account, err := user.LookupId(strconv.FormatUint(uint64(peer.Uid), 10))
		if err == nil && account.Username != want {
			return fmt.Errorf("the server runs as %q, not %q", account.Username, want)
		}
		return err
	}))
}
