package conn

import (
	"errors"
	"strings"

	"github.com/pglean/pglean/wire"
)

var errUnaskedCopy = errors.New("pglean: COPY FROM STDIN needs CopyIn or CopyFrom")

// refuseCopy ends a COPY FROM STDIN that came in as an ordinary statement.
func (s *Session) refuseCopy() error {
	if s.pipe.writer != nil || s.try.pipelined {
		return s.lose(errUnaskedCopy) // the server is taking what followed for COPY's data
	}
	s.blank()
	s.pipe.out = wire.AppendCopyFail(s.pipe.out, errUnaskedCopy.Error())
	if err := s.send(); err != nil {
		return err
	}
	if s.pipe.simple && s.pipe.awaiting == 1 {
		return errUnaskedCopy
	}
	// Only a COPY that read as far as our refusal is sure to have swallowed the
	// Sync. One Sync too many would put every later answer out of step.
	if _, _, err := s.next(); err == nil || !strings.Contains(err.Error(), errUnaskedCopy.Error()) {
		return s.lose(both(errUnaskedCopy, err))
	}
	s.pipe.out = wire.AppendSync(s.pipe.out[:0])
	if err := s.send(); err != nil {
		return err
	}
	return errUnaskedCopy
}

// drain discards messages until every ReadyForQuery has come, and returns the
// first error.
func (s *Session) drain() (first error) {
	for s.pipe.awaiting > 0 && !s.call.abandoned {
		kind, _, err := s.next()
		if kind == wire.CopyInResponse && !s.try.aborting && !s.try.copying {
			err = s.refuseCopy()
		}
		if err == nil && s.pipe.errors > 0 {
			err = s.outOfTurn(kind) // after an error the server skips to ReadyForQuery
		}
		if first == nil || s.cause != nil {
			first = both(first, err)
		}
	}
	return first
}

// finish brings an exchange to its end, however far it got. err is what
// stopped it, or nil if every answer was read.
func (s *Session) finish(err error) error {
	if s.cause != nil || s.call.abandoned {
		return err
	}
	if s.pipe.unsynced {
		if failure := s.endPipeline(err != nil); failure != nil {
			return s.then(err, failure)
		}
	}
	if err == nil && s.pipe.awaiting > 0 {
		_, err = s.expect(wire.ReadyForQuery)
	}
	if late := s.drain(); late != nil && !s.try.aborting && err != errUnaskedCopy {
		err = s.then(err, late)
	} else if err == nil {
		err = late
	}
	if !s.call.abandoned {
		if failure := s.awaitWriter(); failure != nil {
			_ = s.lose(s.explain(failure))
		}
	}
	return err
}

// then joins an exchange's error with a later one. If the later one ended the
// attempt, it hides an error of a cache or a reset, which a retry would have mended.
func (s *Session) then(first, later error) error {
	if (s.try.stale || s.try.oursFailed) && (s.call.abandoned || s.cause != nil) {
		return later
	}
	return both(first, later)
}

// endPipeline sends the Sync that flush held back. With abort, whatever ran
// under it is rolled back.
func (s *Session) endPipeline(abort bool) error {
	if err := s.reuseBuffer(); err != nil {
		return err
	}
	if abort && s.try.held {
		const reason = "the client gave up"
		s.try.aborting = true
		s.pipe.out = wire.AppendCopyFail(s.pipe.out, reason)       // ignored outside COPY
		s.pipe.out = wire.AppendParse(s.pipe.out, "", reason, nil) // a syntax error
	}
	return s.sync()
}

// poll takes in what the server sent unasked, without waiting for more.
func (s *Session) poll() error {
	limit := s.socket.limit
	defer s.socket.setLimit(limit)
	for {
		s.socket.setLimit(0)
		kind, _, err := s.receive()
		switch {
		case err == errSilence:
			return nil
		case err == errInterrupted:
			return s.abandon(err)
		case err != nil:
			return err
		case !s.pipe.unsynced || kind != wire.BindComplete && kind != wire.CopyInResponse:
			return s.outOfTurn(kind)
		}
	}
}
