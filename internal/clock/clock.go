// Package clock is a monotonic clock whose readings fit in one atomic word and
// cost half of what time.Now does.
package clock

import (
	"math"
	"time"
)

// A Time is nanoseconds since an arbitrary moment. Zero is before any reading.
type Time = int64

// Never is after any reading.
const Never Time = math.MaxInt64

// offset keeps readings positive even under testing/synctest's clock.
const offset = 100 * 365 * 24 * time.Hour

var start = time.Now()

// Now returns the current reading.
func Now() Time { return Time(time.Since(start) + offset) }

// Since returns the time that has passed since t.
func Since(t Time) time.Duration { return time.Duration(Now() - t) }

// After returns the moment d after t, or Never if d is zero, as in a setting
// that is turned off.
func After(t Time, d time.Duration) Time {
	if d <= 0 || Time(d) > Never-t {
		return Never
	}
	return t + Time(d)
}

// Deadline returns t as a socket's deadline.
func Deadline(t Time) time.Time {
	if t == Never {
		return time.Time{}
	}
	return start.Add(time.Duration(t) - offset)
}
