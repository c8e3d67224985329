package types

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
)

// A Point is a value of type point.
type Point struct{ X, Y float64 }

// A Line is a value of type line: the points where Ax + By + C = 0.
type Line struct{ A, B, C float64 }

// A Segment is a value of type lseg.
type Segment struct{ Start, End Point }

// A Box is a value of type box. The server sorts the corners that it is sent.
type Box struct{ High, Low Point }

// A Circle is a value of type circle.
type Circle struct {
	Center Point
	Radius float64
}

// A Path is a value of type path.
type Path struct {
	Points []Point
	Closed bool
}

// A Polygon is a value of type polygon.
type Polygon struct{ Points []Point }

const pointPattern = "(#,#)"

// figureNative converts a V that consists of float64s alone. Its text is the
// pattern with one of them in place of each #.
func figureNative[V any](pattern string) native {
	count := strings.Count(pattern, "#")
	return native{
		goType: reflect.TypeFor[V](),
		decode: [2]decodeFunc{
			func(src []byte, dst addr) error {
				if rest, ok := readFigureText(src, pattern, dst); !ok || len(rest) > 0 {
					return errMalformed
				}
				return nil
			},
			func(src []byte, dst addr) error {
				if len(src) != 8*count {
					return errMalformed
				}
				readFloats(src, dst)
				return nil
			},
		},
		encode: [2]encodeFunc{
			func(dst []byte, src addr) ([]byte, error) { return appendFigureText(dst, pattern, src), nil },
			func(dst []byte, src addr) ([]byte, error) { return appendFloats(dst, src, count), nil },
		},
	}
}

func readFloats(src []byte, dst addr) {
	for i := 0; i < len(src); i += 8 {
		*at[uint64](dst.plus(uintptr(i))) = be.Uint64(src[i:])
	}
}

func appendFloats(dst []byte, src addr, count int) []byte {
	for i := range uintptr(count) {
		dst = be.AppendUint64(dst, *at[uint64](src.plus(8 * i)))
	}
	return dst
}

func readFigureText(src []byte, pattern string, dst addr) (rest []byte, ok bool) {
	var offset uintptr
	for i := range len(pattern) {
		if pattern[i] != '#' {
			if len(src) == 0 || src[0] != pattern[i] {
				return nil, false
			}
			src = src[1:]
			continue
		}
		end := max(bytes.IndexByte(src, pattern[i+1]), 0)
		v, err := parseFloat(src[:end], 64)
		if err != nil {
			return nil, false
		}
		*at[float64](dst.plus(offset)) = v
		src, offset = src[end:], offset+8
	}
	return src, true
}

func appendFigureText(dst []byte, pattern string, src addr) []byte {
	var offset uintptr
	for _, c := range []byte(pattern) {
		if c != '#' {
			dst = append(dst, c)
			continue
		}
		dst = appendFloatText(dst, *at[float64](src.plus(offset)), 'g', 64)
		offset += 8
	}
	return dst
}

var pathCodec = codec[Path]{
	readText: readPathText,
	readBinary: func(src []byte) (Path, error) {
		if len(src) == 0 || src[0] > 1 {
			return Path{}, errMalformed
		}
		points, err := readPoints(src[1:])
		return Path{points, src[0] == 1}, err
	},
	appendText: appendPathText,
	appendBinary: func(dst []byte, p Path) ([]byte, error) {
		return appendPoints(append(dst, boolByte(p.Closed)), p.Points), nil
	},
}

var polygonCodec = codec[Polygon]{
	readText: func(src []byte) (Polygon, error) {
		p, err := readPathText(src)
		return Polygon{p.Points}, err
	},
	readBinary: func(src []byte) (Polygon, error) {
		points, err := readPoints(src)
		return Polygon{points}, err
	},
	appendText:   func(dst []byte, p Polygon) ([]byte, error) { return appendPathText(dst, Path{p.Points, true}) },
	appendBinary: func(dst []byte, p Polygon) ([]byte, error) { return appendPoints(dst, p.Points), nil },
}

func readPoints(src []byte) ([]Point, error) {
	if len(src) < 4+16 || uint64(len(src)) != 4+16*uint64(be.Uint32(src)) {
		return nil, errMalformed
	}
	points := make([]Point, len(src)/16)
	readFloats(src[4:], addrOf(&points[0]))
	return points, nil
}

func appendPoints(dst []byte, points []Point) []byte {
	dst = be.AppendUint32(dst, uint32(len(points)))
	if len(points) == 0 {
		return dst
	}
	return appendFloats(slices.Grow(dst, 16*len(points)), addrOf(&points[0]), 2*len(points))
}

func pathBrackets(closed bool) string {
	if closed {
		return "()"
	}
	return "[]"
}

func readPathText(src []byte) (Path, error) {
	p := Path{Closed: len(src) > 0 && src[0] == '('}
	brackets := pathBrackets(p.Closed)
	for lead := brackets[0]; len(src) > 0 && src[0] == lead; lead = ',' {
		p.Points = append(p.Points, Point{})
		src, _ = readFigureText(src[1:], pointPattern, addrOf(&p.Points[len(p.Points)-1]))
	}
	if p.Points == nil || string(src) != brackets[1:] {
		return Path{}, errMalformed
	}
	return p, nil
}

func appendPathText(dst []byte, p Path) ([]byte, error) {
	brackets := pathBrackets(p.Closed)
	dst = append(dst, brackets[0])
	start := len(dst)
	for i := range p.Points {
		if i > 0 {
			dst = append(makeRoom(dst, start), ',')
		}
		dst = appendFigureText(dst, pointPattern, addrOf(&p.Points[i]))
	}
	return append(dst, brackets[1]), nil
}
