package types

import (
	"bytes"
	"encoding"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"reflect"
	"strconv"
)

// A textView gives a value's text, or a bytea's content.
type textView struct {
	read  func(src []byte) ([]byte, error) // nil if src is the text already
	fresh bool                             // read's result shares nothing with src
}

// viewText reports false if the binary form does not tell what the server's
// text would be.
func viewText(t *Type, f Format) (v textView, ok bool) {
	switch k := t.kind; {
	case t == hexOrText:
		return textView{readHexOrText, true}, true
	case k == kindBytea && f == Text:
		return textView{readByteaText, true}, true
	case f == Text || k.isString() || k == kindJSON || k == kindBytea:
		return textView{}, true
	case k == kindJSONB:
		return textView{read: jsonbText}, true
	case k == kindUUID:
		return textView{uuidText, true}, true
	case k == kindNumeric:
		return textView{func(src []byte) ([]byte, error) { return appendNumericText(nil, src) }, true}, true
	case k.isInteger():
		read := binaryIntegerReader(k)
		return textView{func(src []byte) ([]byte, error) {
			n, err := read(src)
			return strconv.AppendInt(nil, n, 10), err
		}, true}, true
	}
	return textView{}, false
}

// borrow returns the text, which may share memory with src.
func (v textView) borrow(src []byte) ([]byte, error) {
	if v.read == nil {
		return src, nil
	}
	return v.read(src)
}

// own returns the text in memory of its own.
func (v textView) own(src []byte) ([]byte, error) {
	text, err := v.borrow(src)
	if v.fresh || err != nil {
		return text, err
	}
	return cloneBytes(text), nil
}

// cloneBytes is faster than bytes.Clone, and never returns nil.
func cloneBytes(b []byte) []byte {
	clone := make([]byte, len(b))
	copy(clone, b)
	return clone
}

func (v textView) string(src []byte) (string, error) {
	text, err := v.borrow(src)
	if v.fresh {
		return asString(text), err
	}
	return string(text), err
}

// textDecoder hands a value's text to a string, a []byte or an UnmarshalText method.
func textDecoder(t *Type, to reflect.Type, f Format) decoder {
	// The library's own types have UnmarshalText too, but any column would then
	// seem to fit them until its first row.
	unmarshals := has[encoding.TextUnmarshaler](to) && !t.kind.isJSON()
	if nativeKind(to) != kindUnknown || isBig(to) {
		if !unmarshals || !t.kind.takesAnyText() || to == timeType {
			return decoder{err: mismatch(t)}
		}
	}
	if !unmarshals && to.Kind() != reflect.String && !isBytes(to) {
		return decoder{err: mismatch(t)}
	}
	view, ok := viewText(t, f)
	if !ok {
		return decoder{err: errNeedsText}
	}
	d := decoder{prefersText: f == Binary && view.read != nil}
	switch {
	case unmarshals:
		zero, pointer := resetter[encoding.TextUnmarshaler](to), pointerMaker(to)
		d.value = func(src []byte, dst addr) error {
			text, err := view.own(src)
			if err != nil {
				return err
			}
			zero(dst)
			return pointer(dst).(encoding.TextUnmarshaler).UnmarshalText(text)
		}
	case isBytes(to) && view.read == nil:
		d.value = func(src []byte, dst addr) error {
			*at[[]byte](dst) = cloneBytes(src)
			return nil
		}
	case isBytes(to):
		d.value = storing(view.own)
	case view.read == nil:
		d.op, d.value = opString, func(src []byte, dst addr) error {
			*at[string](dst) = string(src)
			return nil
		}
	default:
		d.value = storing(view.string)
	}
	return d
}

func byteArrayDecoder(t *Type, to reflect.Type, f Format) decoder {
	view, _ := viewText(t, f)
	return decoder{value: func(src []byte, dst addr) error {
		content, err := view.borrow(src)
		if err != nil {
			return err
		}
		if len(content) != to.Len() {
			return fmt.Errorf("it has %d bytes; use []byte", len(content))
		}
		copy(dst.value(to).Bytes(), content)
		return nil
	}}
}

// readByteaText reads both settings of bytea_output.
func readByteaText(src []byte) ([]byte, error) {
	if digits, ok := bytes.CutPrefix(src, []byte(`\x`)); ok {
		out := make([]byte, len(digits)/2)
		if _, err := hex.Decode(out, digits); err != nil {
			return nil, errMalformed
		}
		return out, nil
	}
	out := make([]byte, 0, len(src))
	for len(src) > 0 {
		switch {
		case src[0] != '\\':
			out, src = append(out, src[0]), src[1:]
		case len(src) > 1 && src[1] == '\\':
			out, src = append(out, '\\'), src[2:]
		default:
			n, err := strconv.ParseUint(asString(src[1:min(4, len(src))]), 8, 8)
			if err != nil || len(src) < 4 {
				return nil, errMalformed
			}
			out, src = append(out, byte(n)), src[4:]
		}
	}
	return out, nil
}

// readHexOrText refuses other backslashes, which could be bytea_output=escape
// or could be meant as they are.
func readHexOrText(src []byte) ([]byte, error) {
	if !bytes.HasPrefix(src, []byte(`\x`)) && bytes.IndexByte(src, '\\') >= 0 {
		return nil, errors.New("it could be text or escaped bytea; use string, or set bytea_output to hex")
	}
	return readByteaText(src)
}

// byteaTextEncoder writes in hex what raw writes.
func byteaTextEncoder(raw encodeFunc) encodeFunc {
	const digits = "0123456789abcdef"
	return func(dst []byte, src addr) ([]byte, error) {
		out, err := raw(append(dst, `\x`...), src)
		if err != nil {
			return nil, err
		}
		start := len(dst) + 2
		n := len(out) - start
		out = append(out, make([]byte, n)...)
		for i, b := n-1, out[start:]; i >= 0; i-- {
			b[2*i], b[2*i+1] = digits[b[i]>>4], digits[b[i]&15]
		}
		return out, nil
	}
}

func appendString(dst []byte, src addr) ([]byte, error) {
	return append(dst, *at[string](src)...), nil
}

func appendBytes(dst []byte, src addr) ([]byte, error) {
	b := *at[[]byte](src)
	if b == nil {
		return nil, errNull
	}
	return append(dst, b...), nil
}

func marshalerEncoder(from reflect.Type) encodeFunc {
	pointer := pointerMaker(from)
	return nilAsNull(from, func(dst []byte, src addr) ([]byte, error) {
		text, err := pointer(src).(encoding.TextMarshaler).MarshalText()
		if err != nil && wrapsA[*net.AddrError](err) { // which quotes the address
			err = errBadAddress
		}
		return append(dst, text...), err
	})
}

func stringerEncoder(from reflect.Type) encodeFunc {
	pointer := pointerMaker(from)
	return nilAsNull(from, func(dst []byte, src addr) ([]byte, error) {
		return append(dst, pointer(src).(fmt.Stringer).String()...), nil
	})
}
