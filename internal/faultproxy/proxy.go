// Package faultproxy is a loopback TCP proxy for tests. It stands in front of a
// test's own server, breaks the link on demand and counts what passes.
//
// It knows a cancel request by its first bytes, so one sent over TLS counts as
// an ordinary connection.
package faultproxy

import (
	"bytes"
	"net"
	"net/url"
	"sync"
	"testing"
	"time"
)

// A Direction is one of a link's two streams.
type Direction int

// The directions.
const (
	ToServer Direction = iota
	ToClient
)

// maxRecorded keeps a long run from filling memory with Sent's record.
const maxRecorded = 1 << 20

// Stats counts what has passed since New or Reset. Only Cancels counts cancel
// requests.
type Stats struct {
	Connections int // sessions that sent their first bytes
	Refused     int
	Cancels     int // dropped ones too
	// RoundTrips is how often a server's bytes followed a client's on one link.
	RoundTrips int
	// Bytes is indexed by Direction.
	Bytes [2]int
	// Open is the number of sessions now. Reset leaves it alone.
	Open int
}

// A Proxy is safe for concurrent use.
type Proxy struct {
	url      url.URL
	target   string
	listener net.Listener
	closed   chan struct{}
	running  sync.WaitGroup

	mu          sync.Mutex
	links       map[*Link]struct{}
	refuse      bool
	dropCancels bool
	cancelDelay time.Duration
	faults      [2]*Fault
	stats       Stats
	sent        []byte
}

// New starts a proxy for the server of a postgres:// URL with one TCP host. It
// closes when the test ends.
func New(t testing.TB, serverURL string) *Proxy {
	t.Helper()
	u, err := url.Parse(serverURL)
	if err != nil || u.Port() == "" {
		t.Fatal("faultproxy: the server's URL needs a host and a port")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{url: *u, target: u.Host, listener: listener, closed: make(chan struct{}), links: map[*Link]struct{}{}}
	p.url.Host = p.Addr()
	accepting := make(chan struct{})
	go func() {
		defer close(accepting)
		p.accept()
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		<-accepting
		close(p.closed)
		p.Cut()
		p.running.Wait()
	})
	return p
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.mu.Lock()
		if p.refuse {
			p.stats.Refused++
			_ = client.Close()
		} else {
			l := &Link{proxy: p, client: client}
			p.links[l] = struct{}{}
			p.running.Go(l.serve)
		}
		p.mu.Unlock()
	}
}

// URL returns the server's URL through the proxy.
func (p *Proxy) URL() string { return p.url.String() }

// Addr returns the proxy's host and port.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Links returns the links that exist now, in no order.
func (p *Proxy) Links() []*Link {
	p.mu.Lock()
	defer p.mu.Unlock()
	var links []*Link
	for l := range p.links {
		links = append(links, l)
	}
	return links
}

// Cut cuts every link that exists now. New ones work.
func (p *Proxy) Cut() {
	for _, l := range p.Links() {
		l.Cut()
	}
}

// Silence silences every link that exists now. New ones work.
func (p *Proxy) Silence() {
	for _, l := range p.Links() {
		l.Silence()
	}
}

// Refuse sets whether new connections are closed as soon as they are made.
func (p *Proxy) Refuse(refuse bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refuse = refuse
}

// DropCancels sets whether cancel requests are swallowed. Their sockets stay
// open, as they would if the packets were lost.
func (p *Proxy) DropCancels(drop bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropCancels = drop
}

// DelayCancels holds each later cancel request for d, and then delivers it even
// if its sender has gone.
func (p *Proxy) DelayCancels(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cancelDelay = d
}

// Stats returns the counts. Bytes are counted before they are passed on.
func (p *Proxy) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stats
}

// Sent returns the first MiB that clients sent since New or Reset.
func (p *Proxy) Sent() []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	return bytes.Clone(p.sent)
}

// Reset zeroes the counts, forgets what was sent and drops faults that have not
// fired.
func (p *Proxy) Reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stats, p.sent, p.faults = Stats{Open: p.stats.Open}, nil, [2]*Fault{}
}
