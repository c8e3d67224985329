package types

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
)

var errRagged = errors.New("its inner lists differ in length, which an array cannot hold")

// An arrayWriter writes nested Go lists as an array.
type arrayWriter struct {
	t      *Type
	levels []listShape
	elem   *encoder
}

type listShape struct {
	length   int // of a Go array; -1 for a slice
	elemSize uintptr
}

func (s listShape) elements(list addr) (first addr, n int) {
	if s.length < 0 {
		return list.elements()
	}
	return list, s.length
}

func fitsElement(t *Type, from reflect.Type) bool {
	return encoderFor(t.elem, from, Binary).err == nil || encoderFor(t.elem, from, Text).err == nil
}

func arrayEncoder(t *Type, from reflect.Type, f Format) encoder {
	levels := listLevels(from, func(list reflect.Type) bool { return fitsElement(t, list) })
	leaf := levels[len(levels)-1].Elem()
	w := &arrayWriter{t: t, elem: encoderFor(t.elem, leaf, f)}
	if w.elem.err != nil {
		return encoder{err: fmt.Errorf("its elements: %w", encodeError(t.elem, leaf, w.elem.err))}
	}
	for _, list := range levels {
		shape := listShape{-1, list.Elem().Size()}
		if list.Kind() == reflect.Array {
			shape.length = list.Len()
		}
		w.levels = append(w.levels, shape)
	}
	switch {
	case leaf.Kind() == reflect.Interface && f == Binary:
		return encoder{err: errNeedsText}
	case leaf.Kind() == reflect.Interface:
		return encoder{encode: nilAsNull(from, func(dst []byte, src addr) ([]byte, error) {
			dst, _, err := appendDynamicList(dst, t, src.value(from), 1)
			return dst, err
		})}
	case f == Binary:
		return encoder{encode: nilAsNull(from, w.appendBinary)}
	}
	return encoder{encode: nilAsNull(from, func(dst []byte, src addr) ([]byte, error) {
		var lengths [maxDimensions]int
		if empty, err := w.measure(src, &lengths); empty {
			return append(dst, "{}"...), err
		}
		return w.appendText(dst, src, 0, &lengths)
	})}
}

// measure takes each dimension's length from its first list. An array that is
// empty has no dimensions, so one like [][]int{{}, {}} cannot be sent.
func (w *arrayWriter) measure(list addr, lengths *[maxDimensions]int) (empty bool, err error) {
	for i, level := range w.levels {
		if list, lengths[i] = level.elements(list); lengths[i] == 0 {
			if i > 0 {
				err = errors.New("it has an empty inner list, which an array cannot hold")
			}
			return true, err
		}
	}
	return false, nil
}

func (w *arrayWriter) appendBinary(dst []byte, src addr) ([]byte, error) {
	var lengths [maxDimensions]int
	empty, err := w.measure(src, &lengths)
	rank := len(w.levels)
	if empty {
		rank = 0
	}
	// The second word says whether there are NULLs, which the server works out itself.
	dst = be.AppendUint32(be.AppendUint64(dst, uint64(rank)<<32), w.t.elem.OID)
	if empty {
		return dst, err
	}
	for _, n := range lengths[:rank] {
		dst = be.AppendUint64(dst, uint64(n)<<32|1)
	}
	return w.appendElements(dst, src, 0, &lengths)
}

func (w *arrayWriter) appendElements(dst []byte, list addr, depth int, lengths *[maxDimensions]int) (_ []byte, err error) {
	first, n := w.levels[depth].elements(list)
	if n != lengths[depth] {
		return nil, errRagged
	}
	size, inner, op := w.levels[depth].elemSize, depth+1 < len(w.levels), w.elem.op
	if !inner && (op == op64 || op == op32) {
		return appendFixedElements(dst, first, n, op), nil
	}
	start := len(dst)
	for i := range uintptr(n) {
		dst = makeRoom(dst, start)
		switch src := first.plus(i * size); {
		case inner:
			dst, err = w.appendElements(dst, src, depth+1, lengths)
		case op == opString:
			s := *at[string](src)
			dst = append(be.AppendUint32(dst, uint32(len(s))), s...)
		default:
			dst, err = appendPacked(dst, w.elem.encode, src)
		}
		if err != nil {
			return nil, elementError(int(i), err)
		}
	}
	return dst, nil
}

func appendFixedElements(dst []byte, first addr, n int, op opcode) []byte {
	if op == op64 {
		dst = slices.Grow(dst, 12*n)
		for i := range uintptr(n) {
			dst = be.AppendUint64(be.AppendUint32(dst, 8), *at[uint64](first.plus(8 * i)))
		}
		return dst
	}
	dst = slices.Grow(dst, 8*n)
	for i := range uintptr(n) {
		dst = be.AppendUint64(dst, 4<<32|uint64(*at[uint32](first.plus(4 * i))))
	}
	return dst
}

func elementError(i int, err error) error { return fmt.Errorf("at index %d: %w", i, err) }

func (w *arrayWriter) appendText(dst []byte, list addr, depth int, lengths *[maxDimensions]int) (_ []byte, err error) {
	first, n := w.levels[depth].elements(list)
	if n != lengths[depth] {
		return nil, errRagged
	}
	lead, start := byte('{'), len(dst)
	for i := range uintptr(n) {
		dst, lead = append(makeRoom(dst, start), lead), w.t.elem.delim
		if src := first.plus(i * w.levels[depth].elemSize); depth+1 < len(w.levels) {
			dst, err = w.appendText(dst, src, depth+1, lengths)
		} else {
			dst, err = appendQuoted(dst, w.elem.encode, src, "NULL")
		}
		if err != nil {
			return nil, elementError(int(i), err)
		}
	}
	return append(dst, '}'), nil
}

// appendDynamicList writes a list of interfaces, in which a further dimension shows
// only in the values. It returns the lengths of the list's dimensions.
func appendDynamicList(dst []byte, t *Type, list reflect.Value, depth int) (_ []byte, lengths [maxDimensions]int, err error) {
	encode := encoderFor(t.elem, anyType, Text).encode
	dst = append(dst, '{')
	var item any
	start := len(dst)
	for i := range list.Len() {
		if i > 0 {
			dst = append(makeRoom(dst, start), t.elem.delim)
		}
		item = list.Index(i).Interface()
		var inner [maxDimensions]int
		if v := reflect.ValueOf(item); item != nil && depth < maxDimensions && isList(v.Type()) && !fitsElement(t, v.Type()) {
			if dst, inner, err = appendDynamicList(dst, t, v, depth+1); err == nil && v.Len() == 0 {
				err = errRagged
			}
		} else {
			dst, err = appendQuoted(dst, encode, addrOf(&item), "NULL")
		}
		if err == nil && i > 0 && inner != lengths {
			err = errRagged
		}
		if err != nil {
			return nil, lengths, elementError(i, err)
		}
		lengths = inner
	}
	lengths[depth-1] = list.Len()
	return append(dst, '}'), lengths, nil
}
