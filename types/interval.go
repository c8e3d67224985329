package types

import (
	"errors"
	"math"
	"strconv"
	"time"
)

// An Interval is a value of type interval. Its parts are kept apart because
// months and days vary in length. PostgreSQL 17 and later take the Interval with
// every part at its maximum as infinity, and at its minimum as -infinity.
type Interval struct {
	Months       int32
	Days         int32
	Microseconds int64
}

var (
	infiniteInterval      = Interval{math.MaxInt32, math.MaxInt32, math.MaxInt64}
	minusInfiniteInterval = Interval{math.MinInt32, math.MinInt32, math.MinInt64}

	errIntervalStyle = errors.New("its text is not in the default form; set IntervalStyle to postgres")
)

var intervalCodec = codec[Interval]{
	readText: readIntervalText,
	readBinary: func(src []byte) (Interval, error) {
		if len(src) != 16 {
			return Interval{}, errMalformed
		}
		return Interval{int32(be.Uint32(src[12:])), int32(be.Uint32(src[8:])), int64(be.Uint64(src))}, nil
	},
	appendText: appendIntervalText,
	appendBinary: func(dst []byte, v Interval) ([]byte, error) {
		return be.AppendUint64(be.AppendUint64(dst, uint64(v.Microseconds)), uint64(uint32(v.Days))<<32|uint64(uint32(v.Months))), nil
	},
}

// duration counts a day as 24 hours, as the server does when it compares intervals.
func (v Interval) duration() (time.Duration, error) {
	const most = math.MaxInt64 / 1000
	if v.Months != 0 {
		return 0, errors.New("it has months or years, which vary in length; use types.Interval")
	}
	days := int64(v.Days) + v.Microseconds/microsPerDay
	micros := days*microsPerDay + v.Microseconds%microsPerDay
	if max(days, -days) > most/microsPerDay+1 || max(micros, -micros) > most {
		return 0, errors.New("it is longer than 292 years; use types.Interval")
	}
	return time.Duration(micros) * time.Microsecond, nil
}

func durationMicros(d time.Duration) int64 {
	micros, nanos := int64(d/time.Second)*microsPerSecond, int(d%time.Second)
	if nanos < 0 {
		return micros - roundToMicros(-nanos)
	}
	return micros + roundToMicros(nanos)
}

func durationInterval(d time.Duration) (Interval, error) {
	return Interval{Microseconds: durationMicros(d)}, nil
}

// appendIntervalText signs every part, so that it means the same in each
// IntervalStyle.
func appendIntervalText(dst []byte, v Interval) ([]byte, error) {
	switch v {
	case infiniteInterval:
		return append(dst, "infinity"...), nil
	case minusInfiniteInterval:
		return append(dst, "-infinity"...), nil
	}
	part := func(n int64, unit string) {
		if n >= 0 {
			dst = append(dst, '+')
		}
		dst = append(strconv.AppendInt(dst, n, 10), unit...)
	}
	part(int64(v.Months), " months ")
	part(int64(v.Days), " days ")
	part(v.Microseconds, " microseconds")
	return dst, nil
}

// readIntervalText reads the postgres style: "1 year -2 mons +3 days 04:05:06.7".
func readIntervalText(src []byte) (Interval, error) {
	switch string(src) {
	case "infinity":
		return infiniteInterval, nil
	case "-infinity":
		return minusInfiniteInterval, nil
	}
	c := cursor{rest: src}
	var months, days, micros int64
	for range 4 {
		sign := int64(1)
		if !c.skip('+') && c.skip('-') {
			sign = -1
		}
		start := c
		n := sign * c.number(1, 10)
		if c.skip(':') {
			c = start
			micros = sign * c.clock(10)
			c.failed = c.failed || sign > 0 && micros < 0
			break
		}
		switch {
		case c.skipWord(" year"):
			months += 12 * n
		case c.skipWord(" mon"):
			months += n
		case c.skipWord(" day"):
			days += n
		default:
			c.failed = true
		}
		if c.skip('s'); !c.skip(' ') {
			break
		}
	}
	if !c.done() || months != int64(int32(months)) || days != int64(int32(days)) {
		return Interval{}, errIntervalStyle
	}
	return Interval{int32(months), int32(days), micros}, nil
}
