package types

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
)

// A decodeFunc overwrites the Go value at dst with src, which is not NULL. It
// keeps nothing of src and reuses nothing that dst pointed to.
type decodeFunc func(src []byte, dst addr) error

// A decoder converts one PostgreSQL type, in one format, to one Go type.
type decoder struct {
	value       decodeFunc
	null        func(dst addr) error // nil if the Go type cannot hold NULL
	op          opcode               // lets a row's loop do the work of value itself
	prefersText bool                 // binary works, but only by rebuilding the text

	from *Type
	to   reflect.Type
	err  error // why there is no such conversion
}

type decoderKey struct {
	to     reflect.Type
	format Format
}

func (d *decoder) decode(src []byte, dst addr) error {
	if src != nil {
		return d.value(src, dst)
	}
	return d.decodeNull(dst)
}

func (d *decoder) decodeNull(dst addr) error {
	if d.null == nil {
		return fmt.Errorf("it is NULL; use *%v or sql.Null[%[1]v], or coalesce", d.to)
	}
	return d.null(dst)
}

func nullAsZero(t reflect.Type) func(addr) error {
	if t.Kind() == reflect.Pointer {
		return func(dst addr) error {
			*at[addr](dst) = addr{}
			return nil
		}
	}
	zero := zeroer(t)
	return func(dst addr) error {
		zero(dst)
		return nil
	}
}

// explain adds both types to an error of the decoder's.
func (d *decoder) explain(err error) error { return decodeError(d.from, d.to, err) }

// decoderFor returns the conversion of t in format f. Its err may be set.
func decoderFor(t *Type, to reflect.Type, f Format) *decoder {
	key := decoderKey{to, f}
	d, ok := t.decoders.get(key)
	if !ok {
		compiled := compileDecoder(t, to, f)
		d = &compiled
		d.from, d.to = t, to
		if k := to.Kind(); d.null == nil && (k == reflect.Slice || k == reflect.Map || k == reflect.Interface) {
			d.null = nullAsZero(to)
		}
		t.decoders.put(key, d)
	}
	return d
}

// bestDecoder also chooses the format.
func bestDecoder(t *Type, to reflect.Type) (*decoder, Format) {
	binary := decoderFor(t, to, Binary)
	if binary.err == nil && !binary.prefersText {
		return binary, Binary
	}
	text := decoderFor(t, to, Text)
	if text.err != nil && binary.err == nil {
		return binary, Binary
	}
	return text, Text
}

func compileDecoder(t *Type, to reflect.Type, f Format) decoder {
	switch {
	case f != Text && f != Binary:
		return decoder{err: errMalformed}
	case f == Binary && t.textOnly:
		return decoder{err: errNeedsText}
	case endlessPointer(to):
		return decoder{err: mismatch(t)}
	case to.Kind() == reflect.Pointer:
		return pointerDecoder(t, to, f)
	case isAny(to):
		return anyDecoder(t, f)
	case has[BinaryDecoder](to):
		return customDecoder(t, to, f)
	}
	return compileStandardDecoder(t, to, f)
}

// compileStandardDecoder overlooks a BinaryDecoder's method.
func compileStandardDecoder(t *Type, to reflect.Type, f Format) decoder {
	switch {
	case t.kind == kindUUID && isUUID(to):
		return uuidDecoder(f)
	case isSQLNull(to):
		return sqlNullDecoder(t, to, f)
	case has[scanner](to):
		return scannerDecoder(t, to, f)
	case t.kind.isJSON():
		return jsonDecoder(t, to, f)
	case t.kind == kindUnknown && f == Text:
		if inferred := inferType(to, nil); inferred.kind != kindText {
			return *decoderFor(inferred, to, Text)
		}
	}
	if d, ok := directDecoder(t, to, f); ok {
		return d
	}
	return textDecoder(t, to, f)
}

// directDecoder finds a conversion that understands the value, as opposed to
// passing its text along.
func directDecoder(t *Type, to reflect.Type, f Format) (d decoder, ok bool) {
	if n := findNative(t.kind, to); n != nil {
		return decoder{value: n.decode[f], op: n.opcode(f)}, true
	}
	switch k := t.kind; {
	case k == kindChar && isChar(to):
		return charDecoder(to, f), true
	case k == kindBool && to.Kind() == reflect.Bool:
		return boolDecoder(f), true
	case k.isNumber() && (isSigned(to) || isUnsigned(to)):
		return integerDecoder(k, to, f), true
	case k.isNumber() && isFloat(to):
		return floatDecoder(k, to, f), true
	case k.isNumber() && isBig(to):
		return bigDecoder(t, to, f), true
	case k == kindBytea && isByteArray(to):
		return byteArrayDecoder(t, to, f), true
	case k == kindHstore && isStringMap(to):
		return hstoreDecoder(to, f), true
	case k == kindArray && isList(to) && !isBytes(to):
		return arrayDecoder(t, to, f), true
	case k == kindRange && isRange(to):
		return rangeDecoder(t, to, f), true
	case k == kindMultirange && to.Kind() == reflect.Slice && !isBytes(to):
		return multirangeDecoder(t, to, f), true
	case k == kindComposite && isRowShaped(to):
		return compositeDecoder(t, to, f), true
	case k == kindRecord && isRowShaped(to) && !isAnyMap(to):
		return recordDecoder(t, to, f), true
	}
	return decoder{}, false
}

func pointerDecoder(t *Type, to reflect.Type, f Format) decoder {
	elem, alloc := decoderFor(t, to.Elem(), f), allocator(to.Elem())
	d := decoder{err: elem.err, prefersText: elem.prefersText, null: nullAsZero(to)}
	if elem.op == opString {
		d.op = opStringPointer
	}
	nullMeansNil := t.kind.isJSON() && !takesRawJSON(to.Elem())
	d.value = func(src []byte, dst addr) error {
		if nullMeansNil && isJSONNull(t, f, src) {
			setZero[addr](dst)
			return nil
		}
		p := alloc()
		*at[addr](dst) = p
		return elem.value(src, p)
	}
	if elem.op == op64 {
		general := d.value
		d.value = func(src []byte, dst addr) error {
			if len(src) != 8 {
				return general(src, dst)
			}
			*at[*uint64](dst) = new(be.Uint64(src))
			return nil
		}
	}
	return d
}

func sqlNullDecoder(t *Type, to reflect.Type, f Format) decoder {
	elem, valid := decoderFor(t, to.Field(0).Type, f), to.Field(1).Offset
	zero := zeroer(elem.to)
	nullMeansInvalid := t.kind.isJSON() && !takesRawJSON(elem.to)
	null := func(dst addr) error {
		zero(dst)
		*at[bool](dst.plus(valid)) = false
		return nil
	}
	return decoder{err: elem.err, prefersText: elem.prefersText, null: null, value: func(src []byte, dst addr) error {
		if nullMeansInvalid && isJSONNull(t, f, src) {
			return null(dst)
		}
		*at[bool](dst.plus(valid)) = true
		return elem.value(src, dst)
	}}
}

func customDecoder(t *Type, to reflect.Type, f Format) decoder {
	if f == Text {
		if has[scanner](to) || has[encoding.TextUnmarshaler](to) {
			return compileStandardDecoder(t, to, f)
		}
		return decoder{err: errors.New("the value comes as text, which DecodePostgres cannot read; add a Scan or UnmarshalText method")}
	}
	zero, pointer := resetter[BinaryDecoder](to), pointerMaker(to)
	d := decoder{value: func(src []byte, dst addr) error {
		zero(dst)
		return pointer(dst).(BinaryDecoder).DecodePostgres(t, src)
	}}
	if has[scanner](to) {
		d.null = scannerDecoder(t, to, Text).null
	}
	return d
}

func scannerDecoder(t *Type, to reflect.Type, f Format) decoder {
	read := driverReader(t, f, false)
	if read == nil {
		return decoder{err: errNeedsText}
	}
	zero, pointer := resetter[scanner](to), pointerMaker(to)
	return decoder{
		prefersText: DriverFormat(t) == Text && !t.kind.isString(),
		null: func(dst addr) error {
			zero(dst)
			return pointer(dst).(scanner).Scan(nil)
		},
		value: func(src []byte, dst addr) error {
			v, err := read(src)
			if err != nil {
				return err
			}
			// Many Scanners keep the bytes, though database/sql tells them not to.
			if b, ok := v.([]byte); ok {
				v = cloneBytes(b)
			}
			zero(dst)
			return pointer(dst).(scanner).Scan(v)
		},
	}
}

// Decode decodes one value into the pointer dst. A nil src is NULL.
func Decode(t *Type, f Format, src []byte, dst any) error {
	to := reflect.TypeOf(dst)
	if to == nil || to.Kind() != reflect.Pointer || boxed(dst).isNil() {
		return fmt.Errorf("pglean: cannot read %v into %T, which is nil or not a pointer", t, dst)
	}
	d := decoderFor(t, to.Elem(), f)
	err := d.err
	if err == nil {
		err = d.decode(src, boxed(dst))
	}
	if err != nil {
		return fmt.Errorf("pglean: %w", d.explain(err))
	}
	return nil
}

var (
	unknownArray      = newType(0, "array", kindArray, newType(0, "element", kindUnknown, nil))
	unknownMultirange = newType(0, "multirange", kindMultirange, newType(0, "range", kindRange, unknownArray.elem))
)

// DecodeArrayText decodes the text of an array of unknown type into dst, a
// pointer to a slice, whose elements say how the array's are read. A slice of
// [Range] also takes a multirange.
func DecodeArrayText(src []byte, dst any) error {
	// An array quotes each range that has bounds, and a multirange does not.
	if t := reflect.TypeOf(dst); len(src) > 1 && (src[1] == '[' || src[1] == '(') &&
		t != nil && t.Kind() == reflect.Pointer && isList(t.Elem()) && isRange(t.Elem().Elem()) {
		return Decode(unknownMultirange, Text, src, dst)
	}
	return Decode(unknownArray, Text, src, dst)
}
