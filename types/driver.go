package types

import (
	"database/sql/driver"
	"fmt"
	"reflect"
	"strconv"
	"time"
)

// DriverFormat returns the format in which [DriverDecoder] best reads t.
func DriverFormat(t *Type) Format {
	switch k := t.kind; {
	case k == kindBool, k.isInteger(), k.isFloat(), k == kindBytea, k == kindDate, k == kindTimestamp, k == kindTimestamptz:
		return Binary
	}
	return Text
}

// DriverDecoder returns a function that reads a value, not NULL, as database/sql
// expects it: a bool, an int64, a float64, a time.Time, a []byte for bytea and
// JSON, and otherwise the server's text as a string. A []byte may alias src. The
// function is not safe for concurrent use.
func DriverDecoder(t *Type, f Format) func(src []byte) (driver.Value, error) {
	read := driverReader(t, f, true)
	return func(src []byte) (driver.Value, error) {
		if read == nil {
			return nil, fmt.Errorf("pglean: cannot read %v: %w", t, errNeedsText)
		}
		v, err := read(src)
		if err != nil {
			return nil, fmt.Errorf("pglean: cannot read %v: %w", t, err)
		}
		return v, nil
	}
}

// driverReader returns nil if t needs the text format. With bulk, its values share
// allocations and it is not safe for concurrent use.
func driverReader(t *Type, f Format, bulk bool) func([]byte) (any, error) {
	switch k := t.kind; {
	case k == kindBool:
		return boxing(false, boolReader(f))
	case k.isInteger() && f == Binary:
		return boxing(bulk, binaryIntegerReader(k))
	case k.isInteger():
		return boxing(bulk, func(src []byte) (int64, error) {
			w, err := parseWhole(src)
			if err != nil || !spanOf(8, true).holds(w) {
				return 0, errMalformed
			}
			return int64(w.bits()), nil
		})
	case k == kindFloat4:
		// The float64 nearest to what the server prints: 1.1, not 1.100000023841858.
		read := floatReader(k, f, 32)
		return boxing(bulk, func(src []byte) (float64, error) {
			v, err := read(src)
			if err != nil {
				return 0, err
			}
			var buf [24]byte
			return parseFloat(strconv.AppendFloat(buf[:0], v, 'e', -1, 32), 64)
		})
	case k == kindFloat8:
		return boxing(bulk, floatReader(k, f, 64))
	case k == kindDate:
		return timeBoxer(dateCodec, f, bulk)
	case k == kindTimestamp:
		return timeBoxer(timestampCodec, f, bulk)
	case k == kindTimestamptz:
		return timeBoxer(timestamptzCodec, f, bulk)
	}
	switch view, ok := viewText(t, f); {
	case !ok:
		return nil
	case t.kind == kindBytea || t.kind.isJSON():
		return boxing(false, view.borrow)
	case view.read == nil:
		return textBoxer(bulk)
	default:
		return boxing(false, view.string)
	}
}

func boxing[V any](bulk bool, read func([]byte) (V, error)) func([]byte) (any, error) {
	box := newBoxer[V](bulk)
	return func(src []byte) (any, error) {
		v, err := read(src)
		if err != nil {
			return nil, err
		}
		return box(v), nil
	}
}

// textBoxer keeps long strings out of shared allocations, which would keep them alive.
func textBoxer(bulk bool) func([]byte) (any, error) {
	box, slab := newBoxer[string](bulk), new(stringSlab)
	return func(src []byte) (any, error) {
		if !bulk || len(src) > maxShortString {
			return string(src), nil
		}
		return box(slab.copy(src, maxShortString)), nil
	}
}

// timeBoxer gives the infinities as their text.
func timeBoxer(c instantCodec, f Format, bulk bool) func([]byte) (any, error) {
	read := [2]func([]byte) (time.Time, error){c.readText, c.readBinary}[f&1]
	box := newBoxer[time.Time](bulk)
	return func(src []byte) (any, error) {
		switch t, err := read(src); {
		case err == nil:
			return box(t), nil
		case err != errInfinite:
			return nil, err
		case infinitySign(src) < 0:
			return "-infinity", nil
		}
		return "infinity", nil
	}
}

// anyDecoder stores the Go type that suits t best.
func anyDecoder(t *Type, f Format) decoder {
	var natural reflect.Type
	switch k := t.kind; {
	case k.isJSON():
		return jsonDecoder(t, anyType, f)
	case k == kindBytea:
		natural = reflect.TypeFor[[]byte]()
	case k == kindArray || k == kindRecord:
		natural = anySliceType
	case k == kindComposite:
		natural = anyMapType
	case k == kindRange:
		natural = reflect.TypeFor[Range[any]]()
	case k == kindMultirange:
		natural = reflect.TypeFor[[]Range[any]]()
	case k == kindHstore:
		natural = reflect.TypeFor[map[string]*string]()
	case kindInterval <= k && k <= kindCircle:
		natural = natives[k][0].goType
	default:
		read := driverReader(t, f, false)
		if read == nil {
			return decoder{err: errNeedsText}
		}
		return decoder{value: storing(read), prefersText: f == Binary && (k == kindNumeric || k == kindUUID)}
	}
	d := decoderFor(t, natural, f)
	return decoder{err: d.err, prefersText: d.prefersText, value: func(src []byte, dst addr) error {
		v := reflect.New(natural)
		err := d.value(src, pointee(v))
		*at[any](dst) = v.Elem().Interface()
		return err
	}}
}
