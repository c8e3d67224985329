package types

import (
	"errors"
	"time"
)

const (
	microsPerHour = 3600 * microsPerSecond
	microsPerDay  = 24 * microsPerHour

	maxZoneOffset = 16*3600 - 1 // seconds, in a timetz
)

// A clock is a time of day in microseconds, up to and including 24:00.
type clock int64

var clockCodec = codec[clock]{
	readText: func(src []byte) (clock, error) {
		c := cursor{rest: src}
		micros := c.clock(2)
		if !c.done() || micros > microsPerDay {
			return 0, errMalformed
		}
		return clock(micros), nil
	},
	readBinary:   readClock,
	appendText:   func(dst []byte, c clock) ([]byte, error) { return appendClock(dst, c), nil },
	appendBinary: func(dst []byte, c clock) ([]byte, error) { return be.AppendUint64(dst, uint64(c)), nil },
}

func readClock(src []byte) (clock, error) {
	if len(src) != 8 || be.Uint64(src) > microsPerDay {
		return 0, errMalformed
	}
	return clock(be.Uint64(src)), nil
}

func appendClock(dst []byte, c clock) []byte {
	seconds, micros := int(c/microsPerSecond), int(c%microsPerSecond)
	dst = append(appendPadded(dst, seconds/3600, 2), ':')
	dst = append(appendPadded(dst, seconds/60%60, 2), ':')
	dst = appendPadded(dst, seconds%60, 2)
	if micros == 0 {
		return dst
	}
	return appendPadded(appendPadded(append(dst, '.'), micros/10000, 2), micros%10000, 4)
}

func wallClock(t time.Time) clock {
	seconds := (wallSeconds(t)%secondsPerDay + secondsPerDay) % secondsPerDay
	return clock(seconds*microsPerSecond + roundToMicros(t.Nanosecond()))
}

func timeClock(t time.Time) (clock, error) { return wallClock(t), nil }
func clockTime(c clock) (time.Time, error) { return c.in(0) }

// in puts c on 1 January of year 0, as time.Parse does with a time of day.
func (c clock) in(zoneOffset int64) (time.Time, error) {
	const yearZero = -62167219200
	if c == microsPerDay {
		return time.Time{}, errors.New("it is 24:00, which would read as 00:00; use string")
	}
	t := time.Unix(yearZero-zoneOffset+int64(c/microsPerSecond), int64(c%microsPerSecond)*1000)
	if zoneOffset == 0 {
		return t.UTC(), nil
	}
	return t.In(time.FixedZone("", int(zoneOffset))), nil
}

func clockDuration(c clock) (time.Duration, error) { return time.Duration(c) * time.Microsecond, nil }

func durationClock(d time.Duration) (clock, error) {
	if d < 0 || d > 24*time.Hour {
		return 0, errors.New("it is not between 0 and 24 hours; use interval in the SQL")
	}
	return clock(durationMicros(d)), nil
}

// In binary, a timetz counts its offset westward.
var timetzCodec = codec[time.Time]{
	readText: func(src []byte) (time.Time, error) {
		c := cursor{rest: src}
		micros := c.clock(2)
		offset := c.zoneOffset()
		if !c.done() || micros > microsPerDay || max(offset, -offset) > maxZoneOffset {
			return time.Time{}, errMalformed
		}
		return clock(micros).in(offset)
	},
	readBinary: func(src []byte) (time.Time, error) {
		if len(src) != 12 {
			return time.Time{}, errMalformed
		}
		c, err := readClock(src[:8])
		offset := -int64(int32(be.Uint32(src[8:])))
		if err != nil || max(offset, -offset) > maxZoneOffset {
			return time.Time{}, errMalformed
		}
		return c.in(offset)
	},
	appendText: func(dst []byte, t time.Time) ([]byte, error) {
		_, offset := t.Zone()
		sign := byte('+')
		if offset < 0 {
			sign, offset = '-', -offset
		}
		return appendClock(append(appendClock(dst, wallClock(t)), sign), clock(offset)*microsPerSecond), nil
	},
	appendBinary: func(dst []byte, t time.Time) ([]byte, error) {
		_, offset := t.Zone()
		return be.AppendUint32(be.AppendUint64(dst, uint64(wallClock(t))), uint32(-offset)), nil
	},
}
