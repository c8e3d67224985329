package pool_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/faultproxy"
	"github.com/pglean/pglean/internal/pgtest"
)

const sessionState = `select concat_ws(' ', current_user, session_user, current_setting('work_mem'), current_setting('search_path'),
	current_setting('transaction_read_only'), current_setting('transaction_isolation'), current_setting('client_encoding'),
	nullif(current_setting('app.tenant', true), ''), to_regclass('pg_temp.scratch'),
	(select count(*) from pg_cursors where name <> ''), (select count(*) from pg_listening_channels()),
	(select count(*) from pg_locks where locktype = 'advisory' and pid = pg_backend_pid()),
	(select count(*) from pg_prepared_statements where from_sql), (select count(*) from written))`

func TestBorrowerNeverSeesAnothersSession(t *testing.T) {
	for _, extra := range []string{"", "&statement_cache=0"} {
		url := pgtest.URL(t)
		check.Exec(t, check.Conn(t, url), `create table written (n int); create sequence s;
			create function hide(sql text) returns void language plpgsql as $$ begin execute sql; end $$`)
		db := check.Pool(t, url+"&pool_size=1&search_path=public&work_mem=7MB"+extra)
		clean, pid := check.One[string](t, db, sessionState), check.PID(t, db)
		for _, mess := range []string{
			"set role pg_monitor", "set session authorization pg_monitor",
			"set work_mem = '9MB'", "set search_path = nowhere", "set client_encoding = latin1", "set statement_timeout = 1",
			"set session characteristics as transaction isolation level serializable, read only, deferrable",
			"select set_config('app.tenant', '7', false)", "create temp table scratch ()",
			"declare c cursor with hold for select 1", "listen news", "select pg_advisory_lock(1)",
			"prepare p as select 1", "do $$ begin execute 'prepare p as select 1'; end $$", `select hide('prepare "P q" as select 1')`,
			"insert into written select 1 where hide('prepare p as select 1') is null", "do $$ begin execute 'prepare p as select 1'; raise 'no'; end $$",
			"deallocate all", "select hide('deallocate all')", "discard all",
			"begin; insert into written values (1)", "begin; set local work_mem = '9MB'; select 1/0",
		} {
			for _, next := range []string{"select 1", "select 1/0", "vacuum written"} {
				_ = db.Use(t.Context(), func(c *pglean.Conn) error { return check.Err(c.Exec(t.Context(), mess)) })
				check.OK(t, db.Use(t.Context(), func(c *pglean.Conn) error {
					if _, err := c.Exec(t.Context(), next); (err != nil) != (next == "select 1/0") {
						t.Errorf("%s after %s: %v", next, mess, err)
					}
					if got := check.One[string](t, c, sessionState); got != clean {
						t.Errorf("after %s the session is\n%s, not\n%s", mess, got, clean)
					}
					return nil
				}))
			}
		}
		check.Exec(t, db, "select nextval('s')")
		check.Code(t, check.Err(db.Exec(t.Context(), "select lastval()")), "55000")
		check.Says(t, check.Err(db.Exec(t.Context(), "begin")), "use Tx")
		check.Equal(t, check.PID(t, db), pid)
	}
}

func TestPrepareBehindATriggerOrViewIsDropped(t *testing.T) {
	url := pgtest.URL(t)
	check.Exec(t, check.Conn(t, url), `create table t (n int);
		create function hide() returns int language plpgsql as $$ begin execute 'prepare p as select 1'; return 1; end $$;
		create function fire() returns trigger language plpgsql as $$ begin perform hide(); return new; end $$;
		create trigger fire before insert on t for each row execute function fire();
		create view v as select hide() as n`)
	for _, sql := range []string{"insert into t values (1)", "select n from v", "select 1; select n from v"} {
		db := check.Pool(t, url+"&pool_size=1")
		for range 10 {
			check.Exec(t, db, sql)
			check.Yields(t, db, 0, "select count(*) from pg_prepared_statements where from_sql")
		}
	}
}

func TestTemporaryTablesDoNotShareParameterTypes(t *testing.T) {
	db := check.Pool(t, pgtest.URL(t)+"&pool_size=1")
	for kind, want := range map[string]string{"int": "7", "text": "007"} {
		check.OK(t, db.Use(t.Context(), func(c *pglean.Conn) error {
			check.Exec(t, c, "create temp table scratch (v "+kind+")")
			check.Yields(t, c, want, "insert into scratch values ($1) returning v::text", "007")
			return nil
		}))
	}
}

func TestResetCostsNoRoundTripAndKeepsStatements(t *testing.T) {
	proxy := faultproxy.New(t, pgtest.URL(t))
	db := check.Pool(t, proxy.URL()+"&pool_size=1")
	const query = "select set_config('app.n', $1, false)"
	for range 10 {
		check.Exec(t, db, query, "1")
	}
	// A pause between two calls lets a reset go alone, so look for a run with none.
	check.Eventually(t, "five calls take five round trips", func() bool {
		proxy.Reset()
		for range 5 {
			check.Exec(t, db, query, "1")
		}
		return proxy.Stats().RoundTrips == 5 && !strings.Contains(string(proxy.Sent()), "set_config")
	})
}

func TestLocksAreLetGoWithoutTraffic(t *testing.T) {
	url := pgtest.URL(t)
	db, admin := check.Pool(t, url+"&pool_size=1"), check.Conn(t, url)
	for _, nextBorrowers := range []int{0, 1} {
		check.Exec(t, db, "select pg_advisory_lock(1)")
		release := occupy(t, db, nextBorrowers)
		check.Exec(t, admin, "select pg_advisory_xact_lock(1)")
		release()
	}
	check.Exec(t, admin, "set lock_timeout = '20s'")
	check.Exec(t, db, "set work_mem = '9MB'; select pg_advisory_lock(1)")
	options := pglean.TxOptions{Isolation: pglean.Serializable, Settings: map[string]string{"app.tenant": "7"}}
	check.OK(t, db.TxWith(t.Context(), options, func(tx *pglean.Tx) error {
		check.Exec(t, admin, "select pg_advisory_xact_lock(1)")
		check.Yields(t, tx, "4MB serializable 7", "select concat_ws(' ', current_setting('work_mem'), current_setting('transaction_isolation'), current_setting('app.tenant'))")
		return nil
	}))
}

// inTx is a pool whose Use is a transaction's, as a wrapper for row-level security has it.
type inTx struct {
	*pglean.Pool
	tx *pglean.Tx
}

func (w inTx) Use(ctx context.Context, fn func(*pglean.Conn) error) error { return w.tx.Use(ctx, fn) }

func TestBatchOnAWrappedPoolDoesNotReset(t *testing.T) {
	db, undo := check.Pool(t, pgtest.URL(t)), errors.New("undo")
	check.Exec(t, db, "create table t (n int)")
	check.Is(t, db.Tx(t.Context(), func(tx *pglean.Tx) error {
		var b pglean.Batch
		b.Exec("insert into t values (1)")
		check.OK(t, b.Run(t.Context(), inTx{db, tx}))
		return undo
	}), undo)
	check.Yields(t, db, 0, "select count(*) from t")
}

func TestSettingsInABatchDoNotFreezeIntoStatements(t *testing.T) {
	const midnight, inUTC, inTokyo = "select extract(epoch from '1970-01-02'::timestamptz)::int + $1", 24 * 3600, 15 * 3600
	db := check.Pool(t, pgtest.URL(t)+"&pool_size=1&TimeZone=UTC")
	for range 3 {
		for _, tt := range []struct {
			sql  string
			args []any
			want int
		}{
			{"set local timezone = 'Asia/Tokyo'", nil, inTokyo},
			{"set time zone 'Asia/Tokyo'", nil, inTokyo},
			{"set local work_mem = '5MB'", nil, inUTC},
			{"select set_config($1, $2, true)", []any{"timezone", "Asia/Tokyo"}, inTokyo},
			{"select set_config($1, $2, true)", []any{"timezone", "UTC"}, inUTC},
		} {
			check.Exec(t, db, "set timezone = 'Asia/Tokyo'")
			var b pglean.Batch
			var got int
			b.Exec("select $1::int", 1)
			b.Exec(tt.sql, tt.args...)
			pglean.QueueOne(&b, &got, midnight, 0)
			check.OK(t, b.Run(t.Context(), db))
			check.Equal(t, got, tt.want)
			check.Yields(t, db, inUTC, midnight, 0)
			check.OK(t, db.Use(t.Context(), func(c *pglean.Conn) error {
				check.Exec(t, c, "set timezone = 'Asia/Tokyo'")
				check.Yields(t, c, inTokyo, midnight, 0)
				return nil
			}))
		}
	}
}

func TestScriptIsSplitByItsOwnSessionsRules(t *testing.T) {
	db := check.Pool(t, pgtest.URL(t)+"&pool_size=1")
	check.Exec(t, db, "set standard_conforming_strings = off")
	check.OK(t, pglean.Script(t.Context(), db, `select 'C:\'; select 1;`))
}

func TestWithoutResetSettingsStay(t *testing.T) {
	db := check.Pool(t, pgtest.URL(t)+"&pool_size=1&pool_reset=false")
	check.OK(t, db.Use(t.Context(), func(c *pglean.Conn) error {
		for _, sql := range []string{"set work_mem = '9MB'", "prepare p as select 1", "listen news", "begin", "create table t ()"} {
			check.Exec(t, c, sql)
		}
		return nil
	}))
	check.Yields(t, db, "9MB 0", "select concat_ws(' ', current_setting('work_mem'), (select count(*) from pg_listening_channels()), to_regclass('t'))")
	check.Exec(t, db, "execute p")
}

func TestFailedResetHoldsTheNextStatementBack(t *testing.T) {
	db, ctx := check.Pool(t, pgtest.URL(t)+"&pool_size=1"), t.Context()
	check.Exec(t, db, `create table t (n int); create function mess(sql text) returns int language plpgsql as $$
		begin perform set_config('role', 'pg_monitor', false); execute sql; return 1; end $$`)
	pid := check.PID(t, db)
	const insert = "insert into t values (1)" // which pg_monitor may not
	nexts := []func() error{
		func() error { return check.Err(db.Exec(ctx, insert)) },
		func() error { return check.Err(db.Exec(ctx, insert+"; select 1")) },
		func() error {
			return db.Tx(ctx, func(tx *pglean.Tx) error { return check.Err(tx.Exec(ctx, insert)) })
		},
		func() error {
			return db.Use(ctx, func(c *pglean.Conn) error { return errors.Join(c.Revive(ctx), check.Err(c.Exec(ctx, insert))) })
		},
	}
	runs := 0
	for _, next := range nexts {
		for _, mess := range []string{"deallocate all", "prepare p as select 1"} {
			// The pause decides whether the failure is found before or after the write.
			for _, pause := range []time.Duration{0, 2 * time.Millisecond, 40 * time.Millisecond} {
				check.Exec(t, db, "select mess($1)", mess)
				time.Sleep(pause)
				check.OK(t, next())
				check.OK(t, db.Use(ctx, func(c *pglean.Conn) error { return check.Err(c.Exec(ctx, "select mess($1)", mess)) }))
				time.Sleep(pause)
				check.OK(t, next())
				runs += 2
			}
		}
	}
	check.Yields(t, db, runs, "select count(*) from t")
	check.Equal(t, check.PID(t, db), pid)
}

func TestCancelDuringABlockedReset(t *testing.T) {
	url := pgtest.URL(t)
	db, admin := check.Pool(t, url+"&pool_size=1"), check.Conn(t, url)
	check.OK(t, db.Use(t.Context(), func(c *pglean.Conn) error {
		check.Exec(t, c, "create temp table scratch (); set work_mem = '9MB'")
		check.Exec(t, admin, "begin; lock "+check.One[string](t, c, "select pg_my_temp_schema()::regnamespace::text")+".scratch")
		return nil
	}))
	check.Is(t, check.Err(db.Exec(check.Within(t, 100*time.Millisecond), "create table t ()")), context.DeadlineExceeded)
	check.Exec(t, admin, "rollback")
	check.Yields(t, db, "4MB", "select concat(current_setting('work_mem'), to_regclass('scratch'))")
}
