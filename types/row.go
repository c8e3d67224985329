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
	op            opcode
	clearsPointer bool // NULL is a nil pointer
	oid           uint32
	offset        uintptr
	*decoder
	via *structs.Field // the pointer that offset counts from, if any
}

// add appends the step for the next column.
func (r *rowDecoder) add(d *decoder, offset uintptr, field *structs.Field) error {
	step := decodeStep{op: d.op, clearsPointer: d.to.Kind() == reflect.Pointer, oid: r.columns[len(r.steps)].Type.OID, offset: offset, decoder: d}
	if field != nil && field.NullZero {
		step.decoder = new(*d)
		step.null = nullAsZero(d.to)
	}
	if field != nil && field.Via != nil {
		step.op, step.clearsPointer, step.via = opCall, false, field.Via
		outermost := field.Via
		for outermost.Via != nil {
			outermost = outermost.Via
		}
		if n := len(r.pointers); n == 0 || r.pointers[n-1] != outermost.Offset {
			r.pointers = append(r.pointers, outermost.Offset)
		}
	}
	if step.op.isString() {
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

// decode is the loop that every row goes through.
func (r *rowDecoder) decode(packed []byte, base addr) error {
	for _, offset := range r.pointers {
		*at[addr](base.plus(offset)) = addr{}
	}
	var slab stringSlab
	rest, nestedNulls := packed, false
	for i := 0; i < len(r.steps); i++ {
		step := &r.steps[i]
		if step.op.isFixed() {
			if i, rest = r.decodeFixed(i, rest, base); i == len(r.steps) {
				break
			}
			step = &r.steps[i]
		}
		if r.typed {
			if len(rest) < 4 || be.Uint32(rest) != step.oid {
				return ErrStale
			}
			rest = rest[4:]
		}
		src, after, ok := nextValue(rest)
		if !ok {
			return errMalformed
		}
		rest = after
		var err error
		switch {
		case src == nil && step.clearsPointer:
			*at[addr](base.plus(step.offset)) = addr{}
		case src == nil && step.via != nil:
			nestedNulls = true
		case src == nil:
			err = step.decodeNull(base.plus(step.offset))
		case step.op.isString() && len(src) <= maxShortString:
			if len(src) > len(slab.free) {
				slab.free = make([]byte, len(src)+r.stringsAhead(i+1, rest))
			}
			if step.op == opString {
				*at[string](base.plus(step.offset)) = slab.take(src)
			} else {
				*at[*string](base.plus(step.offset)) = new(slab.take(src))
			}
		case step.via != nil:
			err = step.value(src, allocateVia(base, step.via).plus(step.offset))
		default:
			err = step.value(src, base.plus(step.offset))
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

// decodeFixed decodes values of fixed width from step i on, and stops at anything
// else, a NULL or a fault included. It makes no calls, so it stays in registers.
func (r *rowDecoder) decodeFixed(i int, packed []byte, base addr) (next int, rest []byte) {
	for steps := r.steps; i < len(steps); i++ {
		step, v := &steps[i], packed
		if r.typed {
			if len(v) < 4 || be.Uint32(v) != step.oid {
				break
			}
			v = v[4:]
		}
		if len(v) < 5 {
			break
		}
		switch op, size := step.op, be.Uint32(v); {
		case op == op64 && size == 8 && len(v) >= 12:
			*at[uint64](base.plus(step.offset)), packed = be.Uint64(v[4:12]), v[12:]
		case op == op32 && size == 4 && len(v) >= 8:
			*at[uint32](base.plus(step.offset)), packed = be.Uint32(v[4:8]), v[8:]
		case op == opBool && size == 1 && v[4] <= 1:
			*at[bool](base.plus(step.offset)), packed = v[4] == 1, v[5:]
		case op == op32In64 && size == 4 && len(v) >= 8:
			*at[int64](base.plus(step.offset)), packed = int64(int32(be.Uint32(v[4:8]))), v[8:]
		case op == opUUID && size == 16 && len(v) >= 20:
			*at[[16]byte](base.plus(step.offset)), packed = [16]byte(v[4:20]), v[20:]
		case op == op16 && size == 2 && len(v) >= 6:
			*at[uint16](base.plus(step.offset)), packed = be.Uint16(v[4:6]), v[6:]
		case op == opTimestamptz && size == 8 && len(v) >= 12 && isFiniteInstant(v[4:12]):
			*at[time.Time](base.plus(step.offset)), packed = instant(v[4:12]).In(resultLocation()), v[12:]
		case op == opTimestamp && size == 8 && len(v) >= 12 && isFiniteInstant(v[4:12]):
			*at[time.Time](base.plus(step.offset)), packed = instant(v[4:12]).UTC(), v[12:]
		default:
			return i, packed
		}
	}
	return i, packed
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
		if r.steps[i].op.isString() && len(src) <= maxShortString {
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
	if t.Kind() != reflect.Struct {
		return isAnySlice(t) || isAnyMap(t)
	}
	return t.NumField() == 0 || hasExportedField(t) && !isRange(t) && !isSQLNull(t) && !wraps(t, timeType)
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
