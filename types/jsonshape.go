package types

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A jsonShape says where a Go type has arrays, since encoding/json cuts or pads a
// list to fit one and says nothing. It is nil for a type that has none.
type jsonShape struct {
	array  reflect.Type // nil unless this is one
	elem   *jsonShape   // of an array, slice or map
	names  []string     // of a struct's fields, the shallowest first
	fields []*jsonShape
}

func shapeOf(t reflect.Type, seen map[reflect.Type]*jsonShape) *jsonShape {
	if s := seen[t]; s != nil {
		return s
	}
	if unmarshalsItself(t) || endlessPointer(t) || !containsKind(t, reflect.Array, map[reflect.Type]bool{}) {
		return nil
	}
	if t.Kind() == reflect.Pointer {
		return shapeOf(t.Elem(), seen)
	}
	s := new(jsonShape)
	seen[t] = s
	if t.Kind() == reflect.Array {
		s.array = t
	}
	if t.Kind() != reflect.Struct {
		s.elem = shapeOf(t.Elem(), seen)
		return s
	}
	for i, queue := 0, []reflect.Type{t}; i < len(queue); i++ {
		for f := range queue[i].Fields() {
			name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			inner := f.Type
			if inner.Kind() == reflect.Pointer {
				inner = inner.Elem()
			}
			switch {
			case !inJSON(f):
			case !f.Anonymous || name != "" || inner.Kind() != reflect.Struct:
				s.names, s.fields = append(s.names, cmp.Or(name, f.Name)), append(s.fields, shapeOf(f.Type, seen))
			case !slices.Contains(queue, inner):
				queue = append(queue, inner)
			}
		}
	}
	return s
}

// member returns the shape of what an object has under key.
func (s *jsonShape) member(key string) *jsonShape {
	i := slices.Index(s.names, key)
	if i < 0 {
		i = slices.IndexFunc(s.names, func(name string) bool { return strings.EqualFold(name, key) })
	}
	if i < 0 {
		return s.elem
	}
	return s.fields[i]
}

// checkLengths reads a value that encoding/json has accepted, which bounds its depth.
func (p *jsonParser) checkLengths(s *jsonShape) {
	switch {
	case s != nil && p.skip('{'):
		for first := true; p.more(first, '}'); first = false {
			key := p.string()
			p.expect(':')
			p.checkLengths(s.member(key))
		}
	case s != nil && p.skip('['):
		n := 0
		for ; p.more(n == 0, ']'); n++ {
			p.checkLengths(s.elem)
		}
		if s.array != nil && n != s.array.Len() {
			p.fail(fmt.Errorf("it has a list of %d elements for a %v; use a slice", n, s.array))
		}
	default:
		p.skipValue(0)
	}
}
