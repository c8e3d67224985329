//go:build !linux

package dial

import (
	"errors"
	"net"
	"syscall"
	"time"
)

// userTimeout has no effect without TCP_USER_TIMEOUT, as in libpq.
func userTimeout(time.Duration) func(network, address string, socket syscall.RawConn) error {
	return nil
}

func checkPeer(net.Conn, string) error {
	return errors.New("requirepeer is supported only on Linux")
}
