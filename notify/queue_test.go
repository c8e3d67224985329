package notify

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

// Whatever the order of waits, cancellations and pushes, no event stays queued
// while a caller waits, and Close wakes everyone.
func TestNoWakeUpIsLost(t *testing.T) {
	for seed := range uint64(200) {
		synctest.Test(t, func(t *testing.T) {
			random, q := rand.New(rand.NewPCG(seed, 0)), newQueue()
			var waiting, queued atomic.Int64
			var cancels []context.CancelFunc
			for range 60 {
				switch random.IntN(6) {
				case 0, 1, 2:
					ctx, cancel := context.WithCancel(t.Context())
					cancels = append(cancels, cancel)
					waiting.Add(1)
					go func() {
						defer waiting.Add(-1)
						if _, err := q.next(ctx); err == nil {
							queued.Add(-1)
						}
					}()
				case 3:
					batch := make([]Event, 1+random.IntN(3))
					queued.Add(int64(len(batch)))
					q.push(batch)
				case 4:
					if len(cancels) > 0 {
						cancels[random.IntN(len(cancels))]()
					}
				case 5:
					synctest.Wait()
					if waiting.Load() > 0 && queued.Load() != 0 {
						t.Fatalf("seed %d: %d callers wait beside %d events", seed, waiting.Load(), queued.Load())
					}
				}
			}
			q.close()
			if synctest.Wait(); waiting.Load() > 0 {
				t.Fatalf("seed %d: %d callers wait after close", seed, waiting.Load())
			}
		})
	}
}

func TestGapsInARowMerge(t *testing.T) {
	q := newQueue()
	for range 2 {
		q.announceGap()
		q.announceGap()
		q.push([]Event{{Channel: "a"}})
	}
	for i := range 4 {
		if event, err := q.next(t.Context()); err != nil || event.Reconnected != (i%2 == 0) || q.events.empty() != (i == 3) {
			t.Fatalf("event %d is %+v, %v", i, event, err)
		}
	}
}

func TestFifoKeepsOrder(t *testing.T) {
	var f fifo
	var pushed, popped uint32
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		for range random.IntN(2 * blockEvents) {
			pushed++
			if f.push(&Event{PID: pushed}); f.newest().PID != pushed {
				t.Fatalf("the newest is %d, want %d", f.newest().PID, pushed)
			}
		}
		for n := random.IntN(3 * blockEvents); n > 0 && !f.empty(); n-- {
			var event Event
			popped++
			if f.pop(&event); event.PID != popped {
				t.Fatalf("popped %d, want %d", event.PID, popped)
			}
		}
		if f.empty() != (pushed == popped) {
			t.Fatalf("empty is %v with %d left", f.empty(), pushed-popped)
		}
	}
}
