package pool

import (
	"log/slog"
	"sync"
	"time"

	"github.com/pglean/pglean/conn"
	"github.com/pglean/pglean/internal/clock"
)

const (
	// sweepAfter is how long a used connection waits for a statement to carry
	// its reset, before the reset goes alone and so lets go of locks.
	sweepAfter = 10 * time.Millisecond
	// minPingWait is how long a ping may take on a fast network.
	minPingWait = 250 * time.Millisecond
)

// upkeepLocked runs work on a slot that the caller holds, in the background,
// then lends the slot again or replaces its connection. With spread, a failure
// gets the idle connections checked too.
func (p *Pool) upkeepLocked(sl *slot, spread bool, work func(*conn.Session)) {
	sl.inUpkeep = true
	p.spawnLocked(func() { p.upkeep(sl, spread, work) })
}

func (p *Pool) upkeep(sl *slot, spread bool, work func(*conn.Session)) {
	s := sl.session.Load()
	work(s)
	err := s.Settle()
	if err == nil && !sl.expired.Load() {
		p.armSweep()
		if p.budget == nil || !p.budget.claim(sl) {
			p.mu.Lock()
			defer p.mu.Unlock()
			sl.inUpkeep = false
			p.offerLocked(sl)
		}
		return
	}
	p.mu.Lock()
	closed := p.closed
	p.counts.Replaced++
	p.discardLocked(sl)
	if err != nil && spread {
		p.checkIdleLocked()
	}
	p.mu.Unlock()
	if err == nil {
		p.log(slog.LevelDebug, "pglean: replacing a connection", "cause", "pool_max_lifetime")
	} else if !closed {
		p.log(slog.LevelWarn, "pglean: replacing a connection", "cause", err)
	}
}

// discardLocked closes the connection in a slot that the caller holds.
func (p *Pool) discardLocked(sl *slot) {
	p.vacateLocked(sl, func() {
		if p.budget != nil {
			p.budget.release()
		}
	})
}

// vacateLocked calls gone once the server has let the connection go. Until
// then the slot stays taken, so the server never sees more than pool_size.
func (p *Pool) vacateLocked(sl *slot, gone func()) {
	s := sl.session.Swap(nil)
	sl.share = slotShare{}
	p.open--
	if p.budget != nil {
		p.budget.track(sl, false)
	}
	p.spawnLocked(func() {
		s.Retire()
		gone()
		p.mu.Lock()
		defer p.mu.Unlock()
		sl.taken = false
		p.growLocked()
	})
}

// checkIdleLocked pings every idle connection, after one was found dead, silent
// or on the wrong server. None is lent until it has answered.
func (p *Pool) checkIdleLocked() {
	for i := range p.slots {
		if p.idle.take(i) {
			p.checkLocked(&p.slots[i], false)
		}
	}
}

func (p *Pool) checkLocked(sl *slot, spread bool) {
	p.upkeepLocked(sl, spread, func(s *conn.Session) { s.Check(p.pingWait()) })
}

// armSweep makes sure that a sweep is coming, and returns when it was armed.
// That is the time to within sweepAfter, for far less than asking the clock.
func (p *Pool) armSweep() (roughlyNow clock.Time) {
	if armedAt := p.sweepArmedAt.Load(); armedAt != 0 {
		return armedAt
	}
	now := clock.Now()
	if p.sweepArmedAt.CompareAndSwap(0, now) {
		p.sweeper.Reset(sweepAfter)
	}
	return now
}

func (p *Pool) sweep() {
	p.sweepArmedAt.Store(0)
	quietSince := clock.Now() - clock.Time(sweepAfter)
	for i := range p.slots {
		sl := &p.slots[i]
		s := sl.session.Load()
		if s == nil || !s.Dirty() {
			continue
		}
		p.armSweep()
		if s.LastUsed() <= quietSince && !p.sweepIdle(sl) {
			s.Sweep() // its borrower may be slow to send a statement
		}
	}
}

func (p *Pool) sweepIdle(sl *slot) (wasIdle bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if wasIdle = p.idle.take(sl.index); wasIdle {
		p.housekeepLocked(sl, (*conn.Session).Sweep)
	}
	return wasIdle
}

// housekeepLocked is upkeepLocked for brief work of the pool's own. For as long
// as a ping may take, a waiter sits it out rather than dial or give up.
func (p *Pool) housekeepLocked(sl *slot, work func(*conn.Session)) {
	sl.inUpkeep = true
	p.housekept++
	stopCounting := sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.housekept--
		p.growLocked()
	})
	p.spawnLocked(func() {
		defer time.AfterFunc(p.pingWait(), stopCounting).Stop()
		p.upkeep(sl, true, work)
		stopCounting()
	})
}

func (p *Pool) pingWait() time.Duration { return minPingWait + 8*p.sharing.roundTrip() }

func (p *Pool) janitorPeriod() time.Duration {
	period := 5 * time.Second
	for _, limit := range []time.Duration{p.config.PoolMaxLifetime / 16, p.config.PoolIdleCheck / 4, p.config.PoolMaxIdleTime / 4} {
		if limit > 0 {
			period = min(period, limit)
		}
	}
	return max(period, 5*time.Millisecond)
}

// tidy applies the limits on age and idleness.
func (p *Pool) tidy() {
	p.sharing.prune()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	p.janitor.Reset(p.janitorPeriod())
	now := clock.Now()
	for i := len(p.slots) - 1; i >= 0; i-- {
		sl := &p.slots[i]
		s := sl.session.Load()
		if s == nil || sl.inUpkeep {
			continue
		}
		if !p.idle.has(i) {
			sl.seenLent = now
		}
		expired := now > sl.expires
		unneeded := p.open > p.minSize && now > clock.After(max(sl.lentAt.Load(), sl.seenLent), p.config.PoolMaxIdleTime)
		unheard := now > clock.After(s.LastUsed(), p.config.PoolIdleCheck)
		sl.expired.Store(expired)
		switch {
		case !expired && !unneeded && !unheard || !p.idle.take(i):
		case unneeded:
			p.discardLocked(sl)
		case expired:
			p.upkeepLocked(sl, false, func(*conn.Session) {})
		default:
			p.checkLocked(sl, true)
		}
	}
}
