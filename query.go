package pglean

import (
	"context"
	"errors"
	"fmt"
	"iter"
)

// One returns a query's only row. It gives [ErrNoRows] or [ErrTooManyRows]
// otherwise; a write that the statement made stands in either case.
func One[T any](ctx context.Context, q Querier, sql string, args ...any) (T, error) {
	var r struct { // one allocation for both
		oneRow[T]
		value T
	}
	r.dst = &r.value
	if _, err := q.Query(ctx, &r.oneRow, sql, args...); err != nil {
		var zero T
		return zero, err
	}
	return r.value, nil
}

// All returns a query's rows. With none, the slice is empty but not nil.
func All[T any](ctx context.Context, q Querier, sql string, args ...any) ([]T, error) {
	var r allRows[T]
	if _, err := q.Query(ctx, &r, sql, args...); err != nil {
		return nil, err
	}
	return r.values, nil
}

// Each calls fn with each row as it arrives, in constant memory. The connection
// is busy meanwhile. If fn returns an error, the remaining rows are read and
// dropped, so that a write is never undone, and Each returns that error; to stop
// the server instead, cancel ctx.
func Each[T any](ctx context.Context, q Querier, fn func(T) error, sql string, args ...any) error {
	_, err := q.Query(ctx, &eachRow[T]{fn: fn}, sql, args...)
	return err
}

var errBreak = errors.New("pglean: the loop over Rows ended early")

// Rows is [Each] as an iterator. The query runs when the loop starts. An error
// is the last pair yielded, so the loop must take both values.
func Rows[T any](ctx context.Context, q Querier, sql string, args ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		more := true
		err := Each(ctx, q, func(row T) error {
			if more = yield(row, nil); !more {
				return errBreak
			}
			return nil
		}, sql, args...)
		if err != nil && more {
			var zero T
			yield(zero, err)
		}
	}
}

// QueueOne adds a query to b whose only row is stored in *dst when b runs. If
// b fails, *dst may have been written all the same.
func QueueOne[T any](b *Batch, dst *T, sql string, args ...any) {
	b.Query(&oneRow[T]{dst: dst}, sql, args...)
}

// QueueAll adds a query to b whose rows are stored in *dst when b runs.
func QueueAll[T any](b *Batch, dst *[]T, sql string, args ...any) {
	b.Query(&allRows[T]{dst: dst}, sql, args...)
}

// Supply is how a fake [Querier] answers: its Query method returns Supply with
// the Receiver that it was given, and rows of the type that the caller asked for.
func Supply[T any](r Receiver, rows ...T) (Tag, error) {
	typed, ok := r.(interface{ supply(T) error })
	if !ok {
		return Tag{}, fmt.Errorf("pglean: Supply was given %T, but the caller waits with %T", rows, r)
	}
	for _, row := range rows {
		if err := typed.supply(row); err != nil {
			return Tag{}, err
		}
	}
	return Tag{Command: "SELECT", Rows: int64(len(rows))}, r.End()
}
