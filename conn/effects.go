package conn

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/pglean/pglean/internal/script"
)

// What a statement does to the session shows partly in its text and partly in
// its command tag. The caches learn of it here.

// mentions reports whether sql holds one of the lower-case words, anywhere.
func mentions(sql string, words ...string) bool {
	lower := strings.ToLower(sql)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(lower, word) })
}

func mentionsDDL(sql string) bool { return mentions(sql, "alter", "drop", "create") }

// shiftsScope reports whether sql may change the scope although it isDML.
func shiftsScope(sql string) bool { return mentions(sql, "set_config") || selectsIntoTemp(sql) }

func selectsIntoTemp(sql string) bool {
	return mentions(sql, "into temp", "into local temp", "into pg_temp.") && script.Keyword(sql) != "insert"
}

// noteText learns from a statement that is about to run.
func (s *Session) noteText(sql string, args []any) {
	tables := &s.server.scope.local.tables
	switch script.Keyword(sql) {
	case "create":
		// Even a new table counts: it can hide another of its name, which the
		// server does not notice.
		if !tables.noteCreate(sql) && mentions(sql, "table") {
			s.noteSchemaChange()
		}
	case "do":
		if mentionsDDL(sql) {
			s.noteSchemaChange()
		}
		if mentions(sql, "temp") {
			tables.loseTrack()
		}
		s.noteSetting(sql, args)
	case "set", "reset", "discard":
		s.noteSetting(sql, args)
	case "rollback":
		if s.tx.scope != 0 {
			s.tx.scope = rand.Uint64() // the program's own ROLLBACK TO may undo Settings
		}
	default:
		if !shiftsScope(sql) {
			break
		}
		if selectsIntoTemp(sql) {
			tables.noteCreate(sql)
		}
		s.noteSetting(sql, args)
	}
}

// noteTexts is noteText for a simple query, whose statements may not all run.
func (s *Session) noteTexts(sql string) {
	tables := &s.server.scope.local.tables
	before := tables.scope()
	if !script.Multiple(sql) {
		s.noteText(sql, nil)
		return
	}
	statements, _ := script.Split(sql, s.standardStrings()) // the server refuses a malformed text whole
	for _, statement := range statements {
		s.noteText(statement.SQL, nil)
	}
	if tables.scope() != before || before != 0 && mentions(sql, "temp") {
		tables.loseTrack()
	}
}

func (s *Session) noteSetting(sql string, args []any) {
	if s.tx.scope != 0 {
		s.tx.scope = shifted(s.tx.scope, sql, args) // it may override the Settings
	}
	s.notePath(sql, args)
}

// noteCommand learns from the tag of a statement that has run.
func (s *Session) noteCommand(command string) {
	server, local := &s.server, &s.server.scope.local
	switch command {
	case "INSERT", "UPDATE", "DELETE", "BEGIN", "CREATE INDEX", "CREATE TABLE", "CREATE TABLE AS":
	case "SELECT":
		if s.call.pure {
			s.finishedReads++
		}
	case "COMMIT":
		local.undoPath()
		local.tables.commit()
	case "ROLLBACK":
		s.tx.failure, s.tx.doomed = nil, false
		local.undoPath()
		local.tables.rollBack()
		if server.changedDDL {
			s.connector.schemaChanged() // a savepoint may have taken it back
		}
	case "LISTEN":
		server.residue.called = true
	case "DO", "PREPARE":
		server.residue.called, server.residue.prepared = true, true
	case "DISCARD TEMP":
		local.tables.drop()
	case "DEALLOCATE ALL", "DISCARD ALL":
		server.statements.forgetAll()
		local.tables.drop()
	case "SET", "RESET":
		server.deferred.noteSet(s.link.Deferred, s.call.sql)
	default:
		if verb, _, _ := strings.Cut(command, " "); verb == "ALTER" || verb == "DROP" || verb == "CREATE" {
			s.noteSchemaChange()
			local.tables.drop()
		}
	}
}

// noteIdle learns that no transaction is open.
func (s *Session) noteIdle() {
	server, local := &s.server, &s.server.scope.local
	server.deferred.inForce = false
	if s.tx.sent == len(s.tx.controls) { // or else the transaction has yet to begin
		s.tx.scope = 0
	}
	local.undoPath()
	local.tables.commit()
	local.pathInTx, local.tables.inTx, local.tables.vague = false, false, false
	if server.changedDDL {
		// Other sessions can see the change only now.
		server.changedDDL = false
		s.connector.schemaChanged()
	}
}

func (s *Session) noteSchemaChange() {
	s.server.changedDDL = true
	s.connector.schemaChanged()
}
