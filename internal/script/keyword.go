package script

import (
	"slices"
	"strings"
)

// commands holds the words that begin statements, the busiest first.
var commands = strings.Fields(`select insert update delete with begin commit rollback merge values table
	set reset show call do copy start end abort savepoint release prepare execute deallocate discard
	declare fetch move close listen unlisten notify lock explain create alter drop truncate comment
	grant revoke analyze vacuum reindex cluster refresh checkpoint`)

// Keyword returns, in lower case, the word that begins sql past white space,
// comments, semicolons and opening parentheses, or "" if something else does.
func Keyword(sql string) string {
	l := lexer{src: sql, standardStrings: true}
	l.skipMark()
	t := l.nextCode()
	for t.is("(") || t.is(";") {
		t = l.nextCode()
	}
	if t.kind != word {
		return ""
	}
	for _, command := range commands {
		if t.is(command) {
			return command
		}
	}
	return strings.ToLower(t.text)
}

// Setting returns, in lower case, the name that a SET or RESET statement changes
// for the session: "all" for RESET ALL, and "" for SET LOCAL or another statement.
func Setting(sql string) (name string, reset bool) {
	l := lexer{src: sql, standardStrings: true}
	l.skipMark()
	verb, t := l.nextCode(), l.nextCode()
	if t.is("session") {
		t = l.nextCode()
	}
	if !verb.is("set") && !verb.is("reset") || t.is("local") {
		return "", false
	}
	for name = t.text; l.nextCode().is("."); {
		name += "." + l.nextCode().text
	}
	if name = strings.ToLower(strings.ReplaceAll(name, `"`, "")); name == "schema" {
		name = "search_path"
	}
	return name, verb.is("reset")
}

// Temporary reports whether a CREATE or SELECT INTO statement makes a temporary
// object, and whether that is dropped when its transaction commits.
func Temporary(sql string) (temporary, dropsAtCommit bool) {
	l := lexer{src: sql, standardStrings: true}
	var previous token
	for t := l.nextCode(); t.kind != endOfInput; previous, t = t, l.nextCode() {
		declared := (t.is("temp") || t.is("temporary")) && slices.ContainsFunc([]string{"create", "global", "local", "replace", "into"}, previous.is)
		temporary = temporary || declared || previous.is("pg_temp") && t.is(".")
		dropsAtCommit = dropsAtCommit || previous.is("commit") && t.is("drop")
	}
	return temporary, temporary && dropsAtCommit
}
