package conn_test

import (
	"strings"
	"testing"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/pgtest"
)

func TestScript(t *testing.T) {
	db := check.Pool(t, pgtest.URL(t)+"&pool_size=1")
	check.OK(t, pglean.Script(t.Context(), db, "\uFEFF"+strings.ReplaceAll(`-- a migration; of many parts
create table t (n int);
create index concurrently on t (n);
create function one() returns int language sql begin atomic select case when true then 1 end; end;
do $body$ begin insert into t values (one()); end $body$;
begin; insert into t values (2); commit;
`, "\n", "\r\n")))

	for source, says := range map[string]string{
		"select 1;\nbegin; insert into t values (3);\n  select 'é', nope;": "line 3, column 15: nope",
		"begin;\ninsert into t values (3);\n\n select 1/0":                 "in the statement at line 4, column 2",
		"begin; insert into t values (3);":                                 "lacks a COMMIT",
		"insert into t values (3);\nselect 'open":                          "line 2",
		"s\x00e\x00": "UTF-16",
	} {
		check.Says(t, pglean.Script(t.Context(), db, source), says)
	}
	check.Yields(t, db, "1 2", contents)
}
