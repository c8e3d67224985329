package cache_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/pglean/pglean/cache"
)

func TestLRU(t *testing.T) {
	// A step "a3" puts a with size 3, "a?" gets it and "a-" removes it.
	for _, tt := range []struct {
		name                 string
		maxLen, maxSize      int
		steps, left, evicted string
	}{
		{"no limits", 0, 0, "a9 b9 c9", "abc", ""},
		{"the oldest goes", 2, 0, "a1 b1 c1", "bc", "a"},
		{"a hit renews", 2, 0, "a1 b1 a? c1", "ac", "b"},
		{"a miss changes nothing", 2, 0, "a1 b1 c? c-", "ab", ""},
		{"replacing is no eviction", 2, 0, "a1 b1 a1", "ba", ""},
		{"removing is no eviction, and frees its size", 0, 5, "a3 b2 a- c3", "bc", ""},
		{"one pushes out several", 0, 5, "a2 b2 c1 d4", "cd", "ab"},
		{"replacing counts the new size alone", 0, 5, "a2 b3 b3 b4", "b", "a"},
		{"one too large goes alone", 2, 5, "a1 b1 c6", "ab", "c"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var left, evicted string
			c := cache.New(tt.maxLen, tt.maxSize, func(_ byte, value string) { evicted += value })
			for step := range strings.FieldsSeq(tt.steps) {
				switch key := step[0]; step[1] {
				case '?':
					c.Get(key)
				case '-':
					c.Remove(key)
				default:
					c.Put(key, step[:1], int(step[1]-'0'))
				}
			}
			for _, value := range c.All() {
				left += value
			}
			if left != tt.left || c.Len() != len(left) || evicted != tt.evicted {
				t.Errorf("left %q (Len %d) and evicted %q, want %q and %q", left, c.Len(), evicted, tt.left, tt.evicted)
			}
		})
	}
}

// filled returns a full LRU and its keys, whose values are their indexes.
func filled(n int) (c *cache.LRU[string, int], keys []string) {
	c = cache.New[string, int](n, 0, nil)
	for i := range n {
		keys = append(keys, "select * from orders where id = "+strconv.Itoa(i))
		c.Put(keys[i], i, 1)
	}
	return c, keys
}

func TestLRULoopMayRemoveAndStop(t *testing.T) {
	c, keys := filled(5)
	for key, i := range c.All() {
		if c.Remove(key); i == 3 {
			break
		}
	}
	if i, ok := c.Get(keys[4]); !ok || i != 4 || c.Len() != 1 {
		t.Errorf("got %d, %v from an LRU of %d", i, ok, c.Len())
	}
}

func TestLRUHitDoesNotAllocate(t *testing.T) {
	c, keys := filled(2)
	if n := testing.AllocsPerRun(10, func() { c.Get(keys[0]); c.Get(keys[1]) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkLRUHit(b *testing.B) {
	c, keys := filled(256)
	for i := 0; b.Loop(); i++ {
		c.Get(keys[i%256])
	}
}

func BenchmarkLRUEviction(b *testing.B) {
	b.ReportAllocs()
	c := cache.New[int, int](256, 0, nil)
	for i := 0; b.Loop(); i++ {
		c.Put(i, i, 1)
	}
}

func ExampleLRU() {
	c := cache.New(2, 0, func(key string, _ int) { fmt.Println("evicted", key) })
	c.Put("a", 1, 0)
	c.Put("b", 2, 0)
	c.Get("a")
	c.Put("c", 3, 0)
	// Output: evicted b
}
