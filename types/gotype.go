package types

import (
	"database/sql/driver"
	"encoding"
	"math/big"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pglean/pglean/internal/structs"
)

// A BinaryDecoder reads itself from a PostgreSQL value in binary format.
type BinaryDecoder interface {
	// DecodePostgres is called on a zero value, and never for NULL. It must
	// copy whatever it keeps of src.
	DecodePostgres(t *Type, src []byte) error
}

// A BinaryEncoder writes itself as a PostgreSQL value in binary format.
type BinaryEncoder interface {
	// AppendPostgres appends the value as a t, with no length prefix. It should
	// refuse a t that it does not know, since the server cannot always tell.
	AppendPostgres(dst []byte, t *Type) ([]byte, error)
}

// scanner is sql.Scanner, without linking database/sql into every program.
type scanner interface{ Scan(src any) error }

var (
	anyType      = reflect.TypeFor[any]()
	stringType   = reflect.TypeFor[string]()
	timeType     = reflect.TypeFor[time.Time]()
	durationType = reflect.TypeFor[time.Duration]()
	anySliceType = reflect.TypeFor[[]any]()
	anyMapType   = reflect.TypeFor[map[string]any]()
	bigIntType   = reflect.TypeFor[big.Int]()
	bigRatType   = reflect.TypeFor[big.Rat]()
	bigFloatType = reflect.TypeFor[big.Float]()
)

// has reports whether t or its pointer has the methods of I.
func has[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

func isSigned(t reflect.Type) bool   { return reflect.Int <= t.Kind() && t.Kind() <= reflect.Int64 }
func isUnsigned(t reflect.Type) bool { return reflect.Uint <= t.Kind() && t.Kind() <= reflect.Uint64 }
func isFloat(t reflect.Type) bool    { return t.Kind() == reflect.Float32 || t.Kind() == reflect.Float64 }
func isList(t reflect.Type) bool     { return t.Kind() == reflect.Slice || t.Kind() == reflect.Array }
func isAny(t reflect.Type) bool      { return t.Kind() == reflect.Interface && t.NumMethod() == 0 }
func isBig(t reflect.Type) bool      { return t == bigIntType || t == bigRatType || t == bigFloatType }

// isBytes is false for a slice of named bytes, which is more likely an array of
// small enums than a string.
func isBytes(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem() == reflect.TypeFor[byte]()
}

func isByteArray(t reflect.Type) bool {
	return t.Kind() == reflect.Array && t.Elem().Kind() == reflect.Uint8
}

func isUUID(t reflect.Type) bool { return isByteArray(t) && t.Len() == 16 }

func isAnySlice(t reflect.Type) bool { return t.Kind() == reflect.Slice && t.Elem() == anyType }

func isStringMap(t reflect.Type) bool {
	return t.Kind() == reflect.Map && t.Key().Kind() == reflect.String
}

func isAnyMap(t reflect.Type) bool { return isStringMap(t) && t.Elem() == anyType }

// isSQLNull reports whether t is sql.Null[T], sql.NullString or one like them:
// a value followed by Valid.
func isSQLNull(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.PkgPath() == "database/sql" && strings.HasPrefix(t.Name(), "Null")
}

// isValue reports whether the struct t stands for one value and not for a row.
func isValue(t reflect.Type) bool {
	if has[scanner](t) || has[driver.Valuer](t) || has[BinaryDecoder](t) || has[BinaryEncoder](t) || isRange(t) || wraps(t, timeType) {
		return true
	}
	return nativeKind(t) != kindUnknown || has[encoding.TextUnmarshaler](t) && !hasExportedField(t)
}

func hasExportedField(t reflect.Type) bool {
	for f := range t.Fields() {
		if f.IsExported() || f.Anonymous {
			return true
		}
	}
	return false
}

// endlessPointer reports whether t is a pointer type that leads back to itself.
func endlessPointer(t reflect.Type) bool {
	for range maxNesting {
		if t.Kind() != reflect.Pointer {
			return false
		}
		t = t.Elem()
	}
	return true
}

const maxLayouts = 4096

var (
	layouts     sync.Map // of reflect.Type to *structs.Layout
	layoutCount atomic.Int32
)

func layoutOf(t reflect.Type) *structs.Layout {
	if l, ok := layouts.Load(t); ok {
		return l.(*structs.Layout)
	}
	if layoutCount.Add(1)%maxLayouts == 0 {
		layouts.Clear()
	}
	l := structs.New(t, isValue)
	layouts.Store(t, l)
	return l
}

// allocator returns a function that makes a zero t on the heap.
func allocator(t reflect.Type) func() addr {
	switch {
	case t.Kind() == reflect.String:
		return allocate[string]
	case t == timeType:
		return allocate[time.Time]
	case t.Kind() == reflect.Bool || isSigned(t) || isUnsigned(t) || isFloat(t):
		return allocate[uint64]
	case isUUID(t):
		return allocate[[16]byte]
	}
	return func() addr { return pointee(reflect.New(t)) }
}

func allocate[T any]() addr { return addrOf(new(T)) }

// sliceMaker returns a function that stores a new slice of type t and length n
// at dst, and returns its first element.
func sliceMaker(t reflect.Type) func(dst addr, n int) addr {
	elem := t.Elem()
	number := isSigned(elem) || isUnsigned(elem) || isFloat(elem)
	switch {
	case elem.Kind() == reflect.String:
		return makeSlice[string]
	case elem == anyType:
		return makeSlice[any]
	case elem == timeType:
		return makeSlice[time.Time]
	case number && elem.Size() == 8:
		return makeSlice[uint64]
	case number && elem.Size() == 4:
		return makeSlice[uint32]
	case isUUID(elem):
		return makeSlice[[16]byte]
	}
	empty := reflect.MakeSlice(t, 0, 0)
	return func(dst addr, n int) addr {
		v := dst.value(t)
		v.Set(empty)
		v.Grow(n)
		v.SetLen(n)
		return pointee(v)
	}
}

func makeSlice[T any](dst addr, n int) addr {
	*at[[]T](dst) = make([]T, n)
	first, _ := dst.elements()
	return first
}

// zeroer returns a function that clears a t.
func zeroer(t reflect.Type) func(addr) {
	switch k := t.Kind(); {
	case k == reflect.Pointer || k == reflect.Map:
		return setZero[addr]
	case k == reflect.Slice:
		return setZero[[]struct{}]
	case k == reflect.String:
		return setZero[string]
	case k == reflect.Interface:
		return setZero[any]
	case t == timeType:
		return setZero[time.Time]
	case (isSigned(t) || isUnsigned(t) || isFloat(t)) && t.Size() == 8:
		return setZero[uint64]
	}
	pointer := pointerMaker(t)
	return func(a addr) { reflect.ValueOf(pointer(a)).Elem().SetZero() }
}

// resetter is zeroer for a t that a method of I will fill. If the method comes from an
// embedded pointer, as in struct{ *big.Int }, it needs something to point to.
func resetter[I any](t reflect.Type) func(addr) {
	zero, methods := zeroer(t), reflect.TypeFor[I]()
	if t.Kind() != reflect.Struct || !t.Implements(methods) {
		return zero
	}
	for f := range t.Fields() {
		if f.Anonymous && f.Type.Kind() == reflect.Pointer && f.Type.Implements(methods) {
			alloc := allocator(f.Type.Elem())
			return func(a addr) {
				zero(a)
				*at[addr](a.plus(f.Offset)) = alloc()
			}
		}
	}
	return zero
}

func setZero[T any](a addr) {
	var zero T
	*at[T](a) = zero
}
