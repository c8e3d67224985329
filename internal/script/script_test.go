package script_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pglean/pglean/internal/pgtest"
	"github.com/pglean/pglean/internal/script"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// whole holds valid statements, in an order that runs, each of which must stay in one piece.
var whole = []string{
	`create table "a;""b" ("end" int, begin int, a$$ int, stdin int)`,
	`select ';', 'it''s;', '\'`,
	`select E'\';', e'\\', E'a''\';'`,
	"select E'a' -- ;'\n '\\';'",
	`select U&'\0061;', u&'!0061\' uescape '!', B'01', x'1f', N';' as U&"\0061;"`,
	`select date'2020-01-01', name'\'`,
	`select $$;$$, $a$ $$; $b$; $a$, $é1$;$é1$, $A$ $a$; $A$`,
	`select a$$ from "a;""b"`,
	`prepare p(int) as select $1+$1`,
	"select /* ; /* ; */ ; ' */ 1 -- ; '\r\n + 2",
	`select 2 */*/;*/ 3`,
	`/*+ a hint */ select 1`,
	`create rule r as on update to "a;""b" do also (notify a; notify b)`,
	`create function f() returns int begin atomic select 1; select case when true then case 1 when 1 then 2 end end; end`,
	`CREATE OR REPLACE PROCEDURE p() BEGIN /* ; */ ATOMIC select t.end as end, 1 as case, begin atomic from "a;""b" t; /**/ END`,
	`create procedure nothing() begin atomic end`,
	`create function begin(begin int) returns int return case when begin > 0 then begin end`,
	`select begin atomic from "a;""b"`,
	`copy (select stdin from "a;""b" stdin) to stdout`,
	`do $$ begin perform 1; end $$`,
	`begin`,
	`end`,
}

func texts(t *testing.T, src string, standardStrings bool) (list []string) {
	t.Helper()
	statements, err := script.Split(src, standardStrings)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range statements {
		if !strings.HasPrefix(src[s.Offset:], s.SQL) {
			t.Errorf("%q is not at offset %d", s.SQL, s.Offset)
		}
		list = append(list, s.SQL)
	}
	return list
}

func TestSplit(t *testing.T) {
	for _, between := range []string{";", " ;\r\n\r\n", ";;\n/* */;-- ;\r", "; \uFEFF-- joined\n"} {
		for _, ending := range []string{"", between, " -- no newline"} {
			src := "\uFEFF" + strings.Join(whole, between) + ending
			if diff := cmp.Diff(whole, texts(t, src, true)); diff != "" {
				t.Errorf("joined by %q (-want +got):\n%s", between, diff)
			}
		}
	}
	if got := texts(t, "\uFEFF ;; /* a */ -- b", true); got != nil {
		t.Errorf("an empty script gave %q", got)
	}
}

func TestServerAcceptsEachPiece(t *testing.T) {
	if _, err := pgtest.Psql(pgtest.URL(t), whole...); err != nil {
		t.Fatal(err)
	}
}

func TestBackslashesFollowTheSetting(t *testing.T) {
	want := []string{
		`select '\';', N'\';'`,
		`SET standard_conforming_strings = on`, `select '\'`,
		`set session standard_conforming_strings to 'off'`, `select '\';'`,
		`set standard_conforming_strings = true`, `reset all`, `select '\';'`,
	}
	if diff := cmp.Diff(want, texts(t, strings.Join(want, ";"), false)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestErrors(t *testing.T) {
	for src, want := range map[string]string{
		"\uFEFFselect 'é', 'secret":                       "line 1, column 13: this string is never closed",
		"select 1;\r\n select E'secret\\'":                "line 2, column 9: this string",
		`select "secret`:                                  "column 8: this quoted name",
		`select $a$ secret $b$`:                           "column 8: this dollar quote",
		"/* /* secret */":                                 "column 1: this comment",
		"select (1, (2); select 3":                        "column 8: this parenthesis",
		"create procedure p()\nbegin atomic select 1 end": "line 2, column 7: this BEGIN ATOMIC",
		"select 1;\n\\connect password=secret":            "line 2, column 1: a backslash",
		"\nCOPY t (a) FROM stdin;\nsecret's\n\\.\n":       "line 2, column 1: a script cannot hold COPY FROM STDIN",
		"s\x00e\x00":                                      "column 2: SQL cannot hold a NUL",
	} {
		_, err := script.Split(src, true)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("Split(%q) = %v, want %q", src, err, want)
		}
	}
}

// Each of these would outlast the test's time limit if it took quadratic time.
func TestLargeInput(t *testing.T) {
	const n = 1 << 20
	for _, src := range []string{
		strings.Repeat("/*", n) + strings.Repeat("*/", n) + "a",
		strings.Repeat("(", n) + strings.Repeat(")", n),
		strings.Repeat("$a ", n),
		strings.Repeat("''\n", n),
		strings.Repeat(";", n) + "a",
	} {
		if got := len(texts(t, src, true)); got != 1 {
			t.Errorf("%.10q...: %d statements, want 1", src, got)
		}
	}
}

func TestMultiple(t *testing.T) {
	for _, sql := range whole {
		if script.Multiple(";" + sql + "; /* */ ; -- a") {
			t.Errorf("%q counts as several statements", sql)
		}
		if !script.Multiple(sql + "; select 1") {
			t.Errorf("%q hides the statement after it", sql)
		}
	}
}

func TestKeyword(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT 1": "select", "\uFEFF-- a\r\n/* /* b */ */ ((With x": "with", ";Commit;": "commit",
		"select$1": "select$1", "IMPORT": "import", `"select"`: "", "E'a'": "", "/* select": "", "": "", "ſet": "ſet",
	} {
		if got := script.Keyword(sql); got != want {
			t.Errorf("Keyword(%q) = %q, want %q", sql, got, want)
		}
	}
	if n := testing.AllocsPerRun(10, func() { script.Keyword("/* a */ UPDATE t") }); n != 0 {
		t.Errorf("Keyword made %v allocations", n)
	}
}
