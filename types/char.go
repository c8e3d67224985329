package types

import (
	"errors"
	"reflect"
)

// isChar reports whether t is byte or rune, or declared from one.
func isChar(t reflect.Type) bool { return t.Kind() == reflect.Uint8 || t.Kind() == reflect.Int32 }

// charDecoder reads the one-byte type "char", whose text escapes a high byte as bytea
// does and is empty for zero.
func charDecoder(to reflect.Type, f Format) decoder {
	return decoder{value: func(src []byte, dst addr) (err error) {
		if f == Text && len(src) != 1 {
			src, err = readByteaText(src)
		}
		if err != nil || len(src) > 1 {
			return errMalformed
		}
		var w whole
		if len(src) == 1 {
			w.abs = uint64(src[0])
		}
		storeWhole(dst, to.Size(), w)
		return nil
	}}
}

func charEncoder(from reflect.Type, f Format) encoder {
	return encoder{encode: func(dst []byte, src addr) ([]byte, error) {
		c := loadWhole(src, from.Size(), false).abs
		switch {
		case c > 255 || c > 127 && f == Text:
			return nil, errors.New("it is not an ASCII character")
		case c == 0 && f == Text:
			return dst, nil
		}
		return append(dst, byte(c)), nil
	}}
}
