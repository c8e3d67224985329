//go:build !unix || aix

package dial

import "net"

// A peeker cannot ask this system's sockets without blocking.
type peeker struct{}

func (*peeker) watch(net.Conn) {}

func (*peeker) pending() bool { return false }
