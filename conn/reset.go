package conn

import (
	"github.com/pglean/pglean/internal/ident"
)

// A trace is how much a borrower may have left in the session.
type trace uint8

const (
	traceNone trace = iota
	// traceRead is left by pure reads. Other pure reads may follow without a reset.
	traceRead
	traceAny
)

// residue keeps borrowers apart: what the current one leaves becomes a reset
// that is owed before the next one's first statement.
type residue struct {
	touched bool  // the current borrower has sent something
	left    trace // by the current borrower
	owed    trace // by earlier ones

	// A function can PREPARE or LISTEN with no command tag to show it.
	called, calledOwed bool
	sent               bool // the reset that is owed has gone out already
	prepared           bool // SQL's PREPARE was seen, or is likely
}

func (r *residue) leave(pure bool) {
	if pure {
		r.left = max(r.left, traceRead)
	} else {
		r.left = traceAny
	}
}

func (r *residue) due(pure bool) bool {
	return !r.sent && (r.owed == traceAny || r.owed == traceRead && !pure)
}

func (r *residue) paid() { r.owed, r.calledOwed, r.sent = traceNone, false, false }

// handOver ends a borrower's turn and reports whether a reset is owed.
func (r *residue) handOver(fullReset bool) bool {
	if fullReset || r.called {
		r.owed = max(r.owed, r.left)
	}
	r.calledOwed = r.calledOwed || r.called
	r.prepared = r.prepared && fullReset
	r.touched, r.left, r.called = false, traceNone, false
	return r.owed != traceNone
}

// fullReset is DISCARD ALL less what would empty the statement cache. RESET
// ALL comes early to lift a borrower's statement_timeout.
var fullReset = []*control{&resetAuthorization, &resetAll, &closeAll, &unlistenAll, &unlockAll, &discardTemp, &discardSequences}

// mayHideState reports whether the reset after req should look for what a
// function can leave. Looking costs the server as much as the rest of the reset,
// and more with a full cache. So a function that the text does not name, as
// behind a trigger, is tried on the first run, and from then on if any was caught.
func (s *Session) mayHideState(req *Request) bool {
	cache := &s.server.statements
	return req.statement.calls || s.connector.sawPrepare.Load() || !req.reused && cache.lru.Len() < cache.size
}

var plainReadReset, callingReadReset = []*control{&resetAll}, []*control{&resetAuthorization, &resetAll}

// readReset follows a pure read, in case a function is wrongly marked STABLE.
func (st *Statement) readReset() []*control {
	if st.calls {
		return callingReadReset
	}
	return plainReadReset
}

// appendEarlyReset puts the reset behind the Sync of a borrower's last
// statement, which must end its transaction. The server then runs it while
// the answer travels, rather than while the next borrower waits. It has no Sync
// of its own, so a failure still holds that borrower's statement back.
func (s *Session) appendEarlyReset() {
	if !s.connector.config.PoolReset || s.server.pooler || s.server.residue.prepared {
		return
	}
	ahead := s.pipe.staged
	s.appendReset(s.server.residue.called)
	s.pipe.earlyReset, s.pipe.staged = s.pipe.staged.all-ahead.all, ahead
}

func (s *Session) appendReset(called bool) {
	s.appendControl(&beginReset)
	if s.connector.config.PoolReset {
		for _, c := range fullReset {
			s.appendControl(c)
		}
		for i := range s.server.deferred.restore {
			s.appendControl(&s.server.deferred.restore[i])
		}
		if called && !s.server.pooler {
			// Dropping a statement takes its name, and so a round trip. Failing
			// here holds the user's statement back for the rare time it is needed.
			s.appendControl(&failIfAnythingIsLeft)
		}
	} else {
		s.appendControl(&unlistenAll)
	}
	s.appendControl(&commit)
	s.pipe.staged.reset = s.pipe.staged.all
}

// clean pays what is owed now, and drops what SQL's PREPARE made. A transaction
// of the current borrower's that has yet to begin goes on waiting.
func (s *Session) clean() error {
	r := &s.server.residue
	controls, txScope, left, pure := s.tx.controls, s.tx.scope, r.left, s.call.pure
	defer func() { s.tx.controls, s.tx.scope, r.left, s.call.pure = controls, txScope, left, pure }()
	s.tx.controls, s.tx.sent, s.call.pure = nil, 0, false
	if err := s.rollBack(); err != nil {
		return err
	}
	if r.prepared {
		s.server.statements.parsed = 0 // the same block may have run DEALLOCATE ALL
	}
	r.calledOwed, r.prepared = false, false
	if !s.connector.config.PoolReset {
		_, err := s.fetch(false, "")
		return err
	}
	names, err := s.fetch(false, "SELECT name FROM pg_catalog.pg_prepared_statements WHERE from_sql")
	for _, row := range names {
		s.connector.sawPrepare.Store(true)
		if err == nil && len(row) == 1 {
			err = s.command("DEALLOCATE " + ident.Quote(row[0]))
		}
	}
	return err
}

// cleanAfterFailure is clean for a reset that failed.
func (s *Session) cleanAfterFailure() error {
	s.server.residue.prepared = true
	return s.clean()
}
