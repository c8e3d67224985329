package pool_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/pgtest"
)

func newRegistry(t *testing.T, config pglean.RegistryConfig) *pglean.Registry {
	config.Logger = slog.New(slog.DiscardHandler)
	r := pglean.NewRegistry(config)
	t.Cleanup(func() { check.OK(t, r.Close()) })
	return r
}

func tenantURL(url string, n int) string {
	return fmt.Sprintf("%s&application_name=tenant%d&pool_wait=1m", url, n)
}

func askTenant(ctx context.Context, r *pglean.Registry, url string, n int) error {
	got, err := pglean.One[string](ctx, r.Tenant(tenantURL(url, n)), "select current_setting('application_name')")
	if err == nil && got != fmt.Sprint("tenant", n) {
		err = fmt.Errorf("tenant %d reached %s", n, got)
	}
	return err
}

func TestOnePoolPerConfiguration(t *testing.T) {
	url, r := pgtest.URL(t), newRegistry(t, pglean.RegistryConfig{})
	spellings := []string{url + "&work_mem=5MB&pool_size=2", url + "&pool_size=2&work_mem=5MB"}
	parallel(t, 40, func(i int) error { return r.Warm(t.Context(), spellings[i%2]) })
	for range 2 {
		check.Code(t, r.Warm(t.Context(), spellings[0]+"&password=wrong"), "28P01")
	}
	check.Says(t, r.Warm(t.Context(), url+"&pool_sise=1"), "pool_sise")

	stats := r.Stats()
	check.Equal(t, []int64{int64(len(stats.Pools)), stats.Pools[0].Uses, stats.Made, stats.Failed}, []int64{1, 40, 3, 2})
	if printed := fmt.Sprintf("%+v %#v", stats, r.Tenant(url)); strings.Contains(printed, pgtest.Password) {
		t.Fatalf("a password is in %s", printed)
	}
	check.OK(t, r.Close())
	check.Is(t, r.Warm(t.Context(), spellings[0]), pglean.ErrClosed)
}

func TestEvictionSparesBorrowers(t *testing.T) {
	url, r := pgtest.URL(t), newRegistry(t, pglean.RegistryConfig{MaxPools: 2})
	admin := check.Conn(t, url)
	check.OK(t, r.Tenant(tenantURL(url, 0)).Tx(t.Context(), func(tx *pglean.Tx) error {
		for _, n := range []int{1, 2, 1, 3} {
			check.OK(t, askTenant(t.Context(), r, url, n))
		}
		return check.Err(tx.Exec(t.Context(), "select 1"))
	}))
	check.Equal(t, r.Stats().EvictedByCount, 2)
	check.Eventually(t, "only the latest tenants are connected", func() bool {
		return check.One[string](t, admin, `select string_agg(distinct application_name, ' ') from pg_stat_activity
			where datname = current_database() and application_name like 'tenant%'`) == "tenant1 tenant3"
	})
}

func TestAgeAndIdlenessEvictWithoutTraffic(t *testing.T) {
	url := pgtest.URL(t)
	admin := check.Conn(t, url)
	aged, idle := newRegistry(t, pglean.RegistryConfig{MaxAge: 100 * time.Millisecond}), newRegistry(t, pglean.RegistryConfig{MaxIdle: 50 * time.Millisecond})
	parallel(t, 8, func(int) (err error) {
		for err == nil && aged.Stats().EvictedByAge < 3 {
			err = askTenant(t.Context(), aged, url, 1)
		}
		return err
	})
	check.OK(t, idle.Use(t.Context(), url, func(c *pglean.Conn) error {
		check.Exec(t, c, "select pg_sleep(0.15)")
		check.Equal(t, idle.Stats().EvictedByIdleness, 0)
		return nil
	}))
	awaitBackends(t, admin, 0)
	check.Equal(t, idle.Stats().EvictedByIdleness, 1)
}

func TestBudgetWaitIsBounded(t *testing.T) {
	url, r := pgtest.URL(t), newRegistry(t, pglean.RegistryConfig{MaxConns: 1})
	release := occupy(t, r.Tenant(url), 1)
	err := r.Warm(t.Context(), url+"&pool_wait=100ms")
	check.Is(t, err, pglean.ErrBusy)
	check.Says(t, err, "MaxConns")
	wait := check.Go(func() error { return askTenant(t.Context(), r, url, 1) })
	release()
	check.OK(t, wait())
}

func TestHostThatNeverAnswersLeavesSomeOfTheBudget(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, silent.Close()) })
	url, r := pgtest.URL(t), newRegistry(t, pglean.RegistryConfig{MaxConns: 2})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for range 4 {
		check.Go(func() error {
			return r.Warm(ctx, "postgres://"+silent.Addr().String()+"?connect_timeout=60&pool_wait=1m")
		})
	}
	check.Eventually(t, "its callers wait", func() bool {
		pools := r.Stats().Pools
		return len(pools) == 1 && pools[0].Waiting == 4
	})
	check.OK(t, r.Warm(t.Context(), url))
}

func TestImpatientCallersGetATenantConnected(t *testing.T) {
	url, r := pgtest.URL(t), newRegistry(t, pglean.RegistryConfig{MaxConns: 1})
	for _, tenant := range []string{"&application_name=first", "&application_name=second"} {
		check.Eventually(t, "a call finds a connection", func() bool { return r.Warm(t.Context(), url+tenant+"&pool_wait=0") == nil })
	}
}

func TestEvictionAtTheServersLimitCostsNoError(t *testing.T) {
	url := pgtest.URL(t)
	admin := check.Conn(t, url)
	role := fmt.Sprint("aging_", check.PID(t, admin))
	check.Exec(t, admin, "create role "+role+" login connection limit 2 password 'x'")
	r := newRegistry(t, pglean.RegistryConfig{MaxAge: 100 * time.Millisecond})
	tenant := r.Tenant(url + "&pool_size=2&pool_wait=1m&password=x&user=" + role)
	parallel(t, 6, func(int) (err error) {
		for err == nil && r.Stats().EvictedByAge < 4 {
			_, err = tenant.Exec(t.Context(), "select pg_sleep(0.02)")
		}
		return err
	})
}

func TestHotTenantsDoNotStarveColdOnes(t *testing.T) {
	url, r := pgtest.URL(t), newRegistry(t, pglean.RegistryConfig{MaxConns: 2})
	var coldDone atomic.Bool
	parallel(t, 17, func(caller int) (err error) {
		for n := 1; caller == 0 && err == nil && n <= 10; n++ {
			err = askTenant(t.Context(), r, url, n)
		}
		for caller > 0 && err == nil && !coldDone.Load() {
			err = askTenant(t.Context(), r, url, 0)
		}
		coldDone.Store(true)
		return err
	})
}

// The role's connection limit makes the server itself the judge of the budget.
func TestThousandTenantsOnTwentyConnections(t *testing.T) {
	url := pgtest.URL(t)
	admin := check.Conn(t, url)
	role := fmt.Sprint("tenants_", check.PID(t, admin))
	check.Exec(t, admin, "create role "+role+" login connection limit 20 password 'x'")
	url += "&user=" + role + "&password=x"
	r := newRegistry(t, pglean.RegistryConfig{MaxPools: 100, MaxConns: 20})

	var goroutines, heap [2]int
	for half := range 2 {
		parallel(t, 50, func(caller int) (err error) {
			for i := 0; i < 10 && err == nil; i++ {
				err = askTenant(t.Context(), r, url, half*500+caller*10+i)
			}
			return err
		})
		check.Eventually(t, "the background work is done", func() bool { return runtime.NumGoroutine() < 30 })
		var memory runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&memory)
		goroutines[half], heap[half] = runtime.NumGoroutine(), int(memory.HeapAlloc)
	}
	t.Logf("after 500 and 1,000 tenants: goroutines %v, heap %v", goroutines, heap)
	if heap[1] > heap[0]+1<<20 {
		t.Errorf("the heap grew from %d to %d", heap[0], heap[1])
	}
	check.Equal(t, r.Stats().Made, 1000)
}
