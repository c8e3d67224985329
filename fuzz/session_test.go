package fuzz_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/wire"
)

// turnEnd splits a fuzzed script into turns. The server says one for each write
// of the client's, whatever that holds, and is silent once they run out.
const turnEnd = "~~"

// A scriptedServer is what DialFunc connects to. Its connections share the script.
type scriptedServer struct {
	mu      sync.Mutex
	turns   []string
	said    []byte
	open    int
	garbled bool // the client wrote something other than whole messages
}

type scriptedSocket struct {
	net.Conn // for its addresses
	server   *scriptedServer
	changed  chan struct{}

	// guarded by server.mu
	started, cancelRequest, closed bool
	unread                         []byte
	deadline                       time.Time
}

func (s *scriptedServer) dial(context.Context, string, string) (net.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open++
	pipe, _ := net.Pipe()
	return &scriptedSocket{Conn: pipe, server: s, changed: make(chan struct{}, 1)}, nil
}

func (c *scriptedSocket) change(fn func()) error {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	if c.closed {
		return net.ErrClosed
	}
	fn()
	select {
	case c.changed <- struct{}{}:
	default:
	}
	return nil
}

func (c *scriptedSocket) Close() error {
	return c.change(func() { c.closed = true; c.server.open-- })
}

func (c *scriptedSocket) SetReadDeadline(t time.Time) error {
	return c.change(func() { c.deadline = t })
}

func (c *scriptedSocket) SetDeadline(t time.Time) error { return c.SetReadDeadline(t) }

func (c *scriptedSocket) Write(p []byte) (int, error) {
	return len(p), c.change(func() {
		s := c.server
		if c.started {
			s.garbled = s.garbled || !wholeMessages(p)
		} else if c.started, c.cancelRequest = true, bytes.HasPrefix(p[4:], []byte(wire16(1234))); c.cancelRequest {
			return
		}
		if len(s.turns) > 0 {
			c.unread, s.said, s.turns = append(c.unread, s.turns[0]...), append(s.said, s.turns[0]...), s.turns[1:]
		}
	})
}

func wholeMessages(p []byte) bool {
	for len(p) >= 5 && strings.IndexByte("BCDEHPQSXcdfp", p[0]) >= 0 && int64(binary.BigEndian.Uint32(p[1:])) < int64(len(p)) {
		p = p[1+binary.BigEndian.Uint32(p[1:]):]
	}
	return len(p) == 0
}

func (c *scriptedSocket) Read(p []byte) (int, error) {
	for {
		c.server.mu.Lock()
		n := copy(p, c.unread)
		c.unread = c.unread[n:]
		closed, deadline, ended := c.closed, c.deadline, c.cancelRequest
		c.server.mu.Unlock()
		var expired <-chan time.Time
		switch {
		case closed:
			return 0, net.ErrClosed
		case n > 0:
			return n, nil
		case ended:
			return 0, io.EOF
		case !deadline.IsZero():
			expired = time.After(time.Until(deadline))
		}
		select {
		case <-c.changed:
		case <-expired:
			return 0, os.ErrDeadlineExceeded
		}
	}
}

// hasSaid reports whether the server's turns so far hold part.
func (s *scriptedServer) hasSaid(part string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return bytes.Contains(s.said, []byte(part))
}

// withScript runs use in fake time, where a wait with no bound is a deadlock and
// fails the test, as does a goroutine or a socket that is left.
func withScript(t *testing.T, base *pglean.Config, script string, use func(*testing.T, *scriptedServer, *pglean.Config)) {
	synctest.Test(t, func(t *testing.T) {
		server, config := &scriptedServer{turns: strings.Split(script, turnEnd)}, base.Clone()
		config.DialFunc, config.OnNotice = server.dial, func(*pglean.Error) {}
		use(t, server, config)
		time.Sleep(time.Minute)
		synctest.Wait()
		if server.open != 0 || server.garbled {
			t.Fatalf("%d sockets are open; the client's writes were garbled: %v", server.open, server.garbled)
		}
	})
}

func scriptConfig(f *testing.F) *pglean.Config {
	withoutUserConfig(f)
	return check.Config(f, "host=127.0.0.1 user=u password=p sslmode=disable pool_size=1 scram_max_iterations=16")
}

func saysTag(tag string) string { return wireMessage('C', tag, "\x00") }

func saysRow(values ...string) string {
	body := wire16(len(values))
	for _, v := range values {
		body += wire32(len(v)) + v
	}
	return wireMessage('D', body)
}

func saysError(severity, code string) string {
	return wireMessage('E', "S", severity, "\x00C", code, "\x00Mno\x00P3\x00\x00")
}

var (
	saysIdle, saysInTx = wireMessage('Z', "I"), wireMessage('Z', "T")
	saysBound          = wireMessage('1') + wireMessage('2')
	saysColumn         = wireMessage('T', wire16(1), wireField("n", 23))
	saysDescription    = wireMessage('1') + wireMessage('t', wire16(1), wire32(23)) + saysColumn
	saysSeven          = saysBound + saysRow(wire32(7)) + saysTag("SELECT 1")
	saysNotification   = wireMessage('A', wire32(1), "orders\x0042\x00")
	saysAsides         = saysNotification + wireMessage('N', "SNOTICE\x00Mhello\x00\x00") + wireMessage('S', "TimeZone\x00UTC\x00")
	saysCopyFormat     = "\x00" + wire16(1) + wire16(0)

	// opening is sign-in, and the answer to the question that detects a pooler.
	opening = []string{
		wireMessage('R', wire32(wire.AuthMD5), "salt"),
		wireMessage('R', wire32(wire.AuthOK)) + wireMessage('S', "server_version\x0018.0\x00") + wireMessage('K', wire32(7), "key!") + saysIdle,
		saysColumn + saysRow("7") + saysTag("SELECT 1") + saysIdle,
	}
)

func scriptOf(turns ...[]string) string { return strings.Join(slices.Concat(turns...), turnEnd) }

type sessionQuerier interface {
	pglean.Querier
	Tx(context.Context, func(*pglean.Tx) error) error
}

// sessionCalls return what the server must have said if they succeed. honest is
// the turns of a real server, on a connection that has not run the call yet.
var sessionCalls = []struct {
	run    func(context.Context, sessionQuerier) (evidence string, err error)
	honest []string
}{
	{func(ctx context.Context, q sessionQuerier) (string, error) {
		_, err := pglean.One[any](ctx, q, "select $1", 7)
		return wireMessage('2'), err
	}, []string{saysDescription + saysIdle, saysAsides + saysSeven + saysIdle}},
	{func(ctx context.Context, q sessionQuerier) (string, error) {
		var last string
		err := pglean.Each(ctx, q, func(b []byte) error { last = string(b); return nil }, "select bytes")
		return last, err
	}, []string{
		wireMessage('t', wire16(0)) + wireMessage('T', wire16(1), wireField("b", 17)) + saysIdle,
		saysBound + saysRow("ab") + saysRow("cd") + saysTag("SELECT 2") + saysIdle,
	}},
	{func(ctx context.Context, q sessionQuerier) (string, error) {
		tag, err := q.Exec(ctx, "create table t(); drop table t")
		return tag.Command, err
	}, []string{saysTag("CREATE TABLE") + saysTag("DROP TABLE") + saysIdle}},
	{func(ctx context.Context, q sessionQuerier) (string, error) {
		return "COMMIT", q.Tx(ctx, func(tx *pglean.Tx) error {
			_, err := tx.Exec(ctx, "delete from t")
			_ = tx.Tx(ctx, func(tx *pglean.Tx) error { return check.Err(tx.Exec(ctx, "select 1/0")) })
			return err
		})
	}, []string{
		saysBound + saysTag("BEGIN") + saysBound + saysTag("DELETE 1") + saysInTx,
		saysBound + saysTag("SAVEPOINT") + saysError("ERROR", "22012") + wireMessage('Z', "E"),
		saysTag("ROLLBACK") + saysTag("RELEASE") + saysInTx,
		saysTag("COMMIT") + saysIdle,
	}},
	{func(ctx context.Context, q sessionQuerier) (string, error) {
		var b pglean.Batch
		var all []struct{ N *int }
		b.Exec("update t set n = 1")
		pglean.QueueAll(&b, &all, "select n from t where n = $1", 7)
		return wireMessage('2'), b.Run(ctx, q)
	}, []string{saysBound + saysTag("UPDATE 1") + saysDescription, saysSeven + saysIdle}},
	{func(ctx context.Context, q sessionQuerier) (string, error) {
		return wireMessage('2'), check.Err(pglean.CopyFrom(ctx, q, "t", slices.Values([]int{7})))
	}, []string{
		wireMessage('t', wire16(0)) + saysColumn + saysBound + saysTag("SELECT 0"),
		saysBound + wireMessage('G', saysCopyFormat) + saysTag("COPY 1") + saysIdle,
	}},
	{func(ctx context.Context, q sessionQuerier) (string, error) {
		return "G", check.Err(pglean.CopyIn(ctx, q, strings.NewReader("7\n"), "copy t from stdin"))
	}, []string{saysBound + wireMessage('G', saysCopyFormat), saysTag("COPY 1") + saysIdle}},
	{func(ctx context.Context, q sessionQuerier) (string, error) {
		return "H", check.Err(pglean.CopyOut(ctx, q, io.Discard, "copy t to stdout"))
	}, []string{saysBound + wireMessage('H', saysCopyFormat) + wireMessage('d', "7\n") + wireMessage('c') + saysTag("COPY 1"), saysIdle}},
}

// runSessionCalls runs the calls that the bytes of program pick, and returns
// their errors.
func runSessionCalls(t *testing.T, server *scriptedServer, q sessionQuerier, program []byte) (all error) {
	for _, pick := range program[:min(len(program), 8)] {
		ctx, cancel := context.WithCancel(t.Context())
		if pick >= 128 {
			time.AfterFunc(time.Second, cancel)
		}
		start := time.Now()
		evidence, err := sessionCalls[int(pick)%len(sessionCalls)].run(ctx, q)
		cancel()
		if took := time.Since(start); pick >= 128 && took > time.Second {
			t.Fatalf("call %d ended %v after its context, with %v", pick, took-time.Second, err)
		}
		if err == nil && !server.hasSaid(evidence) {
			t.Fatalf("call %d succeeded, though the server never said %q", pick, evidence)
		}
		if _, pooled := q.(*pglean.Pool); !pooled && errors.Is(err, wire.ErrProtocol) {
			check.Is(t, check.Err(q.Exec(t.Context(), "")), pglean.ErrClosed)
		}
		all = errors.Join(all, err)
	}
	return all
}

func useScriptedSession(t *testing.T, config *pglean.Config, pooled bool, program []byte, script string) (err error) {
	withScript(t, config, script, func(t *testing.T, server *scriptedServer, config *pglean.Config) {
		var q interface {
			sessionQuerier
			io.Closer
		}
		if pooled {
			q, err = pglean.OpenConfig(t.Context(), config)
		} else {
			q, err = pglean.ConnectConfig(t.Context(), config)
		}
		if err == nil {
			defer func() { check.OK(t, q.Close()) }()
			err = runSessionCalls(t, server, q, program)
		}
	})
	return err
}

// FuzzSession feeds a connection or a pool from a fuzzed server. Every call
// ends, a cancelled one at once; none succeeds on words that were never said; a
// broken protocol closes the connection; and nothing is left behind.
func FuzzSession(f *testing.F) {
	config := scriptConfig(f)
	pong := []string{wireMessage('I') + saysIdle}
	reset := strings.Repeat(saysBound+saysTag("RESET"), 10)
	var whole []string
	for i, call := range sessionCalls {
		whole = append(whole, call.honest...)
		f.Add(false, []byte{byte(i)}, scriptOf(opening, call.honest))
		f.Add(true, []byte{byte(i), 0}, scriptOf(opening, pong, call.honest, []string{reset + saysDescription + saysIdle, saysSeven + saysIdle}))
		f.Add(true, []byte{byte(i)}, scriptOf(opening, pong, []string{saysError("FATAL", "57P01")}, opening[:2], call.honest))
		f.Add(false, []byte{128 + byte(i), 0}, scriptOf(opening, call.honest[:len(call.honest)-1], []string{"", saysError("ERROR", "57014") + saysIdle}))
	}
	f.Add(false, []byte{0, 1, 2, 3, 4, 5, 6, 7}, scriptOf(opening, whole))
	f.Add(false, []byte{0, 0}, scriptOf(opening, sessionCalls[0].honest, []string{saysError("ERROR", "0A000") + saysIdle}, sessionCalls[0].honest))
	f.Add(false, []byte{0}, scriptOf(opening, []string{ // an enum, which is looked up
		wireMessage('t', wire16(1), wire32(23)) + wireMessage('T', wire16(1), wireField("mood", 20000)) + saysIdle,
		saysBound + saysRow("20000", "mood", "e", ",", "enum_in", "1", "1", "0", "0", "", "", "") + saysTag("SELECT 1") + saysIdle,
		saysBound + saysRow("glad") + saysTag("SELECT 1") + saysIdle,
	}))
	f.Fuzz(func(t *testing.T, pooled bool, program []byte, script string) {
		_ = useScriptedSession(t, config, pooled, program, script)
	})
}

// The seeds would be worth little if the client refused them.
func TestSessionSeedsAreHonest(t *testing.T) {
	config := check.Config(t, "host=127.0.0.1 user=u password=p sslmode=disable")
	for i, call := range sessionCalls {
		check.OK(t, useScriptedSession(t, config, false, []byte{byte(i)}, scriptOf(opening, call.honest)))
	}
}

// FuzzListener feeds a listener from a fuzzed server. It delivers only
// notifications that were sent, and Close leaves nothing behind.
func FuzzListener(f *testing.F) {
	config := scriptConfig(f)
	listening := []string{saysTag("LISTEN") + saysIdle + saysAsides}
	f.Add(scriptOf(opening, listening, []string{saysNotification + saysIdle}))
	f.Add(scriptOf(opening, listening, []string{saysError("FATAL", "57P01"), ""}, opening[:2], listening))
	f.Fuzz(func(t *testing.T, script string) {
		withScript(t, config, script, func(t *testing.T, server *scriptedServer, config *pglean.Config) {
			l, err := pglean.ListenConfig(t.Context(), config, "orders")
			if err != nil {
				return
			}
			defer func() { check.OK(t, l.Close()) }()
			for event, err := range l.Events(check.Within(t, time.Minute)) {
				if err != nil {
					check.Is(t, err, context.DeadlineExceeded)
				} else if sent := wireMessage('A', wire32(int(event.PID)), event.Channel, "\x00", event.Payload, "\x00"); !event.Reconnected && !server.hasSaid(sent) {
					t.Fatalf("the server never sent %+v", event)
				}
			}
		})
	})
}
