package types

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
)

// A Range is a value of a range type, and a slice of them is a multirange. With no
// flag set it is [Lower, Upper), the form that the server gives to ranges of
// integers and dates.
type Range[T any] struct {
	Lower, Upper T

	LowerExclusive, UpperInclusive bool
	LowerUnbounded, UpperUnbounded bool // if so, that bound's value is not used
	Empty                          bool // if so, nothing else is used
}

// rangeFlags has the layout of the flags in every Range.
type rangeFlags struct{ lowerExclusive, upperInclusive, lowerUnbounded, upperUnbounded, empty bool }

// isRange goes by the fields, so that a type declared from a Range is one too.
func isRange(t reflect.Type) bool {
	model := reflect.TypeFor[Range[bool]]()
	if t.Kind() != reflect.Struct || t.NumField() != model.NumField() {
		return false
	}
	for i := range t.NumField() {
		got, want := t.Field(i), model.Field(i)
		if i < 2 {
			want.Type = t.Field(0).Type
		}
		if got.Name != want.Name || got.Type != want.Type {
			return false
		}
	}
	return true
}

// The bits of a binary range's first byte.
const (
	rangeEmpty = 1 << iota
	rangeLowerInclusive
	rangeUpperInclusive
	rangeLowerUnbounded
	rangeUpperUnbounded
)

// readRange returns a range's bits and its bounds, nil where there is none.
func readRange(src []byte) (bits byte, bounds [2][]byte, ok bool) {
	if len(src) == 0 {
		return 0, bounds, false
	}
	bits, src = src[0], src[1:]
	for i, unbounded := range [2]byte{rangeLowerUnbounded, rangeUpperUnbounded} {
		if bits&(rangeEmpty|unbounded) == 0 {
			if bounds[i], src, _ = nextValue(src); bounds[i] == nil {
				return 0, bounds, false
			}
		}
	}
	return bits, bounds, len(src) == 0 && bits < 2*rangeUpperUnbounded
}

// repackRange appends the range at the start of src in the binary layout, with its
// bounds still as text.
func repackRange(dst, src []byte) (out, rest []byte, ok bool) {
	if rest, ok := bytes.CutPrefix(src, []byte("empty")); ok {
		return append(dst, rangeEmpty), rest, true
	}
	if len(src) == 0 || src[0] != '[' && src[0] != '(' {
		return nil, nil, false
	}
	start := len(dst)
	dst = append(dst, boolByte(src[0] == '[')*rangeLowerInclusive)
	for i, unbounded := range [2]byte{rangeLowerUnbounded, rangeUpperUnbounded} {
		before := len(dst)
		dst, src, ok = repackItem(dst, src[1:], [3]byte{',', ')', ']'}, "")
		if !ok || len(src) == 0 || i == 0 && src[0] != ',' {
			return nil, nil, false
		}
		if be.Uint32(dst[before:]) == nullLength {
			dst = dst[:before]
			dst[start] |= unbounded
		}
	}
	dst[start] |= boolByte(src[0] == ']') * rangeUpperInclusive
	return dst, src[1:], src[0] == ']' || src[0] == ')'
}

func rangeDecoder(t *Type, to reflect.Type, f Format) decoder {
	d := packedRangeDecoder(t, to, f)
	if packed := d.value; f == Text {
		d.value = func(src []byte, dst addr) error {
			src, rest, ok := repackRange(make([]byte, 0, len(src)+8), src)
			if !ok || len(rest) > 0 {
				return errMalformed
			}
			return packed(src, dst)
		}
	}
	return d
}

// packedRangeDecoder reads the binary layout, with bounds in format f.
func packedRangeDecoder(t *Type, to reflect.Type, f Format) decoder {
	bound := decoderFor(t.elem, to.Field(0).Type, f)
	if bound.err != nil {
		return decoder{err: fmt.Errorf("its bounds: %w", bound.explain(bound.err))}
	}
	zero, size, flagsAt := zeroer(bound.to), to.Field(1).Offset, to.Field(2).Offset
	return decoder{prefersText: bound.prefersText, value: func(src []byte, dst addr) error {
		bits, bounds, ok := readRange(src)
		if !ok {
			return errMalformed
		}
		for i, src := range bounds {
			if p := dst.plus(uintptr(i) * size); src == nil {
				zero(p)
			} else if err := bound.value(src, p); err != nil {
				return err
			}
		}
		flags := rangeFlags{empty: true}
		if bits&rangeEmpty == 0 {
			flags = rangeFlags{
				lowerExclusive: bounds[0] != nil && bits&rangeLowerInclusive == 0, lowerUnbounded: bounds[0] == nil,
				upperInclusive: bounds[1] != nil && bits&rangeUpperInclusive != 0, upperUnbounded: bounds[1] == nil,
			}
		}
		*at[rangeFlags](dst.plus(flagsAt)) = flags
		return nil
	}}
}

var errNullBound = errors.New("a bound is NULL; set LowerUnbounded or UpperUnbounded")

func rangeEncoder(t *Type, from reflect.Type, f Format) encoder {
	boundType := from.Field(0).Type
	bound, upperAt, flagsAt := encoderFor(t.elem, boundType, f), from.Field(1).Offset, from.Field(2).Offset
	if bound.err != nil {
		return encoder{err: fmt.Errorf("its bounds: %w", encodeError(t.elem, boundType, bound.err))}
	}
	appendBound := func(dst []byte, src addr, unbounded bool) (out []byte, err error) {
		switch {
		case unbounded:
			return dst, nil
		case f == Text:
			if out, err = appendQuoted(dst, bound.encode, src, ""); err == nil && len(out) == len(dst) {
				err = errNullBound
			}
		default:
			if out, err = appendPacked(dst, bound.encode, src); err == nil && be.Uint32(out[len(dst):]) == nullLength {
				err = errNullBound
			}
		}
		return out, err
	}
	return encoder{encode: func(dst []byte, src addr) (_ []byte, err error) {
		flags := at[rangeFlags](src.plus(flagsAt))
		lowerInclusive, upperInclusive := boolByte(!flags.lowerExclusive && !flags.lowerUnbounded), boolByte(flags.upperInclusive && !flags.upperUnbounded)
		switch {
		case flags.empty && f == Text:
			return append(dst, "empty"...), nil
		case flags.empty:
			return append(dst, rangeEmpty), nil
		case f == Text:
			dst = append(dst, "(["[lowerInclusive])
		default:
			dst = append(dst, lowerInclusive*rangeLowerInclusive|upperInclusive*rangeUpperInclusive|
				boolByte(flags.lowerUnbounded)*rangeLowerUnbounded|boolByte(flags.upperUnbounded)*rangeUpperUnbounded)
		}
		if dst, err = appendBound(dst, src, flags.lowerUnbounded); err != nil {
			return nil, err
		}
		if f == Binary {
			return appendBound(dst, src.plus(upperAt), flags.upperUnbounded)
		}
		dst, err = appendBound(append(dst, ','), src.plus(upperAt), flags.upperUnbounded)
		return append(dst, ")]"[upperInclusive]), err
	}}
}

// repackMultirange turns a multirange's text into the binary layout.
func repackMultirange(src []byte) (out []byte, ok bool) {
	out = make([]byte, 4, 2*len(src)+4)
	if string(src) == "{}" {
		return out, true
	}
	count := uint32(0)
	for lead := byte('{'); len(src) > 0 && src[0] == lead; lead = ',' {
		start := len(out) + 4
		if out, src, ok = repackRange(append(out, 0, 0, 0, 0), src[1:]); !ok {
			return nil, false
		}
		endValue(out, start)
		count++
	}
	be.PutUint32(out, count)
	return out, count > 0 && string(src) == "}"
}

func multirangeDecoder(t *Type, to reflect.Type, f Format) decoder {
	if !isRange(to.Elem()) {
		return decoder{err: mismatch(t)}
	}
	each, makeSlice, size := packedRangeDecoder(t.elem, to.Elem(), f), sliceMaker(to), to.Elem().Size()
	return decoder{err: each.err, prefersText: each.prefersText, value: func(src []byte, dst addr) error {
		ok := true
		if f == Text {
			src, ok = repackMultirange(src)
		}
		if !ok || len(src) < 4 || uint64(be.Uint32(src)) > uint64(len(src)) || !holdsExactly(src[4:], int(be.Uint32(src))) {
			return errMalformed
		}
		count, packed := int(be.Uint32(src)), src[4:]
		first := makeSlice(dst, count)
		for i := range uintptr(count) {
			src, packed, _ = nextValue(packed)
			if err := each.value(src, first.plus(i*size)); err != nil {
				return err
			}
		}
		return nil
	}}
}

func multirangeEncoder(t *Type, from reflect.Type, f Format) encoder {
	if !isRange(from.Elem()) {
		return encoder{err: mismatch(t)}
	}
	each, size := rangeEncoder(t.elem, from.Elem(), f), from.Elem().Size()
	return encoder{err: each.err, encode: nilAsNull(from, func(dst []byte, src addr) (_ []byte, err error) {
		first, n := src.elements()
		if f == Binary {
			dst = be.AppendUint32(dst, uint32(n))
		} else {
			dst = append(dst, '{')
		}
		start := len(dst)
		for i := range uintptr(n) {
			if dst = makeRoom(dst, start); f == Binary {
				dst, err = appendPacked(dst, each.encode, first.plus(i*size))
			} else {
				dst, err = each.encode(append(dst, ","[:min(i, 1)]...), first.plus(i*size))
			}
			if err != nil {
				return nil, elementError(int(i), err)
			}
		}
		if f == Text {
			dst = append(dst, '}')
		}
		return dst, nil
	})}
}
