package types

import "errors"

// Bits is a value of type bit or varbit.
type Bits struct {
	Bytes []byte // the first bit is the highest of Bytes[0]
	Len   int    // in bits
}

func (b Bits) check() error {
	if b.Len < 0 || (b.Len+7)/8 != len(b.Bytes) {
		return errors.New("its Len does not fit the length of its Bytes")
	}
	return nil
}

var bitsCodec = codec[Bits]{
	readText: func(src []byte) (Bits, error) {
		b := Bits{make([]byte, (len(src)+7)/8), len(src)}
		for i, c := range src {
			if c != '0' && c != '1' {
				return Bits{}, errMalformed
			}
			b.Bytes[i/8] |= (c - '0') << (7 - i%8)
		}
		return b, nil
	},
	readBinary: func(src []byte) (Bits, error) {
		if len(src) < 4 {
			return Bits{}, errMalformed
		}
		b := Bits{cloneBytes(src[4:]), int(int32(be.Uint32(src)))}
		if b.check() != nil {
			return Bits{}, errMalformed
		}
		return b, nil
	},
	appendText: func(dst []byte, b Bits) ([]byte, error) {
		if err := b.check(); err != nil {
			return nil, err
		}
		for i := range b.Len {
			dst = append(dst, '0'+b.Bytes[i/8]>>(7-i%8)&1)
		}
		return dst, nil
	},
	appendBinary: func(dst []byte, b Bits) ([]byte, error) {
		return append(be.AppendUint32(dst, uint32(b.Len)), b.Bytes...), b.check()
	},
}
