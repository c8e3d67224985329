package types

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
)

// Rows, arrays and ranges all hold "packed" values: each an int32 length, -1
// for NULL, and that many bytes. Their text forms are repacked the same way,
// so that one decoder serves both formats.

var be = binary.BigEndian

const nullLength = math.MaxUint32

// nextValue splits the first value, nil for NULL, off packed.
func nextValue(packed []byte) (value, rest []byte, ok bool) {
	if len(packed) < 4 {
		return nil, nil, false
	}
	n, rest := be.Uint32(packed), packed[4:]
	if uint64(n) > uint64(len(rest)) {
		return nil, rest, n == nullLength
	}
	return rest[:n:n], rest[n:], true
}

// holdsExactly reports whether packed is count values and nothing more.
func holdsExactly(packed []byte, count int) (ok bool) {
	for range count {
		if _, packed, ok = nextValue(packed); !ok {
			return false
		}
	}
	return len(packed) == 0
}

// endValue fills in the length of the value that starts at dst[start].
func endValue(dst []byte, start int) []byte {
	be.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

// appendPacked appends the value at src with its length.
func appendPacked(dst []byte, encode encodeFunc, src addr) ([]byte, error) {
	dst = be.AppendUint32(dst, nullLength)
	out, err := encode(dst, src)
	switch {
	case err == errNull:
		return dst, nil
	case err != nil:
		return nil, err
	case len(out)-len(dst) > math.MaxInt32:
		return nil, errors.New("the value is over 2 GiB")
	}
	return endValue(out, len(dst)), nil
}

// appendQuoted appends the text of the value at src in double quotes, as it
// stands inside an array, composite, range or hstore, or else the word for NULL.
func appendQuoted(dst []byte, encode encodeFunc, src addr, null string) ([]byte, error) {
	out, err := encode(append(dst, '"'), src)
	if err == errNull {
		return append(dst, null...), nil
	}
	if err != nil {
		return nil, err
	}
	return append(escape(out, len(dst)+1, &quotedEscapes), '"'), nil
}

// An escapes table gives the byte to write after a backslash, or 0 for none.
type escapes [256]byte

var (
	quotedEscapes = escapes{'"': '"', '\\': '\\'}
	copyEscapes   = escapes{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}
)

// escape rewrites dst[start:] in place.
func escape(dst []byte, start int, table *escapes) []byte {
	extra := 0
	for _, c := range dst[start:] {
		if table[c] != 0 {
			extra++
		}
	}
	from := len(dst) - 1
	dst = slices.Grow(dst, extra)[:len(dst)+extra]
	for ; extra > 0; from-- {
		if e := table[dst[from]]; e != 0 {
			dst[from+extra] = e
			extra--
			dst[from+extra] = '\\'
		} else {
			dst[from+extra] = dst[from]
		}
	}
	return dst
}

// repackQuoted packs the double-quoted value at the start of src. A quote inside
// it is doubled or follows a backslash.
func repackQuoted(dst, src []byte) (out, rest []byte, ok bool) {
	dst = append(dst, 0, 0, 0, 0)
	start, from := len(dst), 1
	for i := 1; i < len(src); i++ {
		c := src[i]
		if c != '"' && c != '\\' {
			continue
		}
		dst = append(dst, src[from:i]...)
		if c == '"' && (i+1 == len(src) || src[i+1] != '"') {
			return endValue(dst, start), src[i+1:], true
		}
		i++
		from = i
	}
	return nil, nil, false
}

// repackItem packs the value at the start of src, which is quoted or else ends
// before one of the three bytes in stop. Unquoted, the word null is NULL.
func repackItem(dst, src []byte, stop [3]byte, null string) (out, rest []byte, ok bool) {
	if len(src) > 0 && src[0] == '"' {
		return repackQuoted(dst, src)
	}
	n := 0
	for n < len(src) && src[n] != stop[0] && src[n] != stop[1] && src[n] != stop[2] {
		n++
	}
	if string(src[:n]) == null {
		return be.AppendUint32(dst, nullLength), src[n:], true
	}
	return append(be.AppendUint32(dst, uint32(n)), src[:n]...), src[n:], n > 0
}

// makeRoom is called before each item of a list whose bytes begin at dst[start]. It
// doubles their room, where append would grow a long list a quarter at a time.
func makeRoom(dst []byte, start int) []byte {
	if written := len(dst) - start; cap(dst)-len(dst) < written>>5 {
		return append(make([]byte, 0, len(dst)+max(written, len(dst)/4)), dst...)
	}
	return dst
}
