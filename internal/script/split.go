// Package script finds the statements in SQL text without parsing them. It
// takes time in proportion to the text, and no memory for nesting.
package script

import (
	"fmt"
	"strings"

	"github.com/pglean/pglean/wire"
)

// A Statement is a piece of a script, without its semicolon.
type Statement struct {
	SQL    string
	Offset int // bytes into the source
}

// Split cuts a script where psql would, dropping empty statements and
// byte-order marks. standardStrings is the session's standard_conforming_strings;
// a SET of it in the script holds for what follows. An error gives a line and a
// column, and quotes none of the text.
func Split(src string, standardStrings bool) ([]Statement, error) {
	if i := strings.IndexByte(src, 0); i >= 0 {
		return nil, errorAt(src, i, "SQL cannot hold a NUL byte; save the script as UTF-8")
	}
	var statements []Statement
	for l := (lexer{src: src, standardStrings: standardStrings}); l.pos < len(src); {
		s, err := l.statement()
		switch {
		case err != nil:
			return nil, err
		case s.copiesIn:
			return nil, errorAt(src, s.head[0].offset, "a script cannot hold COPY FROM STDIN and its data; use CopyFrom, or INSERT statements (pg_dump --inserts)")
		case s.tokens > 0:
			statements = append(statements, Statement{SQL: src[s.start:s.end], Offset: s.start})
			l.standardStrings = s.standardStrings(l.standardStrings, standardStrings)
		}
	}
	return statements, nil
}

// Multiple reports whether sql holds more than one statement. It is false if the
// first is malformed, which leaves the complaint to the server.
func Multiple(sql string) bool {
	if !strings.Contains(sql, ";") {
		return false
	}
	found := false
	for l := (lexer{src: sql, standardStrings: true}); l.pos < len(sql); {
		s, err := l.statement()
		if err != nil || found && s.tokens > 0 {
			return found
		}
		found = found || s.tokens > 0
	}
	return false
}

// A shape is what is known of the statement being read.
type shape struct {
	start, end int
	tokens     int      // how many, comments aside
	head       [5]token // the first of them
	last       token

	parens     int
	outerParen int // where the outermost open parenthesis is
	inBody     bool
	body       int // where BEGIN ATOMIC is
	copiesIn   bool
}

// statement reads up to and including the next semicolon that ends a statement.
func (l *lexer) statement() (shape, error) {
	l.skipMark()
	s := shape{start: l.pos}
	for {
		switch t := l.next(); {
		case t.kind == comment:
		case t.kind == unclosed:
			return s, errorAt(l.src, t.offset, "this "+describeOpening(t.text)+" is never closed")
		case t.is(`\`):
			return s, errorAt(l.src, t.offset, "a backslash begins a command of psql's, which is not SQL; remove it")
		case t.kind == endOfInput && s.parens > 0:
			return s, errorAt(l.src, s.outerParen, "this parenthesis is never closed")
		case t.kind == endOfInput && s.inBody:
			return s, errorAt(l.src, s.body, "this BEGIN ATOMIC has no END after its last semicolon")
		case t.kind == endOfInput, t.is(";") && s.parens == 0 && !s.inBody:
			return s, nil
		default:
			s.add(t)
		}
	}
}

func (s *shape) add(t token) {
	switch {
	case t.is("("):
		if s.parens++; s.parens == 1 {
			s.outerParen = t.offset
		}
	case t.is(")"):
		s.parens = max(s.parens-1, 0)
	case s.parens > 0 || t.kind != word:
	case s.inBody:
		// Each statement in a body has a semicolon, so only the body's END
		// stands where a statement could begin. CASE's END never does.
		empty := s.last.is("atomic") && s.last.offset == s.body
		s.inBody = !t.is("end") || !s.last.is(";") && !empty
	case t.is("atomic") && s.last.is("begin") && s.createsRoutine():
		s.inBody, s.body = true, t.offset
	case t.is("stdin") && s.last.is("from") && s.head[0].is("copy"):
		s.copiesIn = true
	}
	if s.tokens < len(s.head) {
		s.head[s.tokens] = t
	}
	s.tokens++
	s.last, s.end = t, t.offset+len(t.text)
}

func (s *shape) createsRoutine() bool {
	object := s.head[1]
	if object.is("or") && s.head[2].is("replace") {
		object = s.head[3]
	}
	return s.head[0].is("create") && (object.is("function") || object.is("procedure"))
}

// standardStrings returns standard_conforming_strings after the statement.
func (s *shape) standardStrings(current, initial bool) bool {
	const name = "standard_conforming_strings"
	args := s.head[1:]
	if args[0].is("session") {
		args = args[1:]
	}
	switch {
	case s.head[0].is("reset") && (args[0].is(name) || args[0].is("all")):
		return initial
	case !s.head[0].is("set") || !args[0].is(name):
		return current
	}
	switch strings.ToLower(strings.Trim(args[2].text, `'"`)) {
	case "default":
		return initial
	case "off", "of", "false", "f", "no", "n", "0":
		return false
	}
	return true
}

func describeOpening(text string) string {
	switch text[0] {
	case '/':
		return "comment"
	case '"':
		return "quoted name"
	case '$':
		return "dollar quote"
	}
	return "string"
}

func errorAt(src string, offset int, problem string) error {
	// What follows the offset is withheld, since it may be a password.
	return fmt.Errorf("%s: %s", wire.Place(src[:offset], offset), problem)
}
