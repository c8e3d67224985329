package pool

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pglean/pglean/cache"
	"github.com/pglean/pglean/conn"
	"github.com/pglean/pglean/internal/clock"
	"github.com/pglean/pglean/sqlstate"
)

const (
	// askAfter is the number of runs, past the first, that earn the question.
	askAfter = 3
	// A yes lasts as long as a cached statement, and is renewed before that.
	proofLifetime, renewAfter = conn.StatementLifetime, conn.StatementLifetime * 3 / 4
	askWait                   = time.Second

	maxReads     = 1024
	maxReadSQL   = 16 << 10
	forgetUnused = 2 * time.Minute

	// quickRead and smallRead are the most that a read in a group is expected to
	// cost the server and to return.
	quickRead = time.Millisecond
	smallRead = conn.MaxGroupedBytes / 8
)

// sharing is what a pool knows about the SELECTs that it is given.
type sharing struct {
	enabled bool
	sieve   cache.Sieve
	reads   sync.Map // SQL → *read
	count   atomic.Int32
	rtt     atomic.Int64

	pausedUntil atomic.Int64
	stalls      [stallsToPause]clock.Time // the latest, oldest first; under Pool.mu
}

// A read is a statement that has answered as a SELECT more than once.
type read struct {
	sql   string
	proof atomic.Pointer[proof]
	runs  atomic.Int32
	askAt atomic.Int64 // the earliest time for the next question; Never after a no
	ranAt atomic.Int64

	cost         atomic.Int64 // the server's time for one run
	large        atomic.Bool
	benchedUntil atomic.Int64 // after it stalled a group
	benchedFor   atomic.Int64
}

type proof struct {
	statement *conn.Statement
	made      clock.Time
}

func (sh *sharing) find(sql string) *read {
	if !sh.enabled {
		return nil
	}
	found, _ := sh.reads.Load(sql)
	r, _ := found.(*read)
	return r
}

// proven returns r's proof of purity while it holds.
func (p *Pool) proven(r *read, now clock.Time) *proof {
	if r == nil {
		return nil
	}
	proof := r.proof.Load()
	if proof == nil || now > clock.After(proof.made, proofLifetime) || !p.connector.Current(proof.statement) {
		return nil
	}
	return proof
}

// learn records a successful run on sl, and leaves the question with sl if it
// is time to ask.
func (p *Pool) learn(sl *slot, r *read, sql string, tag conn.Tag, bytes int) {
	sh := &p.sharing
	if r == nil {
		if !sh.enabled || tag.Command != "SELECT" || len(sql) > maxReadSQL || p.connector.SawPooler() ||
			sh.count.Load() >= maxReads || !sh.sieve.Seen(sql) {
			return
		}
		found, loaded := sh.reads.LoadOrStore(sql, &read{sql: sql})
		if r = found.(*read); !loaded {
			sh.count.Add(1)
			r.cost.Store(int64(2 * quickRead))
		}
	}
	s := sl.session.Load()
	now := s.LastUsed()
	r.noteRun(now, s.LastCall()-sh.roundTrip(), bytes)
	askAt := r.askAt.Load()
	if now < askAt {
		return
	}
	if proof := p.proven(r, now); proof != nil && now < clock.After(proof.made, renewAfter) {
		return
	}
	if r.runs.Add(1) >= askAfter && r.askAt.CompareAndSwap(askAt, clock.After(now, 5*askWait)) {
		sl.share.question = r
	}
}

// noteRun lets the cost fall at once but only double: under load, most of a
// slow run is waiting for a CPU.
func (r *read) noteRun(now clock.Time, took time.Duration, bytes int) {
	r.cost.Store(min(int64(max(took, 0)), 2*r.cost.Load()+int64(quickRead/16)))
	if large := bytes > smallRead; large != r.large.Load() {
		r.large.Store(large)
	}
	if time.Duration(now-r.ranAt.Load()) > time.Second {
		r.ranAt.Store(now)
	}
}

// ask puts the slot's question to the server.
func (p *Pool) ask(sl *slot, s *conn.Session) {
	r := sl.share.question
	sl.share.question = nil
	if s.Settle() != nil {
		return
	}
	p.sharing.noteRoundTrip(s.Check(askWait + 8*p.sharing.roundTrip()))
	ctx, cancel := context.WithTimeout(p.ctx, askWait+8*p.sharing.roundTrip())
	defer cancel()
	made := clock.Now()
	statement, err := s.ProvePure(ctx, r.sql)
	r.runs.Store(0)
	switch {
	case statement != nil:
		r.proof.Store(&proof{statement: statement, made: made})
		r.askAt.Store(0)
	case err == nil || isRefusal(err):
		r.proof.Store(nil)
		r.askAt.Store(clock.Never)
	}
}

// isRefusal tells an answer about the statement from trouble that may pass.
func isRefusal(err error) bool {
	return sqlstate.Of(err) != "" && !sqlstate.Is(err, sqlstate.ConnectionException, sqlstate.TransactionRollback,
		sqlstate.InsufficientResources, sqlstate.LockNotAvailable, sqlstate.OperatorIntervention, sqlstate.SystemError)
}

func (sh *sharing) prune() {
	now := clock.Now()
	sh.reads.Range(func(sql, r any) bool {
		if now > clock.After(r.(*read).ranAt.Load(), forgetUnused) {
			sh.reads.Delete(sql)
			sh.count.Add(-1)
		}
		return true
	})
}

func (sh *sharing) roundTrip() time.Duration { return time.Duration(sh.rtt.Load()) }

func (sh *sharing) noteRoundTrip(sample time.Duration) {
	if known := sh.roundTrip(); known > 0 {
		sample = min(sample, known+known/8)
	}
	if sample > 0 {
		sh.rtt.Store(int64(sample))
	}
}

// Shares reports whether p knows sql for a small, pure read, so that an
// adapter can give it to [Pool.Query] rather than borrow a connection.
func Shares(p *Pool, sql string) bool {
	r, now := p.sharing.find(sql), clock.Now()
	return p.proven(r, now) != nil && !r.large.Load()
}

// Ran tells the pool that the loan's first statement succeeded, as if it had
// been given to [Pool.Query]. bytes is the size of its rows.
func (l Loan) Ran(sql string, tag conn.Tag, bytes int) {
	p := l.slot.pool
	p.learn(l.slot, p.sharing.find(sql), sql, tag, bytes)
}
