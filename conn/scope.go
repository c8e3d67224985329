package conn

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/pglean/pglean/internal/script"
)

// The server freezes more into a prepared statement than its text: a
// timestamptz literal keeps the TimeZone it was parsed under, and parameters
// keep the types of whichever table a name first meant. So statements are
// cached by scope, a hash of the session state that can change their meaning.
type scope struct {
	initial, reported uint64   // of the reported settings, at start-up and now
	initialValues     []string // of scopeSettings
	justReset         bool     // a full reset has run, whose changes are not reported yet
	local             localScope
	foreignEncoding   bool // client_encoding was set to something that Go strings are not
	roleChanged       bool // the reported settings no longer fit target_session_attrs
}

// localScope is what a borrower did that the server does not report.
type localScope struct {
	// Servers before 18 do not report search_path, so they are asked for it.
	searchPath  uint64
	pathUnknown bool // it may have changed since they were
	pathInTx    bool // and may again, when the transaction ends or rolls back

	tables uint64   // the distinct statements that made temporary tables
	seen   []uint64 // the latest of those
}

var (
	scopeSeed     = maphash.MakeSeed()
	scopeSettings = []string{"TimeZone", "DateStyle", "IntervalStyle", "standard_conforming_strings", "search_path", "client_encoding"}
)

func newScope(params map[string]string) scope {
	hash, values := reportedScope(params), make([]string, len(scopeSettings))
	for i, name := range scopeSettings {
		values[i] = params[name]
	}
	return scope{initial: hash, reported: hash, initialValues: values}
}

func reportedScope(params map[string]string) (hash uint64) {
	for _, name := range scopeSettings {
		hash = withSetting(hash, name, params[name])
	}
	return hash
}

// withSetting returns a new hash if name is one of scopeSettings.
func withSetting(hash uint64, name, value string) uint64 {
	if !slices.ContainsFunc(scopeSettings, func(s string) bool { return strings.EqualFold(s, name) }) {
		return hash
	}
	return maphash.Comparable(scopeSeed, [3]any{hash, name, value})
}

// currentScope returns the scope that the next statement will run in.
func (s *Session) currentScope() uint64 {
	scope := &s.server.scope
	reported := scope.reported
	if s.reportsAreOutdated() {
		reported = scope.initial
	}
	return reported + s.tx.scope + scope.local.searchPath + scope.local.tables
}

// reportsAreOutdated reports whether a reset takes the settings back to their
// start-up values before the server can say so.
func (s *Session) reportsAreOutdated() bool {
	return (s.server.residue.owed == traceAny || s.server.scope.justReset) && s.connector.config.PoolReset
}

// setting returns the value that one of scopeSettings has for the next statement.
func (s *Session) setting(name string) string {
	if s.reportsAreOutdated() {
		return s.server.scope.initialValues[slices.Index(scopeSettings, name)]
	}
	return s.link.Params[name]
}

func (s *Session) standardStrings() bool { return s.setting("standard_conforming_strings") != "off" }

// noteCommand learns from a command tag what the statement did to the session.
func (s *Session) noteCommand(command string) {
	server, sql := &s.server, s.call.sql
	switch command {
	case "INSERT", "UPDATE", "DELETE", "BEGIN", "CREATE INDEX":
	case "COMMIT":
		server.scope.local.undoPath()
	case "SELECT":
		if s.call.pure {
			s.finishedReads++
			break
		}
		if sql != "" && sql[0]|0x20 != 's' && script.Keyword(sql) == "create" { // CREATE TABLE AS
			s.noteTable(sql)
		}
	case "CREATE TABLE", "CREATE TABLE AS":
		s.noteTable(sql)
	case "ROLLBACK":
		s.tx.failure, s.tx.doomed = nil, false
		server.scope.local.undoPath()
	case "LISTEN":
		server.residue.called = true
	case "DO", "PREPARE":
		server.residue.called, server.residue.prepared = true, true
		if command == "DO" && mentions(sql, "alter", "drop", "create") {
			s.noteSchemaChange()
		}
		s.notePath(sql, nil)
	case "DEALLOCATE ALL", "DISCARD ALL":
		server.statements.forgetAll()
		s.notePath(sql, nil)
	case "SET", "RESET":
		s.notePath(sql, nil)
		server.deferred.noteSet(s.link.Deferred, sql)
	default:
		if verb, _, _ := strings.Cut(command, " "); verb == "ALTER" || verb == "DROP" || verb == "CREATE" {
			s.noteSchemaChange()
		}
	}
}

func (s *Session) noteSchemaChange() {
	s.server.changedDDL = true
	s.connector.schemaChanged()
}

// mentions reports whether sql holds one of the lower-case words, anywhere.
func mentions(sql string, words ...string) bool {
	lower := strings.ToLower(sql)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(lower, word) })
}

// shiftsScope reports whether sql may change the scope under a plain SELECT tag.
func shiftsScope(sql string) bool { return mentions(sql, "set_config") || selectsIntoTemp(sql) }

func selectsIntoTemp(sql string) bool {
	return mentions(sql, "into temp", "into local temp", "into pg_temp.") && script.Keyword(sql) != "insert"
}

// noteShift is noteCommand for a statement that shiftsScope.
func (s *Session) noteShift(sql string, args []any) {
	if selectsIntoTemp(sql) {
		s.noteTable(sql)
	}
	s.notePath(sql, args)
}

// shifted returns a new hash if the statement may set one of scopeSettings.
func shifted(hash uint64, sql string, args []any) uint64 {
	keyword := script.Keyword(sql)
	byOtherName := keyword == "reset" || keyword == "discard" || (keyword == "set" || keyword == "do") && mentions(sql, "zone", "schema", "names")
	if !byOtherName && !namesSetting(sql, args, scopeSettings...) {
		return hash
	}
	hash = maphash.String(scopeSeed, fmt.Sprint(hash, sql))
	for _, arg := range args {
		hash = maphash.String(scopeSeed, fmt.Sprint(hash, unwrapArgument(arg)))
	}
	return hash
}

func namesSetting(sql string, args []any, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return mentions(sql, strings.ToLower(name)) || slices.ContainsFunc(args, func(arg any) bool {
			text, _ := unwrapArgument(arg).(string)
			return strings.EqualFold(text, name)
		})
	})
}

// noteTable allows for a new table hiding another of its name, or replacing a
// temporary one that went without a DROP. The same text makes the same table,
// so a loop that repeats it keeps its statements.
func (s *Session) noteTable(sql string) {
	const remembered = 16
	local, hash := &s.server.scope.local, maphash.String(scopeSeed, sql)
	if strings.Contains(strings.ToLower(sql), "temp") && !slices.Contains(local.seen, hash) {
		local.tables += hash
		local.seen = append(local.seen[max(0, len(local.seen)-remembered):], hash)
	}
}
