package soak

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/faultproxy"
	"github.com/pglean/pglean/internal/pgtest"
)

// A saboteur deals out faults in a seeded order.
type saboteur struct {
	t      *testing.T
	server *pgtest.Server
	proxy  *faultproxy.Proxy
	db     *pglean.Pool
	random *rand.Rand

	widened, extraColumn bool
}

var faults = []struct {
	name   string
	strike func(*saboteur)
}{
	{"kill backends", (*saboteur).kill},
	{"cut at a byte", func(s *saboteur) { s.proxy.CutAt(s.somewhere()) }},
	{"cut every link", func(s *saboteur) { s.proxy.Cut() }},
	{"silence at a byte", func(s *saboteur) { s.proxy.StallAt(s.somewhere()) }},
	{"silence every link", func(s *saboteur) { s.proxy.Silence(); s.pause() }},
	{"delay cancels", (*saboteur).delayCancels},
	{"drop cancels", (*saboteur).dropCancels},
	{"change a column's type", (*saboteur).changeType},
	{"add or drop a column", (*saboteur).changeColumns},
	{"deallocate", (*saboteur).deallocate},
	{"restart the server", func(s *saboteur) { check.OK(s.t, s.server.Restart(s.t.Context())) }},
}

// run deals whole rounds, so that the shortest soak meets every fault.
func (s *saboteur) run(d time.Duration) {
	start, rounds := time.Now(), 0
	for ; rounds == 0 || time.Since(start) < d && !s.t.Failed(); rounds++ {
		for _, i := range s.random.Perm(len(faults)) {
			s.pause()
			faults[i].strike(s)
		}
	}
	s.t.Logf("seed %d: %d rounds of %d faults in %v, with %d cancel requests",
		*seed, rounds, len(faults), time.Since(start).Round(time.Second), s.proxy.Stats().Cancels)
	s.proxy.Reset()
}

func (s *saboteur) pause() { time.Sleep(time.Duration(200+s.random.IntN(800)) * time.Millisecond) }

func (s *saboteur) somewhere() (faultproxy.Direction, int) {
	return faultproxy.Direction(s.random.IntN(2)), s.random.IntN(10_000)
}

func (s *saboteur) psql(statements ...string) { check.OK(s.t, check.Err(s.server.Psql(statements...))) }

func (s *saboteur) kill() {
	s.psql(fmt.Sprint("select pg_terminate_backend(pid) from (select pid from pg_stat_activity where application_name = 'bank' order by random() limit ",
		1+s.random.IntN(poolSize), ") victims"))
}

func (s *saboteur) delayCancels() {
	s.proxy.DelayCancels(time.Duration(5+s.random.IntN(30)) * time.Millisecond)
	s.pause()
	s.proxy.DelayCancels(0)
}

func (s *saboteur) dropCancels() {
	s.proxy.DropCancels(true)
	time.Sleep(50 * time.Millisecond) // each one holds a connection for seconds
	s.proxy.DropCancels(false)
}

// alter tries again if it loses a deadlock.
func (s *saboteur) alter(sql string) {
	check.Eventually(s.t, sql, func() bool { return check.Err(s.server.Psql(sql)) == nil })
}

func (s *saboteur) changeType() {
	if s.widened = !s.widened; s.widened {
		s.alter("alter table accounts alter tier type int8, alter balance type numeric")
	} else {
		s.alter("alter table accounts alter tier type int, alter balance type int8")
	}
}

func (s *saboteur) changeColumns() {
	if s.extraColumn = !s.extraColumn; s.extraColumn {
		s.alter("alter table ledger add note text")
	} else {
		s.alter("alter table ledger drop note")
	}
}

func (s *saboteur) deallocate() {
	_, _ = s.db.Exec(s.t.Context(), "deallocate all") // an earlier fault may fail it
}
