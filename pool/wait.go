package pool

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/pglean/pglean/internal/clock"
	"github.com/pglean/pglean/internal/ctxerr"
)

// A waiter is a caller that found no idle connection.
type waiter struct {
	ready chan struct{}
	since clock.Time

	// These are under Pool.mu until ready is signalled.
	place      place
	deadline   clock.Time // while it is in the queue
	patience   clock.Time // what is left of pool_wait while it is not
	prev, next *waiter
	slot       *slot
	err        error

	share waiterShare
}

type place uint8

const (
	nowhere place = iota // ready is signalled, or about to be
	inQueue
	inGroup
	gone // its caller left while a group held it
)

// queue is first in, first out. One timer serves all of its waiters.
type queue struct {
	head, tail *waiter
	len        int
	timer      *time.Timer
	timerAt    clock.Time // 0 while the timer is not set
	warnedAt   clock.Time
}

func (p *Pool) newWaiter() *waiter {
	w, ok := p.waiters.Get().(*waiter)
	if !ok {
		w = &waiter{ready: make(chan struct{}, 1)}
	}
	w.since, w.patience = clock.Now(), clock.Time(p.config.PoolWait)
	return w
}

func (p *Pool) recycle(w *waiter) {
	if !w.share.abandoned {
		w.slot, w.err = nil, nil
		w.share.clear()
		p.waiters.Put(w)
	}
}

func (w *waiter) wake(sl *slot, err error) {
	w.slot, w.err = sl, err
	w.ready <- struct{}{}
}

// wait queues w until it has a slot. It returns neither slot nor error if a
// group answered w's read.
func (p *Pool) wait(ctx context.Context, w *waiter) (*slot, error) {
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		return nil, errPoolClosed
	}
	p.counts.Waits++
	p.enqueueLocked(w, p.queue.tail, w.since)
	p.dispatchLocked()
	p.growLocked()
	p.mu.Unlock()

	if done := ctx.Done(); done == nil {
		<-w.ready
	} else {
		select {
		case <-w.ready:
		case <-done:
			p.leave(w)
			return nil, ctxerr.Of(ctx)
		}
	}
	return w.slot, w.err
}

func (p *Pool) leave(w *waiter) {
	p.mu.Lock()
	place := w.place
	switch place {
	case inQueue:
		p.dequeueLocked(w, clock.Now())
	case inGroup:
		w.place, w.share.abandoned = gone, true
	}
	p.mu.Unlock()
	if place == nowhere {
		if <-w.ready; w.slot != nil {
			p.put(w.slot)
		}
	}
}

// enqueueLocked puts w behind after, or first if that is nil.
func (p *Pool) enqueueLocked(w, after *waiter, now clock.Time) {
	q := &p.queue
	w.place, w.prev, w.deadline = inQueue, after, now+min(w.patience, clock.Never-now)
	if after == nil {
		w.next, q.head = q.head, w
	} else {
		w.next, after.next = after.next, w
	}
	if w.next == nil {
		q.tail = w
	} else {
		w.next.prev = w
	}
	q.len++
	p.attention.Add(1)
	if q.timerAt == 0 || w.deadline < q.timerAt {
		q.timerAt = w.deadline
		q.timer.Reset(time.Duration(w.deadline - now))
	}
}

func (p *Pool) dequeueLocked(w *waiter, now clock.Time) {
	q := &p.queue
	if w.prev == nil {
		q.head = w.next
	} else {
		w.prev.next = w.next
	}
	if w.next == nil {
		q.tail = w.prev
	} else {
		w.next.prev = w.prev
	}
	w.place, w.prev, w.next, w.patience = nowhere, nil, nil, max(w.deadline-now, 0)
	q.len--
	p.attention.Add(-1)

	waited := time.Duration(max(0, now-w.since))
	p.counts.WaitTime += waited
	if waited > p.config.PoolWait/10 && time.Duration(now-q.warnedAt) > time.Second {
		q.warnedAt = now
		go p.log(slog.LevelWarn, "pglean: slow wait for a connection", "waited", waited, "waiting", q.len, "pool_size", len(p.slots))
	}
}

func (p *Pool) failWaitersLocked(err error) {
	for now := clock.Now(); p.queue.head != nil; {
		w := p.queue.head
		p.dequeueLocked(w, now)
		w.wake(nil, err)
	}
}

func (p *Pool) expireWaiters() {
	p.mu.Lock()
	defer p.mu.Unlock()
	q, now := &p.queue, clock.Now()
	var busy error
	earliest := clock.Never
	first := q.head
	for n := 0; n < p.housekept && first != nil; n++ {
		// Our own housekeeping must not make the pool look busy.
		first, earliest = first.next, now
	}
	var next *waiter
	for w := first; w != nil; w = next {
		if next = w.next; w.deadline > now {
			earliest = min(earliest, w.deadline)
			continue
		}
		if busy == nil {
			busy = p.busyErrorLocked(now)
		}
		p.counts.Busy++
		p.dequeueLocked(w, now)
		w.wake(nil, busy)
	}
	if q.timerAt = 0; q.head != nil {
		// Waking at most once a millisecond keeps a long queue's scans rare.
		q.timerAt = max(earliest, clock.After(now, time.Millisecond))
		q.timer.Reset(time.Duration(q.timerAt - now))
	}
}

func (p *Pool) busyErrorLocked(now clock.Time) error {
	s := p.statsLocked(now)
	err := fmt.Errorf("%w: no connection came free in %v (pool_wait); %d of %d in use, the longest for %v, with %d waiting",
		ErrBusy, p.config.PoolWait, s.InUse, s.MaxSize, s.LongestUse.Round(time.Millisecond), s.Waiting)
	if sql := p.oldestStatementLocked(); sql != "" {
		err = fmt.Errorf("%w; that borrower's latest statement is %q", err, sql)
	}
	switch {
	case p.dials.lastErr != nil:
		return fmt.Errorf("%w; the last attempt to connect failed: %w", err, p.dials.lastErr)
	case p.budget != nil && p.budget.awaited(p):
		return fmt.Errorf("%w; the registry's MaxConns is used up", err)
	case p.dials.pending > 0:
		return fmt.Errorf("%w; a new connection was still being made", err)
	case s.InUse == s.MaxSize && p.allQuiet(now):
		return fmt.Errorf("%w; no holder is running a statement, so one may be waiting for the pool itself inside Use or Tx", err)
	}
	return err
}

func (p *Pool) oldestStatementLocked() string {
	if sl, _ := p.oldestLoanLocked(); sl != nil {
		return sl.session.Load().Latest()
	}
	return ""
}

func (p *Pool) allQuiet(now clock.Time) bool {
	for i := range p.slots {
		if s := p.slots[i].session.Load(); s != nil && (s.Busy() || time.Duration(now-s.LastUsed()) < p.config.PoolWait/2) {
			return false
		}
	}
	return true
}

// log must not be called under the lock: a handler may use the pool.
func (p *Pool) log(level slog.Level, message string, args ...any) {
	p.config.Log().Log(context.Background(), level, message, append(args, "database", p.config.Database)...)
}
