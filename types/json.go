package types

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"reflect"
)

const jsonbVersion = 1

func jsonbText(src []byte) ([]byte, error) {
	if len(src) == 0 || src[0] != jsonbVersion {
		return nil, errMalformed
	}
	return src[1:], nil
}

var rawMessageType = reflect.TypeFor[json.RawMessage]()

// takesRawJSON reports whether a t is given the document itself, null included.
func takesRawJSON(t reflect.Type) bool {
	if t == rawMessageType || isSQLNull(t) || has[scanner](t) || has[BinaryDecoder](t) {
		return true
	}
	return (t.Kind() == reflect.String || isBytes(t)) && !unmarshalsItself(t)
}

func isJSONNull(t *Type, f Format, src []byte) bool {
	if t.kind == kindJSONB && f == Binary {
		src, _ = jsonbText(src)
	}
	return string(bytes.TrimSpace(src)) == "null"
}

func jsonDecoder(t *Type, to reflect.Type, f Format) decoder {
	if takesRawJSON(to) {
		return textDecoder(t, to, f)
	}
	if isOpaque(to) && !unmarshalsItself(to) {
		return decoder{err: errOpaque}
	}
	view, _ := viewText(t, f)
	unmarshal := unmarshaler(to)
	return decoder{value: func(src []byte, dst addr) error {
		doc, err := view.borrow(src)
		if err != nil {
			return err
		}
		return unmarshal(doc, dst)
	}}
}

// unmarshaler returns a decodeFunc for a JSON document.
func unmarshaler(to reflect.Type) decodeFunc {
	switch to {
	case anyType:
		return storing(parseJSON)
	case anyMapType:
		return storing(parseJSONAs[map[string]any])
	case anySliceType:
		return storing(parseJSONAs[[]any])
	}
	zero, node := resetter[json.Unmarshaler](to), compileJSON(to, map[reflect.Type]*jsonNode{})
	holdsNull := to.Kind() == reflect.Slice || to.Kind() == reflect.Map || has[json.Unmarshaler](to) && !wraps(to, timeType) && !isBig(to)
	return func(doc []byte, dst addr) error {
		if !holdsNull && string(bytes.TrimSpace(doc)) == "null" {
			return errors.New("it is JSON null; use a pointer")
		}
		if zero(dst); node.kind != reflect.Invalid {
			if node.decode(doc, dst) {
				return nil
			}
			zero(dst)
		}
		return node.standard(doc, dst)
	}
}

// standardUnmarshaler is json.Unmarshal, but for numbers that float64 would change
// and lists that do not fit a Go array.
func standardUnmarshaler(to reflect.Type) decodeFunc {
	pointer, holdsAny := pointerMaker(to), containsKind(to, reflect.Interface, map[reflect.Type]bool{})
	shape := shapeOf(to, map[reflect.Type]*jsonShape{})
	return func(doc []byte, dst addr) (err error) {
		if holdsAny && hasInexactNumber(doc) && json.Valid(doc) {
			d := json.NewDecoder(bytes.NewReader(doc))
			d.UseNumber()
			err = d.Decode(pointer(dst))
		} else {
			err = json.Unmarshal(doc, pointer(dst))
		}
		if err != nil || shape == nil {
			return err
		}
		p := jsonParser{doc: doc}
		p.checkLengths(shape)
		return p.err
	}
}

// containsKind reports whether encoding/json, filling a t, may fill something of kind k.
func containsKind(t reflect.Type, k reflect.Kind, seen map[reflect.Type]bool) bool {
	if seen[t] || unmarshalsItself(t) {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case k:
		return true
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return containsKind(t.Elem(), k, seen)
	case reflect.Struct:
		for f := range t.Fields() {
			if inJSON(f) && containsKind(f.Type, k, seen) {
				return true
			}
		}
	}
	return false
}

func unmarshalsItself(t reflect.Type) bool {
	return has[json.Unmarshaler](t) || has[encoding.TextUnmarshaler](t)
}

// inJSON reports whether encoding/json looks at the field.
func inJSON(f reflect.StructField) bool {
	return (f.IsExported() || f.Anonymous) && f.Tag.Get("json") != "-"
}

// isOpaque reports whether t is a struct whose content encoding/json would skip.
func isOpaque(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.NumField() > 0 && !hasExportedField(t)
}

var errOpaque = errors.New("JSON sees none of its fields; export them, or give it JSON methods")
