package types

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"reflect"
	"strconv"
)

// The values of a binary numeric's sign word.
const (
	numericPlus     = 0x0000
	numericMinus    = 0x4000
	numericNaN      = 0xC000
	numericPlusInf  = 0xD000
	numericMinusInf = 0xF000
)

// The most decimal digits that a numeric has before and after its point.
const (
	maxNumericWhole = 131072
	maxNumericScale = 16383
)

// A numeric is the binary form: digits in base 10,000, the first of which is
// worth 10,000 to the power of weight.
type numeric struct {
	digits        []byte
	weight, scale int
	sign          uint16
}

func readNumeric(src []byte) (n numeric, err error) {
	if len(src) < 8 || len(src) != 8+2*int(be.Uint16(src)) {
		return n, errMalformed
	}
	n = numeric{digits: src[8:], weight: int(int16(be.Uint16(src[2:]))), sign: be.Uint16(src[4:]), scale: int(be.Uint16(src[6:]))}
	for i := range n.count() {
		if n.digit(i) > 9999 {
			return n, errMalformed
		}
	}
	if n.finite() && n.scale > maxNumericScale || !n.finite() && n.sign != numericNaN && n.sign != numericPlusInf && n.sign != numericMinusInf {
		return n, errMalformed
	}
	return n, nil
}

func (n *numeric) finite() bool { return n.sign == numericPlus || n.sign == numericMinus }
func (n *numeric) count() int   { return len(n.digits) / 2 }

func (n *numeric) digit(i int) uint64 {
	if i < 0 || i >= n.count() {
		return 0
	}
	return uint64(be.Uint16(n.digits[2*i:]))
}

// appendNumericText appends what the server would write for the binary src.
func appendNumericText(dst, src []byte) ([]byte, error) {
	n, err := readNumeric(src)
	switch {
	case err != nil:
		return nil, err
	case n.sign == numericNaN:
		return append(dst, "NaN"...), nil
	case n.sign == numericPlusInf:
		return append(dst, "Infinity"...), nil
	case n.sign == numericMinusInf:
		return append(dst, "-Infinity"...), nil
	}
	if dst == nil {
		dst = make([]byte, 0, 4*max(n.weight, 0)+n.scale+10)
	}
	if n.sign == numericMinus {
		dst = append(dst, '-')
	}
	dst = strconv.AppendUint(dst, n.digit(min(n.weight, 0)), 10)
	for i := 1; i <= n.weight; i++ {
		dst = appendPadded(dst, int(n.digit(i)), 4)
	}
	if n.scale == 0 {
		return dst, nil
	}
	dst = append(dst, '.')
	end := len(dst) + n.scale
	for i := n.weight + 1; len(dst) < end; i++ {
		dst = appendPadded(dst, int(n.digit(i)), 4)
	}
	return dst[:end], nil
}

func readNumericWhole(src []byte) (w whole, err error) {
	n, err := readNumeric(src)
	if err != nil {
		return w, err
	}
	if !n.finite() {
		return w, errFraction
	}
	for i := max(n.weight+1, 0); i < n.count(); i++ {
		if n.digit(i) != 0 {
			return w, errFraction
		}
	}
	for i := 0; i <= n.weight; i++ {
		if w.abs > (math.MaxUint64-n.digit(i))/10000 {
			return w, errTooBigForGo
		}
		w.abs = w.abs*10000 + n.digit(i)
	}
	w.negative = n.sign == numericMinus
	return w, nil
}

func readNumericFloat(src []byte, bits int) (float64, error) {
	// One division of two exact floats rounds correctly.
	n, err := readNumeric(src)
	if places := n.count() - 1 - n.weight; err == nil && bits == 64 && n.finite() && n.count() <= 4 && 0 <= places && places <= 5 {
		var abs uint64
		for i := range n.count() {
			abs = abs*10000 + n.digit(i)
		}
		if abs <= 1<<53 {
			v := float64(abs) / math.Pow10(4*places)
			if n.sign == numericMinus {
				v = -v
			}
			return v, nil
		}
	}
	var buf [64]byte
	text, err := appendNumericText(buf[:0], src)
	if err != nil {
		return 0, err
	}
	return parseFloat(text, bits)
}

func appendNumericHeader(dst []byte, count, weight int, sign uint16, scale int) []byte {
	return be.AppendUint64(dst, uint64(count)<<48|uint64(uint16(weight))<<32|uint64(sign)<<16|uint64(scale))
}

func numericSign(negative bool) uint16 {
	if negative {
		return numericMinus
	}
	return numericPlus
}

func appendNumericWhole(dst []byte, w whole) ([]byte, error) {
	var digits [10]byte
	start := len(digits)
	for n := w.abs; n > 0; n /= 10000 {
		start -= 2
		be.PutUint16(digits[start:], uint16(n%10000))
	}
	count := (len(digits) - start) / 2
	return append(appendNumericHeader(dst, count, max(count-1, 0), numericSign(w.negative), 0), digits[start:]...), nil
}

// appendNumericFloat writes the shortest decimal that reads back as v.
func appendNumericFloat(dst []byte, v float64, bits int) []byte {
	switch {
	case math.IsNaN(v):
		return appendNumericHeader(dst, 0, 0, numericNaN, 0)
	case math.IsInf(v, 1):
		return appendNumericHeader(dst, 0, 0, numericPlusInf, 0)
	case math.IsInf(v, -1):
		return appendNumericHeader(dst, 0, 0, numericMinusInf, 0)
	}
	var buf [32]byte
	before, after, _ := bytes.Cut(strconv.AppendFloat(buf[:0], math.Abs(v), 'f', -1, bits), []byte("."))
	wholeDigits, fractionDigits := (len(before)+3)/4, (len(after)+3)/4
	// The server drops leading and trailing zero digits itself.
	dst = appendNumericHeader(dst, wholeDigits+fractionDigits, wholeDigits-1, numericSign(v < 0), len(after))
	var digit uint16
	for i := len(before) - 4*wholeDigits; i < len(before)+4*fractionDigits; i++ {
		digit *= 10
		if 0 <= i && i < len(before) {
			digit += uint16(before[i] - '0')
		} else if j := i - len(before); 0 <= j && j < len(after) {
			digit += uint16(after[j] - '0')
		}
		if (i-len(before))&3 == 3 {
			dst, digit = be.AppendUint16(dst, digit), 0
		}
	}
	return dst
}

var errNotFinite = errors.New("it is NaN or infinite; use float64 or string")

// bigDecoder reads a number's text into a type of math/big.
func bigDecoder(t *Type, to reflect.Type, f Format) decoder {
	view, ok := viewText(t, f)
	if t.kind.isFloat() {
		read := floatReader(t.kind, f, 64)
		view, ok = textView{fresh: true, read: func(src []byte) ([]byte, error) {
			v, err := read(src)
			if to == bigIntType && v == math.Trunc(v) && !math.IsInf(v, 0) {
				return strconv.AppendFloat(nil, v, 'f', 0, 64), err // the shortest decimal is another integer
			}
			return appendFloatText(nil, v, 'f', 8*int(t.kind.size())), err
		}}, true
	}
	if !ok {
		return decoder{err: errNeedsText}
	}
	return decoder{prefersText: f == Binary && t.kind == kindNumeric, value: func(src []byte, dst addr) error {
		text, err := view.borrow(src)
		if err != nil {
			return err
		}
		return setBig(to, text, dst)
	}}
}

func setBig(to reflect.Type, text []byte, dst addr) (err error) {
	switch s := asString(text); {
	case to == bigFloatType && (s == "Infinity" || s == "-Infinity"):
		*at[big.Float](dst) = big.Float{}
		at[big.Float](dst).SetInf(s[0] == '-')
		return nil
	case s == "NaN" || s == "Infinity" || s == "-Infinity":
		return errNotFinite
	case len(text) > maxNumericWhole+maxNumericScale+2 || len(bytes.Trim(text, "-.0123456789")) > 0:
		// An exponent or a longer text would let a server ask for unbounded work.
		return errMalformed
	}
	ok := false
	switch to {
	case bigIntType:
		if text, err = trimZeroFraction(text); err != nil {
			return err
		}
		*at[big.Int](dst) = big.Int{}
		_, ok = at[big.Int](dst).SetString(asString(text), 10)
	case bigRatType:
		*at[big.Rat](dst) = big.Rat{}
		_, ok = at[big.Rat](dst).SetString(asString(text))
	default:
		*at[big.Float](dst) = big.Float{}
		_, ok = at[big.Float](dst).SetPrec(uint(max(64, 4*len(text)))).SetString(asString(text))
	}
	if !ok {
		return errMalformed
	}
	return nil
}

// bigEncoder writes a type of math/big as the text of a k. The server would refuse
// what does not fit an integer too, but would quote it.
func bigEncoder(k kind, from reflect.Type) encodeFunc {
	decimal := bigDecimalEncoder(from)
	switch {
	case k.isInteger():
		write := wholeWriter(k, Text)
		return func(dst []byte, src addr) ([]byte, error) {
			out, err := decimal(dst, src)
			if err != nil {
				return nil, err
			}
			switch w, err := parseWhole(out[len(dst):]); err {
			case nil:
				return write(dst, w)
			case errFraction:
				return nil, err
			}
			return nil, errTooBig
		}
	case k.isFloat() && from == bigRatType:
		write := floatWriter(k, Text, 64)
		return func(dst []byte, src addr) ([]byte, error) {
			r := at[big.Rat](src)
			v, _ := r.Float64()
			if k == kindFloat4 {
				single, _ := r.Float32()
				v = float64(single)
			}
			if math.IsInf(v, 0) || v == 0 && r.Sign() != 0 {
				return nil, errFloatRange
			}
			return write(dst, v)
		}
	}
	return decimal
}

func bigDecimalEncoder(from reflect.Type) encodeFunc {
	const mostBits = 4 * maxNumericWhole
	switch from {
	case bigIntType:
		return func(dst []byte, src addr) ([]byte, error) { return at[big.Int](src).Append(dst, 10), nil }
	case bigRatType:
		return func(dst []byte, src addr) ([]byte, error) {
			places, exact := at[big.Rat](src).FloatPrec()
			if !exact {
				return nil, errors.New("its decimals never end; round it with FloatString")
			}
			return append(dst, at[big.Rat](src).FloatString(places)...), nil
		}
	}
	return func(dst []byte, src addr) ([]byte, error) {
		v := at[big.Float](src)
		if v.IsInf() {
			return appendFloatText(dst, math.Inf(v.Sign()), 'f', 64), nil
		}
		if exp := v.MantExp(nil); exp > mostBits || exp < -mostBits {
			return nil, errTooBig
		}
		return v.Append(dst, 'f', -1), nil
	}
}
