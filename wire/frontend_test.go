package wire_test

import (
	"fmt"
	"testing"

	"github.com/pglean/pglean/wire"
)

func appendBind(dst []byte) []byte {
	var b wire.Bind
	dst = b.Begin(dst, "s", 3)
	dst = b.EndValue(append(b.BeginValue(dst), 0, 7), 1, false)
	dst = b.EndValue(append(b.BeginValue(dst), "dropped"...), 0, true)
	dst = b.EndValue(b.BeginValue(dst), 0, false)
	return b.End(dst, []int16{1})
}

var encoders = []struct {
	name   string
	append func([]byte) []byte
	want   string
}{
	{"Startup", func(b []byte) []byte { return wire.AppendStartup(b, wire.Version32, []string{"user", "u"}) }, "\x00\x00\x00\x10\x00\x03\x00\x02user\x00u\x00\x00"},
	{"SSLRequest", wire.AppendSSLRequest, "\x00\x00\x00\x08\x04\xd2\x16\x2f"},
	{"CancelRequest", func(b []byte) []byte { return wire.AppendCancelRequest(b, 7, []byte("long key")) }, "\x00\x00\x00\x14\x04\xd2\x16\x2e\x00\x00\x00\x07long key"},
	{"Password", func(b []byte) []byte { return wire.AppendPassword(b, "pw") }, "p\x00\x00\x00\x07pw\x00"},
	{"SASLInitial", func(b []byte) []byte { return wire.AppendSASLInitial(b, "M", []byte("n,,")) }, "p\x00\x00\x00\x0dM\x00\x00\x00\x00\x03n,,"},
	{"SASLResponse", func(b []byte) []byte { return wire.AppendSASLResponse(b, []byte("c=")) }, "p\x00\x00\x00\x06c="},
	{"empty Query", func(b []byte) []byte { return wire.AppendQuery(b, "") }, "Q\x00\x00\x00\x05\x00"},
	{"Parse", func(b []byte) []byte { return wire.AppendParse(b, "s", "q", []uint32{23, 0}) }, "P\x00\x00\x00\x12s\x00q\x00\x00\x02\x00\x00\x00\x17\x00\x00\x00\x00"},
	{"Bind of a value, NULL and an empty value", appendBind,
		"B\x00\x00\x00\x23\x00s\x00" + "\x00\x03\x00\x01\x00\x00\x00\x00" + "\x00\x03\x00\x00\x00\x02\x00\x07\xff\xff\xff\xff\x00\x00\x00\x00" + "\x00\x01\x00\x01"},
	{"Bind of text", func(b []byte) []byte { return wire.AppendBindText(b, "", "x") }, "B\x00\x00\x00\x13\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x01x\x00\x00"},
	{"Describe", func(b []byte) []byte { return wire.AppendDescribe(b, "s") }, "D\x00\x00\x00\x07Ss\x00"},
	{"Describe of the portal", wire.AppendDescribePortal, "D\x00\x00\x00\x06P\x00"},
	{"Close", func(b []byte) []byte { return wire.AppendClose(b, "s") }, "C\x00\x00\x00\x07Ss\x00"},
	{"Execute", wire.AppendExecute, "E\x00\x00\x00\x09\x00\x00\x00\x00\x00"},
	{"Sync", wire.AppendSync, "S\x00\x00\x00\x04"},
	{"Flush", wire.AppendFlush, "H\x00\x00\x00\x04"},
	{"CopyDone", wire.AppendCopyDone, "c\x00\x00\x00\x04"},
	{"CopyFail", func(b []byte) []byte { return wire.AppendCopyFail(b, "no") }, "f\x00\x00\x00\x07no\x00"},
	{"Terminate", wire.AppendTerminate, "X\x00\x00\x00\x04"},
}

func TestEncoders(t *testing.T) {
	for _, tt := range encoders {
		t.Run(tt.name, func(t *testing.T) {
			buf := append(make([]byte, 0, 64), "earlier"...)
			if got := string(tt.append(buf)); got != "earlier"+tt.want {
				t.Errorf("got %q, want %q after the earlier bytes", got, tt.want)
			}
			if n := testing.AllocsPerRun(10, func() { tt.append(buf) }); n > 0 {
				t.Errorf("%v allocations", n)
			}
		})
	}
}

func BenchmarkEncodeStatement(b *testing.B) {
	b.ReportAllocs()
	var buf []byte
	for b.Loop() {
		buf = wire.AppendSync(wire.AppendExecute(appendBind(buf[:0])))
	}
}

func ExampleBegin() {
	buf, lengthAt := wire.Begin(nil, wire.CopyData)
	buf = wire.End(append(buf, "1\tAda\n"...), lengthAt)
	fmt.Printf("%q\n", wire.AppendCopyDone(buf))
	// Output: "d\x00\x00\x00\n1\tAda\nc\x00\x00\x00\x04"
}

func ExampleBind() {
	var bind wire.Bind
	buf := bind.Begin(nil, "", 1)
	buf = append(bind.BeginValue(buf), "42"...)
	buf = bind.EndValue(buf, 0, false)
	fmt.Printf("%x\n", bind.End(buf, nil))
	// Output: 420000001400000001000000010000000234320000
}
