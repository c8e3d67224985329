package faulttest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/faultproxy"
	"github.com/pglean/pglean/internal/pgtest"
	"github.com/pglean/pglean/pool"
	"github.com/pglean/pglean/sqlstate"
)

// The server asks for COPY's input before it finds that it cannot take any, and
// then answers the Sync that a working COPY swallows.
func TestUnaskedCopyThatFailsEarlyLeavesNoStrayAnswer(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t))
	check.Exec(t, c, `create table t(n int);
		create function refuse() returns trigger language plpgsql as $$ begin raise 'refused'; end $$;
		create trigger refuse before insert on t execute function refuse()`)
	check.Says(t, check.Err(c.Exec(t.Context(), "copy t from stdin")), "needs CopyIn", "refused")
	check.Is(t, c.Ping(t.Context()), pglean.ErrClosed)
	check.OK(t, c.Revive(t.Context()))
	check.Yields(t, c, 7, "select 7")
}

// The pool may start a reset on a connection that is lent, and so also while it
// is asking whether that connection can take a group. The race detector judges.
func TestGroupFormsBesideABackgroundReset(t *testing.T) {
	r := &run{rig: &rig{db: check.Pool(t, pgtest.URL(t)+"&pool_size=1")}, ctx: t.Context(), id: 7}
	for i := range 100 {
		for runs := 0; runs < 2 || !pool.Shares(r.db, readSQL); runs++ {
			check.OK(t, r.echo(r.db, readSQL))
		}
		var first, second func() error
		check.OK(t, r.db.Use(t.Context(), func(*pglean.Conn) error {
			read := func() error { return r.echo(r.db, readSQL) }
			first, second = check.Go(read), check.Go(read)
			time.Sleep(time.Duration(i) * 200 * time.Microsecond) // past the reset's delay
			return nil
		}))
		check.OK(t, errors.Join(first(), second()))
	}
}

func TestUnaskedCopyKeepsTheConnection(t *testing.T) {
	db := check.Pool(t, pgtest.URL(t)+"&pool_size=1")
	check.Exec(t, db, "create table t(n int)")
	pid := check.PID(t, db)
	for _, sql := range []string{"copy t from stdin", "select 1; copy t from stdin"} {
		check.OK(t, db.Use(t.Context(), func(c *pglean.Conn) error {
			for range 2 { // behind a reset, and then alone
				check.Says(t, check.Err(c.Exec(t.Context(), sql)), "needs CopyIn")
				check.Equal(t, check.PID(t, c), pid)
			}
			return nil
		}))
	}
}

func TestCancelDoesNotExposeAStaleStatement(t *testing.T) {
	url := pgtest.URL(t)
	proxy := faultproxy.New(t, url)
	admin, c := check.Conn(t, url), check.Conn(t, proxy.URL())
	check.Exec(t, admin, "create table t as select 7 n")
	// Some offset lies between the server's refusal and its ReadyForQuery.
	for offset, struck := 0, true; struck; offset += 5 {
		check.Yields(t, c, 7, "select n from t")
		check.Exec(t, admin, "alter table t alter n type "+[]string{"int8", "int4"}[offset%2])
		ctx, cancel := context.WithCancel(t.Context())
		left := make(chan struct{})
		fault := proxy.At(faultproxy.ToClient, offset, func(*faultproxy.Link) {
			time.Sleep(5 * time.Millisecond) // lets the client read what came before
			cancel()
			<-left
		})
		_, err := pglean.One[int](ctx, c, "select n from t")
		proxy.Reset()
		close(left)
		cancel()
		if struck = fault.Fired(); sqlstate.Of(err) != "" || struck != errors.Is(err, context.Canceled) {
			t.Fatalf("a stall at byte %d gave %v", offset, err)
		}
	}
}
