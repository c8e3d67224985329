package types

import (
	"database/sql/driver"
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"time"
)

// AppendValue appends arg's bytes, with no length prefix, for a parameter of type
// t. Its error names both types and the fix, and never the value.
func AppendValue(dst []byte, t *Type, arg any) (out []byte, f Format, null bool, err error) {
	switch v := arg.(type) {
	case nil:
		return dst, Text, true, nil
	case string:
		if t.kind == kindBytea {
			f = Binary
		}
		return append(dst, v...), f, false, nil
	case int:
		if out, ok := appendInteger(dst, t.kind, int64(v)); ok {
			return out, Binary, false, nil
		}
	case int64:
		if out, ok := appendInteger(dst, t.kind, v); ok {
			return out, Binary, false, nil
		}
	case int32:
		if out, ok := appendInteger(dst, t.kind, int64(v)); ok {
			return out, Binary, false, nil
		}
	case int16:
		if out, ok := appendInteger(dst, t.kind, int64(v)); ok {
			return out, Binary, false, nil
		}
	case float32:
		if t.kind == kindFloat4 {
			return be.AppendUint32(dst, math.Float32bits(v)), Binary, false, nil
		}
	case float64:
		if t.kind == kindFloat8 {
			return be.AppendUint64(dst, math.Float64bits(v)), Binary, false, nil
		}
	case bool:
		if t.kind == kindBool {
			return append(dst, boolByte(v)), Binary, false, nil
		}
	case []byte:
		if t.kind == kindBytea {
			return append(dst, v...), Binary, v == nil, nil
		}
	case time.Time:
		if t.kind == kindTimestamptz {
			if out, err := appendTimestamptz(dst, v); err == nil {
				return out, Binary, false, nil
			}
		}
	}
	p := paramEncoderFor(t, arg)
	switch out, err = p.append(dst, p.best, arg); err {
	case nil:
		return out, p.best, false, nil
	case errNull:
		return dst, p.best, true, nil
	}
	return dst, Text, false, encodeError(t, p.from, err)
}

func appendInteger(dst []byte, k kind, n int64) (out []byte, ok bool) {
	if k == kindInt8 {
		return be.AppendUint64(dst, uint64(n)), true
	}
	if k == kindInt4 && n == int64(int32(n)) {
		return be.AppendUint32(dst, uint32(n)), true
	}
	if k == kindInt2 && n == int64(int16(n)) {
		return be.AppendUint16(dst, uint16(n)), true
	}
	return dst, false
}

// appendDynamic is an encodeFunc for a value whose Go type is known only now.
func appendDynamic(dst []byte, t *Type, f Format, v any) ([]byte, error) {
	if v == nil {
		return nil, errNull
	}
	p := paramEncoderFor(t, v)
	out, err := p.append(dst, f, v)
	if err != nil && err != errNull {
		err = encodeError(t, p.from, err)
	}
	return out, err
}

// A paramEncoder encodes a value that is held in an interface.
type paramEncoder struct {
	from     reflect.Type
	byFormat [2]encoder
	best     Format
	copies   bool // the interface's own copy of the value cannot be used
}

func paramEncoderFor(t *Type, arg any) *paramEncoder {
	if p, ok := t.params.get(typeWord(arg)); ok {
		return p
	}
	from := reflect.TypeOf(arg)
	p := &paramEncoder{from: from, copies: needsCopy(from)}
	for f := range p.byFormat {
		e := *encoderFor(t, from, Format(f))
		if from.Kind() == reflect.Pointer && e.err == nil {
			e.encode = pointeeEncoder(from, encoderFor(t, from.Elem(), Format(f)).encode)
		}
		p.byFormat[f] = e
	}
	if p.byFormat[Binary].err == nil {
		p.best = Binary
	}
	t.params.put(typeWord(arg), p)
	return p
}

// needsCopy reports whether an interface holds a t in its data word, or whether
// encoding could call a method that writes to a t, which may be in read-only memory.
func needsCopy(t reflect.Type) bool {
	switch k := t.Kind(); {
	case k == reflect.Pointer || isByteArray(t) && t.NumMethod() == 0 || nativeKind(t) != kindUnknown:
		return false
	case k == reflect.Map || k == reflect.Func || k == reflect.Chan || k == reflect.UnsafePointer:
		return true
	case k == reflect.Struct || k == reflect.Array && !isByteArray(t):
		return t.Size() == reflect.TypeFor[uintptr]().Size() && !isSQLNull(t) || containsPointerMethods(t)
	}
	return hasPointerMethods(t)
}

func containsPointerMethods(t reflect.Type) bool {
	switch {
	case nativeKind(t) != kindUnknown:
		return false
	case hasPointerMethods(t):
		return true
	case t.Kind() == reflect.Array:
		return containsPointerMethods(t.Elem())
	case t.Kind() == reflect.Struct:
		for f := range t.Fields() {
			if containsPointerMethods(f.Type) {
				return true
			}
		}
	}
	return false
}

// hasPointerMethods reports whether a method that encoding may call has a pointer
// receiver.
func hasPointerMethods(t reflect.Type) bool {
	for _, methods := range encodingInterfaces {
		if reflect.PointerTo(t).Implements(methods) && !t.Implements(methods) {
			return true
		}
	}
	return false
}

var encodingInterfaces = []reflect.Type{
	reflect.TypeFor[BinaryEncoder](),
	reflect.TypeFor[driver.Valuer](),
	reflect.TypeFor[encoding.TextMarshaler](),
	reflect.TypeFor[json.Marshaler](),
	reflect.TypeFor[fmt.Stringer](),
	reflect.TypeFor[interface{ IsZero() bool }](), // for JSON's omitzero
}

func (p *paramEncoder) append(dst []byte, f Format, arg any) ([]byte, error) {
	e := &p.byFormat[f]
	if e.err != nil {
		// As under database/sql, a nil pointer is NULL whatever it would point to.
		if p.from.Kind() == reflect.Pointer && boxed(arg).isNil() {
			return nil, errNull
		}
		return nil, e.err
	}
	if !p.copies {
		return e.encode(dst, boxed(arg))
	}
	v := reflect.New(p.from)
	v.Elem().Set(reflect.ValueOf(arg))
	return e.encode(dst, pointee(v))
}
