package faulttest

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/faultproxy"
	"github.com/pglean/pglean/internal/pgtest"
	"github.com/pglean/pglean/sqlstate"
	"github.com/pglean/pglean/wire"
)

// A link that stays silent takes a second to give up, so few offsets get one.
var silenceEvery = flag.Int("fault.silence", 97, "silence the link for good at every nth offset")

const (
	rigs = 6
	// patience is far below io_timeout, so a call that needed that to end fails.
	patience = 20 * time.Second
	// maxMisses bounds the runs that a busy machine may spoil, for one offset.
	maxMisses = 200
)

func TestMain(m *testing.M) { pgtest.Main(m) }

type mode string

const (
	cut     mode = "cut"
	stall   mode = "stall"   // and cancel; the bytes go on once the caller has left
	silence mode = "silence" // and cancel; they never do
)

type fault struct {
	mode      mode
	direction faultproxy.Direction
	offset    int
}

func (f fault) String() string {
	if f.mode == "" {
		return "no fault"
	}
	return fmt.Sprintf("%s at byte %d to the %s", f.mode, f.offset, [...]string{"server", "client"}[f.direction])
}

func TestFaultAtEveryByte(t *testing.T) {
	url := pgtest.URL(t)
	admin := check.Conn(t, url)
	check.Exec(t, admin, "create table ledger(id int8)") // no key, so that a write made twice shows
	url = quickSignIn(t, admin, url)
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			var team []*rig
			for range rigs {
				team = append(team, newRig(t, url, s))
			}
			shape := team[0].usualShape()
			t.Logf("%d bytes to the server, %d to the client", shape.bytes[0], shape.bytes[1])
			faults := make(chan fault)
			var working sync.WaitGroup
			for _, r := range team {
				working.Go(func() {
					for f := range faults {
						if !t.Failed() {
							r.inflict(f, shape)
						}
					}
				})
			}
			for direction, length := range shape.bytes {
				stride := 1
				if testing.Short() {
					stride = 11
				}
				if direction == int(faultproxy.ToServer) {
					stride = max(stride, s.stride)
				}
				for offset := length - 1; offset >= 0; offset -= stride {
					faults <- fault{cut, faultproxy.Direction(direction), offset}
					faults <- fault{stall, faultproxy.Direction(direction), offset}
					if (length-1-offset)%*silenceEvery == 0 {
						faults <- fault{silence, faultproxy.Direction(direction), offset}
					}
				}
			}
			close(faults)
			working.Wait()
			audit(t, admin, team)
		})
	}
}

// A rig is a pool of one connection behind a proxy of its own.
type rig struct {
	t        *testing.T
	scenario scenario
	proxy    *faultproxy.Proxy
	config   *pglean.Config
	db       *pglean.Pool
	runs     []*run

	mu     sync.Mutex
	writes [][]byte // the client's, since the fault was armed
}

func newRig(t *testing.T, url string, s scenario) *rig {
	r := &rig{t: t, scenario: s, proxy: faultproxy.New(t, url)}
	r.config = check.Config(t, r.proxy.URL()+"&pool_size=1&pool_wait=20s&io_timeout=1m"+s.settings)
	r.config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		c, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return tappedSocket{c.(*net.TCPConn), r}, nil
	}
	var err error
	r.db, err = pglean.OpenConfig(t.Context(), r.config)
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, r.db.Close()) })
	return r
}

type tappedSocket struct {
	*net.TCPConn
	rig *rig
}

func (s tappedSocket) Write(p []byte) (int, error) {
	s.rig.mu.Lock()
	s.rig.writes = append(s.rig.writes, slices.Clone(p))
	s.rig.mu.Unlock()
	return s.TCPConn.Write(p)
}

// A run is one call of a scenario.
type run struct {
	*rig
	ctx   context.Context
	id    int64
	fault fault

	// The scenario calls arm where offsets start. Its return implies the others.
	arm, disarm, resume func()

	err    error
	shape  shape
	struck bool
	victim chan *faultproxy.Link // gets the link that was struck
	// spoiled means that the call did not take the form that the scenario is about.
	spoiled bool
}

// A shape tells whether offsets mean the same in two runs. They need not: the
// pool sends a reset by itself if the next statement is 10 ms in coming.
type shape struct {
	firstWrite int
	bytes      [2]int
}

var lastID atomic.Int64

// play runs the scenario once, with no fault if f is zero.
func (r *rig) play(f fault) *run {
	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	run := &run{rig: r, ctx: ctx, id: 1e12 + lastID.Add(1), fault: f, victim: make(chan *faultproxy.Link, 1)}
	left := make(chan struct{})
	run.resume = sync.OnceFunc(func() { close(left) })
	defer run.resume()
	var armed *faultproxy.Fault
	run.arm = func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.writes = nil
		r.proxy.Reset()
		if f.mode == "" {
			return
		}
		armed = r.proxy.At(f.direction, f.offset, func(link *faultproxy.Link) {
			run.victim <- link
			switch f.mode {
			case cut:
				link.Cut()
			case silence:
				link.Silence()
				cancel()
			case stall:
				cancel()
				<-left
			}
		})
	}
	run.disarm = sync.OnceFunc(func() {
		run.shape.bytes = r.proxy.Stats().Bytes
		r.proxy.Reset()
	})
	watchdog := time.AfterFunc(patience, func() {
		r.t.Errorf("%v: the call did not end", f)
		cancel()
		r.proxy.Cut()
	})
	run.err = r.scenario.call(run)
	watchdog.Stop()
	run.disarm()
	run.struck = armed != nil && armed.Fired()

	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.writes) > 0 {
		run.shape.firstWrite = len(r.writes[0])
	}
	r.runs = append(r.runs, run)
	run.judge(bytes.Join(r.writes, nil))
	return run
}

// judge checks all that can be known before the audit.
func (r *run) judge(sent []byte) {
	var complaint string
	switch point := r.scenario.pointOfNoReturn; {
	case r.err == nil:
		return
	case !r.struck:
		complaint = "no fault struck"
	case errors.Is(r.err, errWrong) || errors.Is(r.err, wire.ErrProtocol) || sqlstate.Of(r.err) != "":
		complaint = "the fault does not explain it"
	case errors.Is(r.err, context.Canceled) != (r.fault.mode != cut):
		complaint = "it must be the context's error if, and only if, that ended"
	case errors.Is(r.err, pglean.ErrOutcomeUnknown) && (point == nil || !bytes.Contains(sent, point(r))):
		complaint = "nothing that could commit was sent"
	case r.scenario.survivesCut && r.fault.mode == cut:
		complaint = "it should have run again"
	default:
		return
	}
	r.t.Errorf("%v: got error %q, but %s", r.fault, r.err, complaint)
}

// usualShape plays until several runs in a row agree.
func (r *rig) usualShape() (usual shape) {
	streak := 0
	check.Eventually(r.t, "the call has a steady shape", func() bool {
		for range 10 {
			run := r.play(fault{})
			if streak++; run.spoiled || run.shape != usual {
				usual, streak = run.shape, 0
			}
			if streak == 5 {
				return true
			}
		}
		return false
	})
	return usual
}

// inflict plays until f has struck a run of the usual shape. Each fault is
// followed by a run that must succeed, which also prepares a new connection.
func (r *rig) inflict(f fault, usual shape) {
	for range maxMisses {
		run := r.play(f)
		if run.struck && run.err == nil {
			// It may have struck the reset behind the call. A link that dies as the
			// next call is written would rightly fail that call, and so would
			// cutting one that the pool has just made in its place.
			(<-run.victim).Cut()
			time.Sleep(2 * time.Millisecond)
		}
		if run.struck {
			r.play(fault{})
			r.awaitIdle(f)
		}
		if run.struck && !run.spoiled && run.shape.firstWrite == usual.firstWrite || r.t.Failed() {
			return
		}
	}
	r.t.Errorf("%v never struck a call of the usual shape", f)
}

func (r *rig) awaitIdle(after fault) {
	for start := time.Now(); r.db.Stats().Idle != 1; time.Sleep(time.Millisecond) {
		if time.Since(start) > patience {
			r.t.Errorf("after %v the pool is at %+v", after, r.db.Stats())
			return
		}
	}
}

// audit compares what callers were told with the ledger, once no backend is
// left that could still commit.
func audit(t *testing.T, admin *pglean.Conn, team []*rig) {
	for _, r := range team {
		check.OK(t, r.db.Close())
	}
	check.Eventually(t, "every backend has ended", func() bool {
		return check.One[bool](t, admin, "select not exists(select from pg_stat_activity where usename = $1)", quickRole)
	})
	found := map[int64]int{}
	check.OK(t, pglean.Each(t.Context(), admin, func(id int64) error { found[id]++; return nil }, "delete from ledger returning id"))
	outcomes := map[string]int{}
	for _, r := range team {
		for _, run := range r.runs {
			rows, want, outcome := found[run.id], r.scenario.rows, "succeeded"
			switch unknown := errors.Is(run.err, pglean.ErrOutcomeUnknown); {
			case unknown && rows > 0:
				outcome = "unknown, applied"
			case unknown:
				want, outcome = 0, "unknown, not applied"
			case run.err != nil:
				want, outcome = 0, "failed"
			}
			if rows != want {
				t.Errorf("%v: the caller got error %v, and the ledger has %d rows, want %d", run.fault, run.err, rows, want)
			}
			if run.struck {
				outcomes[outcome]++
			}
		}
	}
	t.Log(outcomes)
}
