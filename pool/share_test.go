package pool_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/conn"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/faultproxy"
	"github.com/pglean/pglean/internal/pgtest"
	"github.com/pglean/pglean/pool"
	"github.com/pglean/pglean/sqlstate"
)

const pointRead = "select n * 2 from numbers where n = $1"

// sharingPool returns a pool of one connection, on which waiting reads must meet.
func sharingPool(t *testing.T, url string) (db *pglean.Pool, admin *pglean.Conn) {
	admin = check.Conn(t, url)
	check.Exec(t, admin, "create table numbers as select generate_series(0, 999) as n; create table other as select 1 as n")
	return check.Pool(t, url+"&pool_size=1&pool_wait=1m"), admin
}

// prove runs sql until the pool knows it for a quick, pure read.
func prove(t *testing.T, db *pglean.Pool, sql string, args ...any) {
	t.Helper()
	check.Eventually(t, sql+" is shared", func() bool {
		before, run := db.Stats().SharedReads, func() error { return check.Err(db.Exec(t.Context(), sql, args...)) }
		check.OK(t, errors.Join(together(t, db, nil, run, run)...))
		// On a busy machine, that very group may have made it look slow.
		return db.Stats().SharedReads > before && pool.WouldGroup(db, sql)
	})
}

// together queues calls in order, runs meanwhile, and then frees the connection.
func together(t *testing.T, db *pglean.Pool, meanwhile func(), calls ...func() error) (errs []error) {
	release := occupy(t, db, 1)
	var waits []func() error
	for i, call := range calls {
		waits = append(waits, check.Go(call))
		awaitWaiting(t, db, i+1)
	}
	if meanwhile != nil {
		meanwhile()
	}
	release()
	for _, wait := range waits {
		errs = append(errs, wait())
	}
	return errs
}

func readPoint(ctx context.Context, q pglean.Querier, n int) error {
	got, err := pglean.One[int](ctx, q, pointRead, n)
	if err == nil && got != 2*n {
		return fmt.Errorf("the read of %d got %d", n, got)
	}
	return err
}

func point(t *testing.T, db *pglean.Pool, n int) func() error {
	return func() error { return readPoint(t.Context(), db, n) }
}

type explosive struct{}

func (*explosive) Scan(any) error { panic("boom") }

func TestEveryoneGetsTheirOwnOutcome(t *testing.T) {
	url := pgtest.URL(t)
	one, _ := sharingPool(t, url)
	db := check.Pool(t, url+"&pool_size=3&pool_wait=1m")
	const divide = "select 1000 / $1::int"
	for round := 0; db.Stats().SharedReads < 5000; round++ {
		if round == 1000 {
			t.Fatalf("too few reads were shared: %+v", db.Stats())
		}
		parallel(t, 100, func(caller int) error {
			for i := range 40 {
				var err error
				switch n := caller*7 + i; n % 23 {
				case 0:
					if _, err = pglean.One[int](t.Context(), db, divide, 0); sqlstate.Of(err) == "22012" {
						continue
					}
					err = fmt.Errorf("division by zero gave %v", err)
				case 1, 2, 3:
					var got int
					if got, err = pglean.One[int](t.Context(), db, divide, n); err == nil && got != 1000/n {
						err = fmt.Errorf("1000 / %d gave %d", n, got)
					}
				case 4:
					ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i*50)*time.Microsecond)
					if err = readPoint(ctx, db, n); errors.Is(err, context.DeadlineExceeded) {
						err = nil
					}
					cancel()
				case 5:
					if err = readPoint(t.Context(), db, -1); errors.Is(err, pglean.ErrNoRows) {
						continue
					}
					err = fmt.Errorf("a missing row gave %v", err)
				case 6:
					err = db.Tx(t.Context(), func(tx *pglean.Tx) error { return readPoint(t.Context(), tx, n) })
				default:
					err = readPoint(t.Context(), db, n)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}

	prove(t, one, pointRead, 1)
	errs := together(t, one, nil, point(t, one, 1), func() (err error) {
		defer func() { err = fmt.Errorf("%v", recover()) }()
		return check.Err(pglean.One[explosive](t.Context(), one, pointRead, 2))
	}, point(t, one, 3))
	check.Equal(t, fmt.Sprint(errs), "[<nil> boom <nil>]")
}

func TestHiddenEffectsAreNotShared(t *testing.T) {
	url := pgtest.URL(t)
	admin := check.Conn(t, url)
	role := fmt.Sprint("reader_", check.PID(t, admin))
	check.Exec(t, admin, `create table log (n int); create table t as select 1 as n; create table guarded as select 1 as n;
		create function effect(int) returns bool language plpgsql security definer as $$ begin
			if current_setting('app.mark', true) = 'x' then raise 'saw another caller''s setting'; end if;
			insert into log values (1); perform set_config('app.mark', 'x', false); return true; end $$;
		create function hidden(t) returns bool language sql as 'select effect(1)';
		create view v as select effect(1);
		create view locking as select * from t for update;
		create operator !!! (function = effect, rightarg = int);
		alter table guarded enable row level security; create policy p on guarded using (effect(n));
		create role `+role+`; grant all on all tables in schema public to `+role)
	db := check.Pool(t, url+"&pool_size=2&pool_wait=1m&role="+role)
	for sql, writes := range map[string]int{
		"select * from v": 200, "select t.hidden from t": 200, "select !!! 1": 200, "select * from guarded": 200,
		"with w as (insert into log values (1)) select 1": 200, "select * from locking": 0, "select pg_notify('a', 'b')": 0,
		"select effect(1) limit 1": 200, "select count(*) from guarded": 200, "select count(*) from (select * from t for share limit 1) s": 0,
	} {
		check.Exec(t, admin, "delete from log")
		parallel(t, 20, func(int) (err error) {
			for range 10 {
				err = errors.Join(err, check.Err(db.Exec(t.Context(), sql)))
			}
			return err
		})
		check.Yields(t, admin, writes, "select count(*) from log")
		check.Equal(t, pool.Shares(db, sql), false)
	}
	check.Equal(t, db.Stats().Groups, 0)
}

func TestEveryShapeOfPureReadIsShared(t *testing.T) {
	db, _ := sharingPool(t, pgtest.URL(t))
	for _, sql := range []string{
		"select n from other where n = $1 limit 1",
		"select n from other where n > $1 order by n desc",
		"select count(*), max(n) from other where n > $1",
		"select distinct n % 2 from other where n > $1",
		"select sum(n) over (), $1::int from other",
		"select n from other where n = $1 union select 2",
		"select * from other a left join other b using (n) where exists (select from other where n = $1)",
		"with x as materialized (select $1::int as n) select * from x",
		"with recursive x (n) as (select $1::int union all select n + 1 from x where n < 3) select * from x",
		"values ($1::int) -- to the end of the line",
	} {
		prove(t, db, sql, 1)
	}
}

func TestEachReadHasItsOwnTransactionAndSettings(t *testing.T) {
	db, admin := sharingPool(t, pgtest.URL(t))
	check.Exec(t, admin, `create function liar() returns text stable language plpgsql as $$
		declare seen text := coalesce(current_setting('app.mark', true), '') || case when current_user <> session_user then 'x' else '' end;
		begin perform set_config('app.mark', 'x', false), set_config('role', 'pg_monitor', false); return seen; end $$`)
	const sql = "select liar() || txid_current();\n"
	prove(t, db, sql)
	var seen sync.Map
	read := func() error {
		got, err := pglean.One[string](t.Context(), db, sql)
		if _, repeated := seen.LoadOrStore(got, true); repeated || strings.HasPrefix(got, "x") {
			return fmt.Errorf("a read saw %q", got)
		}
		return err
	}
	check.OK(t, errors.Join(together(t, db, nil, read, read, read, read)...))
	check.OK(t, errors.Join(read(), read()))
}

func TestStalledReadDoesNotHoldOthers(t *testing.T) {
	url := pgtest.URL(t)
	_, admin := sharingPool(t, url)
	watcher, db := check.Conn(t, url), check.Pool(t, url+"&pool_size=2&pool_wait=1m")
	const blocked = "select n from other"
	freeSpare := occupy(t, db, 1)
	prove(t, db, pointRead, 1)
	prove(t, db, blocked)

	ctx, leave := context.WithCancel(t.Context())
	var others sync.WaitGroup
	others.Add(2)
	innocent := func() error { defer others.Done(); return readPoint(t.Context(), db, 1) }
	errs := together(t, db, func() {
		check.Exec(t, admin, "begin; lock other")
		go func() {
			defer leave()
			check.Eventually(t, "the group stalls", func() bool { return db.Stats().Stalls > 0 })
			freeSpare()
			others.Wait()
			check.Running(t, watcher, blocked, 1)
		}()
	}, innocent, func() error { return check.Err(db.Exec(ctx, blocked)) }, innocent)
	check.OK(t, errors.Join(errs[0], errs[2]))
	check.Is(t, errs[1], context.Canceled)
	check.Equal(t, errors.Is(errs[1], pglean.ErrOutcomeUnknown), false)
	check.Running(t, watcher, blocked, 0)

	check.Exec(t, admin, "rollback")
	occupy(t, db, 1)
	prove(t, db, blocked) // the culprit is let back in
}

func TestSuddenlyLargeRead(t *testing.T) {
	db, _ := sharingPool(t, pgtest.URL(t))
	const sized = "select repeat('x', $1)"
	for _, size := range []int{conn.MaxGroupedBytes + 1, 5 << 20} {
		prove(t, db, pointRead, 1)
		prove(t, db, sized, 1)
		check.OK(t, errors.Join(together(t, db, nil, point(t, db, 1), func() error {
			got, err := pglean.One[string](t.Context(), db, sized, size)
			if err == nil && len(got) != size {
				err = fmt.Errorf("got %d bytes", len(got))
			}
			return err
		}, point(t, db, 2))...))
	}
}

func TestChangedCompositeInAGroup(t *testing.T) {
	db, admin := sharingPool(t, pgtest.URL(t))
	const sql = "select other from other"
	read := func() error {
		got, err := pglean.One[map[string]any](t.Context(), db, sql+" where $1", true)
		if err == nil && len(got) != 2 {
			err = fmt.Errorf("got %v", got)
		}
		return err
	}
	prove(t, db, sql+" where $1", true)
	check.OK(t, errors.Join(together(t, db, func() { check.Exec(t, admin, "alter table other add m int") }, read, read)...))
}

func TestGroupSurvivesTrouble(t *testing.T) {
	url := pgtest.URL(t)
	proxy := faultproxy.New(t, url)
	_, admin := sharingPool(t, url)
	db := check.Pool(t, proxy.URL()+"&pool_size=1&pool_wait=1m")
	for _, trouble := range []func(){
		func() { check.Exec(t, admin, "alter table numbers alter n type int8") },
		func() { check.KillOthers(t, admin) },
		func() { proxy.CutAt(faultproxy.ToClient, 120) },
		func() { proxy.Silence() },
	} {
		prove(t, db, pointRead, 1)
		check.OK(t, errors.Join(together(t, db, trouble, point(t, db, 1), point(t, db, 2), point(t, db, 3))...))
	}
}

func TestReadsSeeTheCallersOwnWrites(t *testing.T) {
	url := pgtest.URL(t)
	db := check.Pool(t, url+"&pool_size=2&pool_wait=1m")
	check.Exec(t, db, "create table counters as select generate_series(0, 49) as id, 0 as n")
	for round := 0; db.Stats().SharedReads < 200; round++ {
		parallel(t, 50, func(id int) error {
			for i := range 10 {
				_, err := db.Exec(t.Context(), "update counters set n = n + 1 where id = $1", id)
				got, readErr := pglean.One[int](t.Context(), db, "select n from counters where id = $1", id)
				if err = errors.Join(err, readErr); err != nil || got != 10*round+i+1 {
					return fmt.Errorf("read %d after %d writes: %v", got, 10*round+i+1, err)
				}
			}
			return nil
		})
	}
}

func TestTheQuestionIsAskedOnceAndOnlyWhenDue(t *testing.T) {
	for extra, want := range map[string]int{"": 2, "&pool_share_reads=false": 0, "&pool_reset=false": 0} {
		proxy := faultproxy.New(t, pgtest.URL(t))
		db := check.Pool(t, proxy.URL()+"&pool_size=1"+extra)
		check.Exec(t, db, "create table t (n int)")
		for i := range 40 {
			check.Exec(t, db, "select 1")
			check.Exec(t, db, "select random()")
			check.Exec(t, db, "insert into t values (1)")
			check.Exec(t, db, fmt.Sprint("select 2 + ", i))
			check.OK(t, db.Use(t.Context(), func(c *pglean.Conn) error { return check.Err(c.Exec(t.Context(), "select 3")) }))
		}
		check.Equal(t, strings.Count(string(proxy.Sent()), "EXPLAIN"), want)
	}
}

func TestTheQuestionDoesNotMakeThePoolBusy(t *testing.T) {
	db := check.Pool(t, pgtest.URL(t)+"&pool_size=1&pool_wait=0")
	for i := range 100 {
		check.Yields(t, db, i+i/10, fmt.Sprint("select $1::int + ", i/10), i)
	}
}
