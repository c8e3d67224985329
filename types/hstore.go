package types

import (
	"bytes"
	"errors"
	"reflect"
)

// repackHstore turns `"a"=>"1", "b"=>NULL` into the binary layout.
func repackHstore(src []byte) (out []byte, ok bool) {
	out = make([]byte, 4, len(src)+8)
	count := uint32(0)
	for ; len(src) > 0; count++ {
		for i, lead := range [2]string{", ", "=>"} {
			if i == 1 || count > 0 {
				if src, ok = bytes.CutPrefix(src, []byte(lead)); !ok {
					return nil, false
				}
			}
			if out, src, ok = repackItem(out, src, [3]byte{',', '=', ' '}, "NULL"); !ok {
				return nil, false
			}
		}
	}
	be.PutUint32(out, count)
	return out, true
}

// hstoreDecoder and hstoreEncoder take the map's values to be columns of type text.
func hstoreDecoder(to reflect.Type, f Format) decoder {
	var fill func(packed []byte, count int, dst addr) error
	switch values := decoderFor(Builtin(oidText), to.Elem(), Text); {
	case values.err != nil:
		return decoder{err: values.explain(values.err)}
	case to.Elem() == stringType:
		fill = fillStringMap
	case to.Elem() == reflect.PointerTo(stringType):
		fill = fillPointerMap
	default:
		fill = func(packed []byte, count int, dst addr) error {
			m, v := reflect.MakeMapWithSize(to, count), reflect.New(to.Elem())
			dst.value(to).Set(m)
			return eachPair(packed, func(key string, value []byte, _ *stringSlab) error {
				err := values.decode(value, pointee(v))
				m.SetMapIndex(reflect.ValueOf(key).Convert(to.Key()), v.Elem())
				return err
			})
		}
	}
	return decoder{value: func(src []byte, dst addr) error {
		ok := true
		if f == Text {
			src, ok = repackHstore(src)
		}
		if !ok || len(src) < 4 || uint64(be.Uint32(src)) > uint64(len(src)/8) || !holdsExactly(src[4:], 2*int(be.Uint32(src))) {
			return errMalformed
		}
		return fill(src[4:], int(be.Uint32(src)), dst)
	}}
}

// eachPair walks pairs that holdsExactly has checked. The slab has room for a short value.
func eachPair(packed []byte, yield func(key string, value []byte, slab *stringSlab) error) error {
	var slab stringSlab
	for len(packed) > 0 {
		key, rest, _ := nextValue(packed)
		value, after, _ := nextValue(rest)
		if key == nil {
			return errMalformed
		}
		if err := yield(slab.copy(key, len(rest)), value, &slab); err != nil {
			return err
		}
		packed = after
	}
	return nil
}

func fillStringMap(packed []byte, count int, dst addr) error {
	m := make(map[string]string, count)
	*at[map[string]string](dst) = m
	return eachPair(packed, func(key string, value []byte, slab *stringSlab) error {
		if value == nil {
			return errors.New("a value is NULL; use map[string]*string")
		}
		m[key] = slab.copy(value, 0)
		return nil
	})
}

func fillPointerMap(packed []byte, count int, dst addr) error {
	m, values := make(map[string]*string, count), make([]string, 0, count)
	*at[map[string]*string](dst) = m
	return eachPair(packed, func(key string, value []byte, slab *stringSlab) error {
		var p *string
		if value != nil {
			values = append(values, slab.copy(value, 0))
			p = &values[len(values)-1]
		}
		m[key] = p
		return nil
	})
}

func hstoreEncoder(from reflect.Type, f Format) encoder {
	if from.Elem() == stringType {
		return encoder{encode: nilAsNull(from, func(dst []byte, src addr) ([]byte, error) {
			return appendHstore(dst, f, *at[map[string]string](src), func(v string) (string, bool) { return v, true }), nil
		})}
	}
	if from.Elem() == reflect.PointerTo(stringType) {
		return encoder{encode: nilAsNull(from, func(dst []byte, src addr) ([]byte, error) {
			return appendHstore(dst, f, *at[map[string]*string](src), stringIfAny), nil
		})}
	}
	values := encoderFor(Builtin(oidText), from.Elem(), Text)
	return encoder{err: values.err, encode: nilAsNull(from, func(dst []byte, src addr) ([]byte, error) {
		texts, v := map[string]*string{}, reflect.New(from.Elem())
		for key, value := range src.value(from).Seq2() {
			v.Elem().Set(value)
			switch text, err := values.encode(nil, pointee(v)); err {
			case nil:
				texts[key.String()] = new(string(text))
			case errNull:
				texts[key.String()] = nil
			default:
				return nil, err
			}
		}
		return appendHstore(dst, f, texts, stringIfAny), nil
	})}
}

func stringIfAny(p *string) (string, bool) {
	if p == nil {
		return "", false
	}
	return *p, true
}

func appendHstore[V any](dst []byte, f Format, m map[string]V, text func(V) (s string, notNull bool)) []byte {
	item := func(lead, s string, notNull bool) {
		switch {
		case f == Binary && notNull:
			dst = append(be.AppendUint32(dst, uint32(len(s))), s...)
		case f == Binary:
			dst = be.AppendUint32(dst, nullLength)
		case notNull:
			dst = append(append(dst, lead...), '"')
			dst = append(escape(append(dst, s...), len(dst), &quotedEscapes), '"')
		default:
			dst = append(append(dst, lead...), "NULL"...)
		}
	}
	if f == Binary {
		dst = be.AppendUint32(dst, uint32(len(m)))
	}
	lead, start := "", len(dst)
	for key, v := range m {
		dst = makeRoom(dst, start)
		item(lead, key, true)
		s, notNull := text(v)
		item("=>", s, notNull)
		lead = ", "
	}
	return dst
}
