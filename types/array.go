package types

import (
	"bytes"
	"fmt"
	"reflect"
)

const maxDimensions = 6 // the server's own limit

// An array is a value whose shape has been checked against its elements.
type array struct {
	lengths [maxDimensions]int
	rank    int    // 0 if it is empty
	packed  []byte // the elements not yet decoded
	index   int    // how many were
	strings stringSlab
}

func (a *array) read(t *Type, f Format, src []byte) error {
	if f == Text {
		return a.readText(src, t.elem.delim)
	}
	if len(src) < 12 || be.Uint32(src) > maxDimensions || len(src) < 12+8*int(be.Uint32(src)) {
		return errMalformed
	}
	if be.Uint32(src[8:]) != t.elem.OID {
		return maybeStale{errMalformed}
	}
	a.rank = int(be.Uint32(src))
	a.packed = src[12+8*a.rank:]
	count := uint64(min(a.rank, 1))
	for i := range a.rank {
		n := uint64(be.Uint32(src[12+8*i:]))
		if count *= n; n == 0 || count > uint64(len(a.packed)/4) {
			return errMalformed
		}
		a.lengths[i] = int(n)
	}
	if a.rank == 0 && len(a.packed) > 0 {
		return errMalformed
	}
	return nil
}

func (a *array) readText(src []byte, delim byte) error {
	if len(src) > 0 && src[0] == '[' { // bounds, as in [0:1]={a,b}
		_, src, _ = bytes.Cut(src, []byte("="))
	}
	if string(src) == "{}" {
		return nil
	}
	for a.rank < len(src) && src[a.rank] == '{' {
		a.rank++
	}
	if a.rank == 0 || a.rank > maxDimensions {
		return errMalformed
	}
	a.packed = make([]byte, 0, len(src)+3*bytes.Count(src, []byte{delim})+4)
	if rest, ok := a.repack(src, delim, 0); !ok || len(rest) > 0 {
		return errMalformed
	}
	return nil
}

// repack reads one pair of braces.
func (a *array) repack(src []byte, delim byte, level int) (rest []byte, ok bool) {
	n := 0
	for lead := byte('{'); len(src) > 0 && src[0] == lead; lead = delim {
		if level+1 < a.rank {
			src, ok = a.repack(src[1:], delim, level+1)
		} else {
			a.packed, src, ok = repackItem(a.packed, src[1:], [3]byte{delim, '{', '}'}, "NULL")
		}
		if !ok {
			return nil, false
		}
		n++
	}
	if n == 0 || len(src) == 0 || src[0] != '}' || a.lengths[level] != 0 && a.lengths[level] != n {
		return nil, false
	}
	a.lengths[level] = n
	return src[1:], true
}

// listLevels returns the slice or array types that stand for an array's dimensions,
// outermost first. A list that fits an element, as []byte fits bytea, is not one.
func listLevels(t reflect.Type, fitsElement func(reflect.Type) bool) []reflect.Type {
	levels := []reflect.Type{t}
	for t = t.Elem(); isList(t) && len(levels) < maxDimensions && !fitsElement(t); t = t.Elem() {
		levels = append(levels, t)
	}
	return levels
}

// An arrayFiller builds nested Go lists from an array.
type arrayFiller struct {
	levels []listLevel
	elem   *decoder
}

type listLevel struct {
	make     func(dst addr, n int) addr // nil for a Go array
	length   int                        // of a Go array
	elemSize uintptr
}

func arrayDecoder(t *Type, to reflect.Type, f Format) decoder {
	levels := listLevels(to, func(list reflect.Type) bool {
		if t.elem.kind == kindUnknown {
			return inferType(list, nil).kind != kindArray
		}
		d, _ := bestDecoder(t.elem, list)
		return d.err == nil
	})
	filler := arrayFiller{elem: decoderFor(t.elem, levels[len(levels)-1].Elem(), f)}
	if filler.elem.err != nil {
		return decoder{err: fmt.Errorf("its elements: %w", filler.elem.explain(filler.elem.err))}
	}
	for _, list := range levels {
		level := listLevel{elemSize: list.Elem().Size()}
		if list.Kind() == reflect.Slice {
			level.make = sliceMaker(list)
		} else {
			level.length = list.Len()
		}
		filler.levels = append(filler.levels, level)
	}
	return decoder{prefersText: filler.elem.prefersText, value: func(src []byte, dst addr) error {
		var a array
		if err := a.read(t, f, src); err != nil {
			return err
		}
		if a.rank != 0 && a.rank != len(levels) && (a.rank < len(levels) || filler.elem.to != anyType) {
			return fmt.Errorf("it has %d dimensions and not %d; use one slice level for each", a.rank, len(levels))
		}
		if err := filler.fill(&a, 0, dst); err != nil {
			return err
		}
		if len(a.packed) > 0 {
			return errMalformed
		}
		return nil
	}}
}

// anyLevel holds, in an any, a dimension that the Go type has no level for.
var anyLevel = listLevel{elemSize: anyType.Size(), make: func(dst addr, n int) addr {
	list := make([]any, n)
	*at[any](dst) = list
	return addrOf(&list[0])
}}

func (af *arrayFiller) fill(a *array, depth int, dst addr) error {
	level, n := &anyLevel, a.lengths[depth]
	if depth < len(af.levels) {
		level = &af.levels[depth]
	}
	if level.make != nil {
		dst = level.make(dst, n)
	} else if n != level.length {
		return fmt.Errorf("it has %d elements and not %d; use a slice", n, level.length)
	}
	if depth+1 >= a.rank {
		return af.fillElements(a, n, dst, level.elemSize)
	}
	for i := range uintptr(n) {
		if err := af.fill(a, depth+1, dst.plus(i*level.elemSize)); err != nil {
			return err
		}
	}
	return nil
}

func (af *arrayFiller) fillElements(a *array, n int, first addr, size uintptr) error {
	packed, op := a.packed, af.elem.op
	for i := range n {
		dst := first.plus(uintptr(i) * size)
		switch {
		case op == op64 && len(packed) >= 12 && be.Uint32(packed) == 8:
			*at[uint64](dst), packed = be.Uint64(packed[4:]), packed[12:]
			continue
		case op == op32 && len(packed) >= 8 && be.Uint32(packed) == 4:
			*at[uint32](dst), packed = be.Uint32(packed[4:]), packed[8:]
			continue
		}
		src, rest, ok := nextValue(packed)
		if !ok {
			return errMalformed
		}
		if packed = rest; op == opString && src != nil {
			*at[string](dst) = a.strings.copy(src, max(len(rest)-4*(n-1-i), 0))
		} else if err := af.elem.decode(src, dst); err != nil {
			return fmt.Errorf("element %d: %w", a.index+i+1, err)
		}
	}
	a.packed, a.index = packed, a.index+n
	return nil
}
