package types

import (
	"fmt"
	"reflect"
	"time"

	"github.com/pglean/pglean/internal/structs"
)

// A rowEncoder writes the values of a COPY row or a composite.
type rowEncoder struct {
	steps   []encodeStep
	columns []Column
	fields  []*structs.Field // nil unless the values come from a struct
	from    reflect.Type
	single  bool   // from is the one column's value
	noun    string // what an error calls a column
	typed   bool   // each value follows its type's OID, as in a binary composite
}

// An encodeStep writes one column.
type encodeStep struct {
	op     opcode
	offset uintptr
	encode encodeFunc
}

// source returns the Go type and the offset of column i's value.
func (r *rowEncoder) source(i int) (reflect.Type, uintptr) {
	switch {
	case r.fields != nil:
		return r.fields[i].Type, r.fields[i].Offset
	case r.single:
		return r.from, 0
	}
	return anyType, uintptr(i) * anyType.Size()
}

func (r *rowEncoder) compile(f Format) error {
	r.steps = make([]encodeStep, len(r.columns))
	for i, c := range r.columns {
		from, offset := r.source(i)
		e := encoderFor(c.Type, from, f)
		if e.err != nil {
			return r.explain(i, e.err)
		}
		r.steps[i] = encodeStep{e.op, offset, e.encode}
		if r.fields == nil || r.fields[i].Via == nil {
			continue
		}
		via := r.fields[i].Via
		r.steps[i] = encodeStep{encode: func(dst []byte, base addr) ([]byte, error) {
			if base = followVia(base, via); base.isNil() {
				return nil, errNull
			}
			return e.encode(dst, base.plus(offset))
		}}
	}
	return nil
}

func (r *rowEncoder) explain(i int, err error) error {
	c := r.columns[i]
	// A dynamic value's error names its own type already.
	if from, _ := r.source(i); from != anyType {
		err = encodeError(c.Type, from, err)
	}
	if r.fields != nil {
		return fmt.Errorf("%s %q (field %s of %v): %w", r.noun, c.Name, r.fields[i].Path, r.from, err)
	}
	return fmt.Errorf("%s %q: %w", r.noun, c.Name, err)
}

// values returns the first of one any for each column, from the slice or map at src.
func (r *rowEncoder) values(src addr) (first addr, err error) {
	first, n := addr{}, 0
	if r.from.Kind() == reflect.Slice {
		first, n = src.elements()
	} else {
		m := *at[map[string]any](src)
		list := make([]any, len(r.columns))
		for i, c := range r.columns {
			var ok bool
			if list[i], ok = m[c.Name]; !ok {
				return first, fmt.Errorf("the map has no key for %s %q", r.noun, c.Name)
			}
		}
		first, _ = addrOf(&list).elements()
		n = len(m)
	}
	if n != len(r.columns) {
		return first, fmt.Errorf("there are %d values for %d %ss", n, len(r.columns), r.noun)
	}
	return first, nil
}

// appendBinary appends packed values.
func (r *rowEncoder) appendBinary(dst []byte, base addr) (_ []byte, err error) {
	for i := range r.steps {
		step := &r.steps[i]
		src := base.plus(step.offset)
		if r.typed {
			dst = be.AppendUint32(dst, r.columns[i].Type.OID)
		}
		switch step.op {
		case op64:
			dst = be.AppendUint64(be.AppendUint32(dst, 8), *at[uint64](src))
		case op32:
			dst = be.AppendUint64(dst, 4<<32|uint64(*at[uint32](src)))
		case opBool:
			dst = append(dst, 0, 0, 0, 1, boolByte(*at[bool](src)))
		case opUUID:
			dst = append(be.AppendUint32(dst, 16), at[[16]byte](src)[:]...)
		case opTimestamptz:
			dst, err = appendTimestamptz(be.AppendUint32(dst, 8), *at[time.Time](src))
		case opString:
			if s := *at[string](src); len(s) < 1<<30 {
				dst = append(be.AppendUint32(dst, uint32(len(s))), s...)
				break
			}
			fallthrough
		default:
			dst, err = appendPacked(dst, step.encode, src)
		}
		if err != nil {
			return nil, r.explain(i, err)
		}
	}
	return dst, nil
}
