package pglean

import "github.com/pglean/pglean/types"

// The value types that applications use most. Package [types] has the rest, such as
// geometry, bit strings and money.
type (
	// An Interval is a value of type interval: months, days and microseconds.
	Interval = types.Interval

	// A Range is a value of a range type, and a slice of them is a multirange.
	// With no flag set it is [Lower, Upper).
	Range[T any] = types.Range[T]

	// TimeOrInfinity is a date, timestamp or timestamptz that may be infinite.
	TimeOrInfinity = types.TimeOrInfinity

	// RowMap holds any row by column name, for SQL that is not known in advance.
	RowMap = types.RowMap

	// RowSlice holds any row by position, for SQL that is not known in advance.
	RowSlice = types.RowSlice
)
