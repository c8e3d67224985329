package pglean

import (
	"context"
	"io"
	"iter"

	"github.com/pglean/pglean/conn"
)

// CopyFrom copies rows into a table with COPY, in constant memory, and returns
// how many. Either all are written or none.
//
// table is a name or schema.name, taken literally, case included. T is a struct
// whose fields match columns, []any, or a single column's value. If columns are
// listed, only they are written and the table's defaults fill the rest.
func CopyFrom[T any](ctx context.Context, q Querier, table string, rows iter.Seq[T], columns ...string) (int64, error) {
	return conn.CopyRows(ctx, q, table, rows, new(error), columns)
}

// CopyFromErr is [CopyFrom] for a source that can fail. Its first error is
// returned, and nothing is written.
func CopyFromErr[T any](ctx context.Context, q Querier, table string, rows iter.Seq2[T, error], columns ...string) (int64, error) {
	var failure error
	return conn.CopyRows(ctx, q, table, func(yield func(T) bool) {
		for row, err := range rows {
			if failure = err; err != nil || !yield(row) {
				return
			}
		}
	}, &failure, columns)
}

// CopyIn runs sql, a COPY ... FROM STDIN in any format, with r's bytes as its
// input, and returns the number of rows. If r fails, nothing is written.
func CopyIn(ctx context.Context, q Querier, r io.Reader, sql string) (int64, error) {
	return conn.CopyIn(ctx, q, sql, r)
}

// CopyOut runs sql, a COPY ... TO STDOUT in any format, writes its output to w
// and returns the number of rows. If w fails, the statement is cancelled.
func CopyOut(ctx context.Context, q Querier, w io.Writer, sql string) (int64, error) {
	return conn.CopyOut(ctx, q, w, sql)
}

// Script runs the statements of a migration file, one at a time on one
// connection, and stops at the first error, which gives a line and a column.
// As in psql, each commits by itself unless the script or q has a transaction
// open, so CREATE INDEX CONCURRENTLY works. A transaction that the script leaves
// open is rolled back, with an error.
func Script(ctx context.Context, q Querier, source string) error {
	return conn.Script(ctx, q, source)
}
