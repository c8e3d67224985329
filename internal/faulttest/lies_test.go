package faulttest

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/pgtest"
	"github.com/pglean/pglean/wire"
)

func one[T any](ctx context.Context, c *pglean.Conn) error {
	return check.Err(pglean.One[T](ctx, c, "select c"))
}

func several(ctx context.Context, c *pglean.Conn) error {
	return check.Err(c.Exec(ctx, "select 1; select 2"))
}

// value is a liar whose only fault is inside one value.
func value(oid int, bytes string) liar {
	return liar{description: noParams + column(oid) + ready, answer: bound + row(bytes) + complete + ready}
}

func int4Array(lengths ...int) string {
	array := u32(len(lengths)) + u32(0) + u32(int4OID)
	for _, n := range lengths {
		array += u32(n) + u32(1)
	}
	return array + u32(4) + u32(7)
}

func nestedRecord(depth int) string {
	var b strings.Builder
	for level := depth; level > 0; level-- {
		b.WriteString(u32(1) + u32(recordOID) + u32(12*level-8))
	}
	return b.String() + u32(0)
}

func TestLyingServer(t *testing.T) {
	const gibibyte = wire.MaxMessage
	seven := row(u32(7))
	var settings strings.Builder
	for i := range 1000 {
		settings.WriteString(message('S', "name", strings.Repeat("x", i), "\x00value\x00"))
	}
	for _, tt := range []struct {
		name string
		liar liar
		call func(context.Context, *pglean.Conn) error // by default, one[int32]
		says string
		// waits marks a lie that only io_timeout can tell from a slow server.
		waits bool
	}{
		{name: "a GiB promised, then a hang-up", liar: liar{answer: bound + header('D', gibibyte), hangUp: true}, says: "unexpected EOF"},
		{name: "a GiB promised, then nothing", liar: liar{answer: bound + header('D', gibibyte)}, waits: true},
		{name: "a GiB promised, and 100 kB sent", liar: liar{answer: bound + header('D', gibibyte) + strings.Repeat("x", 100_000)}, waits: true},
		{name: "an error of a GiB promised", liar: liar{answer: header('E', gibibyte)}, waits: true},
		{name: "two GiB", liar: liar{answer: bound + header('D', 1<<31-1)}, says: "impossible length"},
		{name: "a tag of a GiB", liar: liar{answer: bound + header('C', gibibyte)}, says: "impossible length"},
		{name: "a description of a GiB", liar: liar{description: noParams + header('T', gibibyte)}, says: "impossible length"},
		{name: "a negative length", liar: liar{answer: bound + header('D', -1)}, says: "impossible length"},
		{name: "the most negative length", liar: liar{answer: bound + header('D', -1<<31)}, says: "impossible length"},
		{name: "a length shorter than itself", liar: liar{answer: bound + header('D', 3)}, says: "impossible length"},
		{name: "another protocol", liar: liar{answer: "<html>Bad gateway</html>"}, says: "unknown message"},

		{name: "a row with no count", liar: liar{answer: bound + message('D') + complete + ready}, says: "columns"},
		{name: "too few columns", liar: liar{answer: bound + row() + complete + ready}, says: "columns"},
		{name: "too many columns", liar: liar{answer: bound + row(u32(7), u32(8)) + complete + ready}, says: "columns"},
		{name: "a value longer than its row", liar: liar{answer: bound + message('D', u16(1), u32(gibibyte)) + complete + ready}, says: "malformed"},
		{name: "a value of negative length", liar: liar{answer: bound + message('D', u16(1), u32(-2)) + complete + ready}, says: "malformed"},
		{name: "bytes after the last value", liar: liar{answer: bound + message('D', u16(1), u32(4), u32(7), "x") + complete + ready}, says: "malformed"},
		{name: "a short integer", liar: value(int4OID, "abc"), says: "malformed"},
		{name: "65,535 columns promised", liar: liar{description: noParams + message('T', u16(65535)) + ready}, says: "malformed RowDescription"},
		{name: "65,535 parameters promised", liar: liar{description: message('t', u16(65535))}, says: "malformed ParameterDescription"},
		{name: "a tag with no end", liar: liar{answer: bound + seven + message('C', "SELECT") + ready}, says: "malformed CommandComplete"},
		{name: "an error with no end", liar: liar{answer: message('E', "SERROR")}, says: "malformed ErrorResponse"},
		{name: "an unknown status", liar: liar{answer: bound + seven + complete + message('Z', "?")}, says: "malformed ReadyForQuery"},

		{name: "ready at once", liar: liar{answer: ready}, says: "out of turn"},
		{name: "ready at once, to a simple query", liar: liar{answer: ready}, call: several, says: "out of turn"},
		{name: "a row before Bind", liar: liar{answer: seven}, says: "out of turn"},
		{name: "a row for a description", liar: liar{description: noParams + seven}, says: "out of turn"},
		{name: "ready before the tag", liar: liar{answer: bound + seven + ready}, says: "out of turn"},
		{name: "a row after the tag", liar: liar{answer: bound + complete + seven + ready}, says: "out of turn"},
		{name: "two tags", liar: liar{answer: bound + seven + complete + complete + ready}, says: "out of turn"},
		{name: "a description among rows", liar: liar{answer: bound + seven + column(int4OID)}, says: "out of turn"},
		{name: "a password request", liar: liar{answer: bound + message('R', u32(3))}, says: "out of turn"},
		{name: "COPY data with no COPY", liar: liar{answer: bound, forever: message('d', "x")}, says: "out of turn"},
		{name: "success after an error", liar: liar{answer: failure + bound + seven + complete + ready}, says: "out of turn"},
		{name: "endless rows after an error", liar: liar{answer: failure, forever: seven}, says: "out of turn"},
		{name: "endless errors", liar: liar{forever: failure}, says: "out of turn"},

		{name: "endless notices", liar: liar{answer: bound, forever: notice}, waits: true},
		{name: "endless notifications", liar: liar{answer: bound, forever: message('A', u32(1), "c\x00p\x00")}, waits: true},
		{name: "endless acknowledgements", liar: liar{forever: message('1')}, waits: true},
		{name: "endless settings", liar: liar{answer: settings.String()}, says: "too many"},

		{name: "an array of two billion", liar: value(int4ArrayOID, int4Array(1<<31-1)), call: one[[]int32], says: "malformed"},
		{name: "dimensions that overflow", liar: value(int4ArrayOID, int4Array(1<<16, 1<<16, 1<<16, 1<<16)), call: one[any], says: "malformed"},
		{name: "a billion empty arrays", liar: value(int4ArrayOID, int4Array(1<<30, 0)), call: one[[][]int32], says: "malformed"},
		{name: "a negative dimension", liar: value(int4ArrayOID, int4Array(-1)), call: one[[]int32], says: "malformed"},
		{name: "a billion dimensions", liar: value(int4ArrayOID, u32(1<<30)+u32(0)+u32(int4OID)), call: one[any], says: "malformed"},
		{name: "a record of two billion fields", liar: value(recordOID, u32(1<<31-1)), call: one[any], says: "malformed"},
		{name: "deep records", liar: value(recordOID, nestedRecord(20_000)), call: one[any], says: "nested"},
		{name: "deep JSON", liar: value(jsonOID, strings.Repeat("[", 200_000)), call: one[any], says: "nested"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			url := tt.liar.start(t) + "&io_timeout=0" // an error that needs it would never come
			c := check.Conn(t, url)
			if tt.waits {
				c.SetTimeout(300 * time.Millisecond)
			}
			if tt.call == nil {
				tt.call = one[int32]
			}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			err := tt.call(check.Within(t, patience), c)
			runtime.ReadMemStats(&after)
			t.Logf("%.300v", err)
			if check.Says(t, err, tt.says); tt.waits {
				check.Is(t, err, pglean.ErrTimeout)
			}
			if errors.Is(err, context.DeadlineExceeded) || len(err.Error()) > 2000 {
				t.Errorf("got an error that is slow or long (%d bytes)", len(err.Error()))
			}
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 8<<20 {
				t.Errorf("allocated %d bytes", allocated)
			}
			if errors.Is(err, wire.ErrProtocol) {
				check.Is(t, c.Ping(t.Context()), pglean.ErrClosed)
			}
		})
	}
}

func heap() uint64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return m.HeapAlloc
}

func TestHugeValueWorksAndItsMemoryIsGivenBack(t *testing.T) {
	size := 500_000_000
	if testing.Short() || raceDetector || strconv.IntSize == 32 {
		size /= 10
	}
	db := check.Pool(t, pgtest.URL(t)+"&pool_size=1&io_timeout=5m")
	before := heap()
	text := check.One[string](t, db, "select repeat('0123456789', $1)", size/10)
	check.Equal(t, [2]int{len(text), strings.Count(text, "0123456789")}, [2]int{size, size / 10})
	check.Yields(t, db, size, "select octet_length($1::text)", text)
	if after := heap(); after > before+1<<20 {
		t.Errorf("the heap grew from %d to %d bytes", before, after)
	}
	check.Equal(t, db.Stats().Replaced, 0)
}
