package conn

import (
	"sync"

	"github.com/pglean/pglean/wire"
)

const (
	// directWrite fits any socket's buffers. More is written by a goroutine
	// while the caller reads, since the server stops reading when we do.
	directWrite = 8 << 10
	// maxSpareBuffer is the largest write buffer kept for reuse.
	maxSpareBuffer = 4 << 20
)

var writeBuffers = sync.Pool{New: func() any { return new([]byte) }}

// pipe is what has been sent and not yet answered.
type pipe struct {
	out    []byte
	buffer *[]byte    // where out returns to, in writeBuffers
	writer chan error // the result of a large write in progress

	awaiting int  // ReadyForQuery messages owed
	unsynced bool // messages went out with no Sync after them yet
	simple   bool // they include a simple query
	mute     bool // which has had no result or error yet
	errors   int  // received since the last ReadyForQuery

	earlyReset int  // statements behind the last Sync
	staged     ours // in out
	ours       ours // sent
}

// ours counts statements that we added around the user's. Session.next takes
// their answers out of the stream.
type ours struct {
	all   int
	reset int // of all, those up to the end of a reset
}

func (p *pipe) open() bool { return p.awaiting > 0 || p.unsynced }

func (p *pipe) forget() {
	p.earlyReset = 0
	p.awaiting, p.unsynced, p.simple, p.mute, p.errors, p.ours = 0, false, false, false, 0, ours{}
}

// blank starts a write with nothing in it.
func (s *Session) blank() {
	p := &s.pipe
	if p.buffer == nil {
		p.buffer = writeBuffers.Get().(*[]byte)
		p.out = *p.buffer
	}
	p.out, p.staged = p.out[:0], ours{}
	s.try.staged = staged{}
}

// sync sends what was appended, and ends the pipeline.
func (s *Session) sync() error {
	s.pipe.out = wire.AppendSync(s.pipe.out)
	s.pipe.awaiting++
	s.pipe.unsynced = false
	return s.send()
}

// flush sends what was appended and asks for the answers, but keeps the
// implicit transaction open.
func (s *Session) flush() error {
	s.pipe.out = wire.AppendFlush(s.pipe.out)
	s.pipe.unsynced = true
	return s.send()
}

// query sends what was appended, then sql as a simple query.
func (s *Session) query(sql string) error {
	s.pipe.out = wire.AppendQuery(s.pipe.out, sql)
	s.pipe.awaiting++
	s.pipe.simple, s.pipe.mute = true, true
	if s.pipe.staged.all+s.pipe.ours.all > 0 {
		return s.sync() // after an error in ours, the server skips to a Sync
	}
	return s.send()
}

// command runs sql with nothing ahead of it.
func (s *Session) command(sql string) error {
	s.blank()
	if err := s.query(sql); err != nil {
		return err
	}
	return s.drain()
}

func (s *Session) send() error {
	p := &s.pipe
	s.call.wrote = true
	if s.try.last {
		s.try.last = false
		s.appendEarlyReset()
	}
	p.ours.all, p.ours.reset = p.ours.all+p.staged.all, p.ours.reset+p.staged.reset
	s.commitStaged()
	if len(p.out) > directWrite {
		writer, out := make(chan error, 1), p.out
		p.writer = writer
		s.socket.duplex.Store(!s.try.copying) // during COPY only notices come, which may never end
		go func() {
			_, err := s.socket.write(out)
			s.socket.duplex.Store(false)
			writer <- err
		}()
		return nil
	}
	written, err := s.socket.write(p.out)
	if err == nil {
		return nil
	}
	s.try.effect = s.try.effect && written > 0
	return s.lose(s.explain(err))
}

// awaitWriter waits for a large write. Call it only once the server has read
// it all or is skipping it, or after interrupting the socket.
func (s *Session) awaitWriter() error {
	if s.pipe.writer == nil {
		return nil
	}
	err := <-s.pipe.writer
	s.pipe.writer = nil
	return err
}

// reuseBuffer readies out for another write in the same pipeline.
func (s *Session) reuseBuffer() error {
	if err := s.awaitWriter(); err != nil {
		return s.lose(s.explain(err))
	}
	s.blank()
	return nil
}

// releaseBuffers leaves an idle session holding next to nothing.
func (s *Session) releaseBuffers() {
	s.link.Reader.Shrink()
	s.call.sql = ""
	if p := &s.pipe; p.buffer != nil {
		if cap(p.out) <= maxSpareBuffer {
			*p.buffer = p.out
			writeBuffers.Put(p.buffer)
		}
		p.buffer, p.out = nil, nil
	}
}
