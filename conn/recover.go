package conn

import (
	"context"
	"fmt"
	"time"

	"github.com/pglean/pglean/internal/clock"
	"github.com/pglean/pglean/internal/dial"
)

const (
	// cancelAfter gives an answer that is about to arrive the chance to: a
	// cancel request costs the server a process.
	cancelAfter = 2 * time.Millisecond
	// cancelWait bounds one cancel request.
	cancelWait = 3 * time.Second
	// resendAfter is the first pause before a cancel is sent again. The server
	// drops one that arrives between two messages of a pipeline.
	resendAfter = 25 * time.Millisecond
	// A cancelled statement has half of io_timeout to end, within these bounds.
	minFenceWait, maxFenceWait = 250 * time.Millisecond, time.Second
)

// recover runs in the background after a caller left before its answer came.
func (s *Session) recover() {
	if s.cause == nil && s.call.abandoned {
		if err := s.fence(); err != nil {
			_ = s.lose(err)
		}
	}
	s.call.abandoned = false
	if s.orphan != nil {
		stopOrphan(s.orphan)
		s.orphan = nil
	}
	s.releaseBuffers()
}

func stopOrphan(link *dial.Link) {
	_ = cancelStatement(link, cancelWait) // there is nothing more to try
}

// fence stops the running statement and proves the link fit for reuse. That
// takes ReadyForQuery here and the end of every cancel connection; without the
// second, a late signal would hit the next statement.
func (s *Session) fence() error {
	s.socket.interrupt()
	if err := s.awaitWriter(); err != nil {
		return fmt.Errorf("a call was cancelled in the middle of a write: %w", err)
	}
	s.socket.resume()
	defer s.socket.setLimit(clock.Never)
	s.call.abandoned = false
	if s.pipe.unsynced {
		if err := s.endPipeline(true); err != nil {
			return err
		}
	}

	patience := maxFenceWait
	if timeout := time.Duration(s.timeout.Load()); timeout > 0 {
		patience = min(max(timeout/2, minFenceWait), maxFenceWait)
	}
	giveUp := clock.Never
	for pause := cancelAfter; ; pause = max(resendAfter, 2*pause) {
		s.socket.setLimit(min(giveUp, clock.After(clock.Now(), pause)))
		_ = s.drain() // nobody is left to tell
		if !s.call.abandoned {
			break
		}
		s.call.abandoned = false
		if clock.Now() >= giveUp {
			s.pipe.forget()
			return fmt.Errorf("a cancelled statement did not end within %v", patience)
		}
		if err := cancelStatement(s.link, cancelWait); err != nil {
			s.pipe.forget()
			return fmt.Errorf("the cancel request failed: %w", err)
		}
		giveUp = min(giveUp, clock.After(clock.Now(), patience))
	}
	if s.cause == nil && s.try.resetFailed {
		s.socket.setLimit(clock.After(clock.Now(), patience))
		return s.rollBack() // the cancel hit the reset's own transaction
	}
	return s.cause
}

func cancelStatement(link *dial.Link, wait time.Duration) error {
	ctx, stop := context.WithTimeout(context.Background(), wait)
	defer stop()
	return link.Cancel(ctx)
}
