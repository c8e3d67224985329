package types

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"
)

// A jsonNode is a shortcut past encoding/json for one Go type. It covers only what
// is plain, and gives up on the rest, so that package stays the judge of what a
// document means and the author of every error.
type jsonNode struct {
	typ      reflect.Type
	kind     reflect.Kind // Int for any integer, Float64 for any float, Invalid for no shortcut
	size     uintptr
	limits   span
	elem     *jsonNode
	fields   []jsonField
	alloc    func() addr
	make     func(dst addr, n int) addr
	standard decodeFunc
}

type jsonField struct {
	name   string
	offset uintptr
	node   *jsonNode
}

var errNoShortcut = errors.New("left to encoding/json")

func compileJSON(t reflect.Type, seen map[reflect.Type]*jsonNode) *jsonNode {
	if n := seen[t]; n != nil {
		return n
	}
	n := &jsonNode{typ: t, kind: t.Kind(), size: t.Size(), standard: standardUnmarshaler(t)}
	seen[t] = n
	switch k := t.Kind(); {
	case unmarshalsItself(t) || t == reflect.TypeFor[json.Number]() || endlessPointer(t):
		n.kind = reflect.Invalid
	case k == reflect.String || k == reflect.Bool || t == anyType:
	case isSigned(t) || isUnsigned(t):
		n.kind, n.limits = reflect.Int, spanOf(n.size, isSigned(t))
	case isFloat(t):
		n.kind = reflect.Float64
	case k == reflect.Pointer:
		n.elem, n.alloc = compileJSON(t.Elem(), seen), allocator(t.Elem())
	case k == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		n.elem, n.make = compileJSON(t.Elem(), seen), sliceMaker(t)
	case t == anyMapType:
	case k != reflect.Struct || !n.compileFields(seen):
		n.kind = reflect.Invalid
	}
	return n
}

// compileFields reports false for a struct that needs one of the subtler rules.
func (n *jsonNode) compileFields(seen map[reflect.Type]*jsonNode) bool {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	for f := range n.typ.Fields() {
		if !inJSON(f) {
			continue
		}
		name, option, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" {
			name = f.Name
		}
		if f.Anonymous || option != "" && option != "omitempty" && option != "omitzero" || strings.Trim(name, plain) != "" || n.field([]byte(name)) >= 0 {
			return false
		}
		n.fields = append(n.fields, jsonField{name, f.Offset, compileJSON(f.Type, seen)})
	}
	return len(n.fields) <= 64
}

// field returns the index of the field for key, or -1.
func (n *jsonNode) field(key []byte) int {
	for i := range n.fields {
		if n.fields[i].name == string(key) {
			return i
		}
	}
	for i := range n.fields {
		if strings.EqualFold(n.fields[i].name, asString(key)) {
			return i
		}
	}
	return -1
}

// decode reports whether it read all of doc into the zero value at dst.
func (n *jsonNode) decode(doc []byte, dst addr) bool {
	p := jsonParser{doc: doc}
	p.read(n, dst, 0)
	p.peek()
	return p.err == nil && p.pos == len(doc)
}

func (p *jsonParser) read(n *jsonNode, dst addr, depth int) {
	c := p.peek()
	switch {
	case depth >= maxJSONDepth:
		p.fail(errNoShortcut)
	case n.kind == reflect.Invalid:
		start := p.pos
		if p.skipValue(depth); p.err == nil && n.standard(p.doc[start:p.pos], dst) != nil {
			p.fail(errNoShortcut)
		}
	case c == 'n' && p.skipWord("null"):
	case n.kind == reflect.String:
		*at[string](dst) = p.string()
	case n.kind == reflect.Int:
		token := p.number()
		w, err := parseWhole(token)
		if err != nil || !n.limits.holds(w) || w == (whole{negative: true}) || bytes.IndexByte(token, '.') >= 0 {
			p.fail(errNoShortcut)
		}
		storeWhole(dst, n.size, w)
	case n.kind == reflect.Float64:
		v, err := strconv.ParseFloat(asString(p.number()), 8*int(n.size))
		if err != nil {
			p.fail(errNoShortcut)
		} else if n.size == 4 {
			*at[float32](dst) = float32(v)
		} else {
			*at[float64](dst) = v
		}
	case n.kind == reflect.Bool && (p.skipWord("true") || p.skipWord("false")):
		*at[bool](dst) = c == 't'
	case n.kind == reflect.Interface:
		*at[any](dst) = p.value(depth)
	case n.kind == reflect.Map && c == '{':
		*at[map[string]any](dst), _ = p.value(depth).(map[string]any)
	case n.kind == reflect.Pointer:
		*at[addr](dst) = n.alloc()
		p.read(n.elem, *at[addr](dst), depth)
	case n.kind == reflect.Slice && p.skip('['):
		p.readSlice(n, dst, depth+1)
	case n.kind == reflect.Struct && p.skip('{'):
		p.readStruct(n, dst, depth+1)
	default:
		p.fail(errNoShortcut)
	}
}

func (p *jsonParser) readSlice(n *jsonNode, dst addr, depth int) {
	if p.skip(']') {
		n.make(dst, 0)
		return
	}
	room, count := 4, 0
	first := n.make(dst, room)
	for ; p.more(count == 0, ']'); count++ {
		if count == room {
			v := dst.value(n.typ)
			v.Grow(room)
			room = v.Cap()
			v.SetLen(room)
			first = pointee(v)
		}
		p.read(n.elem, first.plus(uintptr(count)*n.elem.size), depth)
	}
	header := at[[]struct{}](dst)
	*header = (*header)[:count]
}

func (p *jsonParser) readStruct(n *jsonNode, dst addr, depth int) {
	var filled uint64
	for first := true; p.more(first, '}'); first = false {
		key, plain := p.quoted()
		p.expect(':')
		switch i := n.field(key[1 : len(key)-1]); {
		case !plain || i >= 0 && filled&(1<<i) != 0:
			p.fail(errNoShortcut)
		case i < 0:
			p.skipValue(depth)
		default:
			filled |= 1 << i
			p.read(n.fields[i].node, dst.plus(n.fields[i].offset), depth)
		}
	}
}

func (p *jsonParser) skipValue(depth int) {
	switch c := p.peek(); {
	case c == '"':
		p.quoted()
	case depth >= maxJSONDepth:
		p.fail(errJSONDepth)
	case p.skip('{'):
		for first := true; p.more(first, '}'); first = false {
			p.quoted()
			p.expect(':')
			p.skipValue(depth + 1)
		}
	case p.skip('['):
		for first := true; p.more(first, ']'); first = false {
			p.skipValue(depth + 1)
		}
	case !p.skipWord("true") && !p.skipWord("false") && !p.skipWord("null"):
		p.number()
	}
}
