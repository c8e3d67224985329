package types

import (
	"encoding"
	"reflect"
	"slices"
)

// inferType returns a type whose text suits the Go type, for values that come
// with no type of their own. outer lists the Go types being inferred around it.
func inferType(to reflect.Type, outer []reflect.Type) *Type {
	if slices.Contains(outer, to) {
		return Builtin(oidText)
	}
	outer = append(outer, to)
	if k := nativeKind(to); k != kindUnknown {
		return newType(0, "text", k, nil)
	}
	switch {
	case to.Kind() == reflect.Pointer:
		return inferType(to.Elem(), outer)
	case isSQLNull(to):
		return inferType(to.Field(0).Type, outer)
	case isUUID(to):
		return Builtin(oidUUID)
	case isBig(to):
		return Builtin(oidNumeric)
	case has[scanner](to) || has[encoding.TextUnmarshaler](to):
		return Builtin(oidText)
	case to.Kind() == reflect.Bool:
		return Builtin(oidBool)
	case isSigned(to) || isUnsigned(to):
		return Builtin(oidNumeric)
	case isFloat(to):
		return Builtin(oidFloat8)
	case isBytes(to) && takesRawJSON(to) && to.Name() != "", isStringMap(to):
		return Builtin(oidJSON)
	case isBytes(to):
		return hexOrText
	case isList(to):
		return newType(0, "array", kindArray, inferType(listLeaf(to), outer))
	case isRange(to):
		return newType(0, "range", kindRange, inferType(to.Field(0).Type, outer))
	case to.Kind() == reflect.Struct && isRowShaped(to):
		t := newType(0, "record", kindRecord, nil)
		for _, field := range layoutOf(to).Outermost() {
			t.fields = append(t.fields, Column{Name: field.Path, Type: inferType(field.Type, outer)})
		}
		return t
	}
	return Builtin(oidText)
}

// hexOrText is read into a []byte as bytea if it looks like one, else as text.
var hexOrText = newType(0, "text", kindBytea, nil)

// listLeaf returns the type of the values in a list of any dimension.
func listLeaf(t reflect.Type) reflect.Type {
	for range maxDimensions {
		if t = t.Elem(); !isList(t) || isBytes(t) || isUUID(t) || nativeKind(t) != kindUnknown {
			break
		}
	}
	return t
}
