package wire_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/pglean/pglean/wire"
)

func appendRow(dst []byte, size int) []byte {
	dst, lengthAt := wire.Begin(dst, wire.DataRow)
	for i := range size {
		dst = append(dst, byte(i%251))
	}
	return wire.End(dst, lengthAt)
}

func TestReaderSplitsMessagesOfEverySize(t *testing.T) {
	// These lie around the sizes of the Reader's own buffers.
	sizes := []int{0, 1, 4090, 4091, 4092, 3, 65530, 65531, 65532, 0, 600_000, 2, 65536}
	var stream []byte
	for _, size := range sizes {
		stream = appendRow(stream, size)
	}
	for name, wrap := range map[string]func(io.Reader) io.Reader{
		"at once": func(r io.Reader) io.Reader { return r }, "by bytes": iotest.OneByteReader,
		"by halves": iotest.HalfReader, "with the end": iotest.DataErrReader, "with a timeout": iotest.TimeoutReader,
	} {
		t.Run(name, func(t *testing.T) {
			r := wire.NewReader(wrap(bytes.NewReader(stream)))
			for _, size := range sizes {
				kind, body, err := r.Next()
				if err == iotest.ErrTimeout {
					kind, body, err = r.Next()
				}
				if err != nil || kind != wire.DataRow || !bytes.Equal(body, appendRow(nil, size)[5:]) || cap(body) != size {
					t.Fatalf("got %q of %d bytes and error %v, want a row of %d", kind, len(body), err, size)
				}
				r.Shrink()
			}
			if _, _, err := r.Next(); err != io.ErrUnexpectedEOF {
				t.Errorf("the end gave %v", err)
			}
		})
	}
}

func TestReaderRefusesByTheHeaderAlone(t *testing.T) {
	for header, want := range map[string]string{
		"HTTP/":             "impossible length",
		"?\x00\x00\x00\x04": "unknown message '?'",
		"D\x00\x00\x00\x03": "impossible length 3",
		"D\xff\xff\xff\xff": "impossible length -1",
		"D\x80\x00\x00\x00": "impossible length -2147483648",
		"D\x3f\xff\xff\xff": "impossible length 1073741823",
		"Z\x00\x00\x00\x06": "impossible length 6",
		"1\x00\x00\x00\x05": "impossible length 5",
		"T\x00\x10\x00\x05": "impossible length 1048581",
	} {
		_, _, err := wire.NewReader(strings.NewReader(header)).Next()
		if !errors.Is(err, wire.ErrProtocol) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", header, err, want)
		}
	}
}

func TestReaderLeavesAMessageAboveItsLimitUnread(t *testing.T) {
	r := wire.NewReader(bytes.NewReader(appendRow(nil, 11)))
	r.Limit = 10
	_, _, err := r.Next()
	if e, ok := errors.AsType[*wire.TooLargeError](err); !ok || *e != (wire.TooLargeError{Size: 11, Limit: 10}) {
		t.Fatalf("got %v", err)
	}
	r.Limit = 11
	if _, body, err := r.Next(); len(body) != 11 || err != nil {
		t.Errorf("then got %d bytes and %v", len(body), err)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestReaderDoesNotSpin(t *testing.T) {
	if _, _, err := wire.NewReader(readerFunc(func([]byte) (int, error) { return 0, nil })).Next(); err != io.ErrNoProgress {
		t.Errorf("got %v", err)
	}
}

func TestReaderMemoryFollowsWhatArrived(t *testing.T) {
	const size = 16 << 20
	whole := appendRow(nil, size)
	for _, tt := range []struct {
		name   string
		stream []byte
		most   uint64
	}{
		{"a GiB promised", append([]byte("D\x3f\xff\xff\xfe"), whole[:100_000]...), 1 << 20},
		{"a large row", whole, size + size/4},
	} {
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		r := wire.NewReader(bytes.NewReader(tt.stream))
		_, _, _ = r.Next()
		r.Shrink()
		runtime.GC()
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > tt.most || after.HeapAlloc > before.HeapAlloc+1<<20 {
			t.Errorf("%s: allocated %d bytes, and the heap went from %d to %d", tt.name, allocated, before.HeapAlloc, after.HeapAlloc)
		}
		runtime.KeepAlive(r)
	}
}

// endlessRows returns a function that reads one row of an endless result.
func endlessRows(t testing.TB, size int) func() {
	rows := bytes.Repeat(appendRow(nil, size), 1000)
	source := bytes.NewReader(rows)
	r := wire.NewReader(source)
	return func() {
		if source.Len() == 0 {
			source.Reset(rows)
		}
		if _, _, err := r.Next(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestReaderStreamsWithoutAllocating(t *testing.T) {
	next := endlessRows(t, 100)
	n := testing.AllocsPerRun(3, func() {
		for range 2000 {
			next()
		}
	})
	if n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkReader(b *testing.B) {
	const size = 100
	b.ReportAllocs()
	b.SetBytes(size)
	next := endlessRows(b, size)
	for b.Loop() {
		next()
	}
}

func ExampleReader() {
	r := wire.NewReader(strings.NewReader("C\x00\x00\x00\x0aBEGIN\x00" + "Z\x00\x00\x00\x05T"))
	for {
		kind, body, err := r.Next()
		if err != nil {
			return
		}
		fmt.Printf("%c %q\n", kind, body)
	}
	// Output:
	// C "BEGIN\x00"
	// Z "T"
}
