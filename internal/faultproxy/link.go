package faultproxy

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// cancelCode follows the length in a cancel request.
var cancelCode = []byte{0x04, 0xd2, 0x16, 0x2e}

// A Link is one client's connection through the proxy.
type Link struct {
	proxy  *Proxy
	client net.Conn
	silent atomic.Bool

	// guarded by the proxy's mutex
	server net.Conn
	cut    bool
	asked  bool // the client spoke last
}

// Cut closes both sides.
func (l *Link) Cut() {
	l.proxy.mu.Lock()
	defer l.proxy.mu.Unlock()
	l.cut = true
	_ = l.client.Close()
	if l.server != nil {
		_ = l.server.Close()
	}
}

// Silence discards all later bytes both ways, and hides the server's closing from
// the client. The client's closing still ends the server's session, so that its
// locks do not outlast it.
func (l *Link) Silence() { l.silent.Store(true) }

func (l *Link) serve() {
	p := l.proxy
	defer func() {
		l.Cut()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.links, l)
	}()
	fromClient := bufio.NewReader(l.client)
	first, err := fromClient.Peek(8)
	if err != nil {
		return
	}
	if bytes.Equal(first[4:], cancelCode) {
		l.serveCancel(fromClient)
		return
	}
	p.countSession(1)
	defer p.countSession(-1)
	server := l.dial()
	if server == nil {
		return
	}
	var answers sync.WaitGroup
	answers.Go(func() {
		l.relay(ToClient, l.client, server)
		if !l.silent.Load() {
			// Half a close, since a whole one could reset the connection and
			// lose the server's last words.
			_ = l.client.(*net.TCPConn).CloseWrite()
		}
	})
	l.relay(ToServer, server, fromClient)
	l.Cut()
	answers.Wait()
}

func (p *Proxy) countSession(change int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stats.Open += change
	p.stats.Connections += max(change, 0)
}

// dial connects to the server, or returns nil if it is down or the link is cut.
func (l *Link) dial() net.Conn {
	server, err := net.Dial("tcp", l.proxy.target)
	if err != nil {
		return nil
	}
	l.proxy.mu.Lock()
	defer l.proxy.mu.Unlock()
	if l.cut {
		_ = server.Close()
		return nil
	}
	l.server = server
	return server
}

// relay passes bytes on until src ends. It outlasts a failed write, so that the
// other direction can deliver what it has, such as the server's last error.
func (l *Link) relay(d Direction, dst io.Writer, src io.Reader) {
	buf := make([]byte, 32<<10)
	for {
		n, err := src.Read(buf)
		for data := buf[:n]; len(data) > 0 && !l.silent.Load(); {
			passed, fault := l.proxy.admit(l, d, data)
			_, _ = dst.Write(data[:passed])
			if fault != nil {
				fault.action(l)
			}
			if data = data[passed:]; l.isCut() {
				return
			}
		}
		if err != nil {
			return
		}
	}
}

func (l *Link) isCut() bool {
	l.proxy.mu.Lock()
	defer l.proxy.mu.Unlock()
	return l.cut
}

func (l *Link) serveCancel(fromClient io.Reader) {
	p := l.proxy
	p.mu.Lock()
	p.stats.Cancels++
	drop, delay := p.dropCancels, p.cancelDelay
	p.mu.Unlock()
	if drop {
		_, _ = io.Copy(io.Discard, fromClient)
		return
	}
	select {
	case <-time.After(delay):
	case <-p.closed:
		return
	}
	if server := l.dial(); server != nil {
		p.running.Go(func() { _, _ = io.Copy(server, fromClient) })
		_, _ = io.Copy(l.client, server) // the client must not see EOF before the server's
	}
}
