package notify

import "sync"

// A fifo holds events in a chain of recycled blocks, so that a burst is never
// copied to grow and leaves no large array behind. The zero value is empty.
type fifo struct {
	first, last *block
	head        int // in first, the next event to take
	tail        int // in last, the next free place
}

type block struct {
	events [blockEvents]Event
	next   *block
}

const blockEvents = 64

var spareBlocks = sync.Pool{New: func() any { return new(block) }}

func (f *fifo) empty() bool { return f.first == f.last && f.head == f.tail }

func (f *fifo) push(event *Event) {
	switch {
	case f.last == nil:
		f.first = spareBlocks.Get().(*block)
		f.last = f.first
	case f.tail == blockEvents:
		f.last.next = spareBlocks.Get().(*block)
		f.last, f.tail = f.last.next, 0
	}
	f.last.events[f.tail] = *event
	f.tail++
}

// pop and newest need a fifo that is not empty.
func (f *fifo) pop(event *Event) {
	*event, f.first.events[f.head] = f.first.events[f.head], Event{}
	switch f.head++; {
	case f.empty():
		f.head, f.tail = 0, 0
	case f.head == blockEvents:
		used := f.first
		f.first, f.head, used.next = used.next, 0, nil
		spareBlocks.Put(used)
	}
}

func (f *fifo) newest() *Event { return &f.last.events[f.tail-1] }
