package types

import (
	"reflect"
	"unsafe"
)

// An addr is the address of a Go value whose type is known to whichever
// compiled conversion is given it. This is the only file that imports unsafe.
type addr struct{ p unsafe.Pointer }

func addrOf[T any](p *T) addr { return addr{unsafe.Pointer(p)} }

// at views the value at a as a T, which must have that value's memory layout.
func at[T any](a addr) *T { return (*T)(a.p) }

func (a addr) plus(offset uintptr) addr { return addr{unsafe.Add(a.p, offset)} }
func (a addr) isNil() bool              { return a.p == nil }

// value returns the settable value of type t at a.
func (a addr) value(t reflect.Type) reflect.Value { return reflect.NewAt(t, a.p).Elem() }

// pointee returns where the reflected pointer or slice v points.
func pointee(v reflect.Value) addr { return addr{v.UnsafePointer()} }

// elements returns the first element and the length of the slice at a.
func (a addr) elements() (first addr, n int) {
	s := *at[[]struct{}](a)
	return addrOf(unsafe.SliceData(s)), len(s)
}

type emptyInterface struct{ typ, data unsafe.Pointer }

// boxed returns v's data word: v itself if it is a pointer, and otherwise, for
// anything but a map, func, chan, struct or array, the address of a copy that
// must not be written to.
func boxed(v any) addr { return addr{(*emptyInterface)(unsafe.Pointer(&v)).data} }

// typeWord identifies v's type, and compares faster than a reflect.Type.
func typeWord(v any) addr { return addr{(*emptyInterface)(unsafe.Pointer(&v)).typ} }

// pointerMaker returns a function that gives the *t for an address. It spares
// each value the type look-up in reflect.NewAt.
func pointerMaker(t reflect.Type) func(addr) any {
	null := reflect.Zero(reflect.PointerTo(t)).Interface()
	return func(a addr) any {
		v := null
		(*emptyInterface)(unsafe.Pointer(&v)).data = a.p
		return v
	}
}

// newBoxer returns a function that puts a V, which is not a pointer, in an any.
// With bulk it takes the memory for that from a shared allocation.
func newBoxer[V any](bulk bool) func(V) any {
	if !bulk {
		return func(v V) any { return v }
	}
	const boxesPerAllocation = 16
	var zero any = *new(V)
	var free []V
	return func(v V) any {
		if len(free) == 0 {
			free = make([]V, boxesPerAllocation)
		}
		boxed := zero
		free[0] = v
		(*emptyInterface)(unsafe.Pointer(&boxed)).data, free = unsafe.Pointer(&free[0]), free[1:]
		return boxed
	}
}

// asString shares b's memory, which must not change while the string is in use.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
