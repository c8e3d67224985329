package notify

import (
	"context"
	"sync"
	"time"

	"github.com/pglean/pglean/internal/ctxerr"
)

const (
	maxQueueBytes = 16 << 20
	eventOverhead = 64 // what an event costs beside its text
	// maxPause is how long a full queue may hold the server back.
	maxPause = 5 * time.Second
)

// A queue carries events from the reading goroutine to the callers of Next.
//
// When it is full the reader pauses, so a consumer that is merely slower than a
// burst loses nothing. If half of it is not free within maxPause, it ends with a
// gap and drops what arrives until half is free.
type queue struct {
	// ready is a baton: a caller that takes it passes it on if another could use it.
	ready chan struct{}
	room  chan struct{} // wakes a paused reader

	mu       sync.Mutex
	events   fifo
	bytes    int
	limit    int
	pause    time.Duration
	paused   bool
	dropping bool
	hurried  bool // a command's answer is behind the notifications, so do not pause
	closed   bool
}

func newQueue() *queue {
	return &queue{ready: make(chan struct{}, 1), room: make(chan struct{}, 1), limit: maxQueueBytes, pause: maxPause}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (e *Event) size() int { return eventOverhead + len(e.Channel) + len(e.Payload) }

func (q *queue) next(ctx context.Context) (Event, error) {
	for hasBaton := false; ; hasBaton = true {
		q.mu.Lock()
		var event Event
		var err error
		switch {
		case q.closed:
			err = errClosed
		case ctx.Err() != nil:
			err = ctxerr.Of(ctx)
		case !q.events.empty():
			q.popLocked(&event)
		default:
			q.mu.Unlock()
			select {
			case <-q.ready:
			case <-ctx.Done():
			}
			continue
		}
		if hasBaton && (q.closed || !q.events.empty()) {
			signal(q.ready)
		}
		q.mu.Unlock()
		return event, err
	}
}

func (q *queue) popLocked(event *Event) {
	q.events.pop(event)
	q.bytes -= event.size()
	if (q.paused || q.dropping) && q.bytes <= q.limit/2 {
		q.dropping = false
		signal(q.room)
	}
}

// push adds the notifications from one read, and reports whether it began to drop.
func (q *queue) push(batch []Event) (overflowed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.bytes >= q.limit && !q.dropping {
		q.dropping = !q.awaitRoomLocked()
		overflowed = q.dropping
	}
	switch {
	case q.closed:
		return false
	case q.dropping:
		q.gapLocked().Dropped += len(batch)
	default:
		q.appendLocked(batch...)
	}
	return overflowed
}

func (q *queue) awaitRoomLocked() bool {
	timer := time.NewTimer(q.pause)
	defer timer.Stop()
	q.paused = true
	for expired := false; q.bytes > q.limit/2 && !expired && !q.hurried; {
		q.mu.Unlock()
		select {
		case <-q.room:
		case <-timer.C:
			expired = true
		}
		q.mu.Lock()
	}
	q.paused = false
	return q.bytes <= q.limit/2
}

func (q *queue) appendLocked(events ...Event) {
	for i := range events {
		q.events.push(&events[i])
		q.bytes += events[i].size()
	}
	signal(q.ready)
}

// gapLocked returns the gap at the queue's end, adding one if need be. Gaps in a
// row merge, so they are never dropped and still take bounded memory.
func (q *queue) gapLocked() *Event {
	if q.events.empty() || !q.events.newest().Reconnected {
		q.appendLocked(Event{Reconnected: true})
	}
	return q.events.newest()
}

func (q *queue) announceGap() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.closed {
		q.gapLocked()
	}
}

// hurry sets whether the reader must read on even when the queue is full.
func (q *queue) hurry(hurried bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.hurried = hurried
	signal(q.room)
}

func (q *queue) isPaused() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.paused
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed, q.events, q.bytes = true, fifo{}, 0
	signal(q.ready)
	signal(q.room)
}

func (q *queue) discard() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.events, q.bytes = fifo{}, 0
}
