package conn

import (
	"errors"
	"strings"
	"time"

	"github.com/pglean/pglean/internal/clock"
	"github.com/pglean/pglean/wire"
)

// choreLimit bounds a reset or a rollback that no caller waits for.
const choreLimit = 2 * time.Second

var errLeftBusy = errors.New("its borrower closed it, or left a statement running")

// Lend returns a fresh handle for the current borrower.
func (s *Session) Lend() *Conn {
	const handlesPerAllocation = 16
	if len(s.handles) == 0 {
		s.handles = make([]Conn, handlesPerAllocation)
	}
	c := &s.handles[0]
	c.s, c.lease, s.handles = s, s.state.Load()&leaseMask, s.handles[1:]
	return c
}

// A Condition is the state in which a session comes back to its pool.
type Condition uint8

// The conditions, from best to worst.
const (
	// Clean and Dirty sessions can be lent at once. A Dirty one resets itself
	// ahead of its next statement, and wants a Sweep if none comes soon.
	Clean Condition = iota
	Dirty
	// Unsettled needs Settle before it is lent again.
	Unsettled
	// Suspect is Unsettled by a timeout, a lost link or a change of the server's
	// role, so that the pool's other links may be bad too.
	Suspect
)

// Reclaim ends the current lease, without waiting or locking.
func (s *Session) Reclaim() Condition {
	state := s.state.Add(oneLease)
	if state&(flagUsed|flagDirty) == flagUsed|flagDirty {
		state = s.state.And(^uint64(flagDirty)) // keeps a Sweep out until endLease
	}
	switch {
	case state&flagBusy != 0:
		return Unsettled
	case state&flagUsed == 0 && state&flagBackground == 0:
		return Clean // or Dirty already, which the pool was told before
	case state&flagBackground != 0:
		if s.timedOut.Swap(false) {
			return Suspect
		}
		return Unsettled
	case s.cause != nil || s.server.scope.roleChanged:
		return Suspect
	case s.needsSettling():
		return Unsettled
	}
	return s.endLease()
}

// needsSettling reports whether something left behind cannot wait for the
// next borrower's first statement.
func (s *Session) needsSettling() bool {
	return s.server.status != wire.TxIdle || s.server.residue.prepared || s.server.scope.roleChanged ||
		s.server.scope.foreignEncoding || s.tx.depth.Load() > 0 || s.closed.Load()
}

func (s *Session) endLease() Condition {
	if timeout := int64(s.connector.config.IOTimeout); s.timeout.Load() != timeout {
		s.timeout.Store(timeout)
	}
	s.timedOut.Store(false)
	dirty := s.server.residue.handOver(s.connector.config.PoolReset)
	if s.connector.config.PoolReset {
		s.server.scope.local = localScope{}
		s.server.deferred.overridden = nil
	}
	state, condition := s.state.Load()&^(flagUsed|flagDirty), Clean
	if dirty {
		state, condition = state|flagDirty, Dirty
	}
	s.state.Store(state)
	return condition
}

// Settle waits until a reclaimed session is fit to lend, which takes a bounded
// time, or returns why it must be replaced.
func (s *Session) Settle() error {
	s.mu.Lock()
	if s.closed.Load() || s.state.Load()&flagBusy != 0 {
		s.mu.Unlock()
		return errLeftBusy
	}
	var err error
	s.state.Or(flagUsed)
	done := s.laterLocked(func() { err = s.settle() })
	s.mu.Unlock()
	<-done
	return err
}

func (s *Session) settle() error {
	s.tx.clear()
	urgent := s.needsSettling()
	s.server.residue.handOver(s.connector.config.PoolReset)
	if urgent {
		s.timeout.Store(int64(s.connector.config.IOTimeout))
		s.chore(choreLimit, s.clean)
	}
	if s.cause != nil {
		return s.cause
	}
	if err := s.checkRole(); err != nil {
		return err
	}
	s.endLease()
	return nil
}

// Dirty reports whether a reset is owed that no write has carried.
func (s *Session) Dirty() bool { return s.state.Load()&flagDirty != 0 && !s.closed.Load() }

// Busy reports whether a call is running.
func (s *Session) Busy() bool { return s.state.Load()&flagBusy != 0 }

// Sweep starts the reset of a Dirty session in the background. It is safe while
// the session is lent: the borrower's next call waits for it.
func (s *Session) Sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.state.Load()
	if !s.closed.Load() && state&^(leaseMask|flagUsed) == flagDirty && s.state.CompareAndSwap(state, state&^flagDirty|flagBackground) {
		s.stopWatch() // an idle session should not keep a context alive
		s.laterLocked(func() { s.chore(choreLimit, s.clean) })
	}
}

// Latest returns the start of the borrower's latest statement, short of any
// quoted string, which could be a secret.
func (s *Session) Latest() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state.Load()&flagUsed == 0 {
		return ""
	}
	sql, _, _ := strings.Cut(s.running, "'")
	sql, _, _ = strings.Cut(sql, "$$")
	return firstLine(sql)
}

// LastUsed returns when the server last answered.
func (s *Session) LastUsed() clock.Time { return s.lastUsed.Load() }

// LastCall returns how long the borrower's last call took.
func (s *Session) LastCall() time.Duration { return time.Duration(s.lastCall.Load()) }

// Check pings an unlent session and returns the round trip's time. Follow it
// with Settle, which reports a failure.
func (s *Session) Check(limit time.Duration) (roundTrip time.Duration) {
	s.mu.Lock()
	s.stopWatch()
	done := s.laterLocked(func() {
		s.chore(limit, func() error {
			if err := s.identify(); err != nil {
				return err
			}
			start := clock.Now()
			err := s.command("")
			roundTrip = clock.Since(start)
			s.lastUsed.Store(clock.Now())
			return err
		})
	})
	s.mu.Unlock()
	<-done
	return roundTrip
}
