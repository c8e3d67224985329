package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/sqlstate"
)

// A mismatch is the panic that ends a run.
type mismatch string

// A model is what the server should hold.
type model struct {
	state
	typeOfShape string
	prepared    bool // SQL's PREPARE, which no rollback undoes
	reshaped    bool // another connection has altered c.shape

	depth      int  // of transactions and savepoints
	failed     bool // the transaction refuses statements
	started    bool // it has run one
	committing bool // a batch carries its COMMIT
	lent       bool // the program is inside a callback of the pool's
	touched    bool // that borrower has made a call
}

// predict applies statements that stand or fall together, and returns their
// rows or how they fail.
func (r *run) predict(statements ...statement) (rows []any, failure string) {
	before := r.state
	r.touched, r.started = true, r.depth > 0
	for _, s := range statements {
		if failure = s.fails; r.failed {
			failure = anyError
		} else if s.refuse != nil {
			failure = s.refuse(r)
		}
		if failure != "" {
			r.state, r.failed = before, r.depth > 0
			return nil, failure
		}
		if s.effect != nil {
			s.effect(r)
		}
		if s.row != nil {
			rows = append(rows, s.row(r))
		}
	}
	if r.depth == 0 {
		return rows, r.commit(before)
	}
	return rows, when(r.committing && r.commitFails, sqlstate.UniqueViolation)
}

func (r *run) commit(before state) (failure string) {
	if r.commitFails {
		r.state = before
		return sqlstate.UniqueViolation
	}
	r.zone.now, r.path.now, r.temp = r.zone.kept, r.path.kept, r.keptTemp
	return ""
}

// leave ends a transaction or savepoint that began in the state before.
func (r *run) leave(before state, undo bool) (failure string) {
	failed := r.failed
	r.depth, r.failed, r.started = r.depth-1, false, r.started && r.depth > 1
	if undo || failed {
		r.state = before
		return when(!undo, anyError)
	}
	if r.depth == 0 {
		return r.commit(before)
	}
	return ""
}

func expect(what string, err error, failure string) {
	var ok bool
	switch failure {
	case "":
		ok = err == nil
	case anyError:
		ok = err != nil
	case cancelled:
		ok = errors.Is(err, context.Canceled)
	case unencodable:
		ok = err != nil && sqlstate.Of(err) == "" && !errors.Is(err, pglean.ErrClosed)
	default:
		ok = sqlstate.Of(err) == failure
	}
	if !ok {
		panic(mismatch(fmt.Sprintf("%s: got error %v, want %s", what, err, cmp.Or(failure, "none"))))
	}
}

func expectRows(what string, got, want []any) {
	if !slices.Equal(got, want) {
		panic(mismatch(fmt.Sprintf("%s: got %#v, want %#v", what, got, want)))
	}
}

func when(condition bool, failure string) string {
	if condition {
		return failure
	}
	return ""
}
