package types

import "strconv"

// An opcode names a conversion so common that the loops over a row or an array
// do it themselves. All but the strings are for the binary format.
type opcode uint8

const (
	opCall   opcode = iota // no shortcut
	op64                   // int8 or float8, and a Go type of the same bits
	op32                   // int4 or float4, likewise
	op16                   // int2 and int16
	op32In64               // int4 and int64
	opBool
	opUUID
	opTimestamptz
	opTimestamp
	opString
	opStringPointer
)

func (op opcode) isFixed() bool  { return op != opCall && op < opString }
func (op opcode) isString() bool { return op >= opString }

func fixedDecoder(op opcode) decoder {
	return decoder{op: op, value: func(src []byte, dst addr) error {
		switch {
		case op == op64 && len(src) == 8:
			*at[uint64](dst) = be.Uint64(src)
		case op == op32 && len(src) == 4:
			*at[uint32](dst) = be.Uint32(src)
		case op == op32In64 && len(src) == 4:
			*at[int64](dst) = int64(int32(be.Uint32(src)))
		case op == op16 && len(src) == 2:
			*at[uint16](dst) = be.Uint16(src)
		case op == opBool && len(src) == 1 && src[0] <= 1:
			*at[bool](dst) = src[0] == 1
		default:
			return errMalformed
		}
		return nil
	}}
}

func fixedEncoder(op opcode) encoder {
	if op == op64 {
		return encoder{op: op, encode: func(dst []byte, src addr) ([]byte, error) {
			return be.AppendUint64(dst, *at[uint64](src)), nil
		}}
	}
	return encoder{op: op, encode: func(dst []byte, src addr) ([]byte, error) {
		return be.AppendUint32(dst, *at[uint32](src)), nil
	}}
}

func boolDecoder(f Format) decoder {
	if f == Binary {
		return fixedDecoder(opBool)
	}
	return decoder{value: storing(boolReader(Text))}
}

func boolReader(f Format) func([]byte) (bool, error) {
	no, yes := byte(0), byte(1)
	if f == Text {
		no, yes = 'f', 't'
	}
	return func(src []byte) (bool, error) {
		if len(src) != 1 || src[0] != no && src[0] != yes {
			return false, errMalformed
		}
		return src[0] == yes, nil
	}
}

func boolByte(v bool) byte {
	if v {
		return 1
	}
	return 0
}

func boolEncoder(f Format) encoder {
	if f == Binary {
		return encoder{op: opBool, encode: func(dst []byte, src addr) ([]byte, error) {
			return append(dst, boolByte(*at[bool](src))), nil
		}}
	}
	return encoder{encode: func(dst []byte, src addr) ([]byte, error) {
		return strconv.AppendBool(dst, *at[bool](src)), nil
	}}
}
