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

	tables tempTables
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
	return reported + s.tx.scope + scope.local.searchPath + scope.local.tables.scope()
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

// shifted returns a new hash if the statement may set one of scopeSettings.
func shifted(hash uint64, sql string, args []any) uint64 {
	var unnamed bool
	switch script.Keyword(sql) {
	case "reset", "discard":
		unnamed = true
	case "set", "do":
		unnamed = mentions(sql, "zone", "schema", "names")
	case "commit", "end", "rollback", "abort":
		unnamed = hash != 0 // it may undo what the hash stands for
	}
	if !unnamed && !namesSetting(sql, args, scopeSettings...) {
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
