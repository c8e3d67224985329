package types

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"net"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"unicode/utf8"
)

func marshalsItself(t reflect.Type) bool {
	return has[json.Marshaler](t) || has[encoding.TextMarshaler](t)
}

// jsonEncoder takes a string or a []byte to be a document already.
func jsonEncoder(from reflect.Type) encoder {
	raw := from == rawMessageType || !marshalsItself(from)
	switch {
	case raw && from.Kind() == reflect.String:
		return encoder{op: opString, encode: appendString}
	case raw && isBytes(from):
		return encoder{encode: appendBytes}
	case raw && isOpaque(from):
		return encoder{err: errOpaque}
	case from == anyMapType:
		return encoder{encode: nilAsNull(from, func(dst []byte, src addr) ([]byte, error) {
			return appendPlainJSON(dst, *at[map[string]any](src), 0)
		})}
	}
	pointer := pointerMaker(from)
	return encoder{encode: nilAsNull(from, func(dst []byte, src addr) ([]byte, error) {
		return appendJSON(dst, pointer(src))
	})}
}

// appendPlainJSON writes what appendJSON would, and leaves to it whatever is not
// plain. It exists because encoding/json allocates for each key and value of a map.
func appendPlainJSON(dst []byte, v any, depth int) (_ []byte, err error) {
	switch v := v.(type) {
	case string:
		if isPlainJSON(v) {
			return append(append(append(dst, '"'), v...), '"'), nil
		}
	case bool:
		return strconv.AppendBool(dst, v), nil
	case int:
		return strconv.AppendInt(dst, int64(v), 10), nil
	case map[string]any:
		if len(v) == 0 || depth == maxNesting { // which may be a cycle
			break
		}
		keys := slices.Grow(make([]string, 0, 16), len(v))
		for key := range v {
			keys = append(keys, key)
		}
		slices.Sort(keys)
		start, lead := len(dst), byte('{')
		for _, key := range keys {
			if dst, lead = append(makeRoom(dst, start), lead), ','; isPlainJSON(key) {
				dst = append(append(append(dst, '"'), key...), '"')
			} else if dst, err = appendJSON(dst, key); err != nil {
				return nil, err
			}
			if dst, err = appendPlainJSON(append(dst, ':'), v[key], depth+1); err != nil {
				return nil, err
			}
		}
		return append(dst, '}'), nil
	}
	return appendJSON(dst, v)
}

// isPlainJSON reports whether s is ASCII that needs no escape.
func isPlainJSON(s string) bool {
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			return false
		}
	}
	return true
}

func appendJSON(dst []byte, v any) ([]byte, error) {
	w := jsonWriters.Get().(*jsonWriter)
	w.buf = dst
	err := w.encoder.Encode(v)
	out := w.buf
	w.buf = nil
	jsonWriters.Put(w)
	switch {
	case err != nil:
		return nil, jsonErrorWithoutValue(err)
	case hasReplacement(out[len(dst):]) && holdsInvalidUTF8(reflect.ValueOf(v), 0):
		return nil, errors.New("it holds a string that is not UTF-8, which JSON cannot; use []byte or strings.ToValidUTF8")
	}
	return out[:len(out)-1], nil // without Encode's newline
}

// jsonErrorWithoutValue rewords those errors of the standard library that quote the
// value. An error from the caller's own method is passed on.
func jsonErrorWithoutValue(err error) error {
	switch {
	case wrapsA[*json.UnsupportedValueError](err):
		return errors.New("it holds NaN, an infinity or a cycle, which JSON cannot")
	case wrapsA[*net.AddrError](err):
		return errBadAddress
	case wrapsA[*json.UnsupportedTypeError](err):
		return err
	}
	if e, ok := errors.AsType[*json.MarshalerError](err); ok && !wrapsA[*json.SyntaxError](err) && e.Type != reflect.TypeFor[*json.Number]() {
		return err
	}
	return errors.New("it holds a json.Number, a json.RawMessage or a MarshalJSON result that is not valid JSON")
}

// hasReplacement reports whether doc has U+FFFD, which encoding/json writes for invalid UTF-8.
func hasReplacement(doc []byte) bool {
	return bytes.IndexByte(doc, '\\') >= 0 && bytes.Contains(doc, []byte(`\ufffd`)) ||
		bytes.IndexByte(doc, "\ufffd"[0]) >= 0 && bytes.Contains(doc, []byte("\ufffd"))
}

// holdsInvalidUTF8 looks at the strings that encoding/json writes for v.
func holdsInvalidUTF8(v reflect.Value, depth int) bool {
	if !v.IsValid() || depth > maxJSONDepth || marshalsItself(v.Type()) {
		return false
	}
	switch v.Kind() {
	case reflect.String:
		return !utf8.ValidString(v.String())
	case reflect.Pointer, reflect.Interface:
		return holdsInvalidUTF8(v.Elem(), depth+1)
	case reflect.Map, reflect.Slice, reflect.Array:
		for key, item := range v.Seq2() {
			if holdsInvalidUTF8(key, depth+1) || holdsInvalidUTF8(item, depth+1) {
				return true
			}
		}
	case reflect.Struct:
		for f, item := range v.Fields() {
			if inJSON(f) && holdsInvalidUTF8(item, depth+1) {
				return true
			}
		}
	}
	return false
}

// A jsonWriter marshals onto the end of a buffer, with no allocation.
type jsonWriter struct {
	buf     []byte
	encoder *json.Encoder
}

func (w *jsonWriter) Write(b []byte) (int, error) {
	w.buf = append(w.buf, b...)
	return len(b), nil
}

var jsonWriters = sync.Pool{New: func() any {
	w := new(jsonWriter)
	w.encoder = json.NewEncoder(w)
	w.encoder.SetEscapeHTML(false)
	return w
}}
