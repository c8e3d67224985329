package cache_test

import (
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/pglean/pglean/cache"
)

func TestSieveIsRarelyWrongHoweverManyKeysCome(t *testing.T) {
	const goroutines, each = 4, 25_000
	var s cache.Sieve
	var imagined, forgotten atomic.Int32
	var working sync.WaitGroup
	for g := range goroutines {
		working.Go(func() {
			for i := range each {
				key := strconv.Itoa(g*each + i)
				if s.Seen(key) {
					imagined.Add(1)
				}
				if !s.Seen(key) {
					forgotten.Add(1)
				}
			}
		})
	}
	working.Wait()
	if most := int32(goroutines * each / 50); imagined.Load() > most || forgotten.Load() > most {
		t.Errorf("%d new keys were seen and %d repeated ones were not, want at most %d", imagined.Load(), forgotten.Load(), most)
	}
}

func BenchmarkSieve(b *testing.B) {
	b.ReportAllocs()
	var s cache.Sieve
	for b.Loop() {
		s.Seen("select * from orders where id = $1")
	}
}

func ExampleSieve() {
	var s cache.Sieve
	fmt.Println(s.Seen("select 1"), s.Seen("select 1"))
	// Output: false true
}
