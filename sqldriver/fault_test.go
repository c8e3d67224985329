package sqldriver_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"testing"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/faultproxy"
	"github.com/pglean/pglean/internal/pgtest"
	"github.com/pglean/pglean/sqldriver"
)

func TestCancellationKeepsTheConnection(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sql.DB, url string) {
		session, other := pid(t, db), check.Conn(t, url)
		for _, call := range []func(context.Context) error{
			func(ctx context.Context) error { return check.Err(db.ExecContext(ctx, "select pg_sleep(60)")) },
			func(ctx context.Context) error { return check.Err(db.QueryContext(ctx, "select pg_sleep($1)", 60)) },
			func(ctx context.Context) error {
				return check.Err(db.ExecContext(ctx, "begin; insert into t values (1); select pg_sleep(60); commit"))
			},
			func(ctx context.Context) error {
				return check.Err(sets(db.QueryContext(ctx, "select repeat('x', 99999) from generate_series(1, 2) union all select pg_sleep(60)::text")))
			},
		} {
			ctx, cancel := context.WithCancel(t.Context())
			wait := check.Go(func() error { return call(ctx) })
			check.Running(t, other, "pg_sleep", 1)
			cancel()
			check.Is(t, wait(), context.Canceled)
			check.Running(t, other, "pg_sleep", 0)
			check.Equal(t, pid(t, db), session)
		}
		check.Equal(t, stored(t, db), "{}")
	})
}

func TestCancelledCallDoesNotWaitForTheServer(t *testing.T) {
	url := pgtest.URL(t)
	proxy, other := faultproxy.New(t, url), check.Conn(t, url)
	db := open(t, proxy.URL())
	proxy.DelayCancels(time.Minute)
	ctx, cancel := context.WithCancel(t.Context())
	wait := check.Go(func() error { return check.Err(db.ExecContext(ctx, "select pg_sleep(60)")) })
	check.Running(t, other, "pg_sleep", 1)
	cancel()
	check.Is(t, wait(), context.Canceled)
	check.Equal(t, proxy.Stats().Open, 1) // a call that waited would have seen it given up
	proxy.Cut()
}

func TestDeadIdleConnectionIsReplaced(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sql.DB, url string) {
		other := check.Conn(t, url)
		for _, call := range []func(){
			func() { exec(t, db, "insert into t values ($1)", 1) },
			func() { check.Equal(t, stored(t, db), "{1}") },
			func() { check.OK(t, db.Ping()) },
			func() { check.OK(t, check.Err(db.Prepare("select 1"))) },
			func() {
				tx := begin(t, db)
				exec(t, tx, "insert into t values (2)")
				check.OK(t, tx.Commit())
			},
		} {
			check.KillOthers(t, other)
			call()
		}
		check.Equal(t, stored(t, db), "{1,2}")
	})
}

func TestLongIdleConnectionIsPinged(t *testing.T) {
	proxy := faultproxy.New(t, pgtest.URL(t))
	db := open(t, proxy.URL()+"&pool_idle_check=1ms")
	exec(t, db, "create table t (n int)")
	time.Sleep(2 * time.Millisecond)
	proxy.CutAt(faultproxy.ToServer, 0) // as a firewall that has forgotten the link
	exec(t, db, "insert into t values (1)")
	check.Equal(t, stored(t, db), "{1}")
}

func TestHeldConnNeverChangesSession(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sql.DB, url string) {
		c := hold(t, db)
		exec(t, c, "select pg_advisory_lock(1)")
		check.KillOthers(t, check.Conn(t, url))
		check.Is(t, check.Err(c.ExecContext(t.Context(), "insert into t values (1)")), driver.ErrBadConn)
		check.Equal(t, stored(t, db), "{}")
	})
}

func TestLostAnswerIsNeverRetried(t *testing.T) {
	for name, open := range constructors {
		t.Run(name, func(t *testing.T) {
			url := pgtest.URL(t)
			proxy, other := faultproxy.New(t, url), check.Conn(t, url)
			db := open(t, proxy.URL())
			exec(t, db, "create table t (n int)")
			const insert = "insert into t values ($1) returning n"
			cut := func() { proxy.CutAt(faultproxy.ToClient, 0) }
			for i, call := range []func() error{
				func() error { cut(); return check.Err(db.Exec(insert, 1)) },
				func() error { cut(); return db.QueryRow(insert, 1).Scan(new(int)) },
				func() error {
					tx := begin(t, db)
					exec(t, tx, insert, 1)
					cut()
					return tx.Commit()
				},
			} {
				exec(t, db, insert, 0)
				check.Eventually(t, "no background reset can take the cut", func() bool {
					before := proxy.Stats()
					time.Sleep(100 * time.Millisecond)
					return before == proxy.Stats()
				})
				err := call()
				if check.Is(t, err, pglean.ErrOutcomeUnknown); errors.Is(err, driver.ErrBadConn) {
					t.Fatalf("%v invites a retry", err)
				}
				check.Eventually(t, "the write ran once", func() bool {
					return check.One[int](t, other, "select count(*) from t where n = 1") == i+1
				})
			}
		})
	}
}

func TestTimeoutIsOffUnlessGiven(t *testing.T) {
	url := pgtest.URL(t)
	edited := check.Config(t, url)
	edited.IOTimeout = time.Hour
	for config, want := range map[*pglean.Config]time.Duration{
		check.Config(t, url): 0, check.Config(t, url+"&io_timeout=30s"): 30 * time.Second, edited: time.Hour,
	} {
		connector, err := sqldriver.NewConnector(config)
		check.OK(t, err)
		db := sql.OpenDB(connector)
		c := hold(t, db)
		check.OK(t, sqldriver.Use(t.Context(), c, func(c *pglean.Conn) error {
			check.Equal(t, c.Timeout(), want)
			return nil
		}))
		check.OK(t, errors.Join(c.Close(), db.Close()))
	}
	check.Says(t, check.Err(sql.Open("pglean", "pool_sise=1")), "pool_sise")
}
