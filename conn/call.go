package conn

import (
	"context"
	"fmt"
	"time"

	"github.com/pglean/pglean/internal/clock"
	"github.com/pglean/pglean/internal/ctxerr"
	"github.com/pglean/pglean/wire"
)

// Session.state is a lease number above these flags. A handle works only while
// its number is current, so one atomic step takes a session back from all of
// a borrower's handles.
const (
	flagBusy       = 1 << iota // a call is running
	flagBackground             // a goroutine of ours is working; calls wait for it
	flagUsed                   // the current borrower has made a call
	flagDirty                  // an earlier borrower's reset is owed, and no write has carried it
	oneLease

	leaseMask = ^uint64(oneLease - 1)
)

// call is the state of one method call on a handle.
type call struct {
	sql        string
	alone      bool // the whole of its lease
	pure       bool // a proven pure read
	began      clock.Time
	wasIdle    bool // no transaction was open when it began, so a rollback undoes just this call
	wrote      bool
	committing bool
	refreshed  bool // its types were looked up again
	abandoned  bool // the caller left; the answer is still on its way
	// lasting makes a pooler's deferred settings outlive a transaction, for a
	// statement that cannot run in one.
	lasting bool
}

// usableLocked reports whether handle c, or with nil the pool, may use s.
func (s *Session) usableLocked(c *Conn, state uint64) bool {
	return !s.closed.Load() && (c == nil || c.lease == state&leaseMask && !c.ended.Load())
}

// enter starts a call, which must end with leave.
func (s *Session) enter(ctx context.Context, c *Conn, sql string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		state := s.state.Load()
		switch {
		case !s.usableLocked(c, state):
			return neverRan{errHandleEnded}
		case state&flagBusy != 0:
			return fmt.Errorf("pglean: the connection is still running %q; finish that first, as All does, or use another connection", firstLine(s.running))
		case ctx.Err() != nil:
			return ctxerr.Of(ctx)
		case state&flagBackground != 0:
			settled := s.settled
			s.mu.Unlock()
			select {
			case <-settled:
			case <-ctx.Done():
			}
			s.mu.Lock()
		case s.state.CompareAndSwap(state, state|flagBusy|flagUsed):
			s.running = sql
			s.watchLocked(ctx)
			s.beginCall(sql)
			return nil
		}
	}
}

func (s *Session) beginCall(sql string) {
	s.call = call{sql: sql, began: clock.Now(), wasIdle: s.server.status == wire.TxIdle}
}

// leave ends a call. It is deferred, so it also cleans up after a panic.
func (s *Session) leave() {
	if s.pipe.open() && !s.call.abandoned {
		_ = s.lose(errPanic)
	}
	s.endCall()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.running) > maxCachedSQL {
		s.running = ""
	}
	s.unwatchLocked()
	if s.call.abandoned || s.orphan != nil {
		s.laterLocked(s.recover)
	} else if s.socket.interrupted.Load() {
		s.socket.resume()
	}
	s.state.And(^uint64(flagBusy))
}

func (s *Session) endCall() {
	s.tx.dropSentControls()
	if s.call.wrote {
		s.server.residue.touched = true
		now := clock.Now()
		s.lastUsed.Store(now)
		s.lastCall.Store(now - s.call.began)
	}
	if !s.call.abandoned {
		s.releaseBuffers()
	}
}

// laterLocked runs work on a goroutine that owns the session, after earlier
// background work and before the next call. The channel closes when it is done.
func (s *Session) laterLocked(work func()) <-chan struct{} {
	earlier, settled := s.settled, make(chan struct{})
	s.settled = settled
	s.state.Or(flagBackground)
	go func() {
		if earlier != nil {
			<-earlier
		}
		work()
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.settled == settled {
			s.state.And(^uint64(flagBackground))
		}
		close(settled)
	}()
	return settled
}

// limitAfter closes the link choreLimit after ctx has ended, unless stop is called
// first. io_timeout is for callers who wait, and may be long or off.
func (s *Session) limitAfter(ctx context.Context) (stop func()) {
	socket, stopped := s.link.Conn, make(chan struct{})
	unwatch := context.AfterFunc(ctx, func() {
		select {
		case <-stopped:
		case <-time.After(choreLimit):
			closeNow(socket)
		}
	})
	return func() {
		unwatch()
		close(stopped)
	}
}

// chore runs one of our own exchanges as background work. If it fails, the
// link is closed.
func (s *Session) chore(limit time.Duration, exchange func() error) {
	if s.cause != nil {
		return
	}
	s.beginCall("")
	s.try = try{}
	s.socket.setLimit(clock.After(s.call.began, limit))
	err := s.finish(exchange())
	if s.try.resetFailed && s.cause == nil && !s.call.abandoned {
		err = s.finish(s.cleanAfterFailure())
	}
	if err != nil {
		_ = s.lose(err)
		s.orphan = nil // a chore ends by itself
	}
	s.socket.setLimit(clock.Never)
	s.call.abandoned = false
	s.releaseBuffers()
}
