package conn

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/pglean/pglean/internal/clock"
)

var (
	errInterrupted = errors.New("interrupted")
	errSilence     = errors.New("no bytes moved in time")
)

const (
	// writeChunk is how much must move within one timeout.
	writeChunk = 128 << 10
	// writeSlack divides the timeout to give how much later a write's deadline may be.
	writeSlack = 16
	// writeGrace lets a write that is not blocked finish after an interrupt,
	// since half a message costs the connection.
	writeGrace = 50 * time.Millisecond
)

// A socket bounds every read and write. One goroutine may read while another
// writes; any may interrupt.
//
// Moving a deadline costs as much as decoding a row, so deadlines are left
// where they are for as long as they are safe.
type socket struct {
	conn        net.Conn
	timeout     *atomic.Int64
	interrupted atomic.Bool
	moved       atomic.Int64 // when a large write last made progress
	// duplex is set during a write that the server takes only as it answers.
	duplex atomic.Bool

	limit           clock.Time // when reads give up even though bytes move
	pastLimit       bool       // the one read allowed after limit is spent
	readBy, writeBy clock.Time // the deadlines set, or 0
}

func (k *socket) due(since clock.Time) clock.Time {
	return min(k.limit, clock.After(max(since, k.moved.Load()), time.Duration(k.timeout.Load())))
}

func (k *socket) Read(p []byte) (int, error) {
	start := clock.Now()
	due, overdue := k.due(start), false
	for !k.pastLimit || overdue {
		if k.readBy == 0 || k.readBy > due {
			k.readBy = due
			_ = k.conn.SetReadDeadline(clock.Deadline(due)) // a dead socket fails the read too
		}
		if k.interrupted.Load() {
			return 0, errInterrupted
		}
		n, err := k.conn.Read(p)
		if n > 0 && k.duplex.Load() {
			_ = k.conn.SetWriteDeadline(clock.Deadline(writeDeadline(time.Duration(k.timeout.Load()))))
		}
		if n > 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		k.readBy = 0
		now := clock.Now()
		if due = k.due(start); now < due {
			continue
		}
		if overdue {
			break
		}
		// If it was this process that stood still, the bytes are waiting.
		due, overdue, k.pastLimit = clock.After(now, time.Millisecond), true, now >= k.limit
	}
	return 0, errSilence
}

func (k *socket) setLimit(limit clock.Time) { k.limit, k.pastLimit = limit, false }

// write never lets a deadline pass early, because TLS cannot go on after one.
func (k *socket) write(p []byte) (written int, err error) {
	giveUp := clock.Never
	for written < len(p) {
		timeout := time.Duration(k.timeout.Load())
		due := clock.After(clock.Now(), timeout)
		if k.writeBy < due || time.Duration(k.writeBy-due) > timeout/writeSlack {
			k.writeBy = writeDeadline(timeout)
			_ = k.conn.SetWriteDeadline(clock.Deadline(k.writeBy))
		}
		if k.interrupted.Load() {
			giveUp = min(giveUp, clock.After(clock.Now(), writeGrace))
			_ = k.conn.SetWriteDeadline(clock.Deadline(giveUp))
		}
		n, err := k.conn.Write(p[written:min(len(p), written+writeChunk)])
		written += n
		switch expired := errors.Is(err, os.ErrDeadlineExceeded); {
		case expired && k.interrupted.Load():
			return written, errInterrupted
		case expired:
			return written, errSilence
		case err != nil:
			return written, err
		case len(p) > directWrite:
			k.moved.Store(clock.Now())
		}
	}
	return written, nil
}

func writeDeadline(timeout time.Duration) clock.Time {
	return clock.After(clock.After(clock.Now(), timeout), timeout/writeSlack)
}

// interrupt makes reads fail, and writes that are slow, until resume.
func (k *socket) interrupt() {
	k.interrupted.Store(true)
	now := time.Now()
	_ = k.conn.SetReadDeadline(now)
	_ = k.conn.SetWriteDeadline(now.Add(writeGrace))
}

func (k *socket) resume() {
	k.interrupted.Store(false)
	k.readBy, k.writeBy = 0, 0
}

// closeNow skips TLS's goodbye, which could block.
func closeNow(conn net.Conn) {
	if encrypted, ok := conn.(*tls.Conn); ok {
		conn = encrypted.NetConn()
	}
	_ = conn.Close() // nothing is left to save
}
