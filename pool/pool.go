package pool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pglean/pglean/conn"
	"github.com/pglean/pglean/internal/clock"
	"github.com/pglean/pglean/internal/ctxerr"
)

// ErrBusy means that no connection came free within pool_wait.
var ErrBusy = errors.New("pglean: the pool is busy")

var errPoolClosed = fmt.Errorf("%w: the pool was closed", conn.ErrClosed)

// closeWait bounds how long Close waits for idle connections to say goodbye
// and for cancel requests to get out.
const closeWait = 1500 * time.Millisecond

// A Pool lends connections, each with a clean session. It is safe for
// concurrent use.
type Pool struct {
	lender[Pool] //nolint:unused // conn.Batch looks for its method
	connector    *conn.Connector
	config       *conn.Config
	minSize      int
	budget       *budget         // nil outside a registry
	ctx          context.Context // ends at Close, and with it every dial
	cancel       context.CancelFunc

	slots []slot
	idle  idleSet
	// attention is the number of waiters, plus one once the pool is draining.
	// While it is zero, borrowing and returning need no lock.
	attention    atomic.Int32
	sweepArmedAt atomic.Int64 // 0 while no sweep is due
	sweeper      *time.Timer
	janitor      *time.Timer
	waiters      sync.Pool
	sharing      sharing

	mu        sync.Mutex
	queue     queue
	dials     dials
	open      int  // slots with a session that is not being closed
	housekept int  // of those, the ones that will be back in a round trip
	working   int  // background goroutines
	draining  bool // connections close when nobody waits for them
	closed    bool
	changed   chan struct{} // closed to wake Close and Shutdown
	counts    Stats
}

// lender keeps the embedded field unexported.
type lender[Q any] struct{ conn.Lender[Q] } //nolint:unused // see its uses

// A slot is the place of one connection.
type slot struct {
	pool    *Pool
	index   int
	session atomic.Pointer[conn.Session]
	lentAt  atomic.Int64
	expired atomic.Bool // replace it when it comes back

	// These are under Pool.mu.
	taken    bool // by a session, a dial or a close
	inUpkeep bool // the pool itself holds it
	expires  clock.Time
	seenLent clock.Time

	share slotShare // its holder's
}

// Open returns a pool with its first pool_min_size connections made. If one
// fails, Open closes the others and returns that error.
func Open(ctx context.Context, config *conn.Config) (*Pool, error) {
	p, err := newPool(config, nil)
	if err != nil {
		return nil, err
	}
	if err := p.openFirst(ctx); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func newPool(config *conn.Config, budget *budget) (p *Pool, err error) {
	p = &Pool{budget: budget}
	if p.connector, err = conn.NewConnector(config, p.reconnect); err != nil {
		return nil, err
	}
	p.config = p.connector.Config()
	if p.minSize = p.config.PoolMinSize; p.minSize < 0 {
		p.minSize = p.config.PoolSize
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.slots, p.idle = make([]slot, p.config.PoolSize), newIdleSet(p.config.PoolSize)
	for i := range p.slots {
		p.slots[i].pool, p.slots[i].index = p, i
	}
	p.sharing.enabled = p.config.PoolShareReads && p.config.PoolReset

	p.mu.Lock()
	defer p.mu.Unlock()
	p.sweeper = time.AfterFunc(time.Duration(clock.Never), p.sweep)
	p.queue.timer = time.AfterFunc(time.Duration(clock.Never), p.expireWaiters)
	p.janitor = time.AfterFunc(p.janitorPeriod(), p.tidy)
	return p, nil
}

// Format prints a Pool without its fields, through which fmt could reach a password.
func (p *Pool) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "pglean.Pool") }

// Use calls fn, on this goroutine, with a connection that is its own until it
// returns or panics.
func (p *Pool) Use(ctx context.Context, fn func(*conn.Conn) error) error {
	sl, err := p.borrow(ctx)
	if err != nil {
		return err
	}
	defer p.release(sl)
	return fn(sl.session.Load().Lend())
}

// Tx runs fn in a transaction. It commits if fn returns nil, and rolls back
// after an error, a panic or the end of ctx.
func (p *Pool) Tx(ctx context.Context, fn func(*conn.Tx) error) error {
	return p.TxWith(ctx, conn.TxOptions{}, fn)
}

// TxWith is Tx with options.
func (p *Pool) TxWith(ctx context.Context, options conn.TxOptions, fn func(*conn.Tx) error) error {
	sl, err := p.borrow(ctx)
	if err != nil {
		return err
	}
	defer p.release(sl)
	return sl.session.Load().RunTx(ctx, options, fn)
}

// Ping checks that the server answers.
func (p *Pool) Ping(ctx context.Context) error {
	return p.Use(ctx, func(c *conn.Conn) error { return c.Ping(ctx) })
}

// Exec runs a statement on a clean session and discards its rows. With no
// arguments, sql may hold several statements.
func (p *Pool) Exec(ctx context.Context, sql string, args ...any) (conn.Tag, error) {
	return p.Query(ctx, nil, sql, args...)
}

// Query runs a statement on a clean session and gives its rows to rows.
func (p *Pool) Query(ctx context.Context, rows conn.Receiver, sql string, args ...any) (conn.Tag, error) {
	if p.connector.Observed(ctx) {
		return p.connector.Observe(ctx, conn.Operation{Kind: conn.KindStatement, SQL: sql}, func(ctx context.Context) (conn.Tag, error) {
			return p.run(ctx, &conn.Request{SQL: sql, Args: args, Rows: rows})
		})
	}
	return p.run(ctx, &conn.Request{SQL: sql, Args: args, Rows: rows})
}

// Close refuses new calls, fails the waiting ones with ErrClosed and closes
// the idle connections. Borrowed ones close as they come back; Close does not
// wait for them. The error is always nil.
func (p *Pool) Close() error {
	p.shut()
	ctx, cancel := context.WithTimeout(context.Background(), closeWait)
	defer cancel()
	p.await(ctx, func() bool { return p.working == 0 })
	return nil
}

// Shutdown is Close, but waits for borrowed connections. If ctx ends first, it
// cancels their statements, closes them and returns the context's error.
func (p *Pool) Shutdown(ctx context.Context) error {
	p.shut()
	if p.await(ctx, func() bool { return p.working == 0 && p.open == 0 }) {
		return nil
	}
	var closing sync.WaitGroup
	for i := range p.slots {
		if s := p.slots[i].session.Load(); s != nil {
			closing.Go(s.Close)
		}
	}
	closing.Wait()
	return ctxerr.Of(ctx)
}

func (p *Pool) shut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.cancel()
	p.janitor.Stop()
	p.sweeper.Stop()
	p.queue.timer.Stop()
	p.failWaitersLocked(errPoolClosed)
	p.drainLocked()
}

// drainLocked stops the pool from keeping connections that nobody waits for.
func (p *Pool) drainLocked() {
	if !p.draining {
		p.draining = true
		p.attention.Add(1)
	}
	p.dispatchLocked()
}

// await waits until done, which is asked under the lock, or until ctx ends.
func (p *Pool) await(ctx context.Context, done func() bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for !done() {
		if ctx.Err() != nil {
			return false
		}
		if p.changed == nil {
			p.changed = make(chan struct{})
		}
		changed := p.changed
		p.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		p.mu.Lock()
	}
	return true
}

// spawnLocked runs work on a goroutine that Close waits for.
func (p *Pool) spawnLocked(work func()) {
	p.working++
	go func() {
		work()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.working--
		if p.changed != nil {
			close(p.changed)
			p.changed = nil
		}
	}()
}
