package main

import (
	"context"
	"math"
	"math/bits"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A sample is what one round measured. Times are in nanoseconds, costs are per
// operation, and a figure that is not known is NaN.
type sample struct {
	perSecond     float64
	p50, p99      float64
	cpu           float64
	allocs, bytes float64
	wrote         int64
}

// measure runs op in a closed loop from each of a case's callers, at least once each
// in a timed round.
func measure(ctx context.Context, c benchCase, until limit, op func(*caller) error) (sample, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var (
		callers, stride = max(c.callers, 1), max(c.stride, 1)
		latencies       = new(histogram)
		begun, wrote    atomic.Int64
		start           time.Time
		gate            = make(chan struct{})
		running         sync.WaitGroup
	)
	for range callers {
		own, release := context.WithCancel(ctx)
		defer release()
		me := &caller{ctx: own, random: rand.New(rand.NewPCG(rand.Uint64(), 0))}
		running.Go(func() {
			defer func() { wrote.Add(me.wrote) }()
			<-gate
			for last := time.Since(start); own.Err() == nil; {
				if until.ops > 0 && begun.Add(int64(stride))-int64(stride) >= int64(until.ops) {
					return
				}
				for range stride {
					if err := op(me); err != nil {
						fail(err)
						return
					}
				}
				now := time.Since(start)
				latencies.add(now - last)
				if last = now; until.ops == 0 && now >= until.time {
					return
				}
			}
		})
	}
	var before, after runtime.MemStats
	runtime.GC() // the last contender's garbage is not this one's cost
	runtime.ReadMemStats(&before)
	cpu := processCPU()
	start = time.Now()
	close(gate)
	running.Wait()
	elapsed := time.Since(start)
	cpu = processCPU() - cpu
	runtime.ReadMemStats(&after)

	ops := float64(latencies.total()) * float64(stride)
	return sample{
		perSecond: ops / elapsed.Seconds(),
		p50:       latencies.quantile(0.50) / float64(stride),
		p99:       latencies.quantile(0.99) / float64(stride),
		cpu:       float64(cpu) / ops,
		allocs:    float64(after.Mallocs-before.Mallocs) / ops,
		bytes:     float64(after.TotalAlloc-before.TotalAlloc) / ops,
		wrote:     wrote.Load(),
	}, context.Cause(ctx)
}

// precision is the bits kept of a latency after its first, which is within 1%.
const precision = 6

// A histogram records latencies without allocating.
type histogram [64 << precision]atomic.Uint32

func (h *histogram) add(d time.Duration) {
	shift := max(bits.Len64(uint64(d))-1-precision, 0)
	h[shift<<precision+int(d>>shift)].Add(1)
}

func (h *histogram) total() (n uint64) {
	for i := range h {
		n += uint64(h[i].Load())
	}
	return n
}

// quantile returns the middle of the bucket that holds it.
func (h *histogram) quantile(q float64) float64 {
	left := math.Ceil(q * float64(h.total()))
	for i := range h {
		if left -= float64(h[i].Load()); left <= 0 {
			shift := max(i>>precision-1, 0)
			return math.Ldexp(float64(i-shift<<precision)+0.5, shift)
		}
	}
	return math.NaN()
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
}

func medianSample(rounds []sample) sample {
	of := func(figure func(sample) float64) float64 {
		var values []float64
		for _, s := range rounds {
			values = append(values, figure(s))
		}
		return median(values)
	}
	return sample{
		perSecond: of(func(s sample) float64 { return s.perSecond }),
		p50:       of(func(s sample) float64 { return s.p50 }),
		p99:       of(func(s sample) float64 { return s.p99 }),
		cpu:       of(func(s sample) float64 { return s.cpu }),
		allocs:    of(func(s sample) float64 { return s.allocs }),
		bytes:     of(func(s sample) float64 { return s.bytes }),
	}
}
