package conn

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pglean/pglean/internal/clock"
	"github.com/pglean/pglean/internal/dial"
	"github.com/pglean/pglean/wire"
)

// closeWait bounds each thing that closing waits for.
const closeWait = 500 * time.Millisecond

// A Session is one server session, through any number of borrowers and
// reconnects. Programs reach it through a [Conn].
type Session struct {
	connector    *Connector
	onContextEnd func() // contextEnded, bound once

	state    atomic.Uint64 // the lease and its flags; see call.go
	timeout  atomic.Int64
	lastUsed atomic.Int64 // when the last call ended
	lastCall atomic.Int64 // how long it took
	timedOut atomic.Bool  // io_timeout expired during this lease
	closed   atomic.Bool  // set under mu

	// mu orders a call's start and end with what other goroutines do to it. It
	// is never held across I/O.
	mu      sync.Mutex
	running string          // the latest call, for errors that name it
	ctx     context.Context // that call's
	watch   watch
	settled chan struct{} // closed when background work is done
	link    *dial.Link
	socket  socket

	// The rest belongs to whoever holds flagBusy or flagBackground.
	cause  error      // why the link is dead, or nil
	orphan *dial.Link // a dead link whose statement may still be running
	call   call
	try    try
	pipe   pipe
	tx     txState
	server server

	handles       []Conn // not yet lent; each is lent once
	finishedReads int    // of the last group
}

// server is what we know of the backend, all of which a reconnect forgets.
type server struct {
	status     byte // of the last ReadyForQuery
	identified bool // pooler is known
	pooler     bool
	statements statements
	scope      scope
	residue    residue
	deferred   deferred
	changedDDL bool // the open transaction changed the schema
}

// Open dials a new session.
func (c *Connector) Open(ctx context.Context) (*Session, error) {
	s := &Session{connector: c}
	s.onContextEnd = s.contextEnded
	s.timeout.Store(int64(c.config.IOTimeout))
	s.socket.timeout = &s.timeout
	if err := s.dial(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

// dial gives the session a new link, in place of a dead one.
func (s *Session) dial(ctx context.Context) error {
	link, err := s.connector.dialer.Connect(ctx, s.connector.config.OnNotice)
	if err != nil {
		return err
	}
	link.Reader.Source = &s.socket
	link.Reader.Limit = wire.MaxMessage

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed.Load() {
		closeNow(link.Conn)
		return ErrClosed
	}
	s.link, s.socket.conn, s.cause = link, link.Conn, nil
	s.socket.setLimit(clock.Never)
	s.socket.resume()
	if s.ctx != nil && s.ctx.Err() != nil {
		s.socket.interrupt()
	}
	s.server = server{status: wire.TxIdle, scope: newScope(link.Params)}
	s.server.statements.init(s.connector.config.StatementCache)
	s.lastUsed.Store(clock.Now())
	return nil
}

// lose closes a link that can no longer be trusted, and returns cause.
func (s *Session) lose(cause error) error {
	if s.cause != nil {
		return cause
	}
	closeNow(s.link.Conn)
	_ = s.awaitWriter() // it fails now, for the same cause
	if s.pipe.open() {
		s.orphan = s.link
	}
	s.pipe.forget()
	s.cause = cause
	s.link.Reader.Shrink()
	return cause
}

// Close ends the session for good and tells the server. A statement running on
// another goroutine is cancelled. It waits only briefly, whatever the network does.
func (s *Session) Close() { s.close(false) }

// Retire is Close, and also waits briefly for the backend to exit, so that a
// replacement never counts beside it against the server's limit.
func (s *Session) Retire() { s.close(true) }

func (s *Session) close(awaitExit bool) {
	s.mu.Lock()
	already, state, link, settled := s.closed.Load(), s.state.Load(), s.link, s.settled
	s.closed.Store(true)
	s.stopWatch()
	if state&flagBusy != 0 {
		s.socket.interrupt()
	}
	s.mu.Unlock()
	if already {
		return
	}
	defer closeNow(link.Conn)

	if state&flagBusy != 0 {
		_ = cancelStatement(link, closeWait) // closing goes ahead either way
		return
	}
	if state&flagBackground != 0 {
		select {
		case <-settled:
		case <-time.After(2 * closeWait):
			return
		}
	}
	_ = link.Conn.SetDeadline(time.Now().Add(closeWait))
	if _, err := link.Conn.Write(wire.AppendTerminate(nil)); err == nil && awaitExit {
		_, _ = io.Copy(io.Discard, link.Conn)
	}
}
