package types

import (
	"fmt"
	"reflect"
	"sync"

	"github.com/pglean/pglean/internal/structs"
)

// repackRecord turns the text of a composite into packed values. "()" is one NULL.
func repackRecord(src []byte) (packed []byte, count int, ok bool) {
	packed = make([]byte, 0, len(src)+32)
	for lead := byte('('); len(src) > 0 && src[0] == lead; lead = ',' {
		if packed, src, ok = repackItem(packed, src[1:], [3]byte{',', '(', ')'}, ""); !ok {
			return nil, 0, false
		}
		count++
	}
	return packed, count, count > 0 && string(src) == ")"
}

func compositeDecoder(t *Type, to reflect.Type, f Format) decoder {
	r := &rowDecoder{columns: t.fields, to: to, noun: "attribute", typed: f == Binary}
	if to.Kind() == reflect.Struct {
		var err error
		if r.fields, err = matchFields(to, t.fields); err != nil {
			return decoder{err: maybeStale{err}}
		}
	}
	d := fieldsDecoder(r, f, func(int) error { return ErrStale })
	if d.err != nil {
		d.err = maybeStale{d.err}
	}
	return d
}

// fieldsDecoder reads a composite that should have r's columns.
func fieldsDecoder(r *rowDecoder, f Format, wrongCount func(int) error) decoder {
	decode, err := r.compile(func(i int, to reflect.Type) *decoder { return decoderFor(r.columns[i].Type, to, f) })
	want := len(r.columns)
	if f == Binary {
		return decoder{err: err, value: func(src []byte, dst addr) error {
			if len(src) < 4 {
				return errMalformed
			}
			if count := int(be.Uint32(src)); count != want {
				return wrongCount(count)
			}
			return decode(src[4:], dst)
		}}
	}
	return decoder{err: err, value: func(src []byte, dst addr) error {
		packed, count, ok := repackRecord(src)
		switch {
		case !ok:
			return errMalformed
		case want == 0 && string(src) == "()":
			packed = nil
		case count != want:
			return wrongCount(count)
		}
		return decode(packed, dst)
	}}
}

// recordDecoder reads an anonymous record, whose fields have only positions. A
// struct takes it as text, which needs no lookup of the types inside.
func recordDecoder(t *Type, to reflect.Type, f Format) decoder {
	switch {
	case isAnySlice(to) && f == Binary:
		return decoder{value: storing(typedRecordReader(t))}
	case isAnySlice(to):
		return decoder{value: storing(readRecordStrings)}
	case f == Binary:
		return decoder{err: errNeedsText}
	}
	r := &rowDecoder{columns: t.fields, to: to, noun: "position", fields: layoutOf(to).Outermost()}
	if r.columns == nil {
		r.columns = inferType(to, nil).fields
	}
	if len(r.columns) != len(r.fields) {
		return decoder{err: mismatch(t)}
	}
	return fieldsDecoder(r, Text, func(count int) error {
		return fmt.Errorf("it has %d fields and the struct has %d", count, len(r.fields))
	})
}

func readRecordStrings(src []byte) ([]any, error) {
	packed, count, ok := repackRecord(src)
	if !ok {
		return nil, errMalformed
	}
	values := make([]any, count)
	for i := range values {
		if src, packed, _ = nextValue(packed); src != nil {
			values[i] = string(src)
		}
	}
	return values, nil
}

// typedRecordReader reads a binary record, each of whose fields names its own type.
func typedRecordReader(t *Type) func([]byte) ([]any, error) {
	// Each level of nesting has a Type of its own, which is how its depth is known.
	nestedArray := sync.OnceValue(func() *Type {
		record := newType(oidRecord, t.Name, kindRecord, nil)
		record.depth = t.depth + 1
		return newType(oidRecordArray, "_"+t.Name, kindArray, record)
	})
	return func(src []byte) ([]any, error) {
		if t.depth >= maxNesting {
			return nil, fmt.Errorf("records are nested more than %d deep", maxNesting)
		}
		if len(src) < 4 || uint64(be.Uint32(src)) > uint64(len(src)/8) {
			return nil, errMalformed
		}
		values, packed := make([]any, be.Uint32(src)), src[4:]
		for i := range values {
			value, rest, ok := nextValue(packed[min(4, len(packed)):])
			if !ok {
				return nil, errMalformed
			}
			oid := be.Uint32(packed)
			if packed = rest; value == nil {
				continue
			}
			fieldType := Builtin(oid)
			switch {
			case oid == oidRecord:
				fieldType = nestedArray().elem
			case oid == oidRecordArray:
				fieldType = nestedArray()
			case fieldType == nil:
				fieldType = Opaque(oid)
			}
			d := decoderFor(fieldType, anyType, Binary)
			if d.err != nil {
				return nil, fmt.Errorf("its field %d is of %v; cast that to text, or use a struct", i+1, fieldType)
			}
			if err := d.value(value, addrOf(&values[i])); err != nil {
				return nil, err
			}
		}
		if len(packed) > 0 {
			return nil, errMalformed
		}
		return values, nil
	}
}

func compositeEncoder(t *Type, from reflect.Type, f Format) encoder {
	var fields []*structs.Field
	var err error
	if from.Kind() == reflect.Struct {
		fields, err = matchFields(from, t.fields)
	}
	r := &rowEncoder{columns: t.fields, fields: fields, from: from, noun: "attribute"}
	if err == nil {
		err = r.compile(f)
	}
	if err != nil {
		return encoder{err: maybeStale{err}}
	}
	write := r.appendCompositeText
	if f == Binary {
		r.typed = true
		write = func(dst []byte, src addr) ([]byte, error) {
			return r.appendBinary(be.AppendUint32(dst, uint32(len(r.steps))), src)
		}
	}
	if from.Kind() == reflect.Struct {
		return encoder{encode: write}
	}
	return encoder{encode: nilAsNull(from, func(dst []byte, src addr) ([]byte, error) {
		first, err := r.values(src)
		if err != nil {
			return nil, maybeStale{err}
		}
		return write(dst, first)
	})}
}

func (r *rowEncoder) appendCompositeText(dst []byte, base addr) (_ []byte, err error) {
	dst = append(dst, '(')
	for i := range r.steps {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = appendQuoted(dst, r.steps[i].encode, base.plus(r.steps[i].offset), ""); err != nil {
			return nil, r.explain(i, err)
		}
	}
	return append(dst, ')'), nil
}
