package conn

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pglean/pglean/internal/clock"
	"github.com/pglean/pglean/internal/ctxerr"
	"github.com/pglean/pglean/sqlstate"
	"github.com/pglean/pglean/wire"
)

const (
	// maxChatter is how many notices in a row count as progress for io_timeout.
	maxChatter = 10_000
	// maxErrors bounds the errors in one answer. Each cancel request can add one.
	maxErrors = 100
	// maxReported bounds the settings that a server can make us remember.
	maxReported, maxReportedSize = 256, 64 << 10
)

// next returns the next message that answers the user's statement. The
// server's error comes back as the error.
func (s *Session) next() (kind byte, body []byte, err error) {
	kind, body, err = s.receive()
	if err == errInterrupted || err == errSilence {
		err = s.abandon(err)
	}
	return kind, body, err
}

// receive is next, but an interrupt or a timeout changes nothing.
func (s *Session) receive() (byte, []byte, error) {
	chatter, quietSince := 0, clock.Never
	for {
		kind, body, err := s.link.Reader.Next()
		switch {
		case err == errInterrupted || err == errSilence:
			return 0, nil, err
		case err != nil:
			return 0, nil, s.lose(s.explain(err))
		case kind == wire.DataRow && s.pipe.ours.all == 0:
			return kind, body, nil
		case kind == wire.ErrorResponse:
			return 0, nil, s.serverError(body)
		}
		passOn, err := s.account(kind, body)
		if err != nil {
			return 0, nil, s.lose(s.explain(err))
		}
		if passOn {
			return kind, body, nil
		}
		if chatter++; chatter >= maxChatter {
			quietSince = min(quietSince, clock.Now())
			if clock.Now() > clock.After(quietSince, time.Duration(s.timeout.Load())) {
				return 0, nil, errSilence
			}
		}
	}
}

// account updates the session by a message, and reports whether it is for the caller.
func (s *Session) account(kind byte, body []byte) (passOn bool, err error) {
	switch kind {
	case wire.ParseComplete, wire.CloseComplete, wire.NotificationResponse:
		return false, nil
	case wire.NoticeResponse:
		return false, s.notice(body)
	case wire.ParameterStatus:
		return false, s.report(body)
	case wire.Authentication, wire.BackendKeyData, wire.NegotiateProtocolVersion:
		return false, wire.OutOfTurn(kind)
	}
	if s.pipe.ours.all > 0 {
		return false, s.accountOurs(kind)
	}
	switch kind {
	case wire.BindComplete:
		s.try.bound = true
	case wire.CommandComplete:
		text, err := wire.DecodeCommandComplete(body)
		if err != nil {
			return false, err
		}
		s.try.tag, s.pipe.mute = parseTag(text), false
		s.noteCommand(s.try.tag.Command)
	case wire.EmptyQueryResponse:
		s.pipe.mute = false
	case wire.ReadyForQuery:
		return true, s.ready(body)
	}
	return true, nil
}

func (s *Session) accountOurs(kind byte) error {
	switch ours := &s.pipe.ours; kind {
	case wire.BindComplete, wire.DataRow:
	case wire.CommandComplete:
		ours.all--
		if ours.reset > 0 {
			if ours.reset--; ours.reset == 0 {
				s.server.residue.paid()
				s.server.scope.justReset = true
			}
		}
	default:
		return wire.OutOfTurn(kind)
	}
	return nil
}

func (s *Session) notice(body []byte) error {
	handle := s.connector.config.OnNotice
	if handle == nil {
		return nil
	}
	notice, err := wire.DecodeError(body)
	if err == nil {
		handle(notice)
	}
	return err
}

func (s *Session) report(body []byte) error {
	name, value, err := wire.DecodeParameterStatus(body)
	if err != nil {
		return err
	}
	params := s.link.Params
	params[string(name)] = string(value)
	if len(params) > maxReported || len(body) > maxReportedSize {
		return fmt.Errorf("%w: too many or too large reported settings", wire.ErrProtocol)
	}
	s.server.scope.reported = reportedScope(params)
	if string(name) == "client_encoding" {
		s.server.scope.foreignEncoding = !slices.Contains([]string{"UTF8", "UNICODE", "SQL_ASCII"}, string(value))
	}
	s.server.scope.roleChanged = !s.connector.dialer.Suits(params)
	return nil
}

func (s *Session) ready(body []byte) error {
	status, err := wire.DecodeReadyForQuery(body)
	if err != nil {
		return err
	}
	if s.pipe.awaiting == 0 || s.pipe.mute {
		return wire.OutOfTurn(wire.ReadyForQuery)
	}
	if s.pipe.awaiting--; s.pipe.awaiting == 0 {
		s.pipe.simple = false
		if n := s.pipe.earlyReset; n > 0 {
			s.pipe.ours, s.pipe.earlyReset, s.server.residue.sent = ours{all: n, reset: n}, 0, true
		}
	}
	s.server.status, s.pipe.errors, s.server.scope.justReset = status, 0, false
	s.server.statements.confirm()
	if status == wire.TxIdle {
		s.noteIdle()
	}
	return nil
}

func (s *Session) serverError(body []byte) error {
	e, err := wire.DecodeError(body)
	if err != nil {
		return s.lose(s.explain(err))
	}
	left := s.pipe.ours
	s.pipe.ours, s.pipe.mute = ours{}, false
	s.server.residue.sent = false
	s.server.statements.allowForSkipped()
	s.server.scope.local.tables.rollBack()
	s.try.oursFailed, s.try.resetFailed = left.all > 0, s.try.resetFailed || left.reset > 0

	// The server sends BindComplete no later than an error that follows it, so
	// its absence proves that the statement never started. A pooler's own fatal
	// errors prove nothing.
	started := s.try.bound || s.pipe.simple && left.all == 0
	if !started && (!e.Fatal() || e.Code == sqlstate.AdminShutdown || e.Code == sqlstate.IdleSessionTimeout) {
		s.try.effect = false
	}
	if e.Fatal() {
		s.pipe.forget() // nothing is left running
		return s.lose(e)
	}
	if left.reset > 0 && !s.pipe.open() {
		s.pipe.unsynced = true // an early reset failed, and the server skips to a Sync
	}
	if s.pipe.errors++; !s.pipe.open() || s.pipe.errors > maxErrors {
		return s.lose(s.explain(wire.OutOfTurn(wire.ErrorResponse)))
	}
	if s.pipe.simple && !started {
		s.pipe.awaiting-- // the simple query is skipped, with its ReadyForQuery
	}
	s.try.refused = true
	return e
}

// expect reads one message of the given kind.
func (s *Session) expect(want byte) ([]byte, error) {
	kind, body, err := s.next()
	if err == nil && kind != want {
		err = s.outOfTurn(kind)
	}
	return body, err
}

func (s *Session) outOfTurn(kind byte) error { return s.lose(s.explain(wire.OutOfTurn(kind))) }

// nextRow returns a row's bytes, or nil once the statement is complete.
func (s *Session) nextRow() ([]byte, error) {
	for copying := false; ; {
		kind, body, err := s.next()
		switch {
		case err != nil:
			return nil, err
		case kind == wire.DataRow:
			return body, nil
		case kind == wire.CommandComplete:
			return nil, nil
		case kind == wire.EmptyQueryResponse:
			s.try.tag = Tag{}
			return nil, nil
		case kind == wire.CopyInResponse:
			return nil, s.refuseCopy()
		case kind == wire.CopyOutResponse && !copying:
			copying = true
		case !copying || kind != wire.CopyData && kind != wire.CopyDone:
			return nil, s.outOfTurn(kind)
		}
	}
}

// abandon stops waiting for the server. Session.leave then starts the recovery.
func (s *Session) abandon(why error) error {
	s.call.abandoned = true
	return s.explain(why)
}

// explain turns what the socket or a decoder said into what the caller is told.
func (s *Session) explain(err error) error {
	switch {
	case s.closed.Load():
		return fmt.Errorf("%w while a statement was running", ErrClosed)
	case err != errInterrupted && err != errSilence:
		return fmt.Errorf("pglean: the connection was lost: %w", err)
	case s.ctx != nil && s.ctx.Err() != nil:
		return ctxerr.Of(s.ctx)
	case err == errInterrupted:
		return context.Canceled
	case s.socket.limit != clock.Never:
		return fmt.Errorf("pglean: %w: the server did not answer in time", ErrTimeout)
	}
	s.timedOut.Store(true)
	return fmt.Errorf("pglean: %w: nothing moved for %v, so the server was told to cancel; for a longer statement raise io_timeout or call SetTimeout (0 is no limit)",
		ErrTimeout, time.Duration(s.timeout.Load()))
}
