// Package backoff spaces out retries.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// Delay returns the pause after a run of failures, counted from 1. It doubles
// from first up to most, and is jittered so that clients do not retry in step.
func Delay(failures int, first, most time.Duration) time.Duration {
	d := first
	for n := 1; n < failures && d < most; n++ {
		d *= 2
	}
	d = min(d, most)
	return d - rand.N(d/2+1)
}

// Sleep waits for d, or returns the context's error.
func Sleep(ctx context.Context, d time.Duration) error {
	t := time.NewTimer(d)
	defer t.Stop()
	select {
	case <-t.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
