package pool

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/pglean/pglean/cache"
	"github.com/pglean/pglean/conn"
	"github.com/pglean/pglean/internal/clock"
)

// maxSpellings bounds the connection strings remembered for one pool. Others
// are parsed on each use.
const maxSpellings = 8

var errRegistryClosed = fmt.Errorf("%w: the registry was closed", conn.ErrClosed)

// RegistryConfig sets a registry's limits. They are independent, and zero turns
// each off.
type RegistryConfig struct {
	// MaxPools evicts the least recently used pool beyond this many.
	MaxPools int
	// MaxAge retires a pool this long after it was made, busy or not.
	MaxAge time.Duration
	// MaxIdle drops a pool that has had no use for this long.
	MaxIdle time.Duration
	// MaxConns bounds the connections of all pools together.
	MaxConns int

	// Observer and Logger are given to every pool.
	Observer conn.Observer
	Logger   *slog.Logger
	// Configure, if set, may change a parsed configuration before its pool is
	// made: to give it a password callback, say. It may be called more than once
	// for one pool.
	Configure func(*conn.Config) error
}

// A Registry keeps one pool for each distinct configuration that it is asked
// for, within limits. Its pools open connections on demand. An evicted pool
// serves the calls that it has, and then closes. It is safe for concurrent use.
type Registry struct {
	config RegistryConfig
	budget *budget

	mu        sync.Mutex
	current   *cache.LRU[[32]byte, *entry]
	spellings map[string]*entry
	unclosed  map[*entry]struct{} // current or retired
	counts    RegistryStats
	closed    bool
}

// An entry is a pool in a registry. Its fields are under Registry.mu.
type entry struct {
	pool      *Pool
	key       [32]byte
	spellings []string
	timer     *time.Timer
	made      clock.Time
	lastUsed  clock.Time
	uses      int64
	users     int
	retired   bool
	connected bool
}

// NewRegistry returns an empty registry.
func NewRegistry(config RegistryConfig) *Registry {
	r := &Registry{config: config, spellings: map[string]*entry{}, unclosed: map[*entry]struct{}{}}
	r.current = cache.New(config.MaxPools, 0, func(_ [32]byte, e *entry) { r.retireLocked(e, &r.counts.EvictedByCount) })
	if config.MaxConns > 0 {
		r.budget = newBudget(config.MaxConns)
	}
	return r
}

// Format prints a Registry without its connection strings, which may hold passwords.
func (r *Registry) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "pglean.Registry") }

// Use calls fn with a connection from connString's pool.
func (r *Registry) Use(ctx context.Context, connString string, fn func(*conn.Conn) error) error {
	return r.Tenant(connString).Use(ctx, fn)
}

// Warm makes each string's pool, with one connection, and returns the first
// error. The limits still apply.
func (r *Registry) Warm(ctx context.Context, connStrings ...string) error {
	for i, connString := range connStrings {
		if err := r.Use(ctx, connString, func(*conn.Conn) error { return nil }); err != nil {
			return fmt.Errorf("%w (warming connection string %d)", err, i+1)
		}
	}
	return nil
}

// Close closes every pool, as [Pool.Close] does. The error is always nil.
func (r *Registry) Close() error {
	var closing sync.WaitGroup
	r.mu.Lock()
	r.closed = true
	for e := range r.unclosed {
		r.retireLocked(e, new(int64))
		closing.Go(func() { _ = e.pool.Close() })
	}
	r.mu.Unlock()
	closing.Wait()
	return nil
}

// hold returns connString's pool, which stays open until letGo.
func (r *Registry) hold(connString string) (*entry, error) {
	r.mu.Lock()
	e := r.spellings[connString]
	held := e != nil && r.holdLocked(e)
	r.mu.Unlock()
	if held {
		return e, nil
	}

	config, key, err := r.parse(connString)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, errRegistryClosed
	}
	if e, _ = r.current.Get(key); e == nil || !r.holdLocked(e) {
		if e, err = r.addLocked(key, config); err != nil {
			return nil, err
		}
	}
	if r.spellings[connString] == nil && len(e.spellings) < maxSpellings {
		r.spellings[connString], e.spellings = e, append(e.spellings, connString)
	}
	return e, nil
}

func (r *Registry) parse(connString string) (config *conn.Config, key [32]byte, err error) {
	if config, err = conn.ParseConfig(connString); err != nil {
		return nil, key, err
	}
	key = config.Key()
	config.Observer, config.Logger = r.config.Observer, r.config.Logger
	if r.config.Configure != nil {
		err = r.config.Configure(config)
	}
	config.PoolMinSize = 0
	return config, key, err
}

func (r *Registry) holdLocked(e *entry) bool {
	now := clock.Now()
	if r.expireLocked(e, now); e.retired {
		return false
	}
	r.current.Get(e.key)
	e.users, e.uses, e.lastUsed = e.users+1, e.uses+1, now
	return true
}

// addLocked makes a pool, which costs no I/O, and holds it.
func (r *Registry) addLocked(key [32]byte, config *conn.Config) (*entry, error) {
	p, err := newPool(config, r.budget)
	if err != nil {
		return nil, err
	}
	now := clock.Now()
	e := &entry{pool: p, key: key, made: now, lastUsed: now, uses: 1, users: 1}
	e.timer = time.AfterFunc(r.nextExpiry(e, now), func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		now := clock.Now()
		if r.expireLocked(e, now); !e.retired {
			e.timer.Reset(r.nextExpiry(e, now))
			r.dropIfFailedLocked(e)
		}
	})
	r.counts.Made++
	r.unclosed[e] = struct{}{}
	r.current.Put(key, e, 0)
	return e, nil
}

func (r *Registry) letGo(e *entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e.users--; e.users > 0 {
		return
	}
	if r.config.MaxIdle > 0 {
		e.lastUsed = clock.Now()
	}
	if e.retired {
		go r.closePool(e)
	} else {
		r.dropIfFailedLocked(e)
	}
}

// dropIfFailedLocked retires an unused pool that has never connected. A first
// dial that is still under way gets some time, or a tenant whose callers are
// less patient than it is slow would never connect.
func (r *Registry) dropIfFailedLocked(e *entry) {
	if e.connected || e.users > 0 {
		return
	}
	p := e.pool
	p.mu.Lock()
	e.connected = p.dials.succeeded
	hopeful := p.dials.pending > 0 && p.dials.lastErr == nil && clock.Since(e.made) < max(p.config.PoolWait, longestRedialDelay)
	p.mu.Unlock()
	switch {
	case e.connected:
	case hopeful:
		e.timer.Reset(patience)
	default:
		r.retireLocked(e, &r.counts.Failed)
	}
}

func (r *Registry) nextExpiry(e *entry, now clock.Time) time.Duration {
	idleSince := e.lastUsed
	if e.users > 0 {
		idleSince = now
	}
	return time.Duration(min(clock.After(e.made, r.config.MaxAge), clock.After(idleSince, r.config.MaxIdle)) - now)
}

func (r *Registry) expireLocked(e *entry, now clock.Time) {
	switch {
	case now >= clock.After(e.made, r.config.MaxAge):
		r.retireLocked(e, &r.counts.EvictedByAge)
	case e.users == 0 && now >= clock.After(e.lastUsed, r.config.MaxIdle):
		r.retireLocked(e, &r.counts.EvictedByIdleness)
	}
}

// retireLocked takes e out of the registry and counts it under cause. The
// closing is left to a goroutine.
func (r *Registry) retireLocked(e *entry, cause *int64) {
	if e.retired {
		return
	}
	*cause++
	e.retired = true
	e.timer.Stop()
	r.current.Remove(e.key)
	for _, spelling := range e.spellings {
		delete(r.spellings, spelling)
	}
	if e.users == 0 {
		go r.closePool(e)
		return
	}
	go func() {
		e.pool.mu.Lock()
		defer e.pool.mu.Unlock()
		e.pool.drainLocked()
	}()
}

func (r *Registry) closePool(e *entry) {
	_ = e.pool.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.unclosed, e)
}
