package types

import (
	"database/sql/driver"
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"runtime"
)

// An encodeFunc appends the Go value at src to dst. For NULL it returns errNull.
// With any error its slice is meaningless.
type encodeFunc func(dst []byte, src addr) ([]byte, error)

// An encoder converts one Go type to one PostgreSQL type, in one format. Text is
// the format that always works, since the server parses it; binary is faster.
type encoder struct {
	encode encodeFunc
	op     opcode // lets a row's loop do the work of encode itself
	err    error  // why there is no such conversion
}

type encoderKey struct {
	from   reflect.Type
	format Format
}

// encoderFor returns the conversion to t in format f. Its err may be set.
func encoderFor(t *Type, from reflect.Type, f Format) *encoder {
	key := encoderKey{from, f}
	e, ok := t.encoders.get(key)
	if !ok {
		e = new(compileEncoder(t, from, f))
		t.encoders.put(key, e)
	}
	return e
}

func compileEncoder(t *Type, from reflect.Type, f Format) encoder {
	switch {
	case f == Binary && t.textOnly:
		return encoder{err: errNeedsText}
	case endlessPointer(from):
		return encoder{err: mismatch(t)}
	case from.Kind() == reflect.Pointer:
		return pointerEncoder(t, from, f)
	case isSQLNull(from):
		return sqlNullEncoder(t, from, f)
	case has[BinaryEncoder](from) && f == Binary:
		pointer := pointerMaker(from)
		return encoder{encode: nilAsNull(from, func(dst []byte, src addr) ([]byte, error) {
			return pointer(src).(BinaryEncoder).AppendPostgres(dst, t)
		})}
	case has[BinaryEncoder](from) && !has[driver.Valuer](from) && !has[encoding.TextMarshaler](from):
		return encoder{err: errors.New("it must go as text here, which AppendPostgres cannot write; add a Value or MarshalText method")}
	case t.kind == kindUUID && isUUID(from):
		return uuidEncoder(f)
	case t.kind == kindBytea && f == Text:
		raw := encoderFor(t, from, Binary)
		return encoder{err: raw.err, encode: byteaTextEncoder(raw.encode)}
	case f == Binary && (t.kind.isString() || t.kind == kindJSON):
		return *encoderFor(t, from, Text)
	case f == Binary && t.kind == kindJSONB:
		text := encoderFor(t, from, Text)
		return encoder{err: text.err, encode: func(dst []byte, src addr) ([]byte, error) {
			return text.encode(append(dst, jsonbVersion), src)
		}}
	case from.Kind() == reflect.Interface || has[driver.Valuer](from):
		return dynamicEncoder(t, from, f)
	case t.kind == kindBytea:
		return byteaEncoder(t, from)
	case t.kind.isJSON():
		return jsonEncoder(from)
	}
	if e, ok := directEncoder(t, from, f); ok {
		return e
	}
	if f == Binary {
		return encoder{err: errNeedsText}
	}
	return textEncoder(t, from)
}

// directEncoder finds a conversion that understands the PostgreSQL type.
func directEncoder(t *Type, from reflect.Type, f Format) (e encoder, ok bool) {
	if n := findNative(t.kind, from); n != nil {
		return encoder{encode: n.encode[f], op: n.opcode(f)}, true
	}
	switch k := t.kind; {
	case k == kindChar && isChar(from):
		return charEncoder(from, f), true
	case k == kindBool && from.Kind() == reflect.Bool:
		return boolEncoder(f), true
	case k.isNumber() && (isSigned(from) || isUnsigned(from)):
		return integerEncoder(k, from, f), true
	case k.isNumber() && isFloat(from):
		return floatEncoder(k, from, f), true
	case k == kindHstore && isStringMap(from):
		return hstoreEncoder(from, f), true
	case k == kindArray && isList(from) && !isBytes(from):
		return arrayEncoder(t, from, f), true
	case k == kindRange && isRange(from):
		return rangeEncoder(t, from, f), true
	case k == kindMultirange && from.Kind() == reflect.Slice && !isBytes(from):
		return multirangeEncoder(t, from, f), true
	case k == kindComposite && isRowShaped(from):
		return compositeEncoder(t, from, f), true
	}
	return encoder{}, false
}

// textEncoder writes a Go value's own text, for the server to parse.
func textEncoder(t *Type, from reflect.Type) encoder {
	k, home := t.kind, nativeKind(from)
	integer := isSigned(from) || isUnsigned(from)
	// Otherwise a time.Time for an integer, say, would be left to the server to refuse.
	standard := home != kindUnknown || isBig(from)
	switch {
	case isBig(from) && (k.isNumber() || k.takesAnyText()):
		return encoder{encode: bigEncoder(k, from)}
	case standard && !k.takesAnyText():
	case has[encoding.TextMarshaler](from):
		return encoder{encode: marshalerEncoder(from)}
	case home != kindUnknown && (from != durationType || k != kindText):
		return encoder{encode: findNative(home, from).encode[Text]}
	case from.Kind() == reflect.String:
		return encoder{op: opString, encode: appendString}
	case isBytes(from) && k == kindUUID:
		return encoder{encode: appendUUIDBytes}
	case isBytes(from):
		return encoder{encode: appendBytes}
	case k == kindEnum && has[fmt.Stringer](from):
		return encoder{encode: stringerEncoder(from)}
	// A named integer may count anything, such as nanoseconds or cents.
	case integer && (k.takesAnyText() || from.PkgPath() == "" && (k == kindBool || k == kindMoney || k == kindInterval)):
		return integerEncoder(kindText, from, Text)
	case isFloat(from) && (k.takesAnyText() || from.PkgPath() == "" && k == kindInterval):
		return floatEncoder(kindText, from, Text)
	case !k.takesAnyText():
	case from.Kind() == reflect.Bool:
		return boolEncoder(Text)
	case has[fmt.Stringer](from):
		return encoder{encode: stringerEncoder(from)}
	case isUUID(from):
		return uuidEncoder(Text)
	case k == kindUnknown && isList(from):
		return *encoderFor(untypedArray, from, Text)
	case k == kindUnknown && isRange(from):
		return *encoderFor(untypedRange, from, Text)
	}
	return encoder{err: mismatch(t)}
}

// These write a slice or a Range for a parameter whose type is not known.
var (
	untypedValue = newType(0, "text", kindOther, nil)
	untypedArray = newType(0, "array", kindArray, untypedValue)
	untypedRange = newType(0, "range", kindRange, untypedValue)
)

// byteaEncoder writes the binary format. A string gives its bytes, never an escape.
func byteaEncoder(t *Type, from reflect.Type) encoder {
	switch {
	case from.Kind() == reflect.String:
		return encoder{op: opString, encode: appendString}
	case isBytes(from):
		return encoder{encode: appendBytes}
	case isByteArray(from):
		return encoder{encode: func(dst []byte, src addr) ([]byte, error) {
			return append(dst, src.value(from).Bytes()...), nil
		}}
	case has[encoding.TextMarshaler](from) && nativeKind(from) == kindUnknown && !isBig(from):
		return encoder{encode: marshalerEncoder(from)}
	}
	return encoder{err: mismatch(t)}
}

// nilAsNull spares encode a nil slice or map.
func nilAsNull(from reflect.Type, encode encodeFunc) encodeFunc {
	if from.Kind() != reflect.Slice && from.Kind() != reflect.Map {
		return encode
	}
	return func(dst []byte, src addr) ([]byte, error) {
		if at[addr](src).isNil() { // both start with their pointer
			return nil, errNull
		}
		return encode(dst, src)
	}
}

func pointerEncoder(t *Type, from reflect.Type, f Format) encoder {
	elem := encoderFor(t, from.Elem(), f)
	encode := pointeeEncoder(from, elem.encode)
	return encoder{err: elem.err, encode: func(dst []byte, src addr) ([]byte, error) {
		return encode(dst, *at[addr](src))
	}}
}

// pointeeEncoder lets encode be given a nil address, which is NULL unless a Value
// method on the pointer says otherwise, as it may under database/sql.
func pointeeEncoder(pointer reflect.Type, encode encodeFunc) encodeFunc {
	valuer := reflect.TypeFor[driver.Valuer]()
	if !pointer.Implements(valuer) || pointer.Elem().Implements(valuer) || isUUID(pointer.Elem()) || has[BinaryEncoder](pointer.Elem()) {
		return func(dst []byte, src addr) ([]byte, error) {
			if src.isNil() {
				return nil, errNull
			}
			return encode(dst, src)
		}
	}
	return func(dst []byte, src addr) (out []byte, err error) {
		if src.isNil() {
			defer func() {
				// The method did not expect a nil receiver.
				if r := recover(); r != nil {
					if _, ok := r.(runtime.Error); !ok {
						panic(r)
					}
					err = errNull
				}
			}()
		}
		return encode(dst, src)
	}
}

func sqlNullEncoder(t *Type, from reflect.Type, f Format) encoder {
	elem, valid := encoderFor(t, from.Field(0).Type, f), from.Field(1).Offset
	return encoder{err: elem.err, encode: func(dst []byte, src addr) ([]byte, error) {
		if !*at[bool](src.plus(valid)) {
			return nil, errNull
		}
		return elem.encode(dst, src)
	}}
}

// dynamicEncoder is for interfaces and Valuers, whose values have no Go type until
// they are sent. Any of them could be a string, so they go as text.
func dynamicEncoder(t *Type, from reflect.Type, f Format) encoder {
	if f == Binary && t.kind != kindBytea {
		return encoder{err: errNeedsText}
	}
	switch {
	case isAny(from):
		return encoder{encode: func(dst []byte, src addr) ([]byte, error) { return appendDynamic(dst, t, f, *at[any](src)) }}
	case from.Kind() == reflect.Interface:
		return encoder{encode: func(dst []byte, src addr) ([]byte, error) {
			return appendDynamic(dst, t, f, src.value(from).Interface())
		}}
	}
	pointer := pointerMaker(from)
	return encoder{encode: func(dst []byte, src addr) ([]byte, error) {
		v, err := pointer(src).(driver.Valuer).Value()
		if err != nil {
			return nil, err
		}
		if _, again := v.(driver.Valuer); again && !driver.IsValue(v) || reflect.TypeOf(v) == from {
			return nil, fmt.Errorf("its Value method returned %T, which is another Valuer", v)
		}
		return appendDynamic(dst, t, f, v)
	}}
}
