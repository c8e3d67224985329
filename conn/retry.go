package conn

import (
	"errors"
	"fmt"
	"time"

	"github.com/pglean/pglean/internal/clock"
	"github.com/pglean/pglean/internal/ctxerr"
	"github.com/pglean/pglean/sqlstate"
	"github.com/pglean/pglean/wire"
)

const (
	maxTries = 4
	// peekAfter is how long a link may sit before we look, without a round
	// trip, whether the server has closed it.
	peekAfter = 100 * time.Microsecond
)

var errWrongRole = errors.New("the server no longer fits target_session_attrs")

// try is the state of one attempt at a call. Its flags are the evidence for
// deciding whether another attempt is safe.
type try struct {
	tag    Tag
	staged staged

	effect    bool // the user's statement was sent and may have run
	spent     bool // part of it ran, or its input or output is used up
	held      bool // it was sent with no Sync, which would commit it
	bound     bool // the server accepted its parameters
	refused   bool // the server answered with an error
	lone      bool // it is one statement, under a Sync of its own
	pipelined bool // other statements were sent behind it
	copying   bool // it is a COPY whose input we end ourselves
	aborting  bool // we provoked the error that is coming
	last      bool // the write that is being made is the borrower's last
	stale     bool // it failed by something cached, which is now dropped

	oursFailed, resetFailed bool
}

// attempt runs exchange, again if it provably had no effect and its obstacle
// can be removed. exchange may return success with an answer still unread.
func (s *Session) attempt(exchange func() error) error {
	if err := s.admit(); err != nil {
		return err
	}
	for tries := 1; ; tries++ {
		s.try = try{}
		err := s.checkLink()
		if err == nil {
			err = exchange()
		}
		if err == nil {
			return nil
		}
		err = s.finish(err)
		if s.call.abandoned || tries == maxTries {
			return s.verdict(err)
		}
		again, failure := s.mend(err)
		if failure != nil {
			return s.verdict(failure)
		}
		if !again {
			return s.verdict(err)
		}
	}
}

// admit refuses a call that must not be sent.
func (s *Session) admit() error {
	switch {
	case s.cause != nil && !s.canReconnect():
		return neverRan{fmt.Errorf("%w by an earlier failure, until Revive: %v", ErrClosed, s.cause)}
	case s.tx.depth.Load() > 0 && s.server.status == wire.TxIdle && len(s.tx.controls) == 0:
		return both(errTxEnded, s.tx.failure) // it would run outside any transaction
	}
	return nil
}

func (s *Session) checkLink() error {
	if s.cause != nil {
		return s.cause
	}
	if s.link.Reader.Buffered() > 0 || s.call.began-s.lastUsed.Load() > clock.Time(peekAfter) && s.link.Pending() {
		if err := s.poll(); err != nil {
			return err
		}
	}
	if err := s.identify(); err != nil {
		return err
	}
	return s.askPath()
}

// launch comes just before the write that can take effect. Preparing and
// encoding take time, so the caller may have left by now.
func (s *Session) launch() error {
	if s.cancelled() {
		return ctxerr.Of(s.ctx)
	}
	s.try.effect = true
	return nil
}

// canReconnect reports whether a new link would serve the borrower as well.
func (s *Session) canReconnect() bool {
	return s.connector.redial != nil && !s.server.residue.touched && !s.closed.Load()
}

// mend removes what made an attempt fail, if another attempt is safe.
func (s *Session) mend(err error) (again bool, failure error) {
	code, t := sqlstate.Of(err), s.try
	harmless := !t.spent && (!t.effect || s.call.pure)
	undone := !t.spent && t.tag == Tag{} || t.pipelined && s.call.wasIdle // by the server's error
	if s.cause == nil {
		switch {
		case t.resetFailed:
			// A second failure would say that the session is beyond cleaning.
			if failure = s.finish(s.cleanAfterFailure()); failure == nil || s.call.abandoned {
				return failure == nil, failure
			}
			_ = s.lose(failure)
		case code == sqlstate.ReadOnlySQLTransaction && s.server.scope.roleChanged && undone && s.canReconnect():
			harmless = true
			_ = s.lose(errWrongRole)
		case code == sqlstate.ActiveSQLTransaction && len(s.link.Deferred) > 0 && !s.call.lasting && s.server.status == wire.TxIdle && t.lone && !t.spent:
			s.call.lasting = true
			return true, nil
		case t.oursFailed && code == sqlstate.InvalidSQLStatementName && harmless:
			s.server.statements.forgetAll()
			return s.restart()
		case t.stale && !t.refused && !t.spent:
			return true, nil
		case t.stale:
			return s.restart()
		default:
			return false, nil
		}
	}
	if !harmless || !s.canReconnect() || errors.Is(err, wire.ErrProtocol) {
		return false, nil
	}
	if s.orphan != nil {
		go stopOrphan(s.orphan) // the next attempt may need its locks
	}
	s.orphan, s.tx.sent = nil, 0
	if failure = s.connector.redial(s.ctx, s.cause, s.dial); failure != nil {
		s.try.effect = false
	}
	return failure == nil, failure
}

// restart undoes a failed attempt. It cannot if that would undo earlier calls.
func (s *Session) restart() (again bool, failure error) {
	if !s.call.wasIdle {
		return false, nil
	}
	s.tx.sent = 0
	failure = s.rollBack()
	return failure == nil, failure
}

func (s *Session) rollBack() error {
	if s.try.resetFailed && s.pipe.ours.all > 0 {
		// An early reset followed the one that failed, and will have failed too.
		if err := s.command(""); s.cause != nil || s.call.abandoned {
			return err
		}
	}
	if s.server.status == wire.TxIdle {
		return nil
	}
	return s.command("ROLLBACK")
}

// suggestsStale reports whether an error that came before a cached statement
// was bound can be the cache's fault.
func suggestsStale(e *wire.Error) bool {
	return sqlstate.Is(e, sqlstate.FeatureNotSupported, sqlstate.InvalidSQLStatementName, sqlstate.ProtocolViolation,
		sqlstate.InternalError, sqlstate.SyntaxErrorOrAccessRuleViolation, sqlstate.DataException)
}

// verdict adds to a call's error what the caller must know of its outcome.
func (s *Session) verdict(err error) error {
	t, managed := &s.try, s.tx.depth.Load() > 0
	unanswered := s.call.abandoned || s.cause != nil
	unknown := unanswered && t.effect && !t.refused && !s.call.pure && (!managed || s.call.committing)
	if unknown {
		err = fmt.Errorf("%w (%w)", err, unknownOutcome{})
	}
	if managed {
		s.tx.note(err, unanswered, s.server.status)
	}
	switch code := sqlstate.Of(err); {
	case unknown:
	case s.cause != nil && !t.effect && !t.spent:
		return neverRan{err}
	case s.server.pooler && s.server.statements.named && (code == sqlstate.DuplicatePreparedStatement || code == sqlstate.InvalidSQLStatementName):
		return fmt.Errorf("%w; behind this pooler, leave statement_cache out or set it to 0", err)
	}
	return err
}

// unknownOutcome is ErrOutcomeUnknown, worded to follow the error it qualifies.
type unknownOutcome struct{}

func (unknownOutcome) Error() string { return "the outcome is unknown: a write may have taken effect" }
func (unknownOutcome) Unwrap() error { return ErrOutcomeUnknown }

// checkRole tells a pool to move on from a server that was demoted or promoted.
func (s *Session) checkRole() error {
	if s.server.scope.roleChanged {
		return errWrongRole
	}
	return nil
}
