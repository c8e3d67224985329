package fuzz_test

import (
	"strings"
	"testing"

	"github.com/pglean/pglean/internal/script"
)

// Statements are pieces of the source, in order; each stays whole when split
// alone; and Multiple agrees with their number.
func FuzzScriptSplit(f *testing.F) {
	f.Add("\uFEFFselect 1;\r\n-- a;\r\nselect ';' /* /* ; */ */;;", true)
	f.Add("select E'\\';'\n'\\'', U&'\\', $a$;$$;$a$, \"a;\"\"\"; select $1", true)
	f.Add(`select '\';'; select 2`, false)
	f.Add("create rule r as on insert to t do (notify a; notify b); end", true)
	f.Add("create or replace function f() begin atomic select case when a then 1 end; end; begin", true)
	f.Add("copy t from stdin;\n1\n\\.\n", true)
	f.Fuzz(func(t *testing.T, src string, standard bool) {
		statements, err := script.Split(src, standard)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "line ") {
				t.Fatalf("the error has no place: %v", err)
			}
			return
		}
		changesMode := strings.Contains(strings.ToLower(src), "standard_conforming_strings")
		end := 0
		for i, s := range statements {
			if s.SQL == "" || s.Offset < end || !strings.HasPrefix(src[s.Offset:], s.SQL) {
				t.Fatalf("statement %d, %q at %d, is not the next piece of the source", i, s.SQL, s.Offset)
			}
			if i > 0 && !strings.Contains(src[end:s.Offset], ";") {
				t.Fatalf("no semicolon comes before statement %d", i)
			}
			end = s.Offset + len(s.SQL)
			again, err := script.Split(s.SQL, standard)
			if !changesMode && (err != nil || len(again) != 1 || again[0].SQL != s.SQL) {
				t.Fatalf("%q alone splits into %+v, %v", s.SQL, again, err)
			}
		}
		if standard && !changesMode && script.Multiple(src) != (len(statements) > 1) {
			t.Fatalf("Multiple disagrees with %d statements", len(statements))
		}
	})
}

// However text is quoted, nothing in it ends the statement or hides the next.
func FuzzScriptQuoting(f *testing.F) {
	f.Add(`a'; "b" \' $$ /* -- end;`)
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ReplaceAll(text, "\x00", "")
		tag := "$q$"
		for strings.Contains(text+"$", tag) {
			tag = "$q" + tag[1:]
		}
		for _, quoted := range []string{
			"'" + strings.ReplaceAll(text, "'", "''") + "'",
			"E'" + strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(text) + "'",
			`"` + strings.ReplaceAll(text, `"`, `""`) + `"`,
			tag + text + tag,
			"/* " + strings.ReplaceAll(text, "*", " * ") + " */ 1",
			"--" + strings.NewReplacer("\n", "", "\r", "").Replace(text) + "\n1",
		} {
			first := "select " + quoted
			got, err := script.Split(first+";commit", true)
			if err != nil || len(got) != 2 || got[0].SQL != first || script.Keyword(got[1].SQL) != "commit" {
				t.Fatalf("%q, then commit, splits into %+v, %v", first, got, err)
			}
		}
	})
}
