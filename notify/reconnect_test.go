package notify

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/pglean/pglean/conn"
	"github.com/pglean/pglean/internal/faultproxy"
	"github.com/pglean/pglean/internal/pgtest"
	"github.com/pglean/pglean/sqlstate"
)

func TestKilledBackend(t *testing.T) {
	url := pgtest.URL(t)
	var log strings.Builder
	config := parse(t, url+"&application_name=killed_listener")
	config.Logger = slog.New(slog.NewTextHandler(&log, nil))
	l := open(t, config, "a", "gone")
	check(t, l.Listen(t.Context(), "b"))
	check(t, l.Unlisten(t.Context(), "gone"))
	send(t, url, "a", "before")
	check(t, l.Listen(t.Context(), "a")) // a round trip, which the notification is ahead of
	psql(t, url, "select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'killed_listener'")
	expect(t, l, Event{Channel: "a", Payload: "before"})
	expect(t, l, gap)
	send(t, url, "gone", "unheard")
	expectDelivery(t, l, url, "a")
	expectDelivery(t, l, url, "b")
	check(t, l.Close())
	for _, want := range []string{"lost its connection", "57P01", "reconnected"} {
		if !strings.Contains(log.String(), want) || strings.Contains(log.String(), pgtest.Password) {
			t.Errorf("the log lacks %q or shows the password:\n%s", want, &log)
		}
	}
}

func TestDeadLinkIsFoundWithNobodyWaiting(t *testing.T) {
	url := pgtest.URL(t)
	proxy := faultproxy.New(t, url)
	l := open(t, parse(t, proxy.URL()+"&listen_keep_alive=10ms"), "a")
	proxy.Reset()
	eventually(t, func() bool { return proxy.Stats().RoundTrips >= 3 })
	expectDelivery(t, l, url, "a")
	proxy.Silence()
	eventually(t, func() bool { return proxy.Stats().Connections > 0 })
	expect(t, l, gap)
	expectDelivery(t, l, url, "a")
}

func TestListenFindsASilentLink(t *testing.T) {
	url := pgtest.URL(t)
	for _, limits := range []string{"&io_timeout=1s&listen_keep_alive=1h", "&io_timeout=0&listen_keep_alive=500ms"} {
		proxy := faultproxy.New(t, url)
		l := open(t, parse(t, proxy.URL()+limits))
		proxy.Silence()
		check(t, l.Listen(patient(t), "a"))
		expect(t, l, gap)
		expectDelivery(t, l, url, "a")
	}
}

func TestChangesDuringAnOutage(t *testing.T) {
	server := pgtest.Shared(t)
	psql(t, server.URL(), "create database latin encoding latin1 template template0")
	t.Cleanup(func() { psql(t, server.URL(), "drop database latin with (force)") })
	url := server.URLFor(pgtest.User, pgtest.Password, "latin")
	proxy := faultproxy.New(t, url)
	l := open(t, parse(t, proxy.URL()), "old")
	if err := l.Listen(t.Context(), "日本"); sqlstate.Of(err) != sqlstate.UntranslatableCharacter {
		t.Errorf("a name outside the encoding: %v", err)
	}
	proxy.Refuse(true)
	proxy.Cut()
	check(t, l.Listen(patient(t), "new"))
	check(t, l.Listen(patient(t), "日本"))
	check(t, l.Unlisten(patient(t), "old"))
	proxy.Refuse(false)
	expect(t, l, gap)
	send(t, url, "old", "unheard")
	expectDelivery(t, l, url, "new")
}

func TestCloseInterruptsAReconnect(t *testing.T) {
	proxy := faultproxy.New(t, pgtest.URL(t))
	l := open(t, parse(t, proxy.URL()+"&io_timeout=0"), "a")
	stall := proxy.StallAt(faultproxy.ToClient, 0)
	proxy.Cut()
	<-stall.Done()
	check(t, l.Unlisten(patient(t), "a"))
	result := make(chan error)
	go func() { result <- l.Listen(patient(t), "b") }()
	check(t, l.Close())
	if err := <-result; !errors.Is(err, conn.ErrClosed) {
		t.Error("Listen:", err)
	}
	eventually(t, func() bool { return proxy.Stats().Open == 0 })
}

func TestCutAtEveryByteOfListen(t *testing.T) {
	url := pgtest.URL(t)
	proxy := faultproxy.New(t, url)
	l := open(t, parse(t, proxy.URL()))
	var channels []string
	for _, direction := range []faultproxy.Direction{faultproxy.ToServer, faultproxy.ToClient} {
		for offset := 0; ; offset++ {
			fault := proxy.CutAt(direction, offset)
			channels = append(channels, fmt.Sprintf("%02d", len(channels)))
			check(t, l.Listen(patient(t), channels[len(channels)-1]))
			if !fault.Fired() {
				proxy.Reset()
				break
			}
			expect(t, l, gap)
		}
	}
	psql(t, url, "select pg_notify(c, '') from unnest('{"+strings.Join(channels, ",")+"}'::text[]) c")
	for _, channel := range channels {
		expect(t, l, Event{Channel: channel})
	}
}

func TestFirstConnectionIsCancellable(t *testing.T) {
	proxy := faultproxy.New(t, pgtest.URL(t))
	check(t, open(t, parse(t, proxy.URL()), "a").Close())
	total := proxy.Stats().Bytes[faultproxy.ToClient]
	for _, offset := range []int{0, total / 2, total - 40, total - 3} {
		ctx, cancel := context.WithCancel(patient(t))
		proxy.At(faultproxy.ToClient, offset, func(link *faultproxy.Link) { link.Silence(); cancel() })
		if _, err := Listen(ctx, parse(t, proxy.URL()), "a"); !errors.Is(err, context.Canceled) {
			t.Errorf("at byte %d: %v", offset, err)
		}
		cancel()
	}
	eventually(t, func() bool { return proxy.Stats().Open == 0 })
}

func TestFailover(t *testing.T) {
	primary := pgtest.New(t, pgtest.Options{})
	standby, err := primary.Standby(t.Context())
	check(t, err)
	defer func() { check(t, standby.Stop()) }()
	if _, err := Listen(patient(t), parse(t, standby.URL()), "a"); sqlstate.Of(err) != "25006" {
		t.Errorf("on a standby: %v", err)
	}
	both := strings.Replace(primary.URL(), primary.Addr(), standby.Addr()+","+primary.Addr(), 1)
	l := open(t, parse(t, both), "a")
	expectDelivery(t, l, primary.URL(), "a")
	check(t, primary.Restart(t.Context()))
	expect(t, l, gap)
	check(t, primary.Stop())
	check(t, standby.Promote())
	expect(t, l, gap)
	expectDelivery(t, l, standby.URL(), "a")
}
