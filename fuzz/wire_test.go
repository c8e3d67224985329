package fuzz_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pglean/pglean/wire"
)

func wire16(n int) string { return string(binary.BigEndian.AppendUint16(nil, uint16(n))) }
func wire32(n int) string { return string(binary.BigEndian.AppendUint32(nil, uint32(n))) }

func wireMessage(kind byte, parts ...string) string {
	body := strings.Join(parts, "")
	return string([]byte{kind}) + wire32(4+len(body)) + body
}

func wireField(name string, oid int) string {
	return name + "\x00" + wire32(0) + wire16(0) + wire32(oid) + wire16(0) + wire32(-1) + wire16(0)
}

// backendMessages decode a body and encode the result again.
var backendMessages = []struct {
	seed     string
	reencode func(body []byte) (string, error)
}{
	{wire32(wire.AuthMD5) + "salt", func(body []byte) (string, error) {
		request, data, err := wire.DecodeAuthentication(body)
		return wire32(int(request)) + string(data), err
	}},
	{"SCRAM-SHA-256\x00OAUTHBEARER\x00\x00", func(body []byte) (string, error) {
		names, err := wire.DecodeSASLMechanisms(body)
		return strings.Join(append(names, "\x00"), "\x00"), err
	}},
	{wire32(7) + "a key", func(body []byte) (string, error) {
		pid, key, err := wire.DecodeBackendKeyData(body)
		return wire32(int(pid)) + string(key), err
	}},
	{wire32(wire.Version30) + wire32(1) + "_pq_.x\x00", func(body []byte) (string, error) {
		version, unknown, err := wire.DecodeNegotiateProtocolVersion(body)
		return wire32(int(version)) + wire32(len(unknown)) + strings.Join(append(unknown, ""), "\x00"), err
	}},
	{"TimeZone\x00UTC\x00", func(body []byte) (string, error) {
		name, value, err := wire.DecodeParameterStatus(body)
		return string(name) + "\x00" + string(value) + "\x00", err
	}},
	{"T", func(body []byte) (string, error) {
		status, err := wire.DecodeReadyForQuery(body)
		return string([]byte{status}), err
	}},
	{"INSERT 0 1\x00", func(body []byte) (string, error) {
		tag, err := wire.DecodeCommandComplete(body)
		return string(tag) + "\x00", err
	}},
	{wire32(7) + "orders\x0042\x00", func(body []byte) (string, error) {
		pid, channel, payload, err := wire.DecodeNotification(body)
		return wire32(int(pid)) + string(channel) + "\x00" + string(payload) + "\x00", err
	}},
	{wire16(2) + wire32(23) + wire32(25), func(body []byte) (string, error) {
		oids, err := wire.DecodeParameterDescription(nil, body)
		out := []string{wire16(len(oids))}
		for _, oid := range oids {
			out = append(out, wire32(int(oid)))
		}
		return strings.Join(out, ""), err
	}},
	{wire16(2) + wireField("id", 23) + wireField("", 25), func(body []byte) (string, error) {
		fields, err := wire.DecodeRowDescription(nil, body)
		if err != nil {
			return "", err
		}
		out := []byte(wire16(len(fields)))
		for _, f := range fields {
			out = append(append(out, f.Name...), 0)
			dropped := string(body[len(out):]) // the table, the column's number and the type's size
			out = append(out, dropped[:6]+wire32(int(f.Type))+dropped[10:12]+wire32(int(f.Modifier))+wire16(int(f.Format))...)
		}
		return string(out), nil
	}},
	{wire16(3) + wire32(-1) + wire32(0) + wire32(2) + "42", func(body []byte) (string, error) {
		values, err := wire.DecodeDataRow(nil, body)
		out := []string{wire16(len(values))}
		for _, value := range values {
			if value == nil {
				out = append(out, wire32(-1))
			} else {
				out = append(out, wire32(len(value)), string(value))
			}
		}
		return strings.Join(out, ""), err
	}},
}

// FuzzBackendMessage checks that a decoder accepts only what it has understood
// to the last byte, and blames the protocol for the rest.
func FuzzBackendMessage(f *testing.F) {
	for i, m := range backendMessages {
		if _, err := m.reencode([]byte(m.seed)); err != nil {
			f.Fatalf("seed %d: %v", i, err)
		}
		f.Add(byte(i), []byte(m.seed))
	}
	f.Fuzz(func(t *testing.T, which byte, body []byte) {
		again, err := backendMessages[int(which)%len(backendMessages)].reencode(body)
		if err == nil && again != string(body) || err != nil && !errors.Is(err, wire.ErrProtocol) {
			t.Fatalf("%q came back as %q, with error %v", body, again, err)
		}
	})
}

// FuzzErrorResponse compares DecodeError with splitting at NULs, and checks that
// the place which Locate adds shows no quoted string.
func FuzzErrorResponse(f *testing.F) {
	f.Add("SFEHLER\x00VERROR\x00C42601\x00Msyntax error\x00P8\x00\x00", "select é\nfrm 'secret'")
	f.Add("SFATAL\x00Mfirst\x00Msecond\x00?new\x00P99999999999999999999\x00\x00", "")
	f.Fuzz(func(t *testing.T, body, sql string) {
		fields, rest := map[byte]string{}, body
		for rest != "" && rest[0] != 0 {
			code := rest[0]
			fields[code], rest, _ = strings.Cut(rest[1:], "\x00")
		}
		e, err := wire.DecodeError([]byte(body))
		if (err == nil) != (rest == "\x00") {
			t.Fatalf("got error %v with %q left", err, rest)
		}
		if err != nil {
			return
		}
		if e.Code != fields['C'] || e.Message != fields['M'] || e.Detail != fields['D'] || e.Hint != fields['H'] || e.Where != fields['W'] {
			t.Fatalf("got %#v, want %q", e, fields)
		}
		plain := e.Error()
		wire.Locate(e, sql, 0)
		if place := strings.TrimPrefix(e.Error(), plain); strings.ContainsAny(place, "'$\n") || utf8.RuneCountInString(place) > 100 {
			t.Fatalf("the place is %q", place)
		}
	})
}

// A choppyReader gives its data in pieces, and times out for each piece of no bytes.
type choppyReader struct {
	data, pieces []byte
	largestRead  int
}

func (r *choppyReader) Read(p []byte) (int, error) {
	r.largestRead = max(r.largestRead, len(p))
	if len(r.data) == 0 {
		return 0, io.EOF
	}
	if len(r.pieces) > 0 {
		size := int(r.pieces[0])
		if r.pieces = r.pieces[1:]; size == 0 {
			return 0, os.ErrDeadlineExceeded
		}
		p = p[:min(len(p), size*size)]
	}
	n := copy(p, r.data)
	r.data = r.data[n:]
	return n, nil
}

// FuzzReader checks that the messages are the stream's bytes however they
// arrive, and that only bytes which arrived earn memory. A row of padding bytes
// goes between two copies of the fuzzed ones, to make the buffer grow and shrink.
func FuzzReader(f *testing.F) {
	f.Add([]byte(wireMessage('2')+wireMessage('C', "BEGIN\x00")+wireMessage('Z', "T")), uint32(70_000), []byte{1, 0, 2, 64, 0, 255})
	f.Add([]byte("D"+wire32(wire.MaxMessage)), uint32(100_000), []byte{})
	f.Add([]byte("D"+wire32(3)), uint32(0), []byte{1})
	f.Fuzz(func(t *testing.T, messages []byte, padding uint32, pieces []byte) {
		stream := bytes.Join([][]byte{messages, messages}, []byte(wireMessage('D', strings.Repeat("x", int(padding%150_000)))))
		source := &choppyReader{data: stream, pieces: pieces}
		r := wire.NewReader(source)
		for rest := stream; ; r.Shrink() {
			kind, body, err := r.Next()
			if source.largestRead > 64<<10+8*len(stream) {
				t.Fatalf("%d bytes earned a buffer of %d", len(stream), source.largestRead)
			}
			switch {
			case err == nil:
				var ok bool
				if rest, ok = bytes.CutPrefix(rest, []byte(wireMessage(kind, string(body)))); !ok {
					t.Fatalf("message %q of %d bytes is not what comes next", kind, len(body))
				}
			case errors.Is(err, os.ErrDeadlineExceeded):
			case errors.Is(err, wire.ErrProtocol) && len(rest) >= 5 && (rest[0] != 'D' || binary.BigEndian.Uint32(rest[1:])-4 > wire.MaxMessage):
				return
			case err == io.ErrUnexpectedEOF && (len(rest) < 5 || int64(binary.BigEndian.Uint32(rest[1:])) >= int64(len(rest))):
				return
			default:
				t.Fatalf("got error %v before %.20q", err, rest)
			}
			if r.Buffered()+len(source.data) != len(rest) {
				t.Fatalf("%d bytes are buffered and %d unread, of %d", r.Buffered(), len(source.data), len(rest))
			}
		}
	})
}
