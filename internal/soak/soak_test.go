package soak

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/faultproxy"
	"github.com/pglean/pglean/internal/pgtest"
)

var (
	duration = flag.Duration("soak.duration", 10*time.Second, "how long the soak runs")
	seed     = flag.Uint64("soak.seed", 1, "the seed of the calls and the faults")
)

const (
	tellers  = 200
	poolSize = 8
	// heapSlack allows for what the runtime and the type caches keep for good.
	heapSlack = 2 << 20
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestSoak(t *testing.T) {
	server := pgtest.New(t, pgtest.Options{Settings: map[string]string{"deadlock_timeout": "100ms"}})
	check.OK(t, check.Err(server.Psql(schema)))
	proxy := faultproxy.New(t, server.URL())
	config := check.Config(t, proxy.URL()+"&application_name=bank&io_timeout=1s&listen_keep_alive=500ms")
	config.PoolSize = poolSize
	var sockets socketCount
	config.DialFunc = sockets.dial

	before := measure(&sockets)
	db, err := pglean.OpenConfig(t.Context(), config)
	check.OK(t, err)
	listener, err := pglean.ListenConfig(t.Context(), config, channel)
	check.OK(t, err)
	opened := measure(&sockets)
	b := &bank{t: t, db: db}
	feed := b.follow(listener)

	staff := b.runUnder(&saboteur{t: t, server: server, proxy: proxy, db: db, random: rand.New(rand.NewPCG(*seed, tellers))})
	b.awaitFullSize()
	feed.catchUp()
	check.Eventually(t, "only the pool's and the listener's sockets are open", func() bool { return sockets.open.Load() == opened.sockets })
	t.Logf("pool: %+v", db.Stats())
	audit(t, check.Conn(t, server.URL()), staff)
	proxy.Reset()
	t.Log("before opening:", before)
	t.Log("just opened:   ", opened)
	t.Log("after the soak:", opened.regained(t, &sockets, 1)) // the feed's goroutine

	check.OK(t, listener.Close())
	<-feed.done
	check.OK(t, db.Close())
	t.Log("after closing: ", before.regained(t, &sockets, 0))
}

// runUnder runs the tellers until s has finished.
func (b *bank) runUnder(s *saboteur) []*teller {
	var working sync.WaitGroup
	var stop atomic.Bool
	defer working.Wait()
	defer stop.Store(true)
	staff := make([]*teller, tellers)
	for i := range staff {
		staff[i] = &teller{bank: b, number: int64(i), calls: make([]tally, len(jobs)), random: rand.New(rand.NewPCG(*seed, uint64(i)))}
		working.Go(func() {
			for !stop.Load() {
				staff[i].work()
			}
		})
	}
	s.run(*duration)
	return staff
}

// awaitFullSize waits until every connection of the pool works at once.
func (b *bank) awaitFullSize() {
	var hold func(n int) error
	hold = func(n int) error {
		if n == 0 {
			return nil
		}
		return b.db.Use(b.t.Context(), func(c *pglean.Conn) error {
			if err := c.Ping(b.t.Context()); err != nil {
				return err
			}
			return hold(n - 1)
		})
	}
	check.Eventually(b.t, "the pool works at full size", func() bool { return hold(poolSize) == nil })
}

// A socketCount sees a leak that the garbage collector would hide by closing it.
type socketCount struct{ open atomic.Int64 }

type countedSocket struct {
	*net.TCPConn
	closed func()
}

func (s *socketCount) dial(ctx context.Context, network, address string) (net.Conn, error) {
	c, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	s.open.Add(1)
	return countedSocket{c.(*net.TCPConn), sync.OnceFunc(func() { s.open.Add(-1) })}, nil
}

func (c countedSocket) Close() error {
	c.closed()
	return c.TCPConn.Close()
}

type footprint struct {
	goroutines    int
	sockets, heap int64
}

func measure(sockets *socketCount) footprint {
	runtime.GC()
	runtime.GC() // a sync.Pool empties on the second
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return footprint{runtime.NumGoroutine(), sockets.open.Load(), int64(m.HeapAlloc)}
}

func (f footprint) String() string {
	return fmt.Sprintf("%d goroutines, %d sockets, %d KiB of heap", f.goroutines, f.sockets, f.heap>>10)
}

// regained waits until the process is back at f.
func (f footprint) regained(t *testing.T, sockets *socketCount, extraGoroutines int) (now footprint) {
	defer func() {
		if t.Failed() {
			t.Log("now:", now)
		}
	}()
	check.Eventually(t, "the process is back at "+f.String(), func() bool {
		now = measure(sockets)
		return now.goroutines <= f.goroutines+extraGoroutines && now.sockets <= f.sockets && now.heap <= f.heap+heapSlack
	})
	return now
}
