package conn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/pglean/pglean/wire"
)

// txState is the session's side of the transactions that Tx manages.
type txState struct {
	depth atomic.Int32 // open Tx handles

	controls []control // BEGIN and its like, waiting for a statement to travel with
	sent     int       // of controls, by the current call
	departed uint64    // counts the calls that took controls along

	scope      uint64 // of the Settings in force or waiting to be
	savepoints uint64
	failure    error // the first since the last rollback
	// doomed is set when a caller left without its answer. The statement may
	// have succeeded, and must not be committed behind its error.
	doomed bool
}

func (t *txState) dropSentControls() {
	if t.sent > 0 {
		t.controls, t.sent = slices.Delete(t.controls, 0, t.sent), 0
		t.departed++
	}
}

func (t *txState) note(err error, unanswered bool, status byte) {
	if t.failure == nil && (unanswered || status != wire.TxOpen && len(t.controls) == t.sent) {
		t.failure = err
	}
	t.doomed = t.doomed || unanswered
}

func (t *txState) clear() {
	t.depth.Store(0)
	t.controls, t.sent, t.scope, t.failure, t.doomed = nil, 0, 0, nil, false
}

// A Tx is a handle on a transaction or a savepoint. It gives [ErrClosed] once
// its callback has returned.
type Tx struct {
	conn        Conn
	savepoint   string // "" for the outermost
	committed   bool
	hasSettings bool
	alone       bool   // the whole of its lease
	outerScope  uint64 // what txState.scope goes back to if it is undone

	// While txState.departed has not moved, the controls from controlsAt on are
	// this Tx's and the server has not heard of it.
	departed   uint64
	controlsAt int
}

// Exec is [Conn.Exec] in the transaction.
func (tx *Tx) Exec(ctx context.Context, sql string, args ...any) (Tag, error) {
	return tx.conn.Query(ctx, nil, sql, args...)
}

// Query is [Conn.Query] in the transaction.
func (tx *Tx) Query(ctx context.Context, rows Receiver, sql string, args ...any) (Tag, error) {
	return tx.conn.Query(ctx, rows, sql, args...)
}

// Use calls fn with the transaction's connection.
func (tx *Tx) Use(_ context.Context, fn func(*Conn) error) error { return fn(&tx.conn) }

// Tx runs fn in a savepoint: an error or a panic undoes only fn's work.
func (tx *Tx) Tx(ctx context.Context, fn func(*Tx) error) error { return tx.conn.Tx(ctx, fn) }

// Begin opens a transaction, or inside one a savepoint, that the caller must
// end with [Commit] or [Rollback]. It is for adapters; programs use [Conn.Tx].
func Begin(ctx context.Context, c *Conn, options TxOptions) (*Tx, error) {
	opening, err := options.begin()
	if err != nil {
		return nil, err
	}
	tx := &Tx{conn: Conn{s: c.s, lease: c.lease}}
	open := func(s *Session) error { return s.begin(tx, opening, options) }
	if !c.s.connector.Observed(ctx) {
		err = c.hold(ctx, opening.sql, open)
	} else {
		op := Operation{Kind: KindBegin, SQL: opening.sql}
		if c.s.tx.depth.Load() > 0 {
			op.SQL = "SAVEPOINT"
		}
		err = c.observe(ctx, op, func(ctx context.Context) error { return c.hold(ctx, op.SQL, open) })
	}
	if err != nil {
		return nil, err
	}
	return tx, nil
}

func (c *Conn) observe(ctx context.Context, op Operation, run func(context.Context) error) error {
	_, err := c.s.connector.Observe(ctx, op, func(ctx context.Context) (Tag, error) { return Tag{Command: op.SQL}, run(ctx) })
	return err
}

func (s *Session) begin(tx *Tx, opening control, options TxOptions) error {
	if err := s.admit(); err != nil {
		return err
	}
	t := &s.tx
	if s.inTransaction() {
		if opening.sql != begin.sql || options.Retries > 0 {
			return errors.New("pglean: inside a transaction Tx makes a savepoint, which takes no option but Settings")
		}
		if err := s.txFailure(); err != nil {
			return err
		}
		t.savepoints++
		tx.savepoint = `"pglean_` + strconv.FormatUint(t.savepoints, 10) + `"`
		opening = control{sql: "SAVEPOINT " + tx.savepoint}
	} else {
		t.failure, t.doomed = nil, false
	}
	tx.departed, tx.controlsAt, tx.outerScope = t.departed, len(t.controls), t.scope
	t.controls = append(t.controls, opening)
	if tx.hasSettings = len(options.Settings) > 0; tx.hasSettings {
		for _, name := range slices.Sorted(maps.Keys(options.Settings)) {
			t.controls = append(t.controls, setConfig(name, options.Settings[name], true))
			t.scope = withSetting(t.scope, name, options.Settings[name])
		}
	}
	t.depth.Add(1)
	return nil
}

// txFailure returns why the open transaction cannot commit, or nil.
func (s *Session) txFailure() error {
	switch {
	case !s.tx.doomed && s.server.status != wire.TxFailed:
		return nil
	case s.tx.failure == nil:
		return ErrRolledBack
	case errors.Is(s.tx.failure, ErrOutcomeUnknown):
		return s.tx.failure // a batch carried the COMMIT
	}
	return fmt.Errorf("%w: %w", ErrRolledBack, s.tx.failure)
}

// withdraw takes back a Tx that the server never heard of.
func (s *Session) withdraw(tx *Tx) bool {
	if tx.departed != s.tx.departed {
		return false
	}
	s.tx.controls = s.tx.controls[:min(tx.controlsAt, len(s.tx.controls))]
	s.tx.scope = tx.outerScope
	return true
}

func (tx *Tx) end() {
	if c := &tx.conn; !c.ended.Swap(true) && c.lease == c.s.state.Load()&leaseMask {
		c.s.tx.depth.Add(-1)
	}
}

// Commit commits what [Begin] opened. If that fails, it is rolled back.
func Commit(ctx context.Context, tx *Tx) error {
	if tx.committed {
		return nil
	}
	defer Rollback(ctx, tx)
	c := &tx.conn
	if !c.s.connector.Observed(ctx) {
		return c.hold(ctx, commit.sql, tx.commit)
	}
	op := Operation{Kind: KindCommit, SQL: commit.sql}
	if tx.savepoint != "" {
		op.SQL = "RELEASE SAVEPOINT"
	}
	return c.observe(ctx, op, func(ctx context.Context) error { return c.hold(ctx, op.SQL, tx.commit) })
}

func (tx *Tx) commit(s *Session) error {
	if err := s.txFailure(); err != nil {
		return err
	}
	if tx.hasSettings && tx.savepoint != "" || !s.withdraw(tx) { // a savepoint's settings outlast it
		if tx.savepoint != "" {
			if err := s.admit(); err != nil {
				return err
			}
			s.tx.controls = append(s.tx.controls, control{sql: "RELEASE SAVEPOINT " + tx.savepoint})
		} else if err := s.sendCommit(tx); err != nil {
			return err
		}
	}
	tx.committed = true
	tx.end()
	return nil
}

func (s *Session) sendCommit(tx *Tx) error {
	s.tx.controls = s.tx.controls[:0] // releases, which COMMIT implies
	s.call.committing = true
	err := s.attempt(func() error {
		s.try.effect, s.try.last = true, tx.alone
		return s.command(commit.sql)
	})
	if err == nil && s.try.tag.Command != "COMMIT" {
		err = ErrRolledBack
	}
	if s.cause == nil && !s.call.abandoned && s.server.status == wire.TxIdle {
		tx.end()
	}
	return err
}

// Rollback undoes what [Begin] opened, unless it has ended. If ctx is done, the
// work goes on in the background, ahead of any later statement. If it cannot
// be done, the connection is closed, which rolls back too.
func Rollback(ctx context.Context, tx *Tx) {
	c := &tx.conn
	if c.ended.Load() {
		return
	}
	defer tx.rollback(ctx) // even if the Observer does not call run
	op := Operation{Kind: KindRollback, SQL: "ROLLBACK"}
	if tx.savepoint != "" {
		op.SQL = "ROLLBACK TO SAVEPOINT"
	}
	_ = c.observe(ctx, op, func(ctx context.Context) error {
		tx.rollback(ctx)
		return nil
	})
}

func (tx *Tx) rollback(ctx context.Context) {
	tx.conn.undoInBackground(ctx, tx.end, func(s *Session) {
		s.chore(0, func() error { return s.undo(tx) })
		if tx.savepoint == "" {
			s.tx.controls, s.tx.failure, s.tx.doomed = s.tx.controls[:0], nil, false
		}
	})
}

// undoInBackground runs undo before any later call, and waits for it for as
// long as ctx lasts. end is called before any other call can start.
func (c *Conn) undoInBackground(ctx context.Context, end func(), undo func(*Session)) {
	s := c.s
	s.mu.Lock()
	state := s.state.Load()
	usable := s.usableLocked(c, state)
	end()
	if !usable || state&flagBusy != 0 {
		s.mu.Unlock()
		if usable {
			s.Close() // a statement was left running on another goroutine
		}
		return
	}
	done := s.laterLocked(func() {
		defer s.limitAfter(ctx)()
		undo(s)
	})
	s.mu.Unlock()
	select {
	case <-done:
	case <-ctx.Done():
	}
}

func (s *Session) undo(tx *Tx) error {
	if s.withdraw(tx) {
		return nil
	}
	s.tx.controls = s.tx.controls[:0]
	if tx.savepoint == "" || s.server.status == wire.TxIdle {
		return s.rollBack()
	}
	s.tx.scope = tx.outerScope
	err := s.command("ROLLBACK TO SAVEPOINT " + tx.savepoint + "; RELEASE SAVEPOINT " + tx.savepoint)
	if s.try.refused {
		return nil // the savepoint was never made, and the outer transaction stays failed
	}
	return err
}
