package types_test

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"math"
	"math/big"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pglean/pglean/types"
)

// valuer gives what it holds.
type valuer struct{ v any }

func (v valuer) Value() (driver.Value, error) { return v.v, nil }

// counter's method writes to its receiver, and does not expect nil.
type counter int

func (c *counter) Value() (driver.Value, error) {
	*c++
	return int64(*c), nil
}

type nilAware struct{}

func (n *nilAware) Value() (driver.Value, error) { return "{}", nil }

// libraryUUID is like github.com/google/uuid's, whose methods need not be called.
type libraryUUID [16]byte

func (libraryUUID) Value() (driver.Value, error) { panic("the slow path") }
func (*libraryUUID) Scan(any) error              { panic("the slow path") }

func TestAppendValue(t *testing.T) {
	const null, binary = "NULL", "binary "
	type timeout time.Duration
	midnight := time.Date(2000, 1, 2, 0, 0, 0, 0, time.FixedZone("", 3600))
	for _, tt := range []struct {
		typ  string
		arg  any
		want string
	}{
		{"int2", 258, binary + "\x01\x02"},
		{"int2", -2.0, binary + "\xff\xfe"},
		{"int4", userID(1), binary + "\x00\x00\x00\x01"},
		{"int4", "12", "12"},
		{"int4", []byte("12"), "12"},
		{"int4", counter(1), "2"},
		{"int4", (*counter)(nil), null},
		{"int4", (*valuer)(nil), null},
		{"int4", (*time.Time)(nil), null},
		{"int4", valuer{}, null},
		{"int4", sql.NullInt64{}, null},
		{"int2", sql.NullInt64{Int64: 1, Valid: true}, binary + "\x00\x01"},
		{"json", (*nilAware)(nil), binary + "{}"},
		{"numeric", big.NewRat(1, 8), "0.125"},
		{"numeric", big.NewFloat(0.5), "0.5"},
		{"numeric", valuer{"1.50"}, "1.50"},
		{"bool", 1, "1"},
		{"text", 5, binary + "5"},
		{"text", 1e21, binary + "1000000000000000000000"},
		{"text", true, binary + "true"},
		{"text", level(1), binary + "high"},
		{"text", midnight, binary + "2000-01-02T00:00:00+01:00"},
		{"text", &url.URL{Scheme: "a", Host: "b"}, binary + "a://b"},
		{"text", []byte(nil), null},
		{"bytea", `\x00`, binary + `\x00`},
		{"bytea", valuer{[]byte{0}}, binary + "\x00"},
		{"bytea", []byte{}, binary},
		{"bytea", [1]byte{7}, binary + "\x07"},
		{"uuid", libraryUUID{1}, binary + "\x01" + strings.Repeat("\x00", 15)},
		{"uuid", []byte("00000000-0000-0000-0000-000000000001"), "00000000-0000-0000-0000-000000000001"},
		{"uuid", make([]byte, 16), "00000000-0000-0000-0000-000000000000"},
		{"date", midnight, binary + "\x00\x00\x00\x01"},
		{"timestamp", valuer{midnight}, "2000-01-02 00:00:00"},
		{"timestamptz", valuer{midnight}, "2000-01-01 23:00:00+00"},
		{"inet", netip.Addr{}, null},
		{"json", map[string]int(nil), null},
		{"json", json.RawMessage("null"), binary + "null"},
		{"json", json.RawMessage(nil), null},
		{"json", level(1), binary + `"high"`},
		{"jsonb", struct{ A int }{1}, binary + "\x01" + `{"A":1}`},
		{"int4[]", []int(nil), null},
		{"int4[]", valuer{"{1}"}, "{1}"},
		{"int4[]", valuer{[]byte("{1}")}, "{1}"},
		{"int4[]", []string{}, "{}"},
		{"int4[]", []any{[]int{1}, []any{nil}}, `{{"1"},{NULL}}`},
		{"box[]", []string{"a", `"\`}, `{"a";"\"\\"}`},
		{"bytea[]", []any{[]byte{1}}, `{"\\x01"}`},
		{"numrange", types.Range[string]{Lower: "1", UpperUnbounded: true}, `["1",)`},

		{"int4", 1.9, "! not a whole number"},
		{"int4", 1 << 31 * 1.0, "! out of range"},
		{"int8", uint64(math.MaxUint64), "! cannot send uint64 as int8"},
		{"int8", midnight, "! use int64"},
		{"oid", -1, "! out of range"},
		{"float4", 1e300, "! too large"},
		{"numeric", big.NewRat(1, 3), "! never end"},
		{"money", 1.5, "! types.Money"},
		{"interval", timeout(1), "! types.Interval"},
		{"time", 25 * time.Hour, "! 24 hours"},
		{"timestamptz", utc(294277, 1, 1, 0, 0, 0, 0), "! outside the years"},
		{"date", utc(-4714, 1, 1, 0, 0, 0, 0), "! outside the years"},
		{"inet", netip.MustParseAddr("fe80::1%eth0"), "! zone"},
		{"varbit", types.Bits{Len: 9}, "! Len"},
		{"json", math.NaN(), "! JSON cannot"},
		{"text", struct{ A int }{}, "! use string"},
		{"text", make(chan int), "! use string"},
		{"text", valuer{valuer{}}, "! another Valuer"},
		{"int4[]", [][]int{{1, 2}, {3}}, "! differ in length"},
		{"int4[]", [][]int{{}, {3}}, "! empty inner list"},
		{"int4[]", []any{[]int{1}, 2}, "! differ in length"},
		{"int2[]", []int{1, 70000}, "! at index 1"},
		{"int4range", types.Range[*int]{}, "! LowerUnbounded"},
	} {
		out, format, isNull, err := types.AppendValue([]byte("before"), pg(tt.typ), tt.arg)
		got, _ := strings.CutPrefix(string(out), "before")
		if word, refused := strings.CutPrefix(tt.want, "! "); refused {
			fails(t, err, word)
			same(t, "buffer after an error", "before", string(out))
			continue
		}
		if isNull {
			got += null
		} else if format == types.Binary {
			got = binary + got
		}
		if err != nil || got != tt.want {
			t.Errorf("%T as %s: got %q, %v; want %q", tt.arg, tt.typ, got, err, tt.want)
		}
	}
}

func TestCommonValuesDoNotAllocate(t *testing.T) {
	buf := make([]byte, 0, 1024)
	for typ, arg := range map[string]any{
		"int8": 1 << 20, "int2": userID(1000), "text": new("a"), "numeric": 1.5, "uuid": libraryUUID{}, "date": time.Now(),
		"int8[]": []int64{1, 2}, "text[]": []string{"a"}, "interval": time.Hour, "int4": sql.NullInt32{Valid: true},
		"inet": netip.MustParseAddr("::1"), "int4range": types.Range[int]{Upper: 5},
	} {
		pgType := pg(typ)
		if n := testing.AllocsPerRun(20, func() { _, _, _, _ = types.AppendValue(buf, pgType, arg) }); n > 0 {
			t.Errorf("%T as %s: %v allocations", arg, typ, n)
		}
	}
}

func copyRow[T any](list string, explicit bool, skip []string, row T) (names []string, line string, err error) {
	plan, err := types.NewCopyPlan[T](columns(list), explicit, skip)
	if err != nil {
		return nil, "", err
	}
	for _, c := range plan.Columns() {
		names = append(names, c.Name)
	}
	out, err := plan.AppendRow(nil, &row)
	return names, string(out), err
}

func TestCopyPlan(t *testing.T) {
	type item struct {
		ID    int
		Price string
		Note  *string
	}
	names, line, err := copyRow("note text, made date, price numeric", false, []string{"id"}, item{1, "1.50", new("a\tb\\\r\n")})
	must(t, err)
	same(t, "columns", []string{"note", "price"}, names)
	same(t, "line", `a\tb\\\r\n`+"\t1.50\n", line)

	_, line, err = copyRow("id int2, note text", true, nil, &item{ID: 1})
	must(t, err)
	same(t, "tuple", string(dataRow("\x00\x01", nil)), line)

	_, line, err = copyRow("a int4, b bytea, c text", true, nil, []any{1, []byte{1}, nil})
	must(t, err)
	same(t, "dynamic line", "1\t\\\\x01\t\\N\n", line)

	_, line, err = copyRow("doc json", true, nil, struct{ A int }{1})
	must(t, err)
	same(t, "single value", string(dataRow(`{"A":1}`)), line)

	type joined struct{ Owner *user }
	_, line, err = copyRow("owner_id int2, owner_name text", false, nil, joined{&user{1, "a"}})
	must(t, err)
	same(t, "nested", string(dataRow("\x00\x01", "a")), line)
	_, line, err = copyRow("owner_id int2, owner_name text", false, nil, joined{})
	must(t, err)
	same(t, "nil nested", string(dataRow(nil, nil)), line)

	_, _, err = copyRow("id int4, note text", false, nil, item{})
	fails(t, err, "field Price", "item")
	_, _, err = copyRow("id int4, other text", true, nil, item{})
	fails(t, err, `column "other"`)
	_, _, err = copyRow("id int2", true, nil, item{ID: 70000})
	fails(t, err, `column "id"`, "field ID", "int as int2")
	_, _, err = copyRow("id int4", true, nil, (*item)(nil))
	fails(t, err, "nil")
	_, _, err = copyRow("a int4, b int4", true, nil, []any{1})
	fails(t, err, "1 values for 2 columns")
	_, _, err = copyRow("a int4, b int4", true, nil, 1)
	fails(t, err, "2 columns")
}

func TestLongListsGrowByDoubling(t *testing.T) {
	const n = 200_000
	words := slices.Repeat([]string{"12345678"}, n)
	for _, tt := range []struct {
		typ string
		arg any
	}{
		{"int8[]", make([]int64, n)},
		{"int4[]", make([][2]int32, n)},
		{"text[]", words},
		{"int8[]", words},
		{"int8[]", slices.Repeat([]any{12345678}, n)},
		{"int8multirange", make([]types.Range[int64], n)},
		{"polygon", types.Polygon{Points: make([]types.Point, n)}},
	} {
		typ := pg(tt.typ)
		// Growing by a quarter takes at least 15 allocations to get this far.
		if allocs := testing.AllocsPerRun(1, func() {
			_, _, _, err := types.AppendValue(make([]byte, 0, 64<<10), typ, tt.arg)
			must(t, err)
		}); allocs > 10 {
			t.Errorf("%T as %s: %v allocations", tt.arg, tt.typ, allocs)
		}
	}
}
