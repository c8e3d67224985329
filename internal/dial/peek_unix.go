//go:build unix && !aix

package dial

import (
	"net"
	"syscall"
)

// A peeker asks the kernel whether a socket has anything to read.
type peeker struct {
	socket syscall.RawConn
	peek   func(fd uintptr) // made once, so that asking does not allocate
	err    error
}

func (p *peeker) watch(conn net.Conn) {
	if c, ok := conn.(syscall.Conn); ok {
		p.socket, _ = c.SyscallConn()
		p.peek = func(fd uintptr) {
			var b [1]byte
			_, _, p.err = syscall.Recvfrom(int(fd), b[:], syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
		}
	}
}

func (p *peeker) pending() bool {
	if p.socket == nil {
		return false
	}
	// Control, unlike Read, pays no heed to a deadline that has passed.
	if err := p.socket.Control(p.peek); err != nil {
		return true // closed
	}
	return p.err != syscall.EAGAIN && p.err != syscall.EINTR && p.err != syscall.ENOTSOCK
}
