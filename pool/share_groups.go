package pool

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/pglean/pglean/conn"
	"github.com/pglean/pglean/internal/clock"
)

const (
	// A group takes half of the queue, within these bounds. Taking it all would
	// put every caller in step behind one backend.
	fullGroup, maxGroup = 8, 64
	// maxScan bounds the search for members while the lock is held.
	maxScan = 4 * maxGroup
	// groupCost bounds the server's expected time for one group.
	groupCost = 5 * time.Millisecond
	// minStall, plus four round trips, is the longest that a group may take.
	minStall = 40 * time.Millisecond

	// So many stalls within stallWindow turn sharing off for sharingPause.
	stallsToPause = 8
	stallWindow   = 2 * time.Second
	sharingPause  = 2 * time.Second
	// A read that stalls a group stays out of groups, for longer if it repeats.
	firstBench, longestBench = time.Second, 30 * time.Second
)

type waiterShare struct {
	read      *read // nil if the waiter wants a connection to itself
	member    conn.Read
	abandoned bool // a group may still write to member
}

func (w *waiterShare) clear() {
	w.read = nil
	w.member.Clear()
}

type slotShare struct {
	question *read // to ask before the slot is lent again
	waiters  []*waiter
	members  []*conn.Read
	reads    []*read
}

// waitOrShare returns a slot, or else the call's outcome.
func (p *Pool) waitOrShare(ctx context.Context, req *conn.Request, r *read) (*slot, conn.Tag, error) {
	w := p.newWaiter()
	defer p.recycle(w)
	proof := p.proven(r, w.since)
	if proof != nil && p.sharing.admits(r, w.since) && (req.Rows == nil || !req.Rows.Streams()) && w.share.member.Encode(proof.statement, req) {
		w.share.read = r
	}
	sl, err := p.wait(ctx, w)
	if sl != nil || err != nil {
		return sl, conn.Tag{}, err
	}
	tag, ok, err := w.share.member.Decode(req.Rows)
	if ok {
		return nil, tag, err
	}
	sl, err = p.borrow(ctx)
	return sl, conn.Tag{}, err
}

func (sh *sharing) admits(r *read, now clock.Time) bool {
	return now >= sh.pausedUntil.Load() && now >= r.benchedUntil.Load() && r.cost.Load() <= int64(quickRead) && !r.large.Load()
}

// startGroupLocked gives sl to the first waiter and to others that can share
// its round trip. It reports false if that would be a group of one.
func (p *Pool) startGroupLocked(sl *slot, now clock.Time) bool {
	head, s, g := p.queue.head, sl.session.Load(), &sl.share
	if head.share.read == nil || head.next == nil {
		return false
	}
	g.waiters = g.waiters[:0]
	var cost time.Duration
	var last *read
	size := min(max(p.queue.len/2, fullGroup), maxGroup)
	for w, scanned := head, 0; w != nil && scanned < maxScan && len(g.waiters) < size && cost < groupCost; w, scanned = w.next, scanned+1 {
		r := w.share.read
		if r != nil && (r == last && w.share.member.Like(&g.waiters[len(g.waiters)-1].share.member) || p.sharing.admits(r, now) && s.CanRun(&w.share.member)) {
			g.waiters, last = append(g.waiters, w), r
			cost += time.Duration(r.cost.Load())
		} else if w == head {
			return false // it prepares its statement here, which lets later ones join
		}
	}
	if len(g.waiters) < 2 {
		return false
	}
	for _, w := range g.waiters {
		p.dequeueLocked(w, now)
		w.place = inGroup
	}
	// No member does the I/O, so that any of them can leave at once.
	go p.runGroup(sl, now)
	return true
}

func (p *Pool) runGroup(sl *slot, began clock.Time) {
	s, g := sl.session.Load(), &sl.share
	g.members, g.reads = g.members[:0], g.reads[:0]
	for _, w := range g.waiters {
		g.members, g.reads = append(g.members, &w.share.member), append(g.reads, w.share.read)
	}
	roundTrip := p.sharing.roundTrip()
	stalled := s.RunGroup(g.members, minStall+4*roundTrip)

	now := clock.Now()
	each := (time.Duration(now-began) - roundTrip) / time.Duration(len(g.members))
	for i, member := range g.members {
		if member.Outcome == conn.TooLarge {
			g.reads[i].bench(now)
		} else if member.Outcome == conn.Answered && (i == 0 || g.reads[i] != g.reads[i-1]) {
			g.reads[i].noteRun(now, each, member.Bytes())
		}
	}
	for _, w := range p.endGroup(g.waiters, stalled, now) {
		w.wake(nil, nil)
	}
	clear(g.waiters)
	clear(g.members)
	if !stalled {
		if p.attention.Load() < maxGroup {
			// Callers that come straight back then form the next group, rather than
			// the first of them taking the connection alone.
			runtime.Gosched()
		}
		p.release(sl)
		return
	}
	// Cancelling flushes the answers that were held back, which shows the culprit.
	s.Reclaim()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.upkeepLocked(sl, true, func(s *conn.Session) {
		if s.Settle() == nil && s.Finished() < len(g.reads) {
			g.reads[s.Finished()].bench(now)
		}
	})
}

// endGroup sends unanswered members back to the front of the queue, and
// returns those to wake.
func (p *Pool) endGroup(waiters []*waiter, stalled bool, now clock.Time) []*waiter {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.counts.Groups++; stalled {
		p.counts.Stalls++
		p.sharing.noteStallLocked(now)
	}
	var behind *waiter
	answered := slices.DeleteFunc(waiters, func(w *waiter) bool {
		switch outcome := w.share.member.Outcome; {
		case w.place == gone:
		case outcome == conn.Answered:
			w.place = nowhere
			return false
		default:
			if outcome != conn.Skipped {
				w.share.read = nil
			}
			w.since = now
			p.enqueueLocked(w, behind, now)
			behind = w
		}
		return true
	})
	p.counts.SharedReads += int64(len(answered))
	if p.closed {
		p.failWaitersLocked(errPoolClosed)
	} else if behind != nil {
		p.dispatchLocked()
		p.growLocked()
	}
	return answered
}

func (sh *sharing) noteStallLocked(now clock.Time) {
	copy(sh.stalls[:], sh.stalls[1:])
	sh.stalls[stallsToPause-1] = now
	if time.Duration(now-sh.stalls[0]) < stallWindow {
		sh.pausedUntil.Store(clock.After(now, sharingPause))
	}
}

func (r *read) bench(now clock.Time) {
	until, duration := r.benchedUntil.Load(), firstBench
	if now < until {
		return // groups that stall together count once
	}
	if last := time.Duration(r.benchedFor.Load()); now < until+clock.Time(last) {
		duration = min(2*last, longestBench)
	}
	r.benchedFor.Store(int64(duration))
	r.benchedUntil.Store(clock.After(now, duration))
}
