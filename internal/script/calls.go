package script

import (
	"slices"
	"strings"
)

// plain holds the keywords, types and busiest built-in functions that come
// before a parenthesis, none of which runs a user's code.
var plain = strings.Fields(`values in any all exists as on and or not from join where select set using conflict by over filter
	array row cast lateral returning when then else union char varchar numeric timestamp
	count sum min max avg coalesce nullif greatest least now lower upper length unnest generate_series extract date_trunc
	array_agg string_agg json_agg jsonb_agg row_number nextval gen_random_uuid pg_notify set_config current_setting`)

// Calls reports whether sql may run a user's function, procedure or DO block by
// naming it. It cannot see one behind a view, an operator or a trigger.
func Calls(sql string) bool {
	if Keyword(sql) == "do" {
		return true
	}
	if strings.IndexByte(sql, '(') < 0 {
		return false
	}
	l := lexer{src: sql, standardStrings: true}
	var previous token
	inTarget := false // within INTO's table name, whose parenthesis holds columns
	for t := l.nextCode(); t.kind != endOfInput; previous, t = t, l.nextCode() {
		named := previous.kind == quoted || previous.kind == word && t.is("(") && !slices.ContainsFunc(plain, previous.is)
		if t.is("(") && named && !inTarget {
			return true
		}
		inTarget = previous.is("into") || inTarget && (t.is(".") || previous.is("."))
	}
	return false
}
