package conn

import (
	"slices"

	"github.com/pglean/pglean/wire"
)

// A control is a statement of our own that travels with the user's.
type control struct {
	sql  string
	args []string
	// A control that runs often is prepared, under name; bit stands for it in
	// statements.parsed.
	name string
	bit  uint32
}

func frequent(number uint8, sql string) control {
	return control{sql: sql, name: "pglean_" + string('a'+rune(number)), bit: 1 << number}
}

var (
	// The reset's own transaction keeps it from being undone by a later error.
	// Its isolation level keeps a borrower's default from blocking it.
	beginReset           = frequent(0, "BEGIN ISOLATION LEVEL READ COMMITTED")
	resetAuthorization   = frequent(1, "SET SESSION AUTHORIZATION DEFAULT")
	resetAll             = frequent(3, "RESET ALL")
	closeAll             = frequent(4, "CLOSE ALL")
	unlistenAll          = frequent(5, "UNLISTEN *")
	unlockAll            = frequent(6, "SELECT pg_catalog.pg_advisory_unlock_all()")
	discardTemp          = frequent(7, "DISCARD TEMP")
	discardSequences     = frequent(8, "DISCARD SEQUENCES")
	commit               = frequent(9, "COMMIT")
	begin                = frequent(10, "BEGIN")
	commitAndChain       = frequent(11, "COMMIT AND CHAIN")
	failIfAnythingIsLeft = frequent(2, "SELECT 1 / (pg_catalog.count(*) = 0)::int AS no_sql_prepare_is_left FROM pg_catalog.pg_prepared_statements WHERE from_sql")
)

func setConfig(name, value string, local bool) control {
	if local {
		return control{sql: "SELECT pg_catalog.set_config($1, $2, true)", args: []string{name, value}}
	}
	return control{sql: "SELECT pg_catalog.set_config($1, $2, false)", args: []string{name, value}}
}

// staged is what a write will have done once it is sent. Until then a failed
// encoder can throw the write away.
type staged struct {
	preamble bool
	deferred bool
	parsing  uint32
	closed   int // of statements.closing
}

// start begins a write with everything that must reach the server ahead of
// the user's next statement. None of it costs a round trip.
func (s *Session) start() error { return s.startWith(false) }

// startWith is start. A write with lasting settings must also take them back.
func (s *Session) startWith(lasting bool) error {
	if err := s.reuseBuffer(); err != nil {
		return err
	}
	s.try.staged.preamble = true
	s.appendCloses()
	if s.server.residue.due(s.call.pure) {
		s.appendReset(s.server.residue.calledOwed)
	}
	controls := s.tx.controls[s.tx.sent:]
	if len(controls) > 0 && s.server.status == wire.TxIdle {
		s.appendControl(&controls[0]) // BEGIN
		controls = controls[1:]
	}
	s.appendDeferred(lasting)
	for i := range controls {
		s.appendControl(&controls[i])
	}
	return nil
}

// appendCloses closes the statements evicted since it was last called. It must
// come before any Parse, which may use one of their names again.
func (s *Session) appendCloses() {
	closing := s.server.statements.closing
	for _, name := range closing[s.try.staged.closed:] {
		s.pipe.out = wire.AppendClose(s.pipe.out, name)
	}
	s.try.staged.closed = len(closing)
}

func (s *Session) appendControl(c *control) {
	out, name := s.pipe.out, c.name
	switch cache := &s.server.statements; {
	case name == "" || !cache.named || s.server.pooler:
		name = ""
		out = wire.AppendParse(out, name, c.sql, nil)
	case (cache.parsed|s.try.staged.parsing)&c.bit == 0:
		s.try.staged.parsing |= c.bit
		out = wire.AppendParse(wire.AppendClose(out, name), name, c.sql, nil)
	}
	s.pipe.out = wire.AppendExecute(wire.AppendBindText(out, name, c.args...))
	s.pipe.staged.all++
}

// appendTrailer appends controls behind the user's statement, and returns how
// many. The reader must expect them once that statement is complete.
func (s *Session) appendTrailer(controls ...*control) int {
	for _, c := range controls {
		s.appendControl(c)
	}
	s.pipe.staged.all -= len(controls)
	return len(controls)
}

func (s *Session) commitStaged() {
	staged := s.try.staged
	s.try.staged.parsing, s.try.staged.closed = 0, 0
	s.server.statements.parsing |= staged.parsing
	s.server.deferred.inForce = s.server.deferred.inForce || staged.deferred
	if staged.preamble {
		cache := &s.server.statements
		cache.closed = append(cache.closed, cache.closing[:staged.closed]...)
		cache.closing = slices.Delete(cache.closing, 0, staged.closed)
		s.tx.sent = len(s.tx.controls)
		s.server.residue.leave(s.call.pure)
		s.state.And(^uint64(flagDirty))
	}
}
