package types

import "sync/atomic"

const maxMemo = 128

// A memo is a short list of compiled conversions that is read without a lock.
// The oldest entry makes way when it is full. A racing put may be lost, which
// only costs compiling it again.
type memo[K comparable, V any] struct {
	entries atomic.Pointer[[]memoEntry[K, V]]
}

type memoEntry[K comparable, V any] struct {
	key   K
	value V
}

func (m *memo[K, V]) all() []memoEntry[K, V] {
	if p := m.entries.Load(); p != nil {
		return *p
	}
	return nil
}

func (m *memo[K, V]) get(key K) (value V, ok bool) {
	entries := m.all()
	for i := range entries {
		if entries[i].key == key {
			return entries[i].value, true
		}
	}
	return value, false
}

func (m *memo[K, V]) put(key K, value V) {
	old := m.all()
	if len(old) == maxMemo {
		old = old[1:]
	}
	entries := append(old[:len(old):len(old)], memoEntry[K, V]{key, value})
	m.entries.Store(&entries)
}
