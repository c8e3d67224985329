package faulttest

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/pglean/pglean/internal/check"
)

func u16(n int) string { return string(binary.BigEndian.AppendUint16(nil, uint16(n))) }
func u32(n int) string { return string(binary.BigEndian.AppendUint32(nil, uint32(n))) }

func header(kind byte, length int) string { return string([]byte{kind}) + u32(length) }

func message(kind byte, parts ...string) string {
	body := strings.Join(parts, "")
	return header(kind, 4+len(body)) + body
}

func row(values ...string) string {
	body := u16(len(values))
	for _, v := range values {
		body += u32(len(v)) + v
	}
	return message('D', body)
}

func column(oid int) string {
	return message('T', u16(1), "c\x00", u32(0), u16(0), u32(oid), u16(-1), u32(-1), u16(0))
}

const int4OID, int4ArrayOID, jsonOID, recordOID = 23, 1007, 114, 2249

var (
	ready    = message('Z', "I")
	bound    = message('2')
	complete = message('C', "SELECT 1\x00")
	noParams = message('1') + message('t', u16(0))
	notice   = message('N', "SNOTICE\x00C00000\x00Mstill here\x00\x00")
	failure  = message('E', "SERROR\x00C22012\x00Mdivision by zero\x00\x00")
)

// A liar is a server that is honest until the program's first statement.
type liar struct {
	description string // of that statement; by default, one int4 column
	answer      string // to running it
	forever     string // repeated after the answer
	hangUp      bool   // after the answer
}

// start returns the connection string of a liar on loopback.
func (l liar) start(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check.OK(t, err)
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			c, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() {
				l.serve(c)
				_ = c.Close()
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait() // so the client must have closed every socket
	})
	return "postgres://u@" + listener.Addr().String() + "/d?sslmode=disable"
}

func readBody(r io.Reader) (string, bool) {
	var length uint32
	if binary.Read(r, binary.BigEndian, &length) != nil {
		return "", false
	}
	body := make([]byte, length-4)
	_, err := io.ReadFull(r, body)
	return string(body), err == nil
}

func (l liar) serve(c net.Conn) {
	r := bufio.NewReader(c)
	say := func(s string) bool { return check.Err(io.WriteString(c, s)) == nil }
	if startup, _ := readBody(r); !strings.Contains(startup, "user") {
		return // a cancel request
	}
	say(message('R', u32(0)) + message('K', u32(7), u32(0)) + ready)
	for executed := false; ; {
		kind, _ := r.ReadByte()
		body, ok := readBody(r)
		switch {
		case !ok:
			return
		case kind == 'E':
			executed = true
		case kind == 'Q' && strings.Contains(body, "pg_backend_pid"):
			say(column(int4OID) + row("7") + complete + ready)
		case kind == 'S' && !executed && l.description == "":
			say(noParams + column(int4OID) + ready)
		case kind == 'S' && !executed:
			say(l.description)
		case kind == 'S' || kind == 'Q':
			if say(l.answer); l.hangUp {
				return
			}
			for flood := []byte(strings.Repeat(l.forever, 1000)); len(flood) > 0; {
				if _, err := c.Write(flood); err != nil {
					return
				}
			}
		}
	}
}
