package types

import (
	"reflect"
)

// A native is a Go type that one kind of PostgreSQL type converts to and from
// directly. The arrays are indexed by Format.
type native struct {
	goType reflect.Type
	decode [2]decodeFunc
	encode [2]encodeFunc
	op     opcode // for the binary format
}

func (n *native) opcode(f Format) opcode {
	if f == Binary {
		return n.op
	}
	return opCall
}

// A codec is the four conversions of a native V.
type codec[V any] struct {
	readText, readBinary     func(src []byte) (V, error)
	appendText, appendBinary func(dst []byte, v V) ([]byte, error)
}

func (c codec[V]) native() native {
	return native{
		goType: reflect.TypeFor[V](),
		decode: [2]decodeFunc{storing(c.readText), storing(c.readBinary)},
		encode: [2]encodeFunc{loading(c.appendText), loading(c.appendBinary)},
	}
}

func storing[V any](read func([]byte) (V, error)) decodeFunc {
	return func(src []byte, dst addr) (err error) {
		*at[V](dst), err = read(src)
		return err
	}
}

func loading[V any](write func([]byte, V) ([]byte, error)) encodeFunc {
	return func(dst []byte, src addr) ([]byte, error) { return write(dst, *at[V](src)) }
}

// adapt makes a codec for W out of one for V.
func adapt[V, W any](c codec[V], from func(V) (W, error), to func(W) (V, error)) codec[W] {
	reading := func(read func([]byte) (V, error)) func([]byte) (W, error) {
		return func(src []byte) (w W, err error) {
			v, err := read(src)
			if err != nil {
				return w, err
			}
			return from(v)
		}
	}
	writing := func(write func([]byte, V) ([]byte, error)) func([]byte, W) ([]byte, error) {
		return func(dst []byte, w W) ([]byte, error) {
			v, err := to(w)
			if err != nil {
				return nil, err
			}
			return write(dst, v)
		}
	}
	return codec[W]{reading(c.readText), reading(c.readBinary), writing(c.appendText), writing(c.appendBinary)}
}

// natives lists each kind's Go types, the most fitting first.
var natives = [kindCount][]native{
	kindDate:        instantNatives(dateCodec, opCall),
	kindTimestamp:   instantNatives(timestampCodec, opTimestamp),
	kindTimestamptz: instantNatives(timestamptzCodec, opTimestamptz),
	kindTime:        {adapt(clockCodec, clockDuration, durationClock).native(), adapt(clockCodec, clockTime, timeClock).native()},
	kindTimetz:      {timetzCodec.native()},
	kindInterval:    {intervalCodec.native(), adapt(intervalCodec, Interval.duration, durationInterval).native()},
	kindMoney:       {moneyCodec.native()},
	kindInet:        networkNatives(false),
	kindCIDR:        networkNatives(true),
	kindMacaddr:     {macaddrCodec(6).native()},
	kindMacaddr8:    {macaddrCodec(8).native()},
	kindBits:        {bitsCodec.native()},
	kindPoint:       {figureNative[Point]("(#,#)")},
	kindLine:        {figureNative[Line]("{#,#,#}")},
	kindSegment:     {figureNative[Segment]("[(#,#),(#,#)]")},
	kindBox:         {figureNative[Box]("(#,#),(#,#)")},
	kindCircle:      {figureNative[Circle]("<(#,#),#>")},
	kindPath:        {pathCodec.native()},
	kindPolygon:     {polygonCodec.native()},
}

// findNative also accepts a struct that is declared from a native, as in
// "type Birthday time.Time", or that embeds one and has nothing else.
func findNative(k kind, t reflect.Type) *native {
	for i := range natives[k] {
		n := &natives[k][i]
		if t == n.goType || wraps(t, n.goType) || isBytes(n.goType) && isAddressBytes(t) {
			return n
		}
	}
	return nil
}

// isAddressBytes reports whether t may be declared from net.IP or net.HardwareAddr.
// Reflection cannot tell that from one declared from []byte, but an address column can.
func isAddressBytes(t reflect.Type) bool {
	return isBytes(t) && t.Name() != "" && t.PkgPath() != "database/sql" && !marshalsItself(t) && !unmarshalsItself(t) && nativeKind(t) == kindUnknown
}

func wraps(t, inner reflect.Type) bool {
	return t.Kind() == reflect.Struct && (t.ConvertibleTo(inner) || t.NumField() == 1 && t.Field(0).Anonymous && t.Field(0).Type == inner)
}

// nativeKind returns the kind that suits t best, if t is a native.
func nativeKind(t reflect.Type) kind {
	switch t {
	case timeType, reflect.TypeFor[TimeOrInfinity]():
		return kindTimestamptz
	case durationType:
		return kindInterval
	}
	for k := range natives {
		for i := range natives[k] {
			if t == natives[k][i].goType {
				return kind(k)
			}
		}
	}
	return kindUnknown
}
