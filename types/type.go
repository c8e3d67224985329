// Package types converts Go values to and from the bytes of PostgreSQL values.
// It does no network I/O.
//
// A conversion is exact or it is an error. Each one is compiled once for a
// pair of PostgreSQL type and Go type, so decoding a row takes no reflection
// for the common types. The table of mappings is in docs/types.md.
package types

import (
	"strconv"
)

// A Format says how a value is written on the wire.
type Format = int16

// The two formats of the protocol.
const (
	Text   Format = 0
	Binary Format = 1
)

// A kind groups the types that share a representation.
type kind uint8

const (
	kindUnknown kind = iota // not looked up, so the Go type decides how its text is read
	kindOther               // known to have nothing but text that we can use
	kindText
	kindEnum
	kindChar
	kindBool
	kindInt2
	kindInt4
	kindInt8
	kindUint4
	kindFloat4
	kindFloat8
	kindNumeric
	kindMoney
	kindBytea
	kindUUID
	kindJSON
	kindJSONB
	kindDate
	kindTimestamp
	kindTimestamptz
	kindTime
	kindTimetz
	kindInterval
	kindInet
	kindCIDR
	kindMacaddr
	kindMacaddr8
	kindBits
	kindPoint
	kindLine
	kindSegment
	kindBox
	kindPath
	kindPolygon
	kindCircle
	kindHstore
	kindArray
	kindRange
	kindMultirange
	kindComposite
	kindRecord
	kindCount
)

func (k kind) isInteger() bool { return kindInt2 <= k && k <= kindUint4 }
func (k kind) isFloat() bool   { return k == kindFloat4 || k == kindFloat8 }
func (k kind) isNumber() bool  { return kindInt2 <= k && k <= kindNumeric }
func (k kind) isJSON() bool    { return k == kindJSON || k == kindJSONB }

// isString reports whether the binary form is the text itself.
func (k kind) isString() bool { return k == kindText || k == kindEnum }

// takesAnyText reports whether a value of any Go type may be sent as its text.
func (k kind) takesAnyText() bool { return k <= kindEnum }

// A Type is a PostgreSQL type. It must not be changed, and may be shared
// between goroutines.
type Type struct {
	OID  uint32
	Name string // pg_type.typname

	shape
	decoders memo[decoderKey, *decoder]
	encoders memo[encoderKey, *encoder]
	params   memo[addr, *paramEncoder] // by typeWord
}

// A shape is what a domain shares with its base type.
type shape struct {
	kind     kind
	elem     *Type    // an array's element, a range's bound, a multirange's range
	fields   []Column // of a composite
	delim    byte     // between values of this type in an array's text
	textOnly bool     // it, or a type inside it, has no binary form
	height   int      // how many levels of looked-up types lie inside it
	depth    int      // how many anonymous records lie around it
}

// String returns the name as error messages give it.
func (t *Type) String() string {
	switch {
	case t.kind == kindArray && t.Name == "_"+t.elem.Name:
		return t.elem.String() + "[]"
	case t.Name == "":
		return "type " + strconv.FormatUint(uint64(t.OID), 10)
	}
	return t.Name
}

// Opaque returns a type of which nothing is known. Its values travel as text.
func Opaque(oid uint32) *Type {
	return newType(oid, "", kindUnknown, nil)
}

func newType(oid uint32, name string, k kind, elem *Type) *Type {
	return &Type{OID: oid, Name: name, shape: shape{kind: k, elem: elem, delim: ',', textOnly: elem != nil && elem.textOnly}}
}

// A Column is a column of a result or a table.
type Column struct {
	Name     string
	Type     *Type
	Modifier int32
	Format   Format // read only when the Columns are fixed
}

func columnNames(columns []Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}
