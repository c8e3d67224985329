package conn

import (
	"context"
	"errors"
	"time"

	"github.com/pglean/pglean/internal/clock"
	"github.com/pglean/pglean/sqlstate"
	"github.com/pglean/pglean/types"
	"github.com/pglean/pglean/wire"
)

const (
	// MaxGroupedBytes bounds the rows held for one read of a group.
	MaxGroupedBytes = 256 << 10
	// maxGroupedBind bounds its arguments, and what it keeps for reuse.
	maxGroupedBind = 8 << 10
)

// A Read is one caller's pure read in a group. Its caller encodes and decodes
// it, so that no user's code runs on the goroutine that serves the others.
type Read struct {
	Outcome Outcome

	statement *Statement
	bind      []byte
	rows      heldRows
	tag       Tag
	err       error
}

// An Outcome is what became of a [Read].
type Outcome uint8

// The outcomes.
const (
	// Skipped did not get its turn, and can join another group.
	Skipped Outcome = iota
	// Answered has its rows or its own error.
	Answered
	// Alone should run again by itself.
	Alone
	// TooLarge is Alone because it passed MaxGroupedBytes.
	TooLarge
)

// Encode readies r to run st, and reports whether it can join a group. If not,
// running it alone gives the error.
func (r *Read) Encode(st *Statement, req *Request) bool {
	var err error
	r.statement = st
	r.bind, err = st.appendBind(r.bind[:0], req.Args, req.Rows, 0)
	return err == nil && len(r.bind) <= maxGroupedBind
}

// Decode gives an Answered read's rows to rows. ok is false if a type has
// changed, so that the read must run again alone.
func (r *Read) Decode(rows Receiver) (tag Tag, ok bool, err error) {
	if err = r.err; err == nil && rows != nil {
		if err = r.rows.replay(rows); err == nil {
			err = rows.End()
		}
	}
	if err != nil {
		return Tag{}, !errors.Is(err, types.ErrStale), err
	}
	return r.tag, true, nil
}

// Like reports whether other was encoded by the same description.
func (r *Read) Like(other *Read) bool { return r.statement == other.statement }

// Bytes returns the size of r's rows.
func (r *Read) Bytes() int { return len(r.rows) }

// Clear readies r for another caller.
func (r *Read) Clear() {
	*r = Read{bind: reusable(r.bind), rows: reusable(r.rows)}
}

func reusable(buf []byte) []byte {
	if cap(buf) > maxGroupedBind {
		return nil
	}
	return buf[:0]
}

// CanRun reports whether r's encoding fits a statement prepared on s, which
// must be unlent.
func (s *Session) CanRun(r *Read) bool {
	s.mu.Lock() // a Sweep can start at any time
	defer s.mu.Unlock()
	if s.state.Load()&flagBackground != 0 || s.cause != nil || s.server.pooler || r.statement.name == "" {
		return false
	}
	s.call.began = s.lastUsed.Load()
	own := s.cached(statementKey{sql: r.statement.key.sql, scope: s.currentScope()})
	return own != nil && own.schema == r.statement.schema && own.name == r.statement.name && own.signature == r.statement.signature
}

// RunGroup runs reads in one round trip, each in a transaction of its own, and
// sets their outcomes. If they take longer than bound it reports a stall and
// leaves the session recovering; [Session.Finished] then tells who stalled.
func (s *Session) RunGroup(reads []*Read, bound time.Duration) (stalled bool) {
	for _, r := range reads {
		r.Outcome, r.rows, r.err = Alone, r.rows[:0], nil
	}
	if s.enter(context.Background(), nil, "") != nil {
		return false
	}
	defer s.leave()
	s.call.pure, s.try, s.finishedReads = true, try{pipelined: true}, 0
	s.socket.setLimit(clock.After(s.call.began, bound))
	defer s.socket.setLimit(clock.Never)

	err := s.checkLink()
	if err == nil {
		err = s.sendGroup(reads)
	}
	if err == nil {
		err = s.readGroup(reads)
	}
	if _ = s.finish(err); sqlstate.Of(err) == sqlstate.InvalidSQLStatementName {
		s.server.statements.forgetAll()
	}
	return s.call.abandoned
}

// sendGroup chains the transactions under one Sync, which the server answers
// with one send where a Sync each would cost it one per read.
func (s *Session) sendGroup(reads []*Read) error {
	if err := s.start(); err != nil {
		return err
	}
	s.appendControl(&begin)
	for i, r := range reads {
		s.pipe.out = wire.AppendExecute(append(s.pipe.out, r.bind...))
		s.appendTrailer(r.statement.readReset()...)
		if i < len(reads)-1 {
			s.appendTrailer(&commitAndChain)
		} else {
			s.appendTrailer(&commit)
		}
	}
	return s.sync()
}

func (s *Session) readGroup(reads []*Read) error {
	var committing *Read // complete, but its COMMIT is not yet confirmed
	for i, r := range reads {
		_, err := s.expect(wire.BindComplete)
		if committing != nil && (err == nil || s.try.refused && !s.try.oursFailed) {
			committing.Outcome = Answered
		}
		bound := err == nil
		if bound {
			err = s.holdRows(r)
		}
		if err != nil {
			s.failGroup(reads[i:], bound, err)
			return err
		}
		if committing = r; r.Outcome == TooLarge {
			committing = nil
		}
		s.pipe.ours.all = len(r.statement.readReset()) + 1
	}
	err := s.finish(nil)
	if err == nil && committing != nil {
		committing.Outcome = Answered
	}
	return err
}

func (s *Session) holdRows(r *Read) error {
	for {
		body, err := s.nextRow()
		if body == nil {
			r.tag = s.try.tag
			return err
		}
		if len(r.rows)+len(body) > MaxGroupedBytes {
			r.Outcome = TooLarge
		}
		if r.Outcome != TooLarge {
			r.rows = r.rows.add(body)
		}
	}
}

// failGroup sorts out the reads from the one that was stopped on.
func (s *Session) failGroup(rest []*Read, bound bool, err error) {
	if !s.try.refused {
		return // a stall or a lost link
	}
	if bound { // otherwise a cache may be at fault, which running alone mends
		rest[0].Outcome, rest[0].err = Answered, err
	}
	for _, r := range rest[1:] {
		r.Outcome = Skipped
	}
}

// Finished returns how many reads of the last group ran to their end. Ask it
// after Settle.
func (s *Session) Finished() int { return s.finishedReads }
