// Package structs matches the fields of a Go struct to the names of columns.
package structs

import (
	"reflect"
	"slices"
	"strings"
)

// Structs that refer to each other unfold without end, so nesting stops at
// whichever of these comes first.
const (
	maxDepth  = 8
	maxFields = 8192
)

// A Field is a field of the struct, or of a struct inside it.
type Field struct {
	Path     string // as Go code would select it: "Author.Name"
	Type     reflect.Type
	Via      *Field  // the innermost pointer to a struct on the way here, or nil
	Offset   uintptr // from what Via points to, or else from the outermost struct
	NullZero bool    // tagged nullzero: NULL reads as the zero value

	index    int
	parent   *Field
	inner    reflect.Type // the struct whose fields may stand in for this one, or nil
	depth    int
	tag      string
	name     string // the tag, or else the Go name
	prefix   string // the names of the enclosing fields that are not embedded, each with a dot
	embedded bool
	hidden   bool // embedded but unexported, so only its fields can be used
	optional bool
}

// Nested reports whether f lies inside a struct that is not embedded.
func (f *Field) Nested() bool { return f.prefix != "" }

// A Layout lists a struct's fields, and the column names that each answers to.
type Layout struct {
	typ    reflect.Type
	fields []*Field // outer before inner
	byName map[string][]candidate
}

// New returns the layout of the struct type t. It does not look inside the
// structs for which isValue reports true, such as time.Time.
func New(t reflect.Type, isValue func(reflect.Type) bool) *Layout {
	l := &Layout{typ: t, byName: map[string][]candidate{}}
	l.addFields(&Field{inner: t, embedded: true, index: -1}, isValue)
	for i := 0; i < len(l.fields); i++ {
		f := l.fields[i]
		if f.inner != nil && f.depth < maxDepth && len(l.fields) < maxFields && f.parent.nestings(f.inner) < 2 {
			l.addFields(f, isValue)
		} else {
			f.inner = nil
		}
		l.addNames(f)
	}
	return l
}

func (l *Layout) addFields(parent *Field, isValue func(reflect.Type) bool) {
	for sf := range parent.inner.Fields() {
		tag, rest, _ := strings.Cut(sf.Tag.Get("db"), ",")
		options := strings.Split(rest, ",")
		f := &Field{
			Path: strings.TrimPrefix(parent.Path+"."+sf.Name, "."), Type: sf.Type,
			Via: parent.Via, Offset: parent.Offset + sf.Offset,
			NullZero: slices.Contains(options, "nullzero"), optional: slices.Contains(options, "optional"),
			index: len(l.fields), parent: parent, depth: parent.depth + 1,
			tag: tag, name: sf.Name, prefix: parent.prefix, hidden: !sf.IsExported(),
		}
		if tag != "" {
			f.name = tag
		}
		if parent.Type != nil && parent.Type.Kind() == reflect.Pointer {
			f.Via, f.Offset = parent, sf.Offset
		}
		if !parent.embedded {
			f.prefix += parent.name + "."
		}
		inner := sf.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if inner.Kind() == reflect.Struct && !isValue(inner) {
			f.inner, f.embedded = inner, sf.Anonymous && tag == ""
			// No query can fill a struct that holds its own type all the way down.
			f.optional = f.optional || parent.nestings(inner) > 0
		}
		if tag != "-" && (!f.hidden || sf.Anonymous && f.inner != nil) {
			l.fields = append(l.fields, f)
		}
	}
}

// nestings counts how often t is the struct of f or of a field around it.
func (f *Field) nestings(t reflect.Type) (n int) {
	for ; f != nil; f = f.parent {
		if f.inner == t {
			n++
		}
	}
	return n
}

// Outermost returns the struct's own fields in order, with an embedded struct's
// fields in its place, for values that have positions but no names.
func (l *Layout) Outermost() []*Field {
	var list []*Field
	var walk func(parent int)
	walk = func(parent int) {
		for _, f := range l.fields {
			switch {
			case f.parent.index != parent:
			case f.embedded && f.inner != nil:
				walk(f.index)
			case !f.hidden:
				list = append(list, f)
			}
		}
	}
	walk(-1)
	return list
}
