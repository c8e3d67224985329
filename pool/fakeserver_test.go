package pool_test

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"math/rand/v2"

	"github.com/pglean/pglean/sqlstate"
	"github.com/pglean/pglean/wire"
)

// A fakeServer lives in memory, so that testing/synctest can drive its time. It
// knows one statement, echoSQL, whose argument also says how it behaves.
type fakeServer struct {
	mu         sync.Mutex
	backends   map[uint32]*fakeBackend
	lastPID    uint32
	mostAtOnce int
	parses     atomic.Int32 // of texts that hold echoSQL
}

const (
	echoSQL = "select echo($1)"
	// An argument below zero fails, and one above slowEcho takes 100 ms.
	slowEcho = 1_000_000
)

type fakeBackend struct {
	conn     net.Conn
	pid      uint32
	cancel   chan struct{}
	prepared map[string]string
	out      []byte
	portal   string
	argument []byte
	status   byte
	skipping bool
}

func (f *fakeServer) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	go f.serve(server)
	return client, nil
}

func (f *fakeServer) killOne(rng *rand.Rand) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if pids := slices.Sorted(maps.Keys(f.backends)); len(pids) > 0 {
		pid := pids[rng.IntN(len(pids))]
		_ = f.backends[pid].conn.Close()
		delete(f.backends, pid)
	}
}

func readSized(r io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	body := make([]byte, size-4)
	_, err := io.ReadFull(r, body)
	return body, err
}

func (f *fakeServer) serve(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	r := bufio.NewReaderSize(conn, 64<<10)
	startup, err := readSized(r)
	if err != nil {
		return
	}
	f.mu.Lock()
	if binary.BigEndian.Uint32(startup) != wire.Version30 {
		if b := f.backends[binary.BigEndian.Uint32(startup[4:])]; b != nil {
			select {
			case b.cancel <- struct{}{}:
			default:
			}
		}
		f.mu.Unlock()
		return
	}
	f.lastPID++
	b := &fakeBackend{conn: conn, pid: f.lastPID, cancel: make(chan struct{}), prepared: map[string]string{}, status: wire.TxIdle}
	f.backends[b.pid] = b
	f.mostAtOnce = max(f.mostAtOnce, len(f.backends))
	f.mu.Unlock()
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.backends, b.pid)
	}()

	b.say(wire.Authentication, "\x00\x00\x00\x00")
	b.say(wire.BackendKeyData, string(binary.BigEndian.AppendUint32(nil, b.pid))+"key!")
	for b.ready(); ; {
		kind, _ := r.ReadByte()
		body, err := readSized(r)
		if err != nil || kind == 'X' {
			return
		}
		if kind == 'P' && strings.Contains(string(body), echoSQL) {
			f.parses.Add(1)
		}
		b.handle(kind, body)
	}
}

func (b *fakeBackend) say(kind byte, body string) {
	out, at := wire.Begin(b.out, kind)
	b.out = wire.End(append(out, body...), at)
}

func (b *fakeBackend) ready() {
	time.Sleep(100 * time.Microsecond)
	b.say(wire.ReadyForQuery, string(b.status))
	_, _ = b.conn.Write(b.out)
	b.out, b.skipping = nil, false
}

func (b *fakeBackend) row(value []byte) {
	b.say(wire.DataRow, "\x00\x01"+string(binary.BigEndian.AppendUint32(nil, uint32(len(value))))+string(value))
}

func (b *fakeBackend) handle(kind byte, body []byte) {
	const int4Column = "\x00\x01n\x00" + "\x00\x00\x00\x00\x00\x00" + "\x00\x00\x00\x17" + "\x00\x04\xff\xff\xff\xff\x00\x00"
	words := strings.Split(string(body), "\x00")
	switch {
	case kind == 'S':
		b.ready()
	case b.skipping:
	case kind == 'P':
		b.prepared[words[0]] = words[1]
	case kind == 'D':
		b.say(wire.ParameterDescription, "\x00\x01\x00\x00\x00\x17")
		b.say(wire.RowDescription, int4Column)
	case kind == 'B':
		if b.portal = b.prepared[words[1]]; b.portal == echoSQL {
			b.argument = body[len(words[1])+2+10:][:4]
		}
		b.say(wire.BindComplete, "")
	case kind == 'E':
		b.execute(b.portal)
	case kind == 'Q':
		if strings.Contains(words[0], "pg_backend_pid") {
			b.say(wire.RowDescription, int4Column)
			b.row(fmt.Append(nil, b.pid))
		}
		b.execute(words[0])
		b.ready()
	}
}

func (b *fakeBackend) execute(sql string) {
	verb, _, _ := strings.Cut(strings.ToUpper(sql), " ")
	switch {
	case verb == "BEGIN":
		b.status = wire.TxOpen
	case sql == "COMMIT" || sql == "ROLLBACK":
		b.status = wire.TxIdle
	case sql == echoSQL:
		code, n := "", int32(binary.BigEndian.Uint32(b.argument))
		if n < 0 {
			code = sqlstate.DivisionByZero
		} else if n > slowEcho {
			select {
			case <-time.After(100 * time.Millisecond):
			case <-b.cancel:
				code = sqlstate.QueryCanceled
			}
		}
		if b.skipping = code != ""; b.skipping {
			if b.status == wire.TxOpen {
				b.status = wire.TxFailed
			}
			b.say(wire.ErrorResponse, "SERROR\x00C"+code+"\x00\x00")
			return
		}
		b.row(b.argument)
	}
	b.say(wire.CommandComplete, verb+"\x00")
}
