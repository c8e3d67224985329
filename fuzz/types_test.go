package fuzz_test

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"math/big"
	"net"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/pglean/pglean/types"
)

// A valueCase is a PostgreSQL type, a Go type for it, and the text of one value.
type valueCase struct {
	pg     *types.Type
	goType reflect.Type
	seed   string
}

func valueOf[T any](t *types.Type, seed string) valueCase {
	return valueCase{t, reflect.TypeFor[T](), seed}
}

// valueCases has a case for each codec.
func valueCases(t testing.TB) []valueCase {
	// What a catalog says of hstore, of a composite (n int4, s text, tags text[]) and of its array.
	rows := map[string][][]string{"{20000,20002}": {
		{"20000", "hstore", "b", ",", "hstore_in", "1", "1", "0", "0", "", "", ""},
		{"20002", "_item", "b", ",", "array_in", "1", "1", "20001", "0", "", "", ""},
	}, "{20001}": {
		{"20001", "item", "c", ",", "record_in", "1", "1", "0", "0", "", "n", "23"},
		{"20001", "item", "c", ",", "record_in", "1", "1", "0", "0", "", "s", "25"},
		{"20001", "item", "c", ",", "record_in", "1", "1", "0", "0", "", "tags", "1009"},
	}}
	found, err := new(types.Catalog).Resolve([]uint32{20000, 20002}, func(_, arg string) ([][]string, error) { return rows[arg], nil })
	if err != nil {
		t.Fatal(err)
	}
	type item struct {
		N    *int
		S    string
		Tags []string
	}
	pg := types.Builtin
	return []valueCase{
		valueOf[bool](pg(16), "t"),
		valueOf[[]byte](pg(17), `\x00ff`),
		valueOf[int64](pg(20), "-9223372036854775808"),
		valueOf[int8](pg(21), "-128"),
		valueOf[uint32](pg(26), "4294967295"),
		valueOf[float32](pg(700), "1.1"),
		valueOf[float64](pg(701), "-Infinity"),
		valueOf[int64](pg(701), "1024"),
		valueOf[uint64](pg(1700), "18446744073709551615"),
		valueOf[float64](pg(1700), "-0.00125"),
		valueOf[*big.Rat](pg(1700), "10000.0625"),
		valueOf[string](pg(1700), "NaN"),
		valueOf[types.Money](pg(790), "-$1,000.00"),
		valueOf[[16]byte](pg(2950), "00112233-4455-6677-8899-aabbccddeeff"),
		valueOf[types.TimeOrInfinity](pg(1082), "0044-03-15 BC"),
		valueOf[time.Time](pg(1114), "2024-02-29 23:59:59.999999"),
		valueOf[types.TimeOrInfinity](pg(1184), "1883-11-18 12:03:58-05:50:36"),
		valueOf[time.Duration](pg(1083), "24:00:00"),
		valueOf[time.Time](pg(1266), "01:02:03.5+05:30"),
		valueOf[types.Interval](pg(1186), "1 year -2 mons +3 days -04:05:06.7"),
		valueOf[time.Duration](pg(1186), "3 days 04:05:06"),
		valueOf[netip.Prefix](pg(869), "2001:db8::1/64"),
		valueOf[net.HardwareAddr](pg(829), "00:11:22:33:44:55"),
		valueOf[types.Bits](pg(1562), "101010101"),
		valueOf[types.Circle](pg(718), "<(1,2),3>"),
		valueOf[types.Path](pg(602), "[(1,2),(3,4e+20)]"),
		valueOf[types.Polygon](pg(604), "((1,2),(3,4))"),
		valueOf[map[string]any](pg(3802), `{"a": [1, 9007199254740993, "\n", null]}`),
		valueOf[[]*string](pg(1009), `{a,NULL,"NULL","\"\\"}`),
		valueOf[[][]sql.Null[int32]](pg(1007), "{{1,2},{3,NULL}}"),
		valueOf[[]any](pg(1016), "{{{1}},{{2}}}"),
		valueOf[[]types.Box](pg(1020), "{(1,1),(0,0);(2,2),(0,0)}"),
		valueOf[types.Range[int32]](pg(3904), "(1,5]"),
		valueOf[[]types.Range[time.Time]](pg(4534), `{["2001-01-01 00:00:00+00",)}`),
		valueOf[map[string]*string](found[0], `"a"=>"1", "b\""=>NULL`),
		valueOf[[]item](found[1], `{"(1,\"a b\",\"{x,y}\")","(,c,)"}`),
		valueOf[[]any](pg(2249), `(1,"a")`),
	}
}

var sameValues = cmp.Options{
	cmpopts.EquateNaNs(),
	cmpopts.EquateComparable(netip.Prefix{}),
	cmp.Comparer(func(a, b *big.Rat) bool { return a.Cmp(b) == 0 }),
}

// diffValues spares the fuzzer cmp's cost where it can.
func diffValues(a, b any) string {
	if reflect.DeepEqual(a, b) {
		return ""
	}
	return cmp.Diff(a, b, sameValues)
}

// checkValue decodes src and, if that works, checks that the value shares nothing
// with src and comes back the same from its own encoding.
func checkValue(t *testing.T, c valueCase, format types.Format, src []byte) {
	var anything any
	_ = types.Decode(c.pg, format, src, &anything)
	_, _ = types.DriverDecoder(c.pg, format)(src)

	first, again, scratch := reflect.New(c.goType), reflect.New(c.goType), append([]byte{}, src...)
	if types.Decode(c.pg, format, scratch, first.Interface()) != nil {
		return
	}
	clear(scratch)
	if err := types.Decode(c.pg, format, append([]byte{}, src...), again.Interface()); err != nil {
		t.Fatal(err)
	}
	value := first.Elem().Interface()
	if diff := diffValues(again.Elem().Interface(), value); diff != "" {
		t.Fatalf("%v into %v shares its source:\n%s", c.pg, c.goType, diff)
	}
	encoded, format, null, err := types.AppendValue([]byte{}, c.pg, value)
	switch {
	case c.pg.Name == "record", c.pg.Name == "jsonb" && !utf8.Valid(src): // cannot be sent
		return
	case err != nil && strings.Contains(err.Error(), "outside the years"): // text can name such years
		return
	case err != nil:
		t.Fatal(err)
	case null:
		encoded = nil
	}
	if err := types.Decode(c.pg, format, encoded, again.Interface()); err != nil {
		t.Fatalf("%q does not decode: %v", encoded, err)
	}
	if diff := diffValues(value, again.Elem().Interface()); diff != "" {
		t.Fatalf("%v and %v do not round-trip:\n%s", c.pg, c.goType, diff)
	}
}

func FuzzDecodeText(f *testing.F) {
	cases := valueCases(f)
	for i, c := range cases {
		f.Add(uint8(i), []byte(c.seed))
	}
	f.Fuzz(func(t *testing.T, which uint8, src []byte) {
		checkValue(t, cases[int(which)%len(cases)], types.Text, src)
	})
}

func FuzzDecodeBinary(f *testing.F) {
	cases := valueCases(f)
	for i, c := range cases {
		v := reflect.New(c.goType)
		if err := types.Decode(c.pg, types.Text, []byte(c.seed), v.Interface()); err != nil {
			f.Fatal(err)
		}
		encoded, format, _, _ := types.AppendValue(nil, c.pg, v.Elem().Interface())
		if format == types.Binary {
			f.Add(uint8(i), encoded)
		}
		f.Add(uint8(i), []byte("\x00\x01\xff\xff\x40\x00\x00\x04\x00\x7d"))                         // a numeric
		f.Add(uint8(i), []byte("\x00\x00\x00\x01\x00\x00\x00\x17\x00\x00\x00\x04\x00\x00\x00\x07")) // a record
	}
	f.Fuzz(func(t *testing.T, which uint8, src []byte) {
		checkValue(t, cases[int(which)%len(cases)], types.Binary, src)
	})
}

// A row that decodes is, byte for byte, the COPY tuple of its values.
func FuzzDecodeRow(f *testing.F) {
	type owner struct {
		ID   int32
		Name *string
	}
	type row struct {
		ID    int64
		Title string
		Note  *string
		Done  bool
		At    time.Time
		Key   [16]byte
		Owner *owner
	}
	var columns []types.Column
	for i, name := range strings.Fields("id title note done at key owner.id owner.name") {
		columns = append(columns, types.Column{Name: name, Type: types.Builtin([]uint32{20, 25, 25, 16, 1184, 2950, 23, 25}[i])})
	}
	reader, err := types.PlanFor[row](types.NewColumns(columns, false))
	if err != nil {
		f.Fatal(err)
	}
	writer, err := types.NewCopyPlan[row](columns, true, nil)
	if err != nil {
		f.Fatal(err)
	}
	for _, seed := range []row{{}, {ID: 1, Title: "a", Note: new("b"), Owner: &owner{ID: 2}}} {
		tuple, err := writer.AppendRow(nil, &seed)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(tuple)
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		v := row{Note: new("old"), Owner: &owner{ID: 9}}
		if reader.Scan(src, &v) != nil {
			return
		}
		if tuple, err := writer.AppendRow(nil, &v); err != nil || !bytes.Equal(tuple, src) {
			t.Fatalf("%+v is written as %q, %v", v, tuple, err)
		}
	})
}

// roundNumbers turns each json.Number in v into a float64.
func roundNumbers(v any) any {
	switch v := v.(type) {
	case json.Number:
		rounded, _ := v.Float64()
		return rounded
	case []any:
		for i := range v {
			v[i] = roundNumbers(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = roundNumbers(v[key])
		}
	}
	return v
}

// JSON decodes as with encoding/json, but for numbers that float64 would change.
func FuzzDecodeJSON(f *testing.F) {
	type inner struct {
		ID   uint8 `json:"id"`
		Tags []string
	}
	type document struct {
		Name  string  `json:"name,omitempty"`
		N     int64   `json:"n"`
		Score float32 `json:"score"`
		OK    *bool
		Items []inner
		Sizes map[string]int
		Next  *document
		Skip  int `json:"-"`
	}
	f.Add([]byte(`{"name": "a\u00e9", "n": -5, "score": 1.5e3, "ok": true, "Items": [{"id": 1, "Tags": ["x", null]}], "other": {"a": [1]}}`))
	f.Add([]byte(`{"Sizes": {"a": 1, "a": null}, "Next": {"Next": null, "N": 1, "Items": []}, "Skip": 1}`))
	f.Add([]byte(` [0.1, -0, 9007199254740993, "\ud800", {}] `))
	f.Add([]byte(`1e400`))
	f.Fuzz(func(t *testing.T, doc []byte) {
		if doc == nil || !utf8.Valid(doc) {
			return
		}
		var got, want any
		err := types.Decode(types.Builtin(114), types.Text, doc, &got)
		if (err == nil) != json.Valid(doc) {
			t.Fatalf("err = %v, but json.Valid disagrees", err)
		}
		if json.Unmarshal(doc, &want) == nil && !reflect.DeepEqual(want, roundNumbers(got)) {
			t.Fatalf("got %#v, want %#v", got, want)
		}
		var gotStruct, wantStruct *document
		err = types.Decode(types.Builtin(114), types.Text, doc, &gotStruct)
		if wantErr := json.Unmarshal(doc, &wantStruct); (err == nil) != (wantErr == nil) && json.Valid(doc) {
			t.Fatalf("err = %v, want %v", err, wantErr)
		}
		if diff := diffValues(wantStruct, gotStruct); err == nil && diff != "" {
			t.Fatalf("struct (-want +got):\n%s", diff)
		}
	})
}
