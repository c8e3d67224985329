package fuzz_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pglean/pglean/cache"
)

type lruEntry struct {
	key         byte
	value, size int
}

// lruModel is an LRU as a slice, oldest first.
type lruModel struct {
	maxLen, maxSize  int
	entries, evicted []lruEntry
}

func (m *lruModel) remove(key byte) (e lruEntry, ok bool) {
	i := slices.IndexFunc(m.entries, func(e lruEntry) bool { return e.key == key })
	if i < 0 {
		return e, false
	}
	e = m.entries[i]
	m.entries = slices.Delete(m.entries, i, i+1)
	return e, true
}

func (m *lruModel) put(e lruEntry) {
	m.remove(e.key)
	if m.maxSize > 0 && e.size > m.maxSize {
		m.evicted = append(m.evicted, e)
		return
	}
	var size int
	m.entries = append(m.entries, e)
	for _, e := range m.entries {
		size += e.size
	}
	for m.maxLen > 0 && len(m.entries) > m.maxLen || m.maxSize > 0 && size > m.maxSize {
		size -= m.entries[0].size
		m.evicted, m.entries = append(m.evicted, m.entries[0]), m.entries[1:]
	}
}

// FuzzLRU checks every answer, the order and the evictions against lruModel.
func FuzzLRU(f *testing.F) {
	f.Add(byte(2), byte(0), []byte{0, 1, 1, 0, 2, 1, 1, 1, 0, 0, 3, 1, 2, 1, 0})
	f.Add(byte(0), byte(10), []byte{0, 1, 4, 0, 2, 6, 0, 3, 11, 0, 1, 5, 3, 1, 0})
	f.Add(byte(7), byte(255), []byte(strings.Repeat("mutations of a long seed make long histories", 8)))
	f.Fuzz(func(t *testing.T, maxLen, maxSize byte, steps []byte) {
		model := lruModel{maxLen: int(maxLen % 8), maxSize: int(maxSize)}
		var evicted []lruEntry
		lru := cache.New(model.maxLen, model.maxSize, func(_ byte, e lruEntry) { evicted = append(evicted, e) })
		for i := 0; i+3 <= len(steps); i += 3 {
			key := steps[i+1] % 16
			var got, want lruEntry
			var found, wantFound bool
			switch steps[i] % 4 {
			case 0:
				e := lruEntry{key: key, value: i, size: int(steps[i+2])}
				lru.Put(key, e, e.size)
				model.put(e)
			case 1:
				got, found = lru.Get(key)
				if want, wantFound = model.remove(key); wantFound {
					model.put(want)
				}
			case 2:
				got, found = lru.Remove(key)
				want, wantFound = model.remove(key)
			case 3:
				for k := range lru.All() {
					if k&key != 0 {
						lru.Remove(k)
					}
				}
				model.entries = slices.DeleteFunc(model.entries, func(e lruEntry) bool { return e.key&key != 0 })
			}
			var entries []lruEntry
			for _, e := range lru.All() {
				entries = append(entries, e)
			}
			if got != want || found != wantFound || lru.Len() != len(entries) || !slices.Equal(entries, model.entries) || !slices.Equal(evicted, model.evicted) {
				t.Fatalf("step %d gave %v, %v, left %v and evicted %v; want %v, %v and %+v", i/3, got, found, entries, evicted, want, wantFound, model)
			}
			evicted, model.evicted = nil, nil
		}
	})
}
