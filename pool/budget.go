package pool

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pglean/pglean/internal/clock"
)

// patience is how long a pool that has some connections makes do with them,
// and how long a connection sits idle before such a pool may take its place.
// Without it, busy pools would trade connections on every call.
const patience = 50 * time.Millisecond

// A budget bounds the connections of a registry's pools together. A pool needs
// a token to dial, and the token comes back when the server has let go.
//
// A pool's lock may be held while taking the budget's, never the reverse.
type budget struct {
	size   int
	urgent atomic.Int32 // tickets that may have a connection as it is returned

	mu      sync.Mutex
	free    int
	tickets []*ticket // oldest first
	open    map[*slot]struct{}
}

type ticket struct {
	pool    *Pool
	since   clock.Time // when the pool's first waiter came
	urgent  bool
	granted chan struct{}
}

func newBudget(size int) *budget { return &budget{size: size, free: size, open: map[*slot]struct{}{}} }

func (b *budget) track(sl *slot, open bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if open {
		b.open[sl] = struct{}{}
	} else {
		delete(b.open, sl)
	}
}

// trust returns how many dials at once a pool with no connection may make. They
// hold tokens while its host says nothing, but one alone might be lost.
func (b *budget) trust() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.free > b.size/2 && b.size > 2 {
		return 2
	}
	return 1
}

// acquire waits for a token, or returns false once p has no use for one. With
// insist, a pool with no connection has one try even if its callers have left.
func (b *budget) acquire(p *Pool, insist bool) bool {
	t := &ticket{pool: p, granted: make(chan struct{}, 1)}
	b.mu.Lock()
	if b.free > 0 {
		b.free--
		b.mu.Unlock()
		return true
	}
	b.tickets = append(b.tickets, t)
	b.mu.Unlock()

	for ; ; insist = false {
		since, urgent, wanted := p.demand(insist)
		b.mu.Lock()
		if !slices.Contains(b.tickets, t) {
			b.mu.Unlock()
			<-t.granted
			return true
		}
		t.since = since
		b.setUrgentLocked(t, urgent)
		var victim *slot
		if wanted {
			victim = b.takeColdestLocked(t)
		}
		if !wanted || victim != nil {
			b.removeLocked(t)
		}
		b.mu.Unlock()
		if !wanted {
			return false
		}
		if victim != nil {
			t.replace(victim)
		}
		select {
		case <-t.granted:
			return true
		case <-p.ctx.Done():
		case <-time.After(patience):
		}
	}
}

func (b *budget) awaited(p *Pool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.ContainsFunc(b.tickets, func(t *ticket) bool { return t.pool == p })
}

// demand says how much p wants one more connection.
func (p *Pool) demand(insist bool) (since clock.Time, urgent, wanted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.queue.head == nil {
		urgent = insist && p.open == 0 && !p.draining
		return clock.Never, urgent, urgent || p.shortfallLocked() >= 0
	}
	since = p.queue.head.since
	return since, p.open == 0 || clock.Since(since) > patience, p.shortfallLocked() >= 0
}

// replace closes victim's connection and gives its token to t.
func (t *ticket) replace(victim *slot) {
	victim.pool.mu.Lock()
	defer victim.pool.mu.Unlock()
	victim.pool.vacateLocked(victim, func() { t.granted <- struct{}{} })
}

func (b *budget) setUrgentLocked(t *ticket, urgent bool) {
	if urgent && !t.urgent {
		b.urgent.Add(1)
	} else if t.urgent && !urgent {
		b.urgent.Add(-1)
	}
	t.urgent = urgent
}

func (b *budget) removeLocked(t *ticket) {
	b.setUrgentLocked(t, false)
	b.tickets = slices.DeleteFunc(b.tickets, func(other *ticket) bool { return other == t })
}

// takeColdestLocked takes the idle slot of another pool that was lent longest ago.
func (b *budget) takeColdestLocked(t *ticket) *slot {
	var coldest *slot
	before := clock.Now()
	if !t.urgent {
		before -= clock.Time(patience)
	}
	for sl := range b.open {
		if lentAt := sl.lentAt.Load(); lentAt <= before && sl.pool != t.pool && sl.pool.idle.has(sl.index) {
			coldest, before = sl, lentAt
		}
	}
	if coldest == nil || !coldest.pool.idle.take(coldest.index) {
		return nil
	}
	return coldest
}

// release gives a token to the oldest urgent ticket, or else the oldest.
func (b *budget) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.tickets) == 0 {
		b.free++
		return
	}
	t := b.tickets[max(0, slices.IndexFunc(b.tickets, func(t *ticket) bool { return t.urgent }))]
	b.removeLocked(t)
	t.granted <- struct{}{}
}

// claim takes a slot that is being returned, if a caller of another pool has
// waited longer than any of the slot's own.
func (b *budget) claim(sl *slot) bool {
	if b.urgent.Load() == 0 {
		return false
	}
	ownSince, _, _ := sl.pool.demand(false)
	b.mu.Lock()
	i := slices.IndexFunc(b.tickets, func(t *ticket) bool { return t.urgent && t.pool != sl.pool && t.since < ownSince })
	if i < 0 {
		b.mu.Unlock()
		return false
	}
	t := b.tickets[i]
	b.removeLocked(t)
	b.mu.Unlock()
	t.replace(sl)
	return true
}
