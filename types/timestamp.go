package types

import (
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"time"
)

// TimeOrInfinity is a date, timestamp or timestamptz that may be infinite,
// which a plain [time.Time] refuses.
type TimeOrInfinity struct {
	Time     time.Time // used only if Infinity is 0
	Infinity int       // 1 for infinity, -1 for -infinity
}

var location atomic.Pointer[time.Location]

// SetLocation sets the location, UTC by default, of every [time.Time] that the
// process reads from a timestamptz. It never changes the instant. A date or a
// timestamp has no zone and is always read in UTC.
func SetLocation(loc *time.Location) { location.Store(loc) }

func resultLocation() *time.Location {
	if loc := location.Load(); loc != nil {
		return loc
	}
	return time.UTC
}

// Instants in seconds since 1970.
const (
	epoch         = 946684800       // 2000-01-01, from which the server counts
	firstInstant  = -210866803200   // 4714-11-24 BC
	timestampEnd  = 9224318016000   // 294277-01-01
	dateEnd       = 185331707078400 // 5874898-01-01
	secondsPerDay = 24 * 60 * 60
)

const microsPerSecond = 1_000_000

var (
	errInfinite  = errors.New("it is infinite; use types.TimeOrInfinity or string")
	errTimeRange = errors.New("it is outside the years that the type can hold")
	errDateStyle = errors.New("its text is not in ISO form; set DateStyle to ISO")
)

// roundToMicros rounds the nanoseconds of a second as the server does in text,
// where a tie falls whichever way its float does.
func roundToMicros(nanos int) int64 {
	if nanos%1000 == 500 {
		return int64(math.RoundToEven(float64(nanos) / 1e9 * 1e6))
	}
	return int64(nanos+500) / 1000
}

func wallSeconds(t time.Time) int64 {
	_, offset := t.Zone()
	return t.Unix() + int64(offset)
}

// An instantCodec is for finite times, and knows how wide an infinite one is.
type instantCodec struct {
	codec[time.Time]
	plusInfinity, minusInfinity string // in binary
}

const (
	plusInfinity8  = "\x7f\xff\xff\xff\xff\xff\xff\xff"
	minusInfinity8 = "\x80\x00\x00\x00\x00\x00\x00\x00"
)

var (
	dateCodec        = instantCodec{codec[time.Time]{readDateText, readDate, appendDateText, appendDate}, plusInfinity8[:4], minusInfinity8[:4]}
	timestampCodec   = instantCodec{codec[time.Time]{readWallText, readTimestamp, appendTimestampText, appendTimestamp}, plusInfinity8, minusInfinity8}
	timestamptzCodec = instantCodec{codec[time.Time]{readTimestamptzText, readTimestamptz, appendTimestamptzText, appendTimestamptz}, plusInfinity8, minusInfinity8}
)

func instantNatives(c instantCodec, op opcode) []native {
	reading := func(read func([]byte) (time.Time, error)) func([]byte) (TimeOrInfinity, error) {
		return func(src []byte) (TimeOrInfinity, error) {
			t, err := read(src)
			if err == errInfinite {
				return TimeOrInfinity{Infinity: infinitySign(src)}, nil
			}
			return TimeOrInfinity{Time: t}, err
		}
	}
	writing := func(write func([]byte, time.Time) ([]byte, error), plus, minus string) func([]byte, TimeOrInfinity) ([]byte, error) {
		return func(dst []byte, t TimeOrInfinity) ([]byte, error) {
			switch {
			case t.Infinity > 0:
				return append(dst, plus...), nil
			case t.Infinity < 0:
				return append(dst, minus...), nil
			}
			return write(dst, t.Time)
		}
	}
	finite := c.native()
	finite.op = op
	return []native{finite, codec[TimeOrInfinity]{
		reading(c.readText), reading(c.readBinary),
		writing(c.appendText, "infinity", "-infinity"), writing(c.appendBinary, c.plusInfinity, c.minusInfinity),
	}.native()}
}

// infinitySign tells the two infinities apart, in either format.
func infinitySign(src []byte) int {
	if src[0] == '-' || src[0] == minusInfinity8[0] {
		return -1
	}
	return 1
}

func isFiniteInstant(src []byte) bool {
	micros := int64(be.Uint64(src))
	return micros >= (firstInstant-epoch)*microsPerSecond && micros < (timestampEnd-epoch)*microsPerSecond
}

// instant counts from the first instant, so that nothing is negative.
func instant(src []byte) time.Time {
	micros := be.Uint64(src) + (epoch-firstInstant)*microsPerSecond
	return time.Unix(int64(micros/microsPerSecond)+firstInstant, int64(micros%microsPerSecond*1000))
}

func readTimestamp(src []byte) (time.Time, error) {
	switch {
	case len(src) == 8 && isFiniteInstant(src):
		return instant(src).UTC(), nil
	case string(src) == plusInfinity8 || string(src) == minusInfinity8:
		return time.Time{}, errInfinite
	}
	return time.Time{}, errMalformed
}

func readTimestamptz(src []byte) (time.Time, error) {
	t, err := readTimestamp(src)
	return t.In(resultLocation()), err
}

func readDate(src []byte) (time.Time, error) {
	if len(src) != 4 {
		return time.Time{}, errMalformed
	}
	days := int32(be.Uint32(src))
	seconds := int64(days)*secondsPerDay + epoch
	switch {
	case days == math.MaxInt32 || days == math.MinInt32:
		return time.Time{}, errInfinite
	case seconds < firstInstant || seconds >= dateEnd:
		return time.Time{}, errMalformed
	}
	return time.Unix(seconds, 0).UTC(), nil
}

func readDateText(src []byte) (time.Time, error) {
	if slices.Contains(src, ':') {
		return time.Time{}, errMalformed
	}
	return readWallText(src)
}

// serverMicros counts from the server's epoch.
func serverMicros(seconds int64, nanos int) (int64, error) {
	micros := (seconds-epoch)*microsPerSecond + roundToMicros(nanos)
	if seconds < firstInstant || seconds >= timestampEnd || micros >= (timestampEnd-epoch)*microsPerSecond {
		return 0, errTimeRange
	}
	return micros, nil
}

func appendTimestamptz(dst []byte, t time.Time) ([]byte, error) {
	micros, err := serverMicros(t.Unix(), t.Nanosecond())
	return be.AppendUint64(dst, uint64(micros)), err
}

func appendTimestamp(dst []byte, t time.Time) ([]byte, error) {
	micros, err := serverMicros(wallSeconds(t), t.Nanosecond())
	return be.AppendUint64(dst, uint64(micros)), err
}

func appendDate(dst []byte, t time.Time) ([]byte, error) {
	seconds := wallSeconds(t)
	if seconds < firstInstant || seconds >= dateEnd {
		return nil, errTimeRange
	}
	days := (seconds-firstInstant)/secondsPerDay + (firstInstant-epoch)/secondsPerDay
	return be.AppendUint32(dst, uint32(days)), nil
}

func appendDateText(dst []byte, t time.Time) ([]byte, error) {
	if seconds := wallSeconds(t); seconds < firstInstant || seconds >= dateEnd {
		return nil, errTimeRange
	}
	dst, era := appendCalendar(dst, t)
	return append(dst, era...), nil
}

func appendTimestampText(dst []byte, t time.Time) ([]byte, error) {
	return appendInstantText(dst, wallSeconds(t), t.Nanosecond(), "")
}

func appendTimestamptzText(dst []byte, t time.Time) ([]byte, error) {
	return appendInstantText(dst, t.Unix(), t.Nanosecond(), "+00")
}

func appendInstantText(dst []byte, seconds int64, nanos int, zone string) ([]byte, error) {
	if _, err := serverMicros(seconds, nanos); err != nil {
		return nil, err
	}
	t := time.Unix(seconds, roundToMicros(nanos)*1000).UTC()
	dst, era := appendCalendar(dst, t)
	dst = appendClock(append(dst, ' '), wallClock(t))
	return append(append(dst, zone...), era...), nil
}

func appendCalendar(dst []byte, t time.Time) (out []byte, era string) {
	year, month, day := t.Date()
	if year <= 0 {
		year, era = 1-year, " BC"
	}
	dst = append(appendPadded(dst, year, 4), '-')
	dst = append(appendPadded(dst, int(month), 2), '-')
	return appendPadded(dst, day, 2), era
}

// readWallText reads the ISO text of a date, timestamp or timestamptz. With no
// zone in it, it is in UTC.
func readWallText(src []byte) (time.Time, error) {
	c := cursor{rest: src}
	if string(src) == "infinity" || string(src) == "-infinity" {
		return time.Time{}, errInfinite
	}
	year := c.number(4, 7)
	c.expect('-')
	month := c.number(2, 2)
	c.expect('-')
	day := c.number(2, 2)
	var micros, offset int64
	if string(c.rest) != " BC" && c.skip(' ') {
		micros = c.clock(2)
		offset = c.zoneOffset()
	}
	if c.skipWord(" BC") {
		year = 1 - year
	}
	t := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	if !c.done() || month < 1 || month > 12 || day < 1 || day > 28 && t.Day() != int(day) || micros >= microsPerDay {
		return time.Time{}, errDateStyle
	}
	return t.Add(time.Duration(micros-offset*microsPerSecond) * time.Microsecond), nil
}

func readTimestamptzText(src []byte) (time.Time, error) {
	t, err := readWallText(src)
	return t.In(resultLocation()), err
}
