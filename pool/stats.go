package pool

import (
	"time"

	"github.com/pglean/pglean/internal/clock"
)

// Stats is a snapshot of a pool. The counts run from Open.
type Stats struct {
	MaxSize    int           // pool_size
	Size       int           // connections open, which is Idle plus InUse
	Idle       int           // not lent
	InUse      int           // lent
	Waiting    int           // callers waiting for a connection
	LongestUse time.Duration // how long the oldest current borrower has had its connection

	Waits      int64         // calls that had to wait
	WaitTime   time.Duration // their total wait
	Busy       int64         // waits that ended in ErrBusy
	Opened     int64         // connections added to the pool
	Replaced   int64         // connections given up as dead, unclean or too old
	DialErrors int64         // failed attempts to connect

	SharedReads int64 // reads answered in a shared round trip
	Groups      int64 // shared round trips
	Stalls      int64 // groups that passed the stall bound
}

// Stats returns the pool's state and counts.
func (p *Pool) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.statsLocked(clock.Now())
}

func (p *Pool) statsLocked(now clock.Time) Stats {
	s := p.counts
	s.MaxSize, s.Size, s.Waiting = len(p.slots), p.open, p.queue.len
	var oldest *slot
	if oldest, s.InUse = p.oldestLoanLocked(); oldest != nil {
		s.LongestUse = time.Duration(max(0, now-oldest.lentAt.Load()))
	}
	s.Idle = s.Size - s.InUse
	return s
}

func (p *Pool) oldestLoanLocked() (oldest *slot, loans int) {
	for i := range p.slots {
		if sl := &p.slots[i]; sl.session.Load() != nil && !sl.inUpkeep && !p.idle.has(i) {
			if loans++; oldest == nil || sl.lentAt.Load() < oldest.lentAt.Load() {
				oldest = sl
			}
		}
	}
	return oldest, loans
}

// RegistryStats is a snapshot of a registry. It holds no secrets.
type RegistryStats struct {
	Pools []TenantStats // least recently used first

	Made              int64 // pools made
	Failed            int64 // dropped because they never connected
	EvictedByCount    int64 // by MaxPools
	EvictedByAge      int64 // by MaxAge
	EvictedByIdleness int64 // by MaxIdle
}

// TenantStats describes one pool of a registry.
type TenantStats struct {
	Host     string // the first one configured
	Port     uint16
	Database string
	User     string
	Age      time.Duration
	Uses     int64
	Stats
}

// Stats returns the registry's pools and counts.
func (r *Registry) Stats() RegistryStats {
	r.mu.Lock()
	stats := r.counts
	var pools []*Pool
	for _, e := range r.current.All() {
		c := e.pool.config
		pools = append(pools, e.pool)
		stats.Pools = append(stats.Pools, TenantStats{Host: c.Hosts[0].Name, Port: c.Hosts[0].Port, Database: c.Database, User: c.User, Age: clock.Since(e.made), Uses: e.uses})
	}
	r.mu.Unlock()
	for i, p := range pools {
		stats.Pools[i].Stats = p.Stats()
	}
	return stats
}
