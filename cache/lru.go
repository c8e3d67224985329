// Package cache is a least-recently-used cache, bounded by count and by size.
package cache

import "iter"

// An LRU maps keys to values and drops the least recently used to stay within
// its limits. It is not safe for concurrent use.
type LRU[K comparable, V any] struct {
	maxLen, maxSize int
	size            int
	onEvict         func(K, V)
	entries         map[K]*entry[K, V]
	ring            entry[K, V] // ring.older is the newest entry and ring.newer the oldest
}

type entry[K comparable, V any] struct {
	key          K
	value        V
	size         int
	newer, older *entry[K, V]
}

// New returns an LRU of at most maxLen entries whose sizes add up to at most
// maxSize. Zero turns a limit off. onEvict, unless nil, is called for each
// entry that a limit pushes out; it must not use the LRU.
func New[K comparable, V any](maxLen, maxSize int, onEvict func(K, V)) *LRU[K, V] {
	c := &LRU[K, V]{maxLen: maxLen, maxSize: maxSize, onEvict: onEvict, entries: map[K]*entry[K, V]{}}
	c.ring.newer, c.ring.older = &c.ring, &c.ring
	return c
}

// Len returns the number of entries.
func (c *LRU[K, V]) Len() int { return len(c.entries) }

// Get returns key's value and makes it the most recently used.
func (c *LRU[K, V]) Get(key K) (value V, ok bool) {
	e, ok := c.entries[key]
	if !ok {
		return value, false
	}
	if c.ring.older != e {
		e.unlink()
		c.pushNewest(e)
	}
	return e.value, true
}

// Put stores value as the most recently used, in place of key's old value, and
// evicts until the limits hold. A value above the size limit is evicted at
// once, and pushes nothing else out.
func (c *LRU[K, V]) Put(key K, value V, size int) {
	c.Remove(key)
	e := &entry[K, V]{key: key, value: value, size: size}
	c.entries[key] = e
	c.size += size
	c.pushNewest(e)
	if c.maxSize > 0 && size > c.maxSize {
		c.evict(e)
	}
	for c.maxLen > 0 && c.Len() > c.maxLen || c.maxSize > 0 && c.size > c.maxSize {
		c.evict(c.ring.newer)
	}
}

// Remove drops key, without calling onEvict, and returns its value.
func (c *LRU[K, V]) Remove(key K) (value V, ok bool) {
	e, ok := c.entries[key]
	if !ok {
		return value, false
	}
	delete(c.entries, key)
	c.size -= e.size
	e.unlink()
	return e.value, true
}

// All yields the entries from the least recently used to the most. The loop
// may remove the entry that it was just given.
func (c *LRU[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for e := c.ring.newer; e != &c.ring; e = e.newer {
			if !yield(e.key, e.value) {
				return
			}
		}
	}
}

func (c *LRU[K, V]) evict(e *entry[K, V]) {
	c.Remove(e.key)
	if c.onEvict != nil {
		c.onEvict(e.key, e.value)
	}
}

func (c *LRU[K, V]) pushNewest(e *entry[K, V]) {
	e.newer, e.older = &c.ring, c.ring.older
	e.older.newer, c.ring.older = e, e
}

// unlink leaves e's own links alone, so that All can step past a removed entry.
func (e *entry[K, V]) unlink() {
	e.newer.older, e.older.newer = e.older, e.newer
}
