package types

import (
	"errors"
	"math"
	"reflect"
	"strconv"
)

var errFloatRange = errors.New("it is too large or too small for the float; use a wider type")

// narrow rounds v to a float32 and, like the server, refuses to overflow or to
// round to zero.
func narrow(v float64) (float32, error) {
	n := float32(v)
	if math.IsInf(float64(n), 0) && !math.IsInf(v, 0) || n == 0 && v != 0 {
		return 0, errFloatRange
	}
	return n, nil
}

func parseFloat(text []byte, bits int) (float64, error) {
	v, err := strconv.ParseFloat(asString(text), bits)
	if errors.Is(err, strconv.ErrRange) {
		return 0, errFloatRange
	}
	if err != nil {
		return 0, errMalformed
	}
	if v == 0 {
		for _, c := range text {
			if c == 'e' {
				break
			}
			if '1' <= c && c <= '9' {
				return 0, errFloatRange
			}
		}
	}
	return v, nil
}

// floatReader reads any kind of number. Integers and decimals are rounded once,
// to a float of the given size.
func floatReader(k kind, f Format, bits int) func([]byte) (float64, error) {
	if k.isFloat() {
		bits = 8 * int(k.size())
	}
	switch {
	case f == Text:
		return func(src []byte) (float64, error) { return parseFloat(src, bits) }
	case k == kindNumeric:
		return func(src []byte) (float64, error) { return readNumericFloat(src, bits) }
	case k.isInteger():
		read := binaryIntegerReader(k)
		return func(src []byte) (float64, error) {
			n, err := read(src)
			if bits == 32 {
				return float64(float32(n)), err
			}
			return float64(n), err
		}
	}
	return func(src []byte) (float64, error) {
		switch {
		case 8*len(src) != bits:
			return 0, errMalformed
		case bits == 32:
			return float64(math.Float32frombits(be.Uint32(src))), nil
		}
		return math.Float64frombits(be.Uint64(src)), nil
	}
}

// floatOpcode returns the opcode, if any, between a Go float and a k.
func floatOpcode(k kind, t reflect.Type, f Format) opcode {
	switch {
	case f == Binary && k == kindFloat8 && t.Size() == 8:
		return op64
	case f == Binary && k == kindFloat4 && t.Size() == 4:
		return op32
	}
	return opCall
}

func floatDecoder(k kind, to reflect.Type, f Format) decoder {
	if op := floatOpcode(k, to, f); op != opCall {
		return fixedDecoder(op)
	}
	read := floatReader(k, f, to.Bits())
	if to.Kind() == reflect.Float64 {
		return decoder{value: storing(read)}
	}
	return decoder{value: func(src []byte, dst addr) error {
		v, err := read(src)
		if err == nil {
			*at[float32](dst), err = narrow(v)
		}
		return err
	}}
}

func appendFloatBinary(dst []byte, k kind, v float64) ([]byte, error) {
	if k == kindFloat8 {
		return be.AppendUint64(dst, math.Float64bits(v)), nil
	}
	n, err := narrow(v)
	return be.AppendUint32(dst, math.Float32bits(n)), err
}

// appendFloatText writes the shortest decimal that reads back as v.
func appendFloatText(dst []byte, v float64, format byte, bits int) []byte {
	switch {
	case math.IsInf(v, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(v, -1):
		return append(dst, "-Infinity"...)
	}
	return strconv.AppendFloat(dst, v, format, -1, bits)
}

// floatWriter writes a float of the given size as a k, or as a decimal if k is
// not a number.
func floatWriter(k kind, f Format, bits int) func([]byte, float64) ([]byte, error) {
	switch {
	case k.isInteger():
		write := wholeWriter(k, f)
		return func(dst []byte, v float64) ([]byte, error) {
			w, err := floatToWhole(v, errTooBig)
			if err != nil {
				return nil, err
			}
			return write(dst, w)
		}
	case k.isFloat() && f == Binary:
		return func(dst []byte, v float64) ([]byte, error) { return appendFloatBinary(dst, k, v) }
	case k == kindFloat4:
		return func(dst []byte, v float64) ([]byte, error) {
			n, err := narrow(v)
			return appendFloatText(dst, float64(n), 'g', 32), err
		}
	case k == kindFloat8:
		return func(dst []byte, v float64) ([]byte, error) { return appendFloatText(dst, v, 'g', 64), nil }
	case f == Binary:
		return func(dst []byte, v float64) ([]byte, error) { return appendNumericFloat(dst, v, bits), nil }
	}
	return func(dst []byte, v float64) ([]byte, error) { return appendFloatText(dst, v, 'f', bits), nil }
}

func floatEncoder(k kind, from reflect.Type, f Format) encoder {
	if op := floatOpcode(k, from, f); op != opCall {
		return fixedEncoder(op)
	}
	write := floatWriter(k, f, from.Bits())
	if from.Kind() == reflect.Float64 {
		return encoder{encode: loading(write)}
	}
	return encoder{encode: func(dst []byte, src addr) ([]byte, error) {
		return write(dst, float64(*at[float32](src)))
	}}
}
