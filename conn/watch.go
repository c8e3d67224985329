package conn

import "context"

// keepWatchAfter is how many calls in a row must share a context before its
// watch is kept between them. Keeping a short-lived context's watch would cost
// a goroutine when that context ends.
const keepWatchAfter = 8

// A watch interrupts the socket when the running call's context ends.
type watch struct {
	done   <-chan struct{} // of the context last watched
	stop   func() bool
	streak int
}

// watchLocked starts watching ctx for the call that is beginning.
func (s *Session) watchLocked(ctx context.Context) {
	s.ctx = ctx
	done := ctx.Done()
	if done == s.watch.done {
		s.watch.streak++
	} else {
		s.stopWatch()
		s.watch = watch{done: done}
	}
	if done != nil && s.watch.stop == nil {
		s.watch.stop = context.AfterFunc(ctx, s.onContextEnd)
	}
}

func (s *Session) unwatchLocked() {
	s.ctx = nil
	if s.watch.streak < keepWatchAfter {
		s.stopWatch()
	}
}

func (s *Session) stopWatch() {
	if s.watch.stop != nil {
		s.watch.stop()
		s.watch.stop = nil
	}
}

// contextEnded can run late, for an earlier call's context, so it looks at the
// current one.
func (s *Session) contextEnded() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx != nil && s.ctx.Err() != nil {
		s.socket.interrupt()
	}
}

// cancelled is cheap enough to ask between rows.
func (s *Session) cancelled() bool {
	select {
	case <-s.watch.done:
		return true
	default:
		return false
	}
}
