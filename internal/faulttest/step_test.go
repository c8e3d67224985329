package faulttest

import (
	"testing"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/pgtest"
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
