// Package ctxerr gives the error of a call whose context has ended.
package ctxerr

import (
	"context"
	"errors"
	"fmt"
)

// Of returns why ctx ended, as an error that matches both ctx.Err()
// and its cause, or nil if it has not.
func Of(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	if errors.Is(cause, err) {
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}
