package model

import (
	"context"

	"github.com/pglean/pglean"
)

func (r *run) borrow(fn func()) {
	defer func(lent bool) { r.lent = lent }(r.lent)
	r.lent = true
	fn()
}

// transaction checks TxWith, which inside a transaction makes a savepoint.
func (r *run) transaction(ctx context.Context, q pglean.Querier, s step) {
	before, failure, entered := r.state, when(r.failed, anyError), false
	body := func(tx *pglean.Tx) error {
		r.depth, entered = r.depth+1, true
		for name, value := range s.settings {
			r.set(name, value, true)
		}
		last := len(s.body) - 1
		if s.end == "commit by batch" && r.depth == 1 && last >= 0 && s.body[last].kind == "batch" {
			r.borrow(func() { r.steps(tx, s.body[:last]) })
			r.commitByBatch(ctx, tx, s.body[last].body)
		} else {
			r.borrow(func() { r.steps(tx, s.body) })
		}
		undo := s.end == "error" || s.end == "panic"
		if failure = r.leave(before, undo); !undo {
			return nil
		}
		if failure = anyError; s.end == "panic" {
			panic(errGaveUp)
		}
		return errGaveUp
	}
	defer func() {
		if p := recover(); p != nil && p != errGaveUp {
			panic(p)
		}
	}()
	var err error
	if options := (pglean.TxOptions{Settings: s.settings}); r.onPool() {
		err = q.(*pglean.Pool).TxWith(ctx, options, body)
	} else {
		err = q.Use(ctx, func(c *pglean.Conn) error { return c.TxWith(ctx, options, body) })
	}
	if !entered || failure == "" || s.end != "commit by batch" {
		expect("tx", err, failure)
	} else {
		expect("tx", err, anyError)
	}
}

func (r *run) commitByBatch(ctx context.Context, tx *pglean.Tx, body []step) {
	ctx, r.cancel = context.WithCancel(ctx)
	defer r.cancel()
	r.committing = true
	defer func() { r.committing = false }()
	r.batch(tx, body, func(b *pglean.Batch) error { return b.Commit(ctx, tx) })
}

// rawTransaction checks a transaction or savepoint that the program makes in SQL.
func (r *run) rawTransaction(ctx context.Context, q pglean.Querier, s step) {
	if r.onPool() || r.failed {
		return
	}
	before, open, keep, undo := r.state, "begin", "commit", "rollback"
	if r.depth > 0 {
		open, keep, undo = "savepoint s", "release s", "rollback to s; release s"
	}
	r.depth++
	r.call(q, []statement{{sql: open}}, func() ([]any, error) { return query(ctx, q, statement{sql: open}) })
	r.steps(q, s.body)
	if r.failed || s.end == "error" || s.end == "panic" {
		keep = undo
	}
	_, err := q.Exec(ctx, keep)
	expect(keep, err, r.leave(before, keep == undo))
}
