package pglean

import (
	"slices"

	"github.com/pglean/pglean/types"
)

// planned is the part of a Receiver that knows how to decode a T.
type planned[T any] struct{ plan *types.Plan[T] }

func (p *planned[T]) Plan(columns *types.Columns) (_ []types.Format, err error) {
	if p.plan, err = types.PlanFor[T](columns); err != nil {
		return nil, err
	}
	return p.plan.Formats(), nil
}

type oneRow[T any] struct {
	planned[T]
	dst   *T
	found bool
}

func (r *oneRow[T]) Row(body []byte) error {
	if r.found {
		return ErrTooManyRows
	}
	err := r.plan.Scan(body, r.dst)
	r.found = err == nil
	return err
}

func (r *oneRow[T]) supply(row T) error {
	if r.found {
		return ErrTooManyRows
	}
	*r.dst, r.found = row, true
	return nil
}

func (r *oneRow[T]) End() error {
	if !r.found {
		return ErrNoRows
	}
	return nil
}

func (r *oneRow[T]) Streams() bool { return false }
func (r *oneRow[T]) Reset()        { r.found = false }

type allRows[T any] struct {
	planned[T]
	values []T
	dst    *[]T // for a batch
}

func (r *allRows[T]) Row(body []byte) error {
	n := len(r.values)
	if n == cap(r.values) {
		r.grow()
	}
	err := r.plan.Scan(body, &r.values[:n+1][n])
	if err == nil {
		r.values = r.values[:n+1]
	}
	return err
}

// grow heads for the size of the statement's last result, but never past 16
// times the rows that have really come. Growing as append does would cost more
// than decoding.
func (r *allRows[T]) grow() {
	const leap = 16
	n := len(r.values)
	size := int(r.plan.LastRows.Load())
	for size > leap*max(n, 1) {
		size = (size + leap - 1) / leap
	}
	r.values = slices.Grow(r.values, max(size-n, n, 1))
}

func (r *allRows[T]) supply(row T) error {
	r.values = append(r.values, row)
	return nil
}

func (r *allRows[T]) End() error {
	if r.values == nil {
		r.values = []T{}
	}
	if n := len(r.values); r.plan != nil && r.plan.LastRows.Load() != int64(n) {
		r.plan.LastRows.Store(int64(n))
		if cap(r.values) > 4*n+16 {
			r.values = slices.Clone(r.values) // the guess was far too high
		}
	}
	if r.dst != nil {
		*r.dst = r.values
	}
	return nil
}

func (r *allRows[T]) Streams() bool { return false }
func (r *allRows[T]) Reset()        { r.values = nil }

type eachRow[T any] struct {
	planned[T]
	value T
	fn    func(T) error
}

func (r *eachRow[T]) Row(body []byte) error {
	if err := r.plan.Scan(body, &r.value); err != nil {
		return err
	}
	return r.fn(r.value)
}

func (r *eachRow[T]) supply(row T) error { return r.fn(row) }
func (r *eachRow[T]) End() error         { return nil }
func (r *eachRow[T]) Streams() bool      { return true }
func (r *eachRow[T]) Reset()             {}
