package conn

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pglean/pglean/internal/dial"
)

var (
	// ErrClosed comes from something that was closed, by a call or by a
	// failure, and from a handle used after its callback returned.
	ErrClosed = errors.New("pglean: closed")
	// ErrTimeout means that no bytes moved for io_timeout, or that a connect
	// outlasted connect_timeout.
	ErrTimeout = dial.ErrTimeout
	// ErrOutcomeUnknown means that a statement which may write, or a COMMIT,
	// was sent and its answer never read. It may have taken effect.
	ErrOutcomeUnknown = errors.New("pglean: the outcome is unknown")
	// ErrRolledBack means that a transaction could not commit because a
	// statement in it had failed. The error also wraps that first failure.
	ErrRolledBack = errors.New("pglean: the transaction was rolled back")

	errHandleEnded = fmt.Errorf("%w: this handle was used after its callback returned or after Close", ErrClosed)
	errTxEnded     = errors.New("pglean: the transaction has ended on the server; a statement in it failed to begin it, committed it or rolled it back")
	errLeftOpen    = errors.New("pglean: the statement left a transaction open, which a pool rolls back; use Tx")
	errNUL         = errors.New("pglean: the SQL holds a NUL byte")
	errPanic       = errors.New("a callback panicked while a statement was running")
)

// firstLine shortens a statement for a message or a log.
func firstLine(sql string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(sql), "\n")
	return fmt.Sprintf("%.200s", strings.TrimSpace(line))
}

// both joins two errors, either of which may be nil, leaving a lone one as it is.
func both(first, second error) error {
	if first == nil {
		return second
	}
	if second == nil {
		return first
	}
	return fmt.Errorf("%w; then: %w", first, second)
}

// neverRan marks the error of a call that a dead connection kept from running.
type neverRan struct{ error }

func (e neverRan) Unwrap() error { return e.error }

// NeverRan reports whether err says that the connection is dead and that the
// call provably had no effect.
func NeverRan(err error) bool {
	_, ok := err.(neverRan)
	return ok
}
