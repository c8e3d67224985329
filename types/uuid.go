package types

import "encoding/hex"

func uuidDecoder(f Format) decoder {
	if f == Text {
		return decoder{value: storing(readUUIDText)}
	}
	return decoder{op: opUUID, value: func(src []byte, dst addr) error {
		if len(src) != 16 {
			return errMalformed
		}
		*at[[16]byte](dst) = [16]byte(src)
		return nil
	}}
}

func readUUIDText(src []byte) (id [16]byte, err error) {
	if len(src) != 36 || src[8] != '-' || src[13] != '-' || src[18] != '-' || src[23] != '-' {
		return id, errMalformed
	}
	var buf [32]byte
	digits := append(append(append(append(append(buf[:0], src[:8]...), src[9:13]...), src[14:18]...), src[19:23]...), src[24:]...)
	if _, err := hex.Decode(id[:], digits); err != nil {
		return id, errMalformed
	}
	return id, nil
}

func uuidText(src []byte) ([]byte, error) {
	if len(src) != 16 {
		return nil, errMalformed
	}
	return appendUUIDText(make([]byte, 0, 36), src), nil
}

func appendUUIDText(dst, id []byte) []byte {
	dst = append(hex.AppendEncode(dst, id[:4]), '-')
	dst = append(hex.AppendEncode(dst, id[4:6]), '-')
	dst = append(hex.AppendEncode(dst, id[6:8]), '-')
	dst = append(hex.AppendEncode(dst, id[8:10]), '-')
	return hex.AppendEncode(dst, id[10:])
}

func uuidEncoder(f Format) encoder {
	if f == Text {
		return encoder{encode: func(dst []byte, src addr) ([]byte, error) {
			return appendUUIDText(dst, at[[16]byte](src)[:]), nil
		}}
	}
	return encoder{op: opUUID, encode: func(dst []byte, src addr) ([]byte, error) {
		return append(dst, at[[16]byte](src)[:]...), nil
	}}
}

// appendUUIDBytes writes as text a []byte that is either a uuid's 16 bytes or
// its text, which is never that short.
func appendUUIDBytes(dst []byte, src addr) ([]byte, error) {
	if b := *at[[]byte](src); len(b) == 16 {
		return appendUUIDText(dst, b), nil
	}
	return appendBytes(dst, src)
}
