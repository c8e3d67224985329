package wire_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/pglean/pglean/wire"
)

const (
	// idField is a RowDescription's field up to its format.
	idField   = "id\x00" + "\x00\x00\x40\x00\x00\x01" + "\x00\x00\x00\x17" + "\x00\x04" + "\xff\xff\xff\xff"
	threeVals = "\x00\x03" + "\xff\xff\xff\xff" + "\x00\x00\x00\x00" + "\x00\x00\x00\x0242"
)

// results lets one table hold decoders of any signature. The last is the error.
func results(values ...any) []any { return values }

func TestDecoders(t *testing.T) {
	for _, tt := range []struct {
		name   string
		decode func([]byte) []any
		body   string
		want   []any
		// open marks a message whose last field takes whatever is left.
		open bool
		bad  []string
	}{
		{name: "Authentication", decode: func(b []byte) []any { return results(wire.DecodeAuthentication(b)) },
			body: "\x00\x00\x00\x00", want: results(uint32(wire.AuthOK), []byte{}), open: true},
		{name: "AuthenticationSASL", decode: func(b []byte) []any { return results(wire.DecodeSASLMechanisms(b)) },
			body: "A\x00B\x00\x00", want: results([]string{"A", "B"})},
		{name: "BackendKeyData", decode: func(b []byte) []any { return results(wire.DecodeBackendKeyData(b)) },
			body: "\x00\x00\x00\x07key!", want: results(uint32(7), []byte("key!")), open: true, bad: []string{strings.Repeat("x", 4+257)}},
		{name: "NegotiateProtocolVersion", decode: func(b []byte) []any { return results(wire.DecodeNegotiateProtocolVersion(b)) },
			body: "\x00\x03\x00\x00\x00\x00\x00\x01x\x00", want: results(uint32(wire.Version30), []string{"x"}), bad: []string{"\x00\x03\x00\x00\xff\xff\xff\xff"}},
		{name: "ParameterStatus", decode: func(b []byte) []any { return results(wire.DecodeParameterStatus(b)) },
			body: "a\x00\x00", want: results([]byte("a"), []byte{})},
		{name: "ReadyForQuery", decode: func(b []byte) []any { return results(wire.DecodeReadyForQuery(b)) },
			body: "E", want: results(byte(wire.TxFailed)), bad: []string{"i"}},
		{name: "CommandComplete", decode: func(b []byte) []any { return results(wire.DecodeCommandComplete(b)) },
			body: "INSERT 0 1\x00", want: results([]byte("INSERT 0 1"))},
		{name: "NotificationResponse", decode: func(b []byte) []any { return results(wire.DecodeNotification(b)) },
			body: "\x00\x00\x00\x07c\x00p\x00", want: results(uint32(7), []byte("c"), []byte("p"))},
		{name: "ParameterDescription", decode: func(b []byte) []any { return results(wire.DecodeParameterDescription(nil, b)) },
			body: "\x00\x01\x00\x00\x00\x17", want: results([]uint32{23}), bad: []string{"\x00\x00\x00\x00\x00\x17"}},
		{name: "RowDescription", decode: func(b []byte) []any { return results(wire.DecodeRowDescription(nil, b)) },
			body: "\x00\x01" + idField + "\x00\x01", want: results([]wire.Field{{Name: []byte("id"), Type: 23, Modifier: -1, Format: 1}}),
			bad: []string{"\x00\x01" + idField + "\x00\x02", "\xff\xff" + idField + "\x00\x00"}},
		{name: "DataRow", decode: func(b []byte) []any { return results(wire.DecodeDataRow(nil, b)) },
			body: threeVals, want: results([][]byte{nil, {}, []byte("42")}),
			bad: []string{"\x00\x01\xff\xff\xff\xfe", "\x00\x01\x7f\xff\xff\xff", "\xff\xff"}},
		{name: "ErrorResponse", decode: func(b []byte) []any { return results(wire.DecodeError(b)) },
			body: "SFEHLER\x00VERROR\x00C23505\x00Mm\x00Dd\x00Hh\x00Ww\x00P1\x00qq\x00p2\x00ss\x00tt\x00cc\x00dy\x00nn\x00Ff\x00L3\x00Rr\x00?unknown\x00\x00",
			want: results(&wire.Error{
				Severity: "ERROR", Code: "23505", Message: "m", Detail: "d", Hint: "h", Where: "w", Position: 1, InternalQuery: "q", InternalPosition: 2,
				SchemaName: "s", TableName: "t", ColumnName: "c", DataTypeName: "y", ConstraintName: "n", File: "f", Line: 3, Routine: "r",
			})},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if diff := cmp.Diff(append(tt.want, nil), tt.decode([]byte(tt.body)), cmpopts.IgnoreUnexported(wire.Error{})); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			for end := range len(tt.body) {
				tt.bad = append(tt.bad, tt.body[:end])
			}
			if !tt.open {
				tt.bad = append(tt.bad, tt.body+"\x00")
			}
			for _, body := range tt.bad {
				err, _ := tt.decode([]byte(body))[len(tt.want)].(error)
				if !errors.Is(err, wire.ErrProtocol) || !strings.HasSuffix(err.Error(), "malformed "+tt.name) {
					t.Errorf("%q gave error %v", body, err)
				}
			}
		})
	}
}

func TestParameterCountThatTheServerTruncated(t *testing.T) {
	const count = wire.MaxParameters + 2
	oids, err := wire.DecodeParameterDescription(nil, []byte("\x00\x01"+strings.Repeat("\x00\x00\x00\x17", count)))
	if len(oids) != count || err != nil {
		t.Errorf("got %d types and error %v", len(oids), err)
	}
}

func TestFatal(t *testing.T) {
	for body, want := range map[string]bool{
		"SFATAL\x00\x00":                   true, // a pooler's
		"SPANIK\x00VPANIC\x00\x00":         true,
		"VFATAL\x00SSCHWERWIEGEND\x00\x00": true,
		"SFEHLER\x00VERROR\x00\x00":        false,
	} {
		if e, err := wire.DecodeError([]byte(body)); err != nil || e.Fatal() != want {
			t.Errorf("%q gave %v and error %v, want Fatal to be %v", body, e, err, want)
		}
	}
}

func TestLocate(t *testing.T) {
	for _, tt := range []struct {
		name, source     string
		offset, position int
		want             string
	}{
		{"no position", "selec", 0, 0, ""},
		{"characters, not bytes", "select é, ü frm t", 0, 13, " at line 1, column 13: frm t"},
		{"a later statement, with CRLF", "select 1;\r\n  selec 2;\r\nselect 3", 13, 1, " at line 2, column 3: selec 2;"},
		{"a byte-order mark", "\uFEFFselec", 3, 1, " at line 1, column 1: selec"},
		{"past the end", "select (", 0, 99, " at line 1, column 9"},
		{"a quoted secret", "alter role r pasword 'secret'", 0, 14, " at line 1, column 14: pasword"},
		{"a dollar-quoted secret", "x $$secret$$", 0, 1, " at line 1, column 1: x"},
		{"a long line", strings.Repeat("é", 99), 0, 1, " at line 1, column 1: " + strings.Repeat("é", 40)},
	} {
		t.Run(tt.name, func(t *testing.T) {
			e := &wire.Error{Severity: "ERROR", Message: "no", Code: "42601", Detail: "a row's values", Position: tt.position}
			if found := wire.Locate(e, tt.source, tt.offset); found != (tt.want != "") || e.Error() != "ERROR: no (SQLSTATE 42601)"+tt.want {
				t.Errorf("got %v and %q, want the place %q", found, e, tt.want)
			}
		})
	}
}

func TestResultsDecodeWithoutAllocating(t *testing.T) {
	row, tag, values := []byte(threeVals), []byte("SELECT 1\x00"), make([][]byte, 0, 3)
	n := testing.AllocsPerRun(10, func() {
		_, rowErr := wire.DecodeDataRow(values, row)
		_, tagErr := wire.DecodeCommandComplete(tag)
		if rowErr != nil || tagErr != nil {
			t.Fatal(rowErr, tagErr)
		}
	})
	if n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkDecodeDataRow(b *testing.B) {
	b.ReportAllocs()
	row, values := []byte(threeVals), make([][]byte, 0, 3)
	for b.Loop() {
		if _, err := wire.DecodeDataRow(values, row); err != nil {
			b.Fatal(err)
		}
	}
}

func ExampleLocate() {
	e, _ := wire.DecodeError([]byte("VERROR\x00C42P01\x00Mrelation \"usrs\" does not exist\x00P15\x00\x00"))
	wire.Locate(e, "select *\nfrom usrs", 0)
	fmt.Println(e)
	// Output: ERROR: relation "usrs" does not exist (SQLSTATE 42P01) at line 2, column 6: usrs
}
