package faultproxy

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/pglean/pglean/wire"
)

const message = "twelve bytes"

// echoProxy stands in front of a server that echoes the length of message, time
// after time, and hangs up on a cancel request.
func echoProxy(t *testing.T) *Proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			c, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer func() { _ = c.Close() }()
				for buf := make([]byte, len(message)); ; {
					if _, err := io.ReadFull(c, buf); err != nil || bytes.Contains(buf, cancelCode) {
						return
					}
					_, _ = c.Write(buf)
				}
			}()
		}
	}()
	return New(t, "postgres://u@"+listener.Addr().String()+"/d")
}

func connect(t *testing.T, p *Proxy) net.Conn {
	c, err := net.Dial("tcp", p.Addr())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func exchange(c net.Conn, out string) (string, error) {
	_, _ = io.WriteString(c, out)
	buf := make([]byte, len(out))
	n, err := io.ReadFull(c, buf)
	return string(buf[:n]), err
}

func expectSilence(t *testing.T, c net.Conn, out string) {
	t.Helper()
	_ = c.SetDeadline(time.Now().Add(30 * time.Millisecond))
	if got, err := exchange(c, out); got != "" || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %q, %v; want silence", got, err)
	}
}

func TestCounts(t *testing.T) {
	p := echoProxy(t)
	c := connect(t, p)
	for range 3 {
		if got, err := exchange(c, message); got != message {
			t.Fatal(got, err)
		}
	}
	if got, want := p.Stats(), (Stats{Connections: 1, Open: 1, RoundTrips: 3, Bytes: [2]int{36, 36}}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := string(p.Sent()); got != message+message+message {
		t.Errorf("recorded %q", got)
	}
}

func TestCutAtEveryOffset(t *testing.T) {
	p := echoProxy(t)
	for _, d := range []Direction{ToServer, ToClient} {
		for n := 0; n <= len(message); n++ {
			p.Reset()
			fault := p.CutAt(d, n)
			got, err := exchange(connect(t, p), message)
			inside := n < len(message)
			if fault.Fired() != inside || (err != nil) != inside || p.Stats().Bytes[d] != n || d == ToClient && got != message[:n] {
				t.Errorf("direction %d, offset %d: got %q, %v, %+v", d, n, got, err, p.Stats())
			}
		}
	}
}

func TestCallbackLosesNothing(t *testing.T) {
	p, calls := echoProxy(t), make(chan int, 2)
	p.At(ToServer, 5, func(*Link) { calls <- p.Stats().Bytes[ToServer] })
	if got, err := exchange(connect(t, p), message); got != message || len(calls) != 1 || <-calls != 5 {
		t.Error(got, err)
	}
}

func TestSilenceAndRefuse(t *testing.T) {
	p := echoProxy(t)
	old := connect(t, p)
	_, _ = exchange(old, message)
	p.Silence()
	expectSilence(t, old, message)
	p.Refuse(true)
	if _, err := exchange(connect(t, p), message); err == nil || p.Stats().Refused != 1 {
		t.Error("a connection was not refused")
	}
	p.Refuse(false)
	if _, err := exchange(connect(t, p), message); err != nil {
		t.Error("a new link:", err)
	}
	p.StallAt(ToClient, 0)
	expectSilence(t, connect(t, p), message)
}

func TestCancels(t *testing.T) {
	p, request := echoProxy(t), string(wire.AppendCancelRequest(nil, 1, []byte("abcd")))
	if _, err := exchange(connect(t, p), request); err == nil {
		t.Error("the cancel socket stayed open")
	}
	if got := p.Stats(); got != (Stats{Cancels: 1}) {
		t.Errorf("got %+v, want one cancel", got)
	}
	p.DropCancels(true)
	expectSilence(t, connect(t, p), request)
	p.DropCancels(false)
	p.DelayCancels(time.Hour)
	expectSilence(t, connect(t, p), request)
}
