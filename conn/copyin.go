package conn

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/pglean/pglean/sqlstate"
	"github.com/pglean/pglean/wire"
)

// COPY's chunks start small, so that the server starts early, and grow, so that
// there are few writes.
const firstCopyChunk, largestCopyChunk = 32 << 10, 256 << 10

// listenWhileBlocked is how often a blocked write looks for the server's
// notices, which the server may be blocked on in turn.
const listenWhileBlocked = 10 * time.Millisecond

// CopyIn runs sql, a COPY ... FROM STDIN, with r's bytes as its input, and
// returns the number of rows. If r fails or ctx ends, nothing is written.
func CopyIn(ctx context.Context, q Querier, sql string, r io.Reader) (int64, error) {
	return runCopy(ctx, q, sql, func(s *Session) error {
		if err := s.appendCopy(sql); err != nil {
			return err
		}
		if err := s.flush(); err != nil {
			return err
		}
		if err := s.awaitCopy(sql, wire.CopyInResponse, "COPY ... FROM STDIN"); err != nil {
			return err
		}
		if err := s.reuseBuffer(); err != nil {
			return err
		}
		return s.streamCopy(func(w *copyWriter) error { return w.readFrom(r) })
	})
}

func runCopy(ctx context.Context, q Querier, sql string, exchange func(*Session) error) (rows int64, err error) {
	err = q.Use(ctx, func(c *Conn) error {
		tag, err := c.do(ctx, Operation{Kind: KindCopy, SQL: sql}, func(s *Session) (Tag, error) {
			if err := s.attempt(func() error { return exchange(s) }); err != nil {
				return Tag{}, err
			}
			return s.try.tag, nil
		})
		rows = tag.Rows
		return err
	})
	return rows, err
}

// appendCopy starts a write with a COPY statement. No Sync may follow it yet:
// whether the server would answer one depends on how far the COPY gets.
func (s *Session) appendCopy(sql string) error {
	if err := checkSQL(sql); err != nil {
		return err
	}
	if err := s.start(); err != nil {
		return err
	}
	s.try.held, s.try.copying = true, true
	return s.appendRequest(&Request{statement: unnamedStatement(statementKey{sql: sql})})
}

func (s *Session) awaitCopy(sql string, response byte, form string) error {
	if _, err := s.expect(wire.BindComplete); err != nil {
		return s.locate(err, sql)
	}
	kind, _, err := s.next()
	if err != nil {
		return err
	}
	s.try.spent = true
	if kind != response {
		return fmt.Errorf("pglean: the statement is not a %s", form)
	}
	return nil
}

// A copyWriter cuts COPY's input into CopyData messages in the write buffer.
type copyWriter struct {
	s        *Session
	lengthAt int
	chunk    int
}

// streamCopy sends what fill writes, and ends the COPY. fill runs on the
// caller's goroutine.
func (s *Session) streamCopy(fill func(*copyWriter) error) error {
	s.try.spent = true
	w := copyWriter{s: s, chunk: firstCopyChunk}
	s.pipe.out, w.lengthAt = wire.Begin(s.pipe.out, wire.CopyData)
	returned := false
	defer func() {
		// After a panic in the source, the recovery fails the COPY.
		s.call.abandoned = s.call.abandoned || !returned && s.cause == nil
	}()
	err := fill(&w)
	returned = true
	if err == nil && s.cancelled() {
		err = s.abandon(errInterrupted)
	}
	if err != nil {
		return locateCopy(err)
	}
	s.pipe.out = wire.AppendCopyDone(wire.End(s.pipe.out, w.lengthAt))
	s.try.effect = true
	if err := s.sync(); err != nil {
		return err
	}
	for {
		switch kind, _, err := s.next(); {
		case err != nil:
			return locateCopy(err)
		case kind == wire.CommandComplete:
			return s.finish(nil)
		case kind != wire.BindComplete && kind != wire.CopyInResponse:
			return s.outOfTurn(kind)
		}
	}
}

// locateCopy adds the row and column that the server named, less the value.
func locateCopy(err error) error {
	e, ok := err.(*wire.Error)
	if !ok {
		return err
	}
	for line := range strings.Lines(e.Where) {
		if strings.HasPrefix(line, "COPY ") {
			place, _, _ := strings.Cut(strings.TrimSpace(line), ": ")
			return fmt.Errorf("%w in %s", err, place)
		}
	}
	return err
}

// due is asked after each addition to the buffer: the chunk is full, or the
// context has ended.
func (w *copyWriter) due() bool {
	return len(w.s.pipe.out)-w.lengthAt >= w.chunk || w.s.socket.interrupted.Load()
}

func (w *copyWriter) send() error {
	s := w.s
	if s.socket.interrupted.Load() {
		return s.abandon(errInterrupted)
	}
	if len(s.pipe.out)-w.lengthAt > wire.MaxMessage {
		return errors.New("pglean: a row is larger than the server's limit of 1 GiB")
	}
	w.chunk = min(2*w.chunk, largestCopyChunk)
	s.pipe.out = wire.End(s.pipe.out, w.lengthAt)
	s.pipe.unsynced = true
	if err := s.send(); err != nil {
		return err
	}
	if err := s.listenWhileWriting(); err != nil {
		return err
	}
	s.blank()
	s.pipe.out, w.lengthAt = wire.Begin(s.pipe.out, wire.CopyData)
	return nil
}

// listenWhileWriting waits for a large write, and takes in any early error.
func (s *Session) listenWhileWriting() error {
	tick := time.NewTimer(listenWhileBlocked)
	defer tick.Stop()
	for s.pipe.writer != nil {
		select {
		case err := <-s.pipe.writer:
			if s.pipe.writer = nil; err != nil {
				return s.writeFailed(err)
			}
		case <-s.watch.done:
			return s.abandon(errInterrupted)
		case <-tick.C:
			if err := s.poll(); err != nil {
				return err
			}
			if s.link.Pending() {
				tick.Reset(0)
			} else {
				tick.Reset(listenWhileBlocked)
			}
		}
	}
	if s.link.Pending() {
		return s.poll()
	}
	return nil
}

// writeFailed prefers the server's last words to the broken pipe they led to.
func (s *Session) writeFailed(err error) error {
	if err != errSilence && err != errInterrupted {
		if said := s.poll(); sqlstate.Of(said) != "" {
			return s.lose(said)
		}
	}
	return s.lose(s.explain(err))
}

func (w *copyWriter) readFrom(source io.Reader) error {
	// The server would take a byte-order mark for part of the first value.
	const mark = "\uFEFF"
	r := bufio.NewReaderSize(source, len(mark))
	switch head, err := r.Peek(len(mark)); {
	case string(head) == mark:
		_, _ = r.Discard(len(mark)) // it is buffered
	case err == io.EOF:
		w.s.pipe.out = append(w.s.pipe.out, head...)
		return nil
	case err != nil:
		return err
	}
	for out := &w.s.pipe.out; ; {
		*out = slices.Grow(*out, firstCopyChunk)
		n, err := r.Read((*out)[len(*out):cap(*out)])
		*out = (*out)[:len(*out)+n]
		if err == io.EOF {
			return nil
		}
		if err == nil && w.due() {
			err = w.send()
		}
		if err != nil {
			return err
		}
	}
}
