package soak

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
)

// A write is what a teller asked for and what it was told.
type write struct {
	rows, found uint16
	told        verdict
}

type verdict uint8

const (
	failed verdict = iota
	acknowledged
	unknown
)

// audit compares what the tellers were told with the ledger, and closes c.
func audit(t *testing.T, c *pglean.Conn, staff []*teller) {
	defer func() { check.OK(t, c.Close()) }()
	c.SetTimeout(0)
	check.Exec(t, c, "set work_mem = '256MB'") // grouping a long soak's ledger on disk takes minutes
	type entry struct {
		Write int64
		Rows  uint16
	}
	check.OK(t, pglean.Each(t.Context(), c, func(e entry) error {
		if who := staff[e.Write>>32%tellers]; e.Write>>32 < tellers && int(uint32(e.Write)) < len(who.writes) {
			who.writes[uint32(e.Write)].found = e.Rows
		}
		return nil
	}, "select write, count(*) as rows from ledger group by write"))

	var told, applied [unknown + 1]int
	for _, who := range staff {
		for i, w := range who.writes {
			if told[w.told]++; w.found > 0 {
				applied[w.told]++
			}
			if whole := w.found == w.rows; w.told == acknowledged && !whole || w.told == failed && w.found > 0 || w.found > 0 && !whole {
				who.violation("write %x of %d rows was reported as %s, and the ledger has %d",
					who.number<<32|int64(i), w.rows, [...]string{"failed", "acknowledged", "unknown"}[w.told], w.found)
			}
		}
	}
	// With no join, stale statistics cannot make this slow.
	check.Yields(t, c, 0, `select count(*) from (
		select from (select id, balance from accounts union all select account, -amount from ledger) entries
		group by id having sum(balance) <> 0) unbalanced`)
	t.Logf("writes: %d acknowledged (%d applied), %d failed (%d applied), %d unknown (%d applied)",
		told[acknowledged], applied[acknowledged], told[failed], applied[failed], told[unknown], applied[unknown])

	for i, job := range jobs {
		var succeeded, failed int
		for _, who := range staff {
			succeeded, failed = succeeded+who.calls[i].succeeded, failed+who.calls[i].failed
		}
		if t.Logf("%s: %d succeeded, %d failed", job.name, succeeded, failed); succeeded == 0 {
			t.Errorf("no %s succeeded", job.name)
		}
	}
	clear(staff) // their records are no part of the client's heap
}

// A feed checks that the listener announces every hole in the numbering.
type feed struct {
	*bank
	last, received, gaps atomic.Int64
	done                 chan struct{}
}

func (b *bank) follow(l *pglean.Listener) *feed {
	f := &feed{bank: b, done: make(chan struct{})}
	go func() {
		defer close(f.done)
		warned := false
		for {
			event, err := l.Next(context.Background())
			if err != nil {
				return
			}
			if event.Reconnected {
				warned = true
				f.gaps.Add(1)
				continue
			}
			n, _ := strconv.ParseInt(event.Payload, 10, 64)
			if last := f.last.Swap(n); n <= last || n > last+1 && !warned {
				b.violation("notification %d followed %d with no gap announced", n, last)
			}
			warned = false
			f.received.Add(1)
		}
	}()
	return f
}

// catchUp sends notifications until one arrives, which exposes a hole at the end.
func (f *feed) catchUp() {
	var first int64
	check.Eventually(f.t, "the listener hears again", func() bool {
		if n, err := pglean.One[int64](f.t.Context(), f.db, announceSQL, int64(tellers)<<32); err == nil && first == 0 {
			first = n
		}
		return first > 0 && f.last.Load() >= first
	})
	f.t.Logf("notifications: %d received of %d, with %d gaps announced", f.received.Load(), f.last.Load(), f.gaps.Load())
}
