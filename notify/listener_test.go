package notify

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pglean/pglean/conn"
	"github.com/pglean/pglean/internal/faultproxy"
	"github.com/pglean/pglean/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// patient bounds a wait that only a fault makes long.
func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t *testing.T, url string) *conn.Config {
	t.Helper()
	config, err := conn.ParseConfig(url)
	check(t, err)
	config.Logger = slog.New(slog.DiscardHandler)
	return config
}

func open(t *testing.T, config *conn.Config, channels ...string) *Listener {
	t.Helper()
	l, err := Listen(patient(t), config, channels...)
	check(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func psql(t *testing.T, url, sql string) string {
	t.Helper()
	out, err := pgtest.Psql(url, sql)
	check(t, err)
	return out
}

func send(t *testing.T, url, channel, payload string) {
	t.Helper()
	psql(t, url, fmt.Sprintf("select pg_notify($q$%s$q$, $q$%s$q$)", channel, payload))
}

// flood sends the numbers from 1 to n on the channel a, padded to 100 bytes.
func flood(t *testing.T, url string, n int) {
	t.Helper()
	psql(t, url, fmt.Sprintf("select count(pg_notify('a', lpad(i::text, 100, '0'))) from generate_series(1, %d) i", n))
}

var gap = Event{Reconnected: true}

func expect(t *testing.T, l *Listener, want Event) {
	t.Helper()
	got, err := l.Next(patient(t))
	if (got.PID == 0) != want.Reconnected {
		t.Errorf("the sender of %+v is wrong", got)
	}
	if got.PID = 0; err != nil || got != want {
		t.Fatalf("Next = %+v, %v; want %+v", got, err, want)
	}
}

// expectDelivery also shows that no other event is ahead of its own.
func expectDelivery(t *testing.T, l *Listener, url, channel string) {
	t.Helper()
	send(t, url, channel, "hello")
	expect(t, l, Event{Channel: channel, Payload: "hello"})
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	for ctx := patient(t); !condition(); time.Sleep(2 * time.Millisecond) {
		check(t, ctx.Err())
	}
}

func TestChannelNames(t *testing.T) {
	url := pgtest.URL(t)
	names := []string{"OrderPaid", `a"b`, `x"; drop table t; --`, strings.Repeat("é", 31) + "z"}
	l := open(t, parse(t, url), names[:2]...)
	for _, name := range names {
		check(t, l.Listen(t.Context(), name))
		expectDelivery(t, l, url, name)
	}
	for _, name := range []string{"", strings.Repeat("é", 32), "a\x00b", "\xff"} {
		_, err := Listen(t.Context(), parse(t, url), name)
		if err == nil || l.Listen(t.Context(), name) == nil || l.Unlisten(t.Context(), name) == nil {
			t.Errorf("%q was accepted", name)
		}
	}
	check(t, l.Unlisten(t.Context(), names[0]))
	send(t, url, names[0], "unheard")
	for _, payload := range []string{"", strings.Repeat("x", 7999)} {
		send(t, url, names[1], payload)
		expect(t, l, Event{Channel: names[1], Payload: payload})
	}
}

func TestShortWaitsLoseNothing(t *testing.T) {
	const n = 5000
	url := pgtest.URL(t)
	l := open(t, parse(t, url+"&sslmode=require"), "a")
	var consumers sync.WaitGroup
	got := make(chan string, n)
	ctx := patient(t)
	for range 4 {
		consumers.Go(func() {
			for len(got) < n && ctx.Err() == nil {
				short, cancel := context.WithTimeout(ctx, 100*time.Microsecond)
				if event, err := l.Next(short); err == nil {
					got <- event.Payload
				} else if !errors.Is(err, context.DeadlineExceeded) {
					t.Error(err)
				}
				cancel()
			}
		})
	}
	flood(t, url, n)
	for i := range 50 {
		check(t, l.Listen(ctx, strconv.Itoa(i)))
		check(t, l.Unlisten(ctx, strconv.Itoa(i)))
	}
	consumers.Wait()
	distinct := map[string]bool{}
	for len(got) > 0 {
		distinct[<-got] = true
	}
	if len(distinct) != n {
		t.Errorf("%d distinct notifications, want %d", len(distinct), n)
	}
	expectDelivery(t, l, url, "a")
}

func TestEvents(t *testing.T) {
	url := pgtest.URL(t)
	l := open(t, parse(t, url), "a")
	flood(t, url, 3)
	for _, err := range l.Events(patient(t)) {
		check(t, err)
		break
	}
	var seen []string
	for event, err := range l.Events(patient(t)) {
		seen = append(seen, fmt.Sprint(strings.TrimLeft(event.Payload, "0"), " ", errors.Is(err, conn.ErrClosed)))
		if len(seen) == 2 {
			check(t, l.Close())
		}
	}
	if got, want := strings.Join(seen, ","), "2 false,3 false, true"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCloseIsForGood(t *testing.T) {
	proxy := faultproxy.New(t, pgtest.URL(t))
	l := open(t, parse(t, proxy.URL()), "a")
	var callers sync.WaitGroup
	for range 5 {
		callers.Go(func() {
			if _, err := l.Next(patient(t)); !errors.Is(err, conn.ErrClosed) {
				t.Error("Next:", err)
			}
		})
	}
	check(t, l.Close())
	check(t, l.Close())
	callers.Wait()
	if err := l.Listen(t.Context(), "b"); !errors.Is(err, conn.ErrClosed) {
		t.Error("Listen:", err)
	}
	eventually(t, func() bool { return proxy.Stats().Open == 0 })
	if sent := string(proxy.Sent()); !strings.HasSuffix(sent, "X\x00\x00\x00\x04") || proxy.Stats().Connections != 1 {
		t.Errorf("no goodbye, or a second connection: %q", sent)
	}
}

func TestPrintingShowsNoPassword(t *testing.T) {
	l := open(t, parse(t, pgtest.URL(t)))
	if shown := fmt.Sprintf("%s %[1]q %+[1]v", l); strings.Contains(shown, pgtest.Password) {
		t.Error(shown)
	}
}

func limitQueue(l *Listener, pause time.Duration) {
	l.queue.mu.Lock()
	defer l.queue.mu.Unlock()
	l.queue.limit, l.queue.pause = 64<<10, pause
}

func TestBurstWaitsForTheConsumer(t *testing.T) {
	const n = 5000
	url := pgtest.URL(t)
	l := open(t, parse(t, url+"&listen_keep_alive=5ms"), "a")
	limitQueue(l, time.Hour)
	flood(t, url, n)
	eventually(t, l.queue.isPaused)
	for i := range n {
		expect(t, l, Event{Channel: "a", Payload: fmt.Sprintf("%0100d", i+1)})
	}
	flood(t, url, n)
	eventually(t, l.queue.isPaused)
	check(t, l.Close())
}

func TestOverflowIsAnnounced(t *testing.T) {
	const n = 5000
	for name, pause := range map[string]time.Duration{"stalled consumer": time.Millisecond, "Listen behind a full queue": time.Hour} {
		t.Run(name, func(t *testing.T) {
			url := pgtest.URL(t)
			l := open(t, parse(t, url), "a")
			limitQueue(l, pause)
			flood(t, url, n)
			if pause == time.Hour {
				eventually(t, l.queue.isPaused)
				check(t, l.Listen(patient(t), "b"))
			}
			eventually(t, func() bool {
				l.queue.mu.Lock()
				defer l.queue.mu.Unlock()
				return l.queue.dropping
			})
			dropped := 0
			for next := 1; next <= n; {
				event, err := l.Next(patient(t))
				check(t, err)
				if event.Reconnected {
					next, dropped = next+event.Dropped, dropped+event.Dropped
				} else if number, _ := strconv.Atoi(event.Payload); number == next {
					next++
				} else {
					t.Fatalf("got notification %d, want %d", number, next)
				}
			}
			if dropped == 0 {
				t.Error("nothing was dropped")
			}
			expectDelivery(t, l, url, "a")
		})
	}
}

func BenchmarkNextWithWaitingEvent(b *testing.B) {
	l, batch := &Listener{queue: newQueue()}, make([]Event, 256)
	for i := 0; b.Loop(); i++ {
		if i%len(batch) == 0 {
			l.queue.push(batch)
		}
		if _, err := l.Next(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
}
