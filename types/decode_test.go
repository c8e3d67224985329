package types_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"net"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/pglean/pglean/types"
)

// recorder is a Scanner that keeps what it is given.
type recorder struct{ got any }

func (r *recorder) Scan(src any) error {
	r.got = src
	return nil
}

// level is an integer in Go and a word in text.
type level int

func (l level) MarshalText() ([]byte, error) { return []byte([]string{"low", "high"}[l]), nil }

func (l *level) UnmarshalText(text []byte) error {
	if string(text) == "high" {
		*l = 1
	} else if string(text) != "low" {
		return errors.New("no such level")
	}
	return nil
}

type (
	birthday time.Time
	userID   int32
	period   types.Range[int]
)

// A refusal is a destination, and a word of the error that it should get.
type refusal struct {
	into any
	word string
}

func TestDecodeText(t *testing.T) {
	type pair struct {
		N int
		S *string
	}
	for _, tt := range []struct {
		typ, text string
		want      any
	}{
		{"bool", "t", true},
		{"bool", "t", refusal{0, "use bool"}},
		{"int8", "-9223372036854775808", int64(math.MinInt64)},
		{"int8", "7", userID(7)},
		{"int8", "7", "7"},
		{"int8", "1", level(1)},
		{"int8", "128", refusal{int8(0), "out of range"}},
		{"int8", "-1", refusal{uint64(0), "out of range"}},
		{"int8", "1", refusal{time.Time{}, "use int64"}},
		{"int8", "16777217", float32(16777216)},
		{"text", "high", level(1)},
		{"text", "x", refusal{level(0), "no such level"}},
		{"text", "5", refusal{0, "cannot read text into int"}},
		{"text", "", []byte{}},
		{"float8", "1e+20", refusal{uint64(0), "out of range"}},
		{"float8", "1.5", refusal{0, "whole"}},
		{"float8", "1e+300", refusal{float32(0), "too large"}},
		{"float8", "1e-300", refusal{float32(0), "too small"}},
		{"float4", "1.1", float64(float32(1.1))},
		{"float4", "1.1", recorder{1.1}},
		{"numeric", "18446744073709551615", uint64(math.MaxUint64)},
		{"numeric", "18446744073709551616", refusal{uint64(0), "out of range"}},
		{"numeric", "5.000", 5},
		{"numeric", "-0.001", refusal{0, "whole"}},
		{"numeric", "NaN", refusal{0, "whole"}},
		{"numeric", "1.500", recorder{"1.500"}},
		{"numeric", "1.500", big.NewRat(3, 2)},
		{"numeric", "1.500", refusal{new(big.Int), "whole"}},
		{"numeric", "Infinity", refusal{new(big.Rat), "infinite"}},
		{"numeric", "1e999999999", refusal{new(big.Rat), "malformed"}},
		{"numeric", "0." + strings.Repeat("0", 400) + "1", refusal{0.0, "too small"}},
		{"money", "($1,234.50)", types.Money(-123450)},
		{"money", "1.234,50 €", types.Money(123450)},
		{"money", "$1.00", refusal{int64(0), "types.Money"}},
		{"bytea", `\x00ff`, []byte{0, 255}},
		{"bytea", `a\\\000`, "a\\\x00"},
		{"bytea", `\x00ff`, [2]byte{0, 255}},
		{"bytea", `\x00ff`, refusal{[3]byte{}, "2 bytes"}},
		{"bytea", `\x00`, recorder{[]byte{0}}},
		{"uuid", "00010203-0405-0607-0809-0a0b0c0d0e0f", [16]byte{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}},
		{"date", "4713-02-29 BC", utc(-4712, 2, 29, 0, 0, 0, 0)},
		{"date", "10000-01-02", utc(10000, 1, 2, 0, 0, 0, 0)},
		{"date", "2001-02-03", birthday(utc(2001, 2, 3, 0, 0, 0, 0))},
		{"date", "2001-02-03", struct{ time.Time }{utc(2001, 2, 3, 0, 0, 0, 0)}},
		{"char", `\377`, byte(255)},
		{"date", "03/02/2001", refusal{time.Time{}, "DateStyle"}},
		{"date", "02-03-2001", refusal{time.Time{}, "DateStyle"}},
		{"date", "-infinity", types.TimeOrInfinity{Infinity: -1}},
		{"timestamptz", "infinity", refusal{time.Time{}, "TimeOrInfinity"}},
		{"timestamptz", "infinity", recorder{"infinity"}},
		{"timestamptz", "1800-01-01 00:00:00.25-05:50:36", utc(1800, 1, 1, 5, 50, 36, 250000)},
		{"time", "24:00:00", 24 * time.Hour},
		{"time", "24:00:00", refusal{time.Time{}, "24:00"}},
		{"interval", "-1 years -2 mons +3 days -04:05:06.7", types.Interval{Months: -14, Days: 3, Microseconds: -14706700000}},
		{"interval", "-2562047788:00:54.775808", types.Interval{Microseconds: math.MinInt64}},
		{"interval", "1 day 00:05:00", 24*time.Hour + 5*time.Minute},
		{"interval", "1 mon", refusal{time.Second, "months"}},
		{"interval", "146000 days", refusal{time.Second, "292 years"}},
		{"interval", "1 day", refusal{int64(0), "types.Interval"}},
		{"interval", "P1D", refusal{types.Interval{}, "IntervalStyle"}},
		{"interval", "-1 2:03:04", refusal{types.Interval{}, "IntervalStyle"}},
		{"interval", "@ 1 day ago", refusal{types.Interval{}, "IntervalStyle"}},
		{"inet", "10.0.0.1", netip.MustParseAddr("10.0.0.1")},
		{"inet", "10.0.0.1/8", refusal{netip.Addr{}, "netmask"}},
		{"inet", "10.0.0.1", net.IP{10, 0, 0, 1}},
		{"cidr", "10.0.0.0/8", &net.IPNet{IP: net.IP{10, 0, 0, 0}, Mask: net.CIDRMask(8, 32)}},
		{"json", `{"a": 9007199254740993, "b": [1.5, 0.1234567890123456789, "\u00e9\n"]}`,
			map[string]any{"a": json.Number("9007199254740993"), "b": []any{1.5, json.Number("0.1234567890123456789"), "é\n"}}},
		{"json", `{"A": 9007199254740993}`, struct{ A any }{json.Number("9007199254740993")}},
		{"json", `{"A": 1e400}`, struct{ A any }{json.Number("1e400")}},
		{"json", `{"1": "2", "3": 9007199254740993}`, map[int]any{1: "2", 3: json.Number("9007199254740993")}},
		{"json", `{"1": 2}`, map[int]any{1: 2.0}},
		{"json", `{"F": 1.5, "G": -2e3, "B": true, "M": {"a": 1}, "x": [{"y": "z"}, null, 1]}`, struct {
			F float32
			G float64
			B bool
			M map[string]any
		}{1.5, -2000, true, map[string]any{"a": 1.0}}},
		{"record", `(1,)`, []any{"1", nil}},
		{"float8", "0.1", big.NewRat(1, 10)},
		{"json", `{"A": 5}`, struct{ A any }{5.0}},
		{"json", `{"n": 1, "S": "a\n", "x": [{}]}`, pair{1, new("a\n")}},
		{"json", `[{"N": 1}, {}, {}, {}, {"N": 5, "N": 6}]`, []pair{{N: 1}, {}, {}, {}, {N: 6}}},
		{"json", `[1, 2, 3, 4, 5, 6, 7, 8, 9]`, []int16{1, 2, 3, 4, 5, 6, 7, 8, 9}},
		{"json", `{"At": "2001-02-03T00:00:00Z"}`, struct{ At time.Time }{utc(2001, 2, 3, 0, 0, 0, 0)}},
		{"json", `{"N": 1.5}`, refusal{pair{}, "pair.N"}},
		{"json", `[1]`, refusal{map[string]any{}, "another kind"}},
		{"json", `null`, refusal{0, "JSON null"}},
		{"json", `null`, (*int)(nil)},
		{"json", `null`, sql.Null[int]{}},
		{"json", `null`, json.RawMessage("null")},
		{"json", `null`, recorder{[]byte("null")}},
		{"json", `"a"`, `"a"`},
		{"json", `"high"`, level(1)},
		{"json", strings.Repeat("[", 10001), refusal{[]any{}, "nested"}},
		{"text[]", `{a,NULL,"NULL","","\"\\ ,"}`, []*string{new("a"), nil, new("NULL"), new(""), new(`"\ ,`)}},
		{"text[]", `{a,NULL}`, refusal{[]string{}, "element 2: it is NULL"}},
		{"text[]", `{}`, []string{}},
		{"int4[]", `[0:1]={1,2}`, [2]int{1, 2}},
		{"int4[]", `{1,2,3}`, refusal{[2]int{}, "3 elements"}},
		{"int4[]", `{{1,2},{3,4}}`, [][]int{{1, 2}, {3, 4}}},
		{"int4[]", `{{1,2},{3,4}}`, refusal{[]int{}, "2 dimensions"}},
		{"int4[]", `{1,2}`, refusal{[][]int{}, "1 dimensions"}},
		{"int4[]", `{{1,2},{3}}`, refusal{[][]int{}, "malformed"}},
		{"int4[]", `{{1},{NULL}}`, []any{[]any{int64(1)}, []any{nil}}},
		{"int4[]", `{1}`, refusal{[]bool{}, "its elements"}},
		{"box[]", `{(1,1),(0,0);(2,2),(0,0)}`, []types.Box{{High: types.Point{X: 1, Y: 1}}, {High: types.Point{X: 2, Y: 2}}}},
		{"json[]", `{"[1,2]",[3]}`, [][]int{{1, 2}, {3}}},
		{"int4range", "[1,5)", period{Lower: 1, Upper: 5}},
		{"numrange", "(,5.0]", types.Range[string]{Upper: "5.0", LowerUnbounded: true, UpperInclusive: true}},
		{"int4multirange", "{[1,2),[4,)}", []types.Range[int]{{Lower: 1, Upper: 2}, {Lower: 4, UpperUnbounded: true}}},
		{"record", `(1,"a ""b""")`, pair{1, new(`a "b"`)}},
		{"record", `(1,)`, pair{N: 1}},
		{"record", `(1,a,b)`, refusal{pair{}, "3 fields"}},
		{"record[]", `{"(1,\"\")"}`, []pair{{1, new("")}}},
		{"tsvector", "'a' 'b'", "'a' 'b'"},
		{"tsvector", "'a'", refusal{0, "use string"}},
	} {
		t.Run(tt.typ+" "+tt.text[:min(len(tt.text), 40)], func(t *testing.T) {
			want, refused := tt.want.(refusal)
			if !refused {
				want.into = tt.want
			}
			dst, src := reflect.New(reflect.TypeOf(want.into)), []byte(tt.text)
			err := types.Decode(pg(tt.typ), types.Text, src, dst.Interface())
			if refused {
				fails(t, err, "pglean: ", want.word)
				return
			}
			must(t, err)
			clear(src) // the value must not share it
			same(t, "value", tt.want, dst.Elem().Interface())
		})
	}
}

func TestDecodeRefusesLies(t *testing.T) {
	const int4Array = "\x00\x00\x00\x00\x00\x00\x00\x17"
	const one = "\x00\x00\x00\x01"
	nested := "\x00\x00\x00\x00"
	for range 40 {
		nested = one + "\x00\x00\x08\xc9" + string(dataRow(nested)[2:])
	}
	for name, tt := range map[string]struct{ typ, src string }{
		"short integer":    {"int8", one},
		"bool of 2":        {"bool", "\x02"},
		"huge dimension":   {"int4[]", one + int4Array + "\x7f\xff\xff\xff" + one},
		"seven dimensions": {"int4[]", "\x00\x00\x00\x07" + int4Array + strings.Repeat(one, 14) + "\xff\xff\xff\xff"},
		"zero dimension":   {"int4[]", "\x00\x00\x00\x02" + int4Array + "\x7f\xff\xff\xff" + one + "\x00\x00\x00\x00" + one},
		"left over":        {"int4[]", one + int4Array + one + one + "\xff\xff\xff\xff!"},
		"wrong element":    {"int8[]", "\x00\x00\x00\x00" + int4Array},
		"numeric digit":    {"numeric", "\x00\x01\x00\x00\x00\x00\x00\x00\x27\x10"},
		"many ranges":      {"int4multirange", "\x7f\xff\xff\xff"},
		"many points":      {"polygon", "\x7f\xff\xff\xff" + strings.Repeat(one, 4)},
		"many bits":        {"varbit", "\x7f\xff\xff\xff\x00"},
		"many fields":      {"record", "\x7f\xff\xff\xff"},
		"deep record":      {"record", nested},
		"jsonb version":    {"jsonb", "\x021"},
	} {
		var v any
		if err := types.Decode(pg(tt.typ), types.Binary, []byte(tt.src), &v); err == nil {
			t.Errorf("%s: got %v, want an error", name, v)
		}
	}
}

func TestNull(t *testing.T) {
	filled := struct {
		Pointer *int
		Slice   []int
		Map     map[string]any
		Any     any
		Generic sql.Null[int]
		Legacy  sql.NullString
		Scanner recorder
		Raw     json.RawMessage
	}{new(1), []int{1}, map[string]any{"a": 1}, 1, sql.Null[int]{V: 1, Valid: true}, sql.NullString{String: "a", Valid: true}, recorder{1}, []byte("1")}
	for field, v := range reflect.ValueOf(&filled).Elem().Fields() {
		must(t, types.Decode(pg("jsonb"), types.Text, nil, v.Addr().Interface()))
		if !v.IsZero() {
			t.Errorf("%s is %v after NULL", field.Name, v)
		}
	}
	_, err := scanText[string]("nick text", nil)
	fails(t, err, `column "nick"`, "NULL", "*string", "coalesce")
	fails(t, types.Decode(pg("text"), types.Text, nil, (*string)(nil)), "nil or not a pointer")
}

func TestJSONClearsItsDestination(t *testing.T) {
	old := map[string]int{"old": 1}
	m := old
	must(t, types.Decode(pg("json"), types.Text, []byte(`{"new": 2}`), &m))
	same(t, "new map", map[string]int{"new": 2}, m)
	same(t, "old map", map[string]int{"old": 1}, old)
}

func TestDecodeArrayText(t *testing.T) {
	for text, want := range map[string]any{
		`{1,-2}`:                     []int16{1, -2},
		`{{1.5},{NaN}}`:              [][]float64{{1.5}, {math.NaN()}},
		`{t,NULL}`:                   []sql.NullBool{{Bool: true, Valid: true}, {}},
		`{"\\x00",abc}`:              [][]byte{{0}, []byte("abc")},
		`{"2001-02-03 04:05:06+01"}`: []time.Time{utc(2001, 2, 3, 3, 5, 6, 0)},
		`{low,high}`:                 []level{0, 1},
		`{"[1,2)"}`:                  []types.Range[int]{{Lower: 1, Upper: 2}},
		`{a,NULL}`:                   []any{"a", nil},
		`{"{\"a\": 1}"}`:             []map[string]int{{"a": 1}},
	} {
		dst := reflect.New(reflect.TypeOf(want))
		must(t, types.DecodeArrayText([]byte(text), dst.Interface()))
		same(t, text, want, dst.Elem().Interface())
	}
}

func TestRecursiveGoTypesAreRefused(t *testing.T) {
	type list []list
	type pointer *pointer
	type node struct{ Next *node }
	fails(t, types.Decode(pg("int4[]"), types.Text, []byte("{1}"), new(list)), "no such conversion")
	fails(t, types.DecodeArrayText([]byte("{1}"), new(list)), "cannot read")
	fails(t, types.Decode(pg("int4"), types.Text, []byte("1"), new(pointer)), "no such conversion")
	fails(t, types.Decode(pg("record"), types.Text, []byte("()"), new(node)), "no such conversion")
	cycle := []any{nil}
	cycle[0] = cycle
	_, _, _, err := types.AppendValue(nil, pg("int4[]"), cycle)
	fails(t, err, "cannot send")
}

func TestDriverDecoder(t *testing.T) {
	for _, tt := range []struct {
		typ, text, binary string
		want              any
	}{
		{"bool", "t", "\x01", true},
		{"int2", "-2", "\xff\xfe", int64(-2)},
		{"oid", "4294967295", "\xff\xff\xff\xff", int64(math.MaxUint32)},
		{"float4", "1.1", "\x3f\x8c\xcc\xcd", 1.1},
		{"numeric", "1.50", "\x00\x02\x00\x00\x00\x00\x00\x02\x00\x01\x13\x88", "1.50"},
		{"bytea", `\x00`, "\x00", []byte{0}},
		{"jsonb", "{}", "\x01{}", []byte("{}")},
		{"uuid", "01010101-0101-0101-0101-010101010101", strings.Repeat("\x01", 16), "01010101-0101-0101-0101-010101010101"},
		{"date", "1999-12-31", "\xff\xff\xff\xff", utc(1999, 12, 31, 0, 0, 0, 0)},
		{"date", "-infinity", "\x80\x00\x00\x00", "-infinity"},
	} {
		for format, src := range []string{tt.text, tt.binary} {
			got, err := types.DriverDecoder(pg(tt.typ), types.Format(format))([]byte(src))
			must(t, err)
			same(t, tt.typ, tt.want, got)
		}
	}
	same(t, "format of interval", types.Text, types.DriverFormat(pg("interval")))
	_, err := types.DriverDecoder(pg("interval"), types.Binary)(make([]byte, 16))
	fails(t, err, "text format")
}

func TestSetLocation(t *testing.T) {
	zone := time.FixedZone("", 3600)
	types.SetLocation(zone)
	defer types.SetLocation(nil)
	for format, src := range []string{"2000-01-01 00:00:00+00", strings.Repeat("\x00", 8)} {
		var got time.Time
		must(t, types.Decode(pg("timestamptz"), types.Format(format), []byte(src), &got))
		same(t, "instant", time.Date(2000, 1, 1, 1, 0, 0, 0, zone), got)
	}
}
