package pool_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"math/rand/v2"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/pool"
	"github.com/pglean/pglean/sqlstate"
)

const fakeURL = "host=127.0.0.1 user=u password=p sslmode=disable pool_size=3 pool_wait=1h pool_max_lifetime=300ms"

// runSchedule makes seeded random calls on q's. With pool_wait at an hour, a
// lost wake-up or a lost connection shows as ErrBusy.
func runSchedule(t *testing.T, seed uint64, server *fakeServer, queriers ...pglean.Querier) {
	var borrowers atomic.Int32
	kills := seed%2 == 1
	parallel(t, 24, func(caller int) error {
		rng := rand.New(rand.NewPCG(seed, uint64(caller)))
		for range 40 {
			time.Sleep(time.Duration(rng.IntN(3)*rng.IntN(4)) * 100 * time.Microsecond)
			q, n, timeout := queriers[rng.IntN(len(queriers))], rng.IntN(slowEcho), 2*time.Hour
			switch rng.IntN(100) {
			case 0:
				n += slowEcho
			case 1, 2, 3:
				n = -n - 1
			case 4, 5, 6, 7, 8, 9, 10:
				timeout = time.Duration(rng.IntN(6)) * 100 * time.Microsecond
			case 11:
				if kills {
					server.killOne(rng)
				}
			}
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			var got int
			var err error
			if rng.IntN(10) > 0 {
				got, err = pglean.One[int](ctx, q, echoSQL, n)
			} else {
				err = q.Use(ctx, func(c *pglean.Conn) (err error) {
					defer borrowers.Add(-1)
					if borrowers.Add(1) > 3 {
						return errors.New("more borrowers than connections")
					}
					time.Sleep(time.Duration(rng.IntN(20)) * time.Millisecond)
					got, err = pglean.One[int](ctx, c, echoSQL, n) // refused if the connection is lent twice
					return err
				})
			}
			cancel()
			switch {
			case err == nil && got == n && n >= 0:
			case n < 0 && sqlstate.Is(err, sqlstate.DivisionByZero):
			case timeout < time.Hour && errors.Is(err, context.DeadlineExceeded):
			case kills && errors.Is(err, pglean.ErrOutcomeUnknown):
			case kills && errors.Is(err, io.ErrUnexpectedEOF) && (n > slowEcho || strings.Contains(err.Error(), "cannot connect")):
				// killed on every try, or while a tenant's first connection was made
			default:
				return fmt.Errorf("seed %d: echo(%d) gave %d, %v", seed, n, got, err)
			}
		}
		return nil
	})
	server.mu.Lock()
	defer server.mu.Unlock()
	if server.mostAtOnce > 3 && !kills { // a caller who leaves during a reconnect does not wait for that backend to go
		t.Errorf("seed %d: the server had %d connections at once", seed, server.mostAtOnce)
	}
}

func TestRandomSchedules(t *testing.T) {
	var total pglean.Stats
	for seed := range uint64(40) {
		synctest.Test(t, func(t *testing.T) {
			server, db := openFake(t, "")
			runSchedule(t, seed, server, db)

			time.Sleep(time.Second)
			occupy(t, db, 3)()
			s := db.Stats()
			check.Equal(t, []int{s.InUse, s.Waiting}, []int{0, 0})
			total.SharedReads, total.Stalls = total.SharedReads+s.SharedReads, total.Stalls+s.Stalls
		})
	}
	if total.SharedReads == 0 || total.Stalls == 0 {
		t.Errorf("the schedules shared %d reads and stalled %d groups", total.SharedReads, total.Stalls)
	}
}

func TestRandomSchedulesWithinABudget(t *testing.T) {
	for seed := range uint64(16) {
		synctest.Test(t, func(t *testing.T) {
			server := &fakeServer{backends: map[uint32]*fakeBackend{}}
			r := newRegistry(t, pglean.RegistryConfig{MaxConns: 3, MaxPools: 3, MaxAge: 200 * time.Millisecond, Configure: func(c *pglean.Config) error {
				c.DialFunc = server.dial
				return nil
			}})
			var tenants []pglean.Querier
			for n := range 2 + seed/2%4 {
				tenants = append(tenants, r.Tenant(fmt.Sprint(fakeURL, " dbname=d", n)))
			}
			runSchedule(t, seed, server, tenants...)
			time.Sleep(time.Second)
			check.Equal(t, len(r.Stats().Pools), 0)
		})
	}
}

func openFake(t *testing.T, settings string) (*fakeServer, *pglean.Pool) {
	server, config := &fakeServer{backends: map[uint32]*fakeBackend{}}, check.Config(t, fakeURL+settings)
	config.DialFunc = server.dial
	db, err := pglean.OpenConfig(t.Context(), config)
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, db.Shutdown(context.Background())) })
	return server, db
}

func TestStatementsAndProofsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, db := openFake(t, " pool_size=1 pool_max_lifetime=0")
		for _, step := range []struct {
			pause  time.Duration
			shares bool
			parses int32 // a Parse and a question each time
		}{{0, false, 2}, {30 * time.Second, true, 2}, {31 * time.Second, false, 4}, {time.Hour, false, 6}} {
			time.Sleep(step.pause)
			check.Equal(t, pool.Shares(db, echoSQL), step.shares)
			for range 10 {
				check.Yields(t, db, 1, echoSQL, 1)
			}
			check.Equal(t, server.parses.Load(), step.parses)
		}
	})
}

func TestAStallDoesNotRenewPoolWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, db := openFake(t, " pool_size=1 pool_max_lifetime=0 pool_wait=1s")
		prove(t, db, echoSQL, 1)
		echo := func(n int) func() error {
			return func() error { return check.Err(db.Exec(t.Context(), echoSQL, n)) }
		}
		errs := together(t, db, func() { time.Sleep(950 * time.Millisecond) }, echo(slowEcho+1), echo(1))
		check.OK(t, errs[0])
		check.Is(t, errs[1], pglean.ErrBusy)
		check.Equal(t, db.Stats().Stalls, 1)
	})
}

func TestManyStallsPauseSharing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, db := openFake(t, " pool_size=10 pool_max_lifetime=0")
		load := func(ctx context.Context, n int) {
			parallel(t, 700, func(int) error {
				if _, err := db.Exec(ctx, echoSQL, n); ctx.Err() == nil {
					return err
				}
				return nil
			})
		}
		shares := func() bool {
			before := db.Stats().Groups
			load(t.Context(), 1)
			load(t.Context(), 1)
			return db.Stats().Groups > before
		}
		check.Equal(t, shares(), true)

		time.AfterFunc(time.Millisecond, occupy(t, db, 10)) // so that ten groups form at once
		load(check.Within(t, 50*time.Millisecond), slowEcho+1)
		time.Sleep(1200 * time.Millisecond) // past the culprit's own time out of groups
		check.Equal(t, db.Stats().Stalls, 10)
		check.Equal(t, shares(), false)
		time.Sleep(time.Second)
		check.Equal(t, shares(), true)
	})
}
