package pool

import (
	"math/bits"
	"sync/atomic"
)

// idleSet has a bit for each slot that can be lent. Whoever clears a bit owns
// the slot. A word is the whole state, with no links to go stale, so a
// compare-and-swap on it cannot suffer from ABA.
type idleSet []atomic.Uint64

func newIdleSet(size int) idleSet { return make(idleSet, (size+63)/64) }

// takeLowest keeps the work on the few connections whose caches are warm, and
// lets the others go idle for long enough to be pruned.
func (s idleSet) takeLowest() (index int, ok bool) {
	for w := range s {
		for word := s[w].Load(); word != 0; word = s[w].Load() {
			if s[w].CompareAndSwap(word, word&(word-1)) {
				return w*64 + bits.TrailingZeros64(word), true
			}
		}
	}
	return 0, false
}

func (s idleSet) take(index int) bool {
	bit := uint64(1) << (index % 64)
	return s[index/64].And(^bit)&bit != 0
}

func (s idleSet) add(index int) { s[index/64].Or(1 << (index % 64)) }

func (s idleSet) has(index int) bool { return s[index/64].Load()&(1<<(index%64)) != 0 }
