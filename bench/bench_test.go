package main

import (
	"context"
	"encoding/xml"
	"errors"
	"log"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pglean/pglean"
)

var (
	testOptions = options{rounds: 1, round: 100 * time.Millisecond}
	openedLab   *lab
	sharedLab   = sync.OnceValues(func() (l *lab, err error) {
		if l, err = openLab(context.Background(), testOptions); err == nil {
			openedLab = l
		}
		return l, err
	})
)

func TestMain(m *testing.M) {
	becomeProxyIfAsked()
	testOptions.addWorkFlags()
	code := m.Run()
	if openedLab != nil {
		if err := openedLab.close(); err != nil {
			log.Fatal(err)
		}
	}
	os.Exit(code)
}

func mustSucceed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testLab(t testing.TB) *lab {
	t.Helper()
	l, err := sharedLab()
	mustSucceed(t, err)
	return l
}

// BenchmarkCases names its results so that "benchstat -col /driver" compares them.
func BenchmarkCases(b *testing.B) {
	for _, c := range allCases() {
		b.Run(c.name, func(b *testing.B) {
			l := testLab(b)
			if l.cannotRun(c) {
				return
			}
			s, err := l.prepare(b.Context(), c)
			mustSucceed(b, err)
			defer s.close()
			for _, who := range c.contenders {
				start := sync.OnceValues(func() (runner, error) { return l.start(s, c, who) })
				b.Run("driver="+strings.ReplaceAll(who.name, "/", ""), func(b *testing.B) {
					run, err := start()
					mustSucceed(b, err)
					b.ResetTimer()
					got, err := l.runRound(b.Context(), c, run, limit{ops: b.N})
					mustSucceed(b, err)
					if !math.IsNaN(got.allocs) {
						b.ReportAllocs()
					}
					for unit, value := range map[string]float64{
						"ns/op": 1e9 / got.perSecond, "p50-ns": got.p50, "p99-ns": got.p99,
						"cpu-ns/op": got.cpu, "allocs/op": got.allocs, "B/op": got.bytes,
					} {
						if !math.IsNaN(value) {
							b.ReportMetric(value, unit)
						}
					}
				})
			}
		})
	}
}

func BenchmarkIdleConnection(b *testing.B) {
	for _, driver := range []struct {
		name string
		fill func(*site, *caller) error
	}{{"pglean", fillLeanPool}, {"pgx", fillPgxPool}} {
		b.Run("driver="+driver.name, func(b *testing.B) {
			for l := testLab(b); b.Loop(); {
				bytes, err := idleBytes(b.Context(), l, driver.fill)
				mustSucceed(b, err)
				b.ReportMetric(bytes, "B/connection")
				b.ReportMetric(0, "ns/op")
			}
		})
	}
}

// Each operation checks its own result, so running a case is testing it.
func TestEveryCaseRuns(t *testing.T) {
	for _, c := range allCases() {
		t.Run(c.name, func(t *testing.T) {
			l := testLab(t)
			if l.cannotRun(c) {
				return
			}
			s, err := l.prepare(t.Context(), c)
			mustSucceed(t, err)
			defer s.close()
			for _, who := range c.contenders {
				run, err := who.open(s)
				mustSucceed(t, err)
				got, err := l.runRound(t.Context(), c, run, limit{time: 5 * time.Millisecond})
				if err != nil || !(got.perSecond > 0) {
					t.Errorf("%s: %+v, %v", who.name, got, err)
				}
			}
		})
	}
}

func TestWrongResultsFail(t *testing.T) {
	lostWrite := func(c *caller, db *pglean.Pool) error {
		_ = db.Tx(c.ctx, func(tx *pglean.Tx) error { return errors.Join(leanWrite(c, tx), errors.New("roll back")) })
		return nil
	}
	wrongRow := func(c *caller, db *pglean.Pool) error {
		return leanReadBy(c.ctx, db, strings.Replace(selectAccount, "email", "upper(email) as email", 1), 7)
	}
	for want, op := range map[string]func(*caller, *pglean.Pool) error{"the server has 0 more": lostWrite, "USER7@": wrongRow} {
		c := benchCase{schema: counterSchema, audit: sumCounters, contenders: []contender{using("pglean", leanPool(""), op)}}
		if _, err := testLab(t).compare(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestCommand(t *testing.T) {
	dir := t.TempDir()
	o := options{
		cases: "design/read-1-caller|memory", rounds: 2, round: 10 * time.Millisecond, roundTrip: time.Millisecond, tls: true, observer: true,
		chart: filepath.Join(dir, "chart.svg"), cpuProfile: filepath.Join(dir, "cpu.prof"),
	}
	if l := testLab(t); l.server != nil {
		t.Setenv("DATABASE_URL", l.server.URL())
	}
	var out strings.Builder
	mustSucceed(t, run(t.Context(), o, &out))
	for _, want := range []string{"| design/read-1-caller", "x**", "KiB", "with 1ms added", "from DATABASE_URL"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
	chart, err := os.ReadFile(o.chart)
	mustSucceed(t, err)
	var svg struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal(chart, &svg); err != nil || len(svg.Texts) != 4 || strings.Contains(string(chart), "%!") {
		t.Errorf("%v in the chart:\n%s", err, chart)
	}
	if info, err := os.Stat(o.cpuProfile); err != nil || info.Size() == 0 {
		t.Error("no profile:", err)
	}
}

func TestQuantiles(t *testing.T) {
	for _, unit := range []time.Duration{10, time.Microsecond, time.Second} {
		var h histogram
		for n := range time.Duration(1000) {
			h.add((n + 1) * unit)
		}
		for _, q := range []float64{0.01, 0.5, 0.99} {
			if got, want := h.quantile(q), 1000*q*float64(unit); math.Abs(got/want-1) > 0.01 {
				t.Errorf("quantile(%v) = %v, want %v", q, got, want)
			}
		}
	}
}
