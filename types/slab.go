package types

// Short strings of one row or value share an allocation. These sizes bound how
// much memory one string that is kept can hold on to.
const (
	maxShortString = 256
	maxSlab        = 1024
)

// A stringSlab copies short strings into shared memory.
type stringSlab struct{ free []byte }

// copy returns b as a string. At most ahead more bytes of strings will follow.
func (s *stringSlab) copy(b []byte, ahead int) string {
	if len(b) > len(s.free) {
		if len(b) > maxShortString || ahead == 0 {
			return string(b)
		}
		s.free = make([]byte, min(len(b)+ahead, maxSlab))
	}
	return s.take(b)
}

// take is copy for a b that is known to fit.
func (s *stringSlab) take(b []byte) string {
	if len(b) == 0 {
		return ""
	}
	n := copy(s.free, b)
	str := asString(s.free[:n])
	s.free = s.free[n:]
	return str
}
