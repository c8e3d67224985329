package model

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
)

var errGaveUp = errors.New("the program gave up")

// A run takes a program through the client and the model, side by side.
type run struct {
	model
	t      *testing.T
	admin  *pglean.Conn
	lone   *pglean.Conn // nil if the program runs on a pool
	cancel func()       // of the current call, for c.hang's notice
}

func (r *run) onPool() bool { return r.lone == nil && !r.lent }

// handBack starts the next borrower clean.
func (r *run) handBack() {
	if r.onPool() {
		r.resetSession()
		r.prepared, r.touched = false, false
	}
}

func (r *run) steps(q pglean.Querier, steps []step) {
	for _, s := range steps {
		for range max(s.times, 1) {
			r.step(q, s)
			r.handBack()
		}
	}
}

func (r *run) step(q pglean.Querier, s step) {
	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	r.cancel = cancel
	switch s.kind {
	case "statement":
		if !r.mayBeStale(s.stmt) {
			r.call(q, []statement{s.stmt}, func() ([]any, error) { return query(ctx, q, s.stmt) })
		}
	case "discard all":
		if r.depth == 0 {
			r.call(q, []statement{discardAll}, func() ([]any, error) { return query(ctx, q, discardAll) })
		}
	case "batch":
		r.batch(q, s.body, func(b *pglean.Batch) error { return b.Run(ctx, q) })
	case "joined", "script":
		r.text(ctx, q, s)
	case "copy":
		r.call(q, []statement{s.stmt}, func() ([]any, error) {
			return nil, check.Err(pglean.CopyFrom(ctx, q, "c.ledger", slices.Values([][]any{s.stmt.args}), "n"))
		})
	case "cancel before":
		cancel()
		expect(s.kind, check.Err(query(ctx, q, s.stmt)), cancelled)
	case "cancel soon": // wherever it lands, the next borrower must not notice
		if r.onPool() && s.stmt.row != nil {
			defer time.AfterFunc(50*time.Microsecond, cancel).Stop()
			_, err := query(ctx, q, s.stmt)
			expect(s.kind, err, when(err != nil, cancelled))
		}
	case "use":
		expect(s.kind, q.Use(ctx, func(c *pglean.Conn) error { r.borrow(func() { r.steps(c, s.body) }); return nil }), "")
	case "tx":
		r.transaction(ctx, q, s)
	case "begin":
		r.rawTransaction(ctx, q, s)
	default:
		r.event(s.kind)
	}
}

func (r *run) event(kind string) {
	switch {
	case kind == "pause":
		time.Sleep(45 * time.Millisecond) // lets the idle sweep come, though nothing depends on it
	case kind == "alter elsewhere" && !r.started: // or it might wait for a lock
		r.typeOfShape, r.reshaped = map[string]string{"bigint": "text", "text": "bigint"}[r.typeOfShape], true
		check.Exec(r.t, r.admin, "alter table c.shape alter v type "+r.typeOfShape+" using v::"+r.typeOfShape)
	case kind == "kill" && r.lone == nil && !r.touched:
		check.KillOthers(r.t, r.admin)
	case kind == "kill" && r.lone != nil && r.depth == 0:
		check.KillOthers(r.t, r.admin)
		check.Eventually(r.t, "the connection is lost", func() bool { return r.lone.Ping(r.t.Context()) != nil })
		expect("Revive", r.lone.Revive(r.t.Context()), "")
		discardAll.effect(r)
	}
}

// mayBeStale is a documented limit: once a transaction has run a statement,
// another connection's schema change may fail the next.
func (r *run) mayBeStale(s statement) bool { return s.sql == readShape && r.reshaped && r.started }

func query(ctx context.Context, q pglean.Querier, s statement) ([]any, error) {
	if s.row == nil {
		return nil, check.Err(q.Exec(ctx, s.sql, s.args...))
	}
	return pglean.All[any](ctx, q, s.sql, s.args...)
}

// call checks one call that runs statements atomically.
func (r *run) call(q pglean.Querier, statements []statement, do func() ([]any, error)) {
	want, failure := r.predict(statements...)
	got, err := do()
	expect(statements[0].sql, err, failure)
	if failure == "" {
		expectRows(statements[0].sql, got, want)
	}
	if failure == unencodable && r.depth > 0 { // it fails the transaction only if something was sent
		r.failed = check.Err(q.Exec(r.t.Context(), "select")) != nil
	}
}

func (r *run) batch(q pglean.Querier, body []step, send func(*pglean.Batch) error) {
	var b pglean.Batch
	var statements []statement
	rows := make([]any, 0, len(body))
	for _, s := range body {
		if r.mayBeStale(s.stmt) {
			continue
		}
		if statements = append(statements, s.stmt); s.stmt.row == nil {
			b.Exec(s.stmt.sql, s.stmt.args...)
		} else {
			rows = append(rows, nil)
			pglean.QueueOne(&b, &rows[len(rows)-1], s.stmt.sql, s.stmt.args...)
		}
	}
	if len(statements) == 0 {
		return
	}
	// A batch may find a later statement's fault before it runs an earlier one,
	// so leave out those where the order shows.
	ordered := func(s statement) bool { return s.fails != "" || s.refuse != nil || s.sql == "deallocate all" }
	for i, s := range statements {
		if s.fails != "" && slices.ContainsFunc(statements[:i], ordered) {
			return
		}
	}
	r.call(q, statements, func() ([]any, error) { return rows, send(&b) })
}

// text runs statements as one text, which has no arguments and gives no rows.
func (r *run) text(ctx context.Context, q pglean.Querier, s step) {
	var statements []statement
	var sql []string
	for _, s := range s.body {
		if s.stmt.args == nil && (s.stmt.sql != readShape || !r.reshaped) {
			s.stmt.row = nil
			statements, sql = append(statements, s.stmt), append(sql, s.stmt.sql)
		}
	}
	if len(sql) > 0 && s.kind == "joined" {
		r.call(q, statements, func() ([]any, error) { return query(ctx, q, statement{sql: strings.Join(sql, "; ")}) })
		return
	}
	var failure string
	for i := 0; i < len(statements) && failure == ""; i++ {
		_, failure = r.predict(statements[i])
	}
	expect(s.kind, pglean.Script(ctx, q, strings.Join(sql, "; ")), failure)
}
