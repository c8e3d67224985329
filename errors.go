package pglean

import (
	"database/sql"
	"errors"

	"github.com/pglean/pglean/conn"
	"github.com/pglean/pglean/pool"
	"github.com/pglean/pglean/wire"
)

type (
	// Error is an error from the server. Find it with errors.As, or test its
	// Code with package sqlstate. [wire.Error] lists its fields.
	Error = wire.Error
	// BatchError says which statement of a batch failed.
	BatchError = conn.BatchError
)

// Test for these with errors.Is.
var (
	// ErrNoRows means that One found no row. It also matches sql.ErrNoRows.
	ErrNoRows error = noRows{}
	// ErrTooManyRows means that One found more than one.
	ErrTooManyRows = errors.New("pglean: the query returned more than one row")
	// ErrBusy means that no connection came free within pool_wait.
	ErrBusy = pool.ErrBusy
	// ErrClosed comes from something that was closed, by a call or by a failure,
	// and from a handle used after its callback returned.
	ErrClosed = conn.ErrClosed
	// ErrTimeout means that no bytes moved for io_timeout, or that a connect
	// outlasted connect_timeout.
	ErrTimeout = conn.ErrTimeout
	// ErrOutcomeUnknown means that a statement which may write, or a COMMIT, was
	// sent and its answer never read. It may have taken effect.
	ErrOutcomeUnknown = conn.ErrOutcomeUnknown
	// ErrRolledBack means that a transaction could not commit because a statement
	// in it had failed. The error also wraps that first failure.
	ErrRolledBack = conn.ErrRolledBack
)

type noRows struct{}

func (noRows) Error() string { return "pglean: the query returned no rows" }
func (noRows) Unwrap() error { return sql.ErrNoRows }
