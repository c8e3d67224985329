package types

import (
	"fmt"
	"reflect"
	"time"

	"github.com/pglean/pglean/internal/structs"
)

// A rowDecoder decodes the packed values of a row or a composite.
type rowDecoder struct {
	steps   []decodeStep
	columns []Column
	fields  []*structs.Field // nil unless it fills a struct
	to      reflect.Type
	noun    string // what an error calls a column

	typed      bool      // each value follows its type's OID, as in a binary composite
	lastString int       // the index of the last step with opString or opStringPointer
	pointers   []uintptr // the outermost pointers to nested structs
}

// A decodeStep decodes one column.
type decodeStep struct {
	op     opcode
	offset uintptr
	*decoder
	via *structs.Field // the pointer that offset counts from, if any
}

// add appends the step for the next column.
func (r *rowDecoder) add(d *decoder, offset uintptr, field *structs.Field) error {
	step := decodeStep{op: d.op, offset: offset, decoder: d}
	if field != nil && field.NullZero {
		step.decoder = new(*d)
		step.null = nullAsZero(d.to)
	}
	if field != nil && field.Via != nil {
		step.op, step.via = opCall, field.Via
		outermost := field.Via
		for outermost.Via != nil {
			outermost = outermost.Via
		}
		if n := len(r.pointers); n == 0 || r.pointers[n-1] != outermost.Offset {
			r.pointers = append(r.pointers, outermost.Offset)
		}
	}
	if step.op == opString || step.op == opStringPointer {
		r.lastString = len(r.steps)
	}
	r.steps = append(r.steps, step)
	if d.err != nil {
		return r.explain(len(r.steps)-1, d.err)
	}
	return nil
}

func (r *rowDecoder) explain(i int, err error) error {
	err = r.steps[i].explain(err)
	if r.fields != nil {
		return fmt.Errorf("%s %q (field %s of %v): %w", r.noun, r.columns[i].Name, r.fields[i].Path, r.to, err)
	}
	return fmt.Errorf("%s %q: %w", r.noun, r.columns[i].Name, err)
}

// decode is the loop that every row goes through. A value of the wrong length
// leaves its shortcut for the decoder, which reports it.
func (r *rowDecoder) decode(packed []byte, base addr) error {
	for _, offset := range r.pointers {
		*at[addr](base.plus(offset)) = addr{}
	}
	var slab stringSlab
	rest, nestedNulls := packed, false
	for i := range r.steps {
		step := &r.steps[i]
		if r.typed {
			if len(rest) < 4 || be.Uint32(rest) != r.columns[i].Type.OID {
				return ErrStale
			}
			rest = rest[4:]
		}
		src, after, ok := nextValue(rest)
		if !ok {
			return errMalformed
		}
		rest = after
		switch step.op {
		case op64:
			if len(src) == 8 {
				*at[uint64](base.plus(step.offset)) = be.Uint64(src)
				continue
			}
		case op32:
			if len(src) == 4 {
				*at[uint32](base.plus(step.offset)) = be.Uint32(src)
				continue
			}
		case op32In64:
			if len(src) == 4 {
				*at[int64](base.plus(step.offset)) = int64(int32(be.Uint32(src)))
				continue
			}
		case opBool:
			if len(src) == 1 && src[0] <= 1 {
				*at[bool](base.plus(step.offset)) = src[0] == 1
				continue
			}
		case opUUID:
			if len(src) == 16 {
				*at[[16]byte](base.plus(step.offset)) = [16]byte(src)
				continue
			}
		case opTimestamptz:
			if seconds, nanos, err := readInstant(src); err == nil {
				*at[time.Time](base.plus(step.offset)) = inResultLocation(time.Unix(seconds, nanos))
				continue
			}
		case opString, opStringPointer:
			if src == nil || len(src) > maxShortString {
				break
			}
			if len(src) > len(slab.free) {
				slab.free = make([]byte, len(src)+r.stringsAhead(i+1, rest))
			}
			if step.op == opString {
				*at[string](base.plus(step.offset)) = slab.take(src)
			} else {
				*at[*string](base.plus(step.offset)) = new(slab.take(src))
			}
			continue
		}
		var err error
		switch {
		case step.via == nil:
			err = step.decode(src, base.plus(step.offset))
		case src == nil:
			nestedNulls = true
		default:
			err = step.value(src, allocateVia(base, step.via).plus(step.offset))
		}
		if err != nil {
			return r.explain(i, err)
		}
	}
	if len(rest) > 0 {
		return errMalformed
	}
	if nestedNulls {
		return r.decodeNestedNulls(packed, base)
	}
	return nil
}

// skipOID steps over the OID that comes before a value, if there is one.
func (r *rowDecoder) skipOID(packed []byte) []byte {
	if r.typed {
		return packed[min(4, len(packed)):]
	}
	return packed
}

// stringsAhead adds up the short strings from step i on, as far as fits a slab.
func (r *rowDecoder) stringsAhead(i int, packed []byte) (total int) {
	for ; i <= r.lastString; i++ {
		var src []byte
		src, packed, _ = nextValue(r.skipOID(packed))
		if op := r.steps[i].op; (op == opString || op == opStringPointer) && len(src) <= maxShortString {
			if total+len(src) > maxSlab-maxShortString {
				break
			}
			total += len(src)
		}
	}
	return total
}

// decodeNestedNulls stores the NULLs of each nested struct that some other value
// brought into being. One with nothing but NULLs stays nil.
func (r *rowDecoder) decodeNestedNulls(packed []byte, base addr) error {
	for i, step := range r.steps {
		var src []byte
		src, packed, _ = nextValue(r.skipOID(packed))
		if src != nil || step.via == nil {
			continue
		}
		if p := followVia(base, step.via); !p.isNil() {
			if err := step.decodeNull(p.plus(step.offset)); err != nil {
				return r.explain(i, err)
			}
		}
	}
	return nil
}

// allocateVia returns the struct that the field via points to, making it if need be.
func allocateVia(base addr, via *structs.Field) addr {
	if via == nil {
		return base
	}
	p := at[addr](allocateVia(base, via.Via).plus(via.Offset))
	if p.isNil() {
		*p = pointee(reflect.New(via.Type.Elem()))
	}
	return *p
}

// followVia returns the struct that the field via points to, or a nil address.
func followVia(base addr, via *structs.Field) addr {
	if via == nil {
		return base
	}
	if base = followVia(base, via.Via); base.isNil() {
		return base
	}
	return *at[addr](base.plus(via.Offset))
}

// isRowShaped reports whether t can hold several columns.
func isRowShaped(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !isValue(t) || isAnySlice(t) || isAnyMap(t)
}

// matchFields returns the field of the struct t for each column, and needs a column
// for each field.
func matchFields(t reflect.Type, columns []Column) ([]*structs.Field, error) {
	layout, names := layoutOf(t), columnNames(columns)
	fields, err := layout.Match(names)
	if err != nil {
		return nil, err
	}
	return fields, layout.CheckComplete(fields, names)
}

// compile returns the decodeFunc of packed values for r.to, which is a struct if
// r.fields is set and else a slice or map of any. choose gives column i's decoder.
func (r *rowDecoder) compile(choose func(i int, to reflect.Type) *decoder) (decodeFunc, error) {
	r.steps = make([]decodeStep, 0, len(r.columns))
	for i := range r.columns {
		var err error
		if r.fields != nil {
			err = r.add(choose(i, r.fields[i].Type), r.fields[i].Offset, r.fields[i])
		} else {
			err = r.add(choose(i, anyType), uintptr(i)*anyType.Size(), nil)
		}
		if err != nil {
			return nil, err
		}
	}
	switch r.to.Kind() {
	case reflect.Slice:
		return r.decodeSlice, nil
	case reflect.Map:
		return r.decodeMap, r.checkKeys()
	}
	return r.decode, nil
}

func (r *rowDecoder) decodeSlice(packed []byte, dst addr) error {
	return r.decode(packed, makeSlice[any](dst, len(r.steps)))
}

func (r *rowDecoder) decodeMap(packed []byte, dst addr) error {
	var values []any
	err := r.decodeSlice(packed, addrOf(&values))
	m := make(map[string]any, len(values))
	for i, v := range values {
		m[r.columns[i].Name] = v
	}
	*at[map[string]any](dst) = m
	return err
}

func (r *rowDecoder) checkKeys() error {
	seen := make(map[string]bool, len(r.columns))
	for _, c := range r.columns {
		if seen[c.Name] {
			return fmt.Errorf("two columns are named %q, and %v can hold only one; rename one with AS, or use []any", c.Name, r.to)
		}
		seen[c.Name] = true
	}
	return nil
}
