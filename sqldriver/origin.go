package sqldriver

import (
	"runtime"
	"slices"
	"strings"
)

// database/sql does not tell a driver whether a call came through a sql.Conn,
// whose caller keeps the session, or through the sql.DB, which takes it back at
// once. Only the second may share a read, and only the first may leave a
// transaction open. So the driver looks for the exported method on the stack.
// Where it finds none it assumes a sql.Conn, which is safe: nothing is shared,
// and an open transaction is rolled back when the connection returns.
type origin uint8

const (
	unknownOrigin origin = iota // not looked at yet
	held
	oneShot
)

// entryPoints are prefixes of method names, the first match deciding. A Stmt, and
// a Tx on its behalf, prepare only statements that belong to the whole DB.
var entryPoints = []struct {
	prefix string
	origin origin
}{
	{"(*DB).QueryContext", oneShot},
	{"(*DB).ExecContext", oneShot},
	{"(*DB).PrepareContext", oneShot},
	{"(*Stmt).", oneShot},
	{"(*Tx).StmtContext", oneShot},
	{"(*Tx).", held},
	{"(*Conn).", held},
}

// maxFrames leaves room for drivers that wrap this one.
const maxFrames = 32

// A callerMemo keeps the last answer with the frames that decided it, since
// naming frames costs several times as much as listing them.
type callerMemo struct {
	frames  [maxFrames]uintptr
	scratch [maxFrames]uintptr
	depth   int
	origin  origin
}

func (c *connection) isOneShot(known origin) bool {
	if known == unknownOrigin {
		known = c.caller.find()
	}
	return known == oneShot
}

func (m *callerMemo) find() origin {
	const skip = 3 // Callers, find and its caller
	if m.depth > 0 && slices.Equal(m.scratch[:runtime.Callers(skip, m.scratch[:m.depth])], m.frames[:m.depth]) {
		return m.origin
	}
	m.depth, m.origin = runtime.Callers(skip, m.frames[:]), held
	frames := runtime.CallersFrames(m.frames[:m.depth])
	for depth, more := 1, true; more; depth++ {
		var frame runtime.Frame
		frame, more = frames.Next()
		method, ok := strings.CutPrefix(frame.Function, "database/sql.")
		for _, entry := range entryPoints {
			if ok && strings.HasPrefix(method, entry.prefix) {
				m.depth, m.origin = min(depth, m.depth), entry.origin
				return m.origin
			}
		}
	}
	return held
}
