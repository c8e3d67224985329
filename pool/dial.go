package pool

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/pglean/pglean/conn"
	"github.com/pglean/pglean/internal/backoff"
	"github.com/pglean/pglean/internal/clock"
	"github.com/pglean/pglean/internal/ctxerr"
	"github.com/pglean/pglean/sqlstate"
)

const (
	firstRedialDelay, longestRedialDelay = 20 * time.Millisecond, time.Second
	// parallelOpens keeps Open from overflowing the server's listen queue.
	parallelOpens = 16
	// dialGrace is how long a dial may go on after Close.
	dialGrace = 200 * time.Millisecond
)

// dials paces connecting for the whole pool. While dials fail, they go one at
// a time, further and further apart.
type dials struct {
	pending   int // slots being filled
	succeeded bool
	failures  int
	lastErr   error
	failedAt  clock.Time
	nextTurn  clock.Time
	recovered chan struct{} // closed when a dial works again
}

func (p *Pool) openFirst(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var opening sync.WaitGroup
	var first error
	turns := make(chan struct{}, parallelOpens)
	open := func(sl *slot) {
		turns <- struct{}{}
		defer func() { <-turns }()
		s, err := p.connector.Open(ctx)
		if err == nil && sl.index == 0 {
			p.sharing.noteRoundTrip(s.Check(p.config.IOTimeout))
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if err == nil {
			p.installLocked(sl, s)
		} else if sl.taken = false; first == nil {
			first = err
			fail(err)
		}
	}
	p.mu.Lock()
	for i := range p.minSize {
		p.slots[i].taken = true
	}
	p.dials.pending = p.minSize
	p.mu.Unlock()
	// The first goes alone: a wrong password is then tried once, and the others
	// reuse what it learnt.
	if p.minSize > 0 {
		if open(&p.slots[0]); first != nil {
			return first
		}
	}
	for i := 1; i < p.minSize; i++ {
		opening.Go(func() { open(&p.slots[i]) })
	}
	opening.Wait()
	return first
}

func (p *Pool) installLocked(sl *slot, s *conn.Session) {
	now := clock.Now()
	p.dials.pending--
	p.dials.succeeded = true
	p.open++
	p.counts.Opened++
	// The jitter keeps connections that were made together from expiring together.
	lifetime := p.config.PoolMaxLifetime
	sl.expires, sl.inUpkeep = clock.After(now, lifetime-rand.N(lifetime/5+1)), false
	sl.expired.Store(false)
	sl.lentAt.Store(now)
	sl.session.Store(s)
	if p.budget != nil {
		p.budget.track(sl, true)
	}
	p.offerLocked(sl)
}

// shortfallLocked returns how many more dials the pool has a use for.
func (p *Pool) shortfallLocked() int {
	if p.closed {
		return -p.dials.pending
	}
	return max(p.minSize-p.open, p.queue.len-p.housekept) - p.dials.pending
}

func (p *Pool) growLocked() {
	if p.open+p.dials.pending == len(p.slots) {
		return
	}
	for i := 0; i < len(p.slots) && p.shortfallLocked() > 0; i++ {
		if p.budget != nil && p.dials.pending >= max(p.open, p.budget.trust()) {
			return
		}
		if sl := &p.slots[i]; !sl.taken {
			sl.taken = true
			p.dials.pending++
			p.spawnLocked(func() { p.fill(sl) })
		}
	}
}

// fill dials for a slot until that works or the pool no longer needs it.
func (p *Pool) fill(sl *slot) {
	// A dial that Close cut short would leave a backend that nobody counts.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(p.ctx, func() { time.AfterFunc(dialGrace, cancel) })()
	for first := true; ; first = false {
		if p.awaitTurn(p.ctx); p.giveUp(sl, first) {
			return
		}
		if p.budget != nil && !p.budget.acquire(p, first) {
			continue
		}
		var s *conn.Session
		began := clock.Now()
		err := p.dial(ctx, func(ctx context.Context) (err error) {
			s, err = p.connector.Open(ctx)
			return err
		})
		if err == nil {
			if p.sharing.roundTrip() == 0 {
				p.sharing.noteRoundTrip(clock.Since(began) / 2) // too much, until a ping measures it
			}
			p.mu.Lock()
			p.installLocked(sl, s)
			p.growLocked()
			p.mu.Unlock()
			return
		}
		if p.budget != nil {
			p.budget.release()
		}
	}
}

// giveUp frees sl if the pool has no more use for it. A first try goes ahead for
// a caller that has left, or callers that wait only briefly would never be served.
func (p *Pool) giveUp(sl *slot, first bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shortfallLocked() >= 0 || first && !p.closed {
		return false
	}
	p.dials.pending--
	sl.taken = false
	return true
}

// awaitTurn returns when this goroutine may dial, or when ctx ends.
func (p *Pool) awaitTurn(ctx context.Context) {
	for ctx.Err() == nil {
		p.mu.Lock()
		d, now := &p.dials, clock.Now()
		pause, recovered := time.Duration(d.nextTurn-now), d.recovered
		if d.failures == 0 || pause <= 0 {
			d.nextTurn = clock.After(now, backoff.Delay(d.failures, firstRedialDelay, longestRedialDelay))
			p.mu.Unlock()
			return
		}
		p.mu.Unlock()
		select {
		case <-time.After(pause):
		case <-recovered:
		case <-ctx.Done():
		}
	}
}

// dial calls connect and records how it went.
func (p *Pool) dial(ctx context.Context, connect func(context.Context) error) error {
	began := clock.Now()
	err := connect(ctx)
	if err != nil && ctx.Err() != nil {
		return err // that says nothing about the server
	}
	p.mu.Lock()
	d := &p.dials
	wasFailing := d.failures > 0
	if d.lastErr = err; err == nil {
		if d.failures = 0; wasFailing {
			close(d.recovered)
		}
	} else {
		p.dialFailedLocked(err, began)
	}
	p.mu.Unlock()
	if err != nil && !wasFailing {
		p.log(slog.LevelWarn, "pglean: cannot connect", "error", err)
	} else if err == nil && wasFailing {
		p.log(slog.LevelInfo, "pglean: connected again")
	}
	return err
}

func (p *Pool) dialFailedLocked(err error, began clock.Time) {
	d := &p.dials
	p.counts.DialErrors++
	if d.failures == 0 {
		d.recovered = make(chan struct{})
	}
	if d.failures == 0 || began > d.failedAt { // dials that went out together fail as one
		d.failures++
		d.failedAt = clock.Now()
		d.nextTurn = clock.After(d.failedAt, backoff.Delay(d.failures, firstRedialDelay, longestRedialDelay))
	}
	// A registry's new pool may meet the connections of the one that it replaces.
	if p.open == 0 && (!d.succeeded && !sqlstate.Is(err, sqlstate.TooManyConnections) || refusedForGood(err)) {
		p.failWaitersLocked(err)
	}
}

// refusedForGood reports a wrong password, role or database, which waiting
// will not cure.
func refusedForGood(err error) bool {
	return sqlstate.Is(err, sqlstate.InvalidAuthorizationSpecification, sqlstate.InvalidCatalogName)
}

// reconnect serves a borrower whose connection proved dead before it ran
// anything. It waits as long as a borrow would.
func (p *Pool) reconnect(ctx context.Context, cause error, connect func(context.Context) error) error {
	p.mu.Lock()
	p.counts.Replaced++
	p.checkIdleLocked()
	p.mu.Unlock()
	p.log(slog.LevelWarn, "pglean: replacing a connection", "cause", cause)

	limited, cancel := context.WithTimeout(ctx, max(p.config.PoolWait, longestRedialDelay))
	defer cancel()
	defer context.AfterFunc(p.ctx, cancel)()
	for p.awaitTurn(limited); limited.Err() == nil; p.awaitTurn(limited) {
		if err := p.dial(limited, connect); err == nil || refusedForGood(err) {
			return err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		return ctxerr.Of(ctx)
	case p.closed:
		return errPoolClosed
	case p.dials.lastErr != nil:
		cause = p.dials.lastErr
	}
	return fmt.Errorf("%w: a connection was lost and no new one was made within pool_wait: %w", ErrBusy, cause)
}
