package types

import (
	"bytes"
	"math"
	"strconv"
)

// A cursor reads the text of dates, times and intervals. Its failure sticks, so
// a parser checks once, at the end.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) done() bool { return !c.failed && len(c.rest) == 0 }

func (c *cursor) skip(b byte) bool {
	if len(c.rest) == 0 || c.rest[0] != b {
		return false
	}
	c.rest = c.rest[1:]
	return true
}

func (c *cursor) skipWord(word string) (found bool) {
	c.rest, found = bytes.CutPrefix(c.rest, []byte(word))
	return found
}

func (c *cursor) expect(b byte) {
	if !c.skip(b) {
		c.failed = true
	}
}

// number reads between least and most digits; most is at most 18.
func (c *cursor) number(least, most int) (n int64) {
	i := 0
	for ; i < len(c.rest) && i < most && c.rest[i]-'0' <= 9; i++ {
		n = n*10 + int64(c.rest[i]-'0')
	}
	c.rest, c.failed = c.rest[i:], c.failed || i < least
	return n
}

// fraction reads an optional fraction of a second, in microseconds.
func (c *cursor) fraction() int64 {
	if !c.skip('.') {
		return 0
	}
	before := len(c.rest)
	micros := c.number(1, 6)
	for range 6 - (before - len(c.rest)) {
		micros *= 10
	}
	return micros
}

// clock reads hours, minutes and seconds, in microseconds. The one value that is
// too large, but fits once negated, comes back as math.MinInt64.
func (c *cursor) clock(hourDigits int) int64 {
	hours := c.number(2, hourDigits)
	c.expect(':')
	minutes := c.number(2, 2)
	c.expect(':')
	seconds := c.number(2, 2)
	micros := uint64((hours*60+minutes)*60+seconds)*microsPerSecond + uint64(c.fraction())
	if minutes > 59 || seconds > 59 || hours > math.MaxInt64/microsPerHour || micros > 1<<63 {
		c.failed = true
	}
	return int64(micros)
}

// zoneOffset reads an optional offset such as +05:30, in seconds east of UTC.
func (c *cursor) zoneOffset() int64 {
	west := c.skip('-')
	if !west && !c.skip('+') {
		return 0
	}
	offset := c.number(2, 3) * 3600
	for unit := int64(60); unit > 0 && c.skip(':'); unit /= 60 {
		offset += c.number(2, 2) * unit
	}
	if west {
		return -offset
	}
	return offset
}

// appendPadded appends n, which is not negative, in at least 2 or 4 digits.
func appendPadded(dst []byte, n, width int) []byte {
	switch u := uint(n); {
	case width == 2 && u < 100:
		return append(dst, byte('0'+u/10), byte('0'+u%10))
	case width == 4 && u < 10000:
		return append(dst, byte('0'+u/1000), byte('0'+u/100%10), byte('0'+u/10%10), byte('0'+u%10))
	}
	return strconv.AppendInt(dst, int64(n), 10)
}
