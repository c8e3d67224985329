package types

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"strconv"
)

var (
	errTooBigForGo = errors.New("it is out of range; use a wider type, big.Int or string")
	errTooBig      = errors.New("it is out of range; use a wider type in the SQL")
	errFraction    = errors.New("it is not a whole number; round it first, or use a type that has fractions")
)

// A whole number spans both int64 and uint64.
type whole struct {
	abs      uint64
	negative bool
}

func wholeOf(n int64) whole {
	if n < 0 {
		return whole{-uint64(n), true}
	}
	return whole{abs: uint64(n)}
}

// bits returns w in two's complement.
func (w whole) bits() uint64 {
	if w.negative {
		return -w.abs
	}
	return w.abs
}

// A span is the range of an integer type, as the largest magnitude of each sign.
type span struct{ below, above uint64 }

func spanOf(size uintptr, signed bool) span {
	all := uint64(math.MaxUint64) >> (64 - 8*size)
	if signed {
		return span{all/2 + 1, all / 2}
	}
	return span{0, all}
}

func (s span) holds(w whole) bool {
	if w.negative {
		return w.abs <= s.below
	}
	return w.abs <= s.above
}

// size returns the width of an integer or float kind.
func (k kind) size() uintptr {
	switch k {
	case kindInt2:
		return 2
	case kindInt8, kindFloat8:
		return 8
	}
	return 4
}

func binaryIntegerReader(k kind) func([]byte) (int64, error) {
	return func(src []byte) (int64, error) {
		switch {
		case k == kindInt8 && len(src) == 8:
			return int64(be.Uint64(src)), nil
		case k == kindInt4 && len(src) == 4:
			return int64(int32(be.Uint32(src))), nil
		case k == kindInt2 && len(src) == 2:
			return int64(int16(be.Uint16(src))), nil
		case k == kindUint4 && len(src) == 4:
			return int64(be.Uint32(src)), nil
		}
		return 0, errMalformed
	}
}

// parseWhole reads a decimal whose fraction, if any, is all zeros.
func parseWhole(text []byte) (w whole, err error) {
	text, err = trimZeroFraction(text)
	if err != nil {
		return w, err
	}
	if len(text) > 0 && text[0] == '-' {
		w.negative, text = true, text[1:]
	}
	if len(text) == 0 {
		return w, errMalformed
	}
	for _, c := range text {
		digit := uint64(c - '0')
		if digit > 9 {
			return w, errFraction // NaN or Infinity
		}
		if w.abs >= math.MaxUint64/10 && w.abs > (math.MaxUint64-digit)/10 {
			return w, errTooBigForGo
		}
		w.abs = w.abs*10 + digit
	}
	return w, nil
}

func trimZeroFraction(text []byte) ([]byte, error) {
	point := bytes.IndexByte(text, '.')
	if point < 0 {
		return text, nil
	}
	if len(bytes.TrimLeft(text[point+1:], "0")) > 0 {
		return nil, errFraction
	}
	return text[:point], nil
}

func floatToWhole(v float64, tooBig error) (whole, error) {
	switch {
	case v != math.Trunc(v):
		return whole{}, errFraction
	case math.Abs(v) >= 1<<64:
		return whole{}, tooBig
	}
	return whole{uint64(math.Abs(v)), v < 0}, nil
}

func wholeReader(k kind, f Format) func([]byte) (whole, error) {
	switch {
	case k.isFloat():
		read := floatReader(k, f, 64)
		return func(src []byte) (whole, error) {
			v, err := read(src)
			if err != nil {
				return whole{}, err
			}
			return floatToWhole(v, errTooBigForGo)
		}
	case f == Text:
		return parseWhole
	case k == kindNumeric:
		return readNumericWhole
	}
	read := binaryIntegerReader(k)
	return func(src []byte) (whole, error) {
		n, err := read(src)
		return wholeOf(n), err
	}
}

// integerOpcode returns the opcode, if any, between a Go integer and a binary k.
func integerOpcode(k kind, t reflect.Type) opcode {
	switch size := t.Size(); {
	case !isSigned(t):
	case k == kindInt8 && size == 8:
		return op64
	case k == kindInt4 && size == 4:
		return op32
	case k == kindInt4 && size == 8:
		return op32In64
	case k == kindInt2 && size == 2:
		return op16
	}
	return opCall
}

func integerDecoder(k kind, to reflect.Type, f Format) decoder {
	if op := integerOpcode(k, to); f == Binary && op != opCall {
		return fixedDecoder(op)
	}
	read, size := wholeReader(k, f), to.Size()
	limits := spanOf(size, isSigned(to))
	return decoder{value: func(src []byte, dst addr) error {
		w, err := read(src)
		if err != nil {
			return err
		}
		if !limits.holds(w) {
			return errTooBigForGo
		}
		storeWhole(dst, size, w)
		return nil
	}}
}

func storeWhole(dst addr, size uintptr, w whole) {
	switch size {
	case 8:
		*at[uint64](dst) = w.bits()
	case 4:
		*at[uint32](dst) = uint32(w.bits())
	case 2:
		*at[uint16](dst) = uint16(w.bits())
	default:
		*at[uint8](dst) = uint8(w.bits())
	}
}

func loadWhole(src addr, size uintptr, signed bool) whole {
	var bits uint64
	switch size {
	case 8:
		bits = *at[uint64](src)
	case 4:
		bits = uint64(*at[uint32](src))
	case 2:
		bits = uint64(*at[uint16](src))
	default:
		bits = uint64(*at[uint8](src))
	}
	if shift := 64 - 8*size; signed {
		return wholeOf(int64(bits<<shift) >> shift)
	}
	return whole{abs: bits}
}

func (w whole) appendText(dst []byte) []byte {
	if w.negative {
		dst = append(dst, '-')
	}
	return strconv.AppendUint(dst, w.abs, 10)
}

// wholeWriter writes a k, or digits if k is not a number.
func wholeWriter(k kind, f Format) func([]byte, whole) ([]byte, error) {
	switch {
	case k.isInteger():
		size := k.size()
		limits := spanOf(size, k != kindUint4)
		return func(dst []byte, w whole) ([]byte, error) {
			switch {
			case !limits.holds(w):
				return nil, errTooBig
			case f == Text:
				return w.appendText(dst), nil
			case size == 8:
				return be.AppendUint64(dst, w.bits()), nil
			case size == 4:
				return be.AppendUint32(dst, uint32(w.bits())), nil
			}
			return be.AppendUint16(dst, uint16(w.bits())), nil
		}
	case f == Text:
		return func(dst []byte, w whole) ([]byte, error) { return w.appendText(dst), nil }
	case k == kindNumeric:
		return appendNumericWhole
	}
	return func(dst []byte, w whole) ([]byte, error) {
		// Straight to float32, since by way of float64 it would round twice.
		v := float64(w.abs)
		if k == kindFloat4 {
			v = float64(float32(w.abs))
		}
		if w.negative {
			v = -v
		}
		return appendFloatBinary(dst, k, v)
	}
}

func integerEncoder(k kind, from reflect.Type, f Format) encoder {
	op := opCall
	if f == Binary {
		op = integerOpcode(k, from)
	}
	if op == op64 || op == op32 {
		return fixedEncoder(op)
	}
	write, size, signed := wholeWriter(k, f), from.Size(), isSigned(from)
	return encoder{op: op, encode: func(dst []byte, src addr) ([]byte, error) {
		return write(dst, loadWhole(src, size, signed))
	}}
}
