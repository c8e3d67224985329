package pool

import (
	"context"

	"github.com/pglean/pglean/conn"
	"github.com/pglean/pglean/internal/clock"
	"github.com/pglean/pglean/internal/ctxerr"
)

// takeIdle is the lock-free way in. It never passes a waiter.
func (p *Pool) takeIdle() *slot {
	if p.attention.Load() != 0 {
		return nil
	}
	index, ok := p.idle.takeLowest()
	if !ok {
		return nil
	}
	sl := &p.slots[index]
	if now := p.armSweep(); sl.lentAt.Load() < now {
		sl.lentAt.Store(now)
	}
	return sl
}

func (p *Pool) borrow(ctx context.Context) (*slot, error) {
	if ctx.Err() != nil {
		return nil, ctxerr.Of(ctx)
	}
	if sl := p.takeIdle(); sl != nil {
		return sl, nil
	}
	w := p.newWaiter()
	defer p.recycle(w)
	return p.wait(ctx, w)
}

// run runs one statement, in a group if it is a pure read that has to wait.
func (p *Pool) run(ctx context.Context, req *conn.Request) (conn.Tag, error) {
	if ctx.Err() != nil {
		return conn.Tag{}, ctxerr.Of(ctx)
	}
	r, sl := p.sharing.find(req.SQL), p.takeIdle()
	if sl == nil {
		var tag conn.Tag
		var err error
		if sl, tag, err = p.waitOrShare(ctx, req, r); sl == nil {
			return tag, err
		}
	}
	defer p.release(sl)
	req.Pure = p.proven(r, sl.lentAt.Load()) != nil
	tag, err := sl.session.Load().Run(ctx, req)
	if err == nil {
		p.learn(sl, r, req.SQL, tag, req.Bytes)
	}
	return tag, err
}

// release takes a slot back. Whatever needs the network is left to a goroutine.
func (p *Pool) release(sl *slot) {
	condition := sl.session.Load().Reclaim()
	if condition == conn.Dirty {
		p.armSweep()
	}
	if condition <= conn.Dirty && !sl.expired.Load() && sl.share.question == nil {
		p.put(sl)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if condition == conn.Suspect {
		p.checkIdleLocked()
	}
	if sl.share.question != nil {
		p.housekeepLocked(sl, func(s *conn.Session) { p.ask(sl, s) })
	} else {
		p.upkeepLocked(sl, true, func(*conn.Session) {})
	}
}

// put makes a slot that is fit to lend available.
func (p *Pool) put(sl *slot) {
	if p.budget != nil && p.budget.claim(sl) {
		return
	}
	if p.attention.Load() == 0 {
		p.idle.add(sl.index)
		// A waiter raises attention and then looks at idle, so one of us sees the other.
		if p.attention.Load() == 0 {
			return
		}
		sl = nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if sl != nil {
		p.offerLocked(sl)
	}
	p.dispatchLocked()
}

// dispatchLocked offers idle slots for as long as there is a use for them.
func (p *Pool) dispatchLocked() {
	for p.queue.head != nil || p.draining {
		index, ok := p.idle.takeLowest()
		if !ok {
			return
		}
		p.offerLocked(&p.slots[index])
	}
}

func (p *Pool) offerLocked(sl *slot) {
	switch w := p.queue.head; {
	case w != nil:
		now := clock.Now()
		sl.lentAt.Store(now)
		if !p.startGroupLocked(sl, now) {
			p.dequeueLocked(w, now)
			w.wake(sl, nil)
		}
	case p.draining:
		p.discardLocked(sl)
	default:
		p.idle.add(sl.index)
	}
}

// A Loan is a connection borrowed beyond one call, which the borrower must
// return exactly once. It is for adapters; programs use [Pool.Use].
type Loan struct {
	Conn *conn.Conn
	slot *slot
}

// Borrow takes a connection from p.
func Borrow(ctx context.Context, p *Pool) (Loan, error) {
	sl, err := p.borrow(ctx)
	if err != nil {
		return Loan{}, err
	}
	return Loan{Conn: sl.session.Load().Lend(), slot: sl}, nil
}

// Return gives the connection back.
func (l Loan) Return() { l.slot.pool.release(l.slot) }
