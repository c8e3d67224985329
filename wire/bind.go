package wire

import "encoding/binary"

// A Bind builds a Bind message in place, so that values are encoded straight
// into the write buffer. For each parameter, call BeginValue, append the value
// and call EndValue; then call End.
type Bind struct {
	lengthAt, formatAt, valueAt int
}

// Begin starts binding count parameters of a statement to the unnamed portal.
func (b *Bind) Begin(dst []byte, statement string, count int) []byte {
	dst, b.lengthAt = Begin(dst, 'B')
	dst = appendString(append(dst, 0), statement)
	dst = binary.BigEndian.AppendUint16(dst, uint16(count))
	b.formatAt = len(dst)
	for range count {
		dst = append(dst, 0, 0)
	}
	return binary.BigEndian.AppendUint16(dst, uint16(count))
}

// BeginValue leaves room for the next value's length.
func (b *Bind) BeginValue(dst []byte) []byte {
	b.valueAt = len(dst)
	return append(dst, 0, 0, 0, 0)
}

// EndValue records the length and format of the value just appended.
func (b *Bind) EndValue(dst []byte, format int16, null bool) []byte {
	length := uint32(len(dst) - b.valueAt - 4)
	if null {
		dst, length = dst[:b.valueAt+4], 1<<32-1
	}
	binary.BigEndian.PutUint32(dst[b.valueAt:], length)
	binary.BigEndian.PutUint16(dst[b.formatAt:], uint16(format))
	b.formatAt += 2
	return dst
}

// End finishes the message with the formats wanted for the result: none for
// all text, one for every column alike, or one per column.
func (b *Bind) End(dst []byte, resultFormats []int16) []byte {
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(resultFormats)))
	for _, format := range resultFormats {
		dst = binary.BigEndian.AppendUint16(dst, uint16(format))
	}
	return End(dst, b.lengthAt)
}

// AppendBindText appends a whole Bind message whose parameters and results are
// all text.
func AppendBindText(dst []byte, statement string, values ...string) []byte {
	var b Bind
	dst = b.Begin(dst, statement, len(values))
	for _, v := range values {
		dst = b.EndValue(append(b.BeginValue(dst), v...), 0, false)
	}
	return b.End(dst, nil)
}
