package cache

import (
	"hash/maphash"
	"sync/atomic"
)

const (
	sieveWords = 128
	sieveKeys  = 512 // forgetting everything after this many keeps false answers near 1%
)

var sieveSeed = maphash.MakeSeed()

// A Sieve tells keys that recur from keys that come once, in 1 KiB, so that the
// latter can be kept out of a cache. The zero value is ready, and it is safe for
// concurrent use.
type Sieve struct {
	bits [sieveWords]atomic.Uint64
	keys atomic.Int32
}

// Seen records key and reports whether it was recorded lately. It is now and
// then wrong, either way.
func (s *Sieve) Seen(key string) bool {
	hash := maphash.String(sieveSeed, key)
	word, mask := &s.bits[hash%sieveWords], uint64(1)<<(hash>>32%64)|1<<(hash>>40%64)|1<<(hash>>48%64)
	if word.Load()&mask == mask {
		return true
	}
	if s.keys.Add(1)%sieveKeys == 0 {
		for i := range s.bits {
			s.bits[i].Store(0)
		}
	}
	word.Or(mask)
	return false
}
