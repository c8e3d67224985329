package types_test

import (
	"database/sql"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/pgtest"
	"github.com/pglean/pglean/types"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// connect returns a connection to a database of the test's own, after running setup.
func connect(t *testing.T, setup ...string) *pglean.Conn {
	t.Helper()
	c, err := pglean.Connect(t.Context(), pgtest.URL(t))
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	exec(t, c, setup...)
	return c
}

func exec(t *testing.T, c *pglean.Conn, statements ...string) {
	t.Helper()
	for _, sql := range statements {
		_, err := c.Exec(t.Context(), sql)
		must(t, err)
	}
}

func gives[T any](t *testing.T, c *pglean.Conn, want T, sql string, args ...any) {
	t.Helper()
	got, err := pglean.One[T](t.Context(), c, sql, args...)
	if err != nil {
		t.Errorf("%s: %v", sql, err)
		return
	}
	same(t, sql, want, got)
}

func refusedBy[T any](t *testing.T, c *pglean.Conn, word, sql string, args ...any) {
	t.Helper()
	_, err := pglean.All[T](t.Context(), c, sql, args...)
	fails(t, err, word)
}

func TestBuiltinsMatchTheCatalog(t *testing.T) {
	all, err := pglean.All[struct {
		OID  uint32
		Name string
	}](t.Context(), connect(t), "select oid, typname as name from pg_type")
	must(t, err)
	names := map[uint32]string{}
	for _, row := range all {
		names[row.OID] = row.Name
	}
	for oid := range uint32(10000) {
		if builtin := types.Builtin(oid); builtin != nil {
			same(t, fmt.Sprint("name of ", oid), names[oid], builtin.Name)
		}
	}
}

type mood int

func (m mood) String() string { return []string{"sad", "happy"}[m] }

func TestUserTypesNeedNoRegistration(t *testing.T) {
	c := connect(t,
		"create extension hstore", "create extension citext",
		"create type mood as enum ('sad', 'happy')",
		"create domain ints as int[]", "create domain positive as int check (value > 0)",
		"create table shape (name text, gone int, bounds box, moods mood[], size positive)", "alter table shape drop gone",
		"create type nothing as ()", "create type single as (a text)",
		"create type access as (item aclitem, n int)",
		"create type span as range (subtype = text, multirange_type_name = spans)",
		"set search_path = public, pg_catalog")
	type shape struct {
		Size   int
		Moods  []string
		Bounds *types.Box
		Name   string
	}
	v := shape{3, []string{"sad"}, &types.Box{High: types.Point{X: 1, Y: 2}}, `a "b",\`}
	gives(t, c, v, "select $1::shape", v)
	gives(t, c, v, "select ($1::shape[])[1]", []any{v})
	gives(t, c, []*shape{&v, nil}, "select $1::shape[]", []*shape{&v, nil})
	gives(t, c, `("a ""b"",\\","(1,2),(0,0)",{sad},3)`, "select $1::shape", v)
	gives(t, c, struct{ Name, Bounds, Moods, Size string }{v.Name, "(1,2),(0,0)", "{sad}", "3"}, "select $1::shape", v)
	dynamic := map[string]any{"name": "a", "bounds": nil, "moods": []any{"sad"}, "size": int64(1)}
	gives(t, c, dynamic, "select $1::shape", dynamic)
	gives(t, c, []struct{}{{}}, "select array[row()::nothing]")
	gives(t, c, []struct{ A *string }{{}, {new("")}}, "select $1::single[]", []any{[]any{nil}, []any{""}})
	refusedBy[struct{ Name string }](t, c, `"bounds"`, "select null::shape where false")
	gives(t, c, struct {
		Item string
		N    int
	}{"=r/postgres", 1}, "select row('=r/postgres', 1)::access")
	gives(t, c, []string{"=r/postgres"}, "select $1::aclitem[]", []string{"=r/postgres"})

	gives(t, c, []string{"happy"}, "select $1::mood[]", []mood{1})
	gives(t, c, []int{1, 2}, "select $1::ints", []int{1, 2})
	gives(t, c, [][]int{{1}, {2, 3}}, "select $1::ints[]", [][]int{{1}, {2, 3}})
	gives(t, c, []string{"Ab"}, "select $1::citext[]", []string{"Ab"})
	gives(t, c, map[string]int{"a": 1}, "select hstore_to_json_loose($1)", map[string]int{"a": 1})
	gives(t, c, map[string]any{"a": "1", "b": nil}, "select $1::hstore", map[string]any{"a": 1, "b": nil})
	refusedBy[map[string]string](t, c, "*string", "select 'a=>null'::hstore")
	spans := []types.Range[string]{{Lower: "", Upper: "a b"}, {Lower: "c", UpperUnbounded: true}}
	gives(t, c, spans, "select $1::spans", spans)
	gives(t, c, `{["","a b"),[c,)}`, "select ($1::spans[])[1]", []any{spans})

	type pair struct {
		N    int
		Mood string
	}
	gives(t, c, []pair{{1, "sad"}, {2, "sad"}}, "select array_agg((n, 'sad'::mood)) from generate_series(1, 2) n")
	gives(t, c, []any{int64(1), "a", nil, []any{"1.5"}}, "select row(1, 'a', null, row(1.5))")
	refusedBy[[]any](t, c, "cast", "select row('sad'::mood)")
}

func TestChangedComposite(t *testing.T) {
	c := connect(t, "create type pair as (a int8, b text)")
	const query = "select jsonb_populate_record(null::pair, '{\"a\": 5}')"
	gives(t, c, map[string]any{"a": int64(5), "b": nil}, query)
	exec(t, c, "do $$ begin alter type pair alter attribute a type float8; end $$")
	gives(t, c, map[string]any{"a": 5.0, "b": nil}, query)
	exec(t, c, "do $$ begin alter type pair add attribute c int; end $$")
	gives(t, c, struct {
		A    float64
		B, C *string
	}{A: 5}, query)
	exec(t, c, "do $$ begin alter type pair drop attribute c; alter type pair drop attribute b; end $$")
	gives(t, c, map[string]any{"a": 5.0}, query)
}

func TestOutputStylesChangeNothing(t *testing.T) {
	c := connect(t, "set datestyle = 'German'", "set intervalstyle = sql_standard", "set bytea_output = escape", "set timezone = 'America/Chicago'")
	type row struct {
		At    time.Time
		Days  []time.Time
		Span  types.Interval
		Bytes []byte
	}
	want := row{utc(2001, 2, 3, 4, 5, 6, 7), []time.Time{utc(2001, 2, 3, 0, 0, 0, 0)}, types.Interval{Months: -1, Days: 2, Microseconds: 3}, []byte{0, '\\'}}
	const query = "select $1::timestamptz as at, $2::date[] as days, $3::interval as span, $4::bytea as bytes"
	gives(t, c, want, query, want.At, want.Days, want.Span, want.Bytes)
	gives(t, c, want.Span, "select ($1::interval[])[1]", []any{want.Span})
	gives(t, c, want.Days, "select $1::date[]", []any{want.Days[0]})

	midnight := time.Date(2001, 2, 3, 0, 0, 0, 0, time.FixedZone("", 3600))
	gives(t, c, "2001-02-03 00:00", "select to_char($1::timestamp, 'YYYY-MM-DD HH24:MI')", midnight)
	gives(t, c, "2001-02-03", "select to_char($1::date, 'YYYY-MM-DD')", midnight)
	gives(t, c, "2001-02-02 17:00", "select to_char($1::timestamptz, 'YYYY-MM-DD HH24:MI')", midnight)
}

func TestEdges(t *testing.T) {
	c := connect(t)
	gives(t, c, uint64(math.MaxUint64), "select $1::numeric", uint64(math.MaxUint64))
	gives(t, c, "1"+strings.Repeat("0", 131071), "select 1e131071")
	gives(t, c, new(big.Int).Exp(big.NewInt(10), big.NewInt(77), nil), "select 1e77")
	gives(t, c, new(big.Int).Lsh(big.NewInt(1), 70), "select 2::float8 ^ 70")
	gives(t, c, 1.0/3, "select $1::float8", big.NewRat(1, 3))
	gives(t, c, -2, "select $1::int2", big.NewRat(-4, 2))
	refusedBy[int](t, c, "not a whole number", "select $1::int4", big.NewRat(3, 2))
	refusedBy[int](t, c, "wider type", "select $1::int4", big.NewInt(1<<40))
	gives(t, c, math.Inf(-1), "select $1::numeric", math.Inf(-1))
	gives(t, c, math.NaN(), "select $1::numeric", math.NaN())
	refusedBy[int64](t, c, "out of range", "select 1e131071")
	refusedBy[float64](t, c, "too large", "select 1e131071")
	refusedBy[time.Duration](t, c, "months", "select interval '400 years'")
	refusedBy[time.Time](t, c, "infinite", "select 'infinity'::timestamptz")
	gives(t, c, "-infinity", "select $1::date", types.TimeOrInfinity{Infinity: -1})
	gives(t, c, map[string]any{"n": json.Number("9007199254740993")}, `select '{"n": 9007199254740993}'::jsonb`)
	gives(t, c, []bool{true, false}, "select array[$1::jsonb is null, $2::jsonb is null]", map[string]any(nil), json.RawMessage("null"))
	gives(t, c, []bool{true, false}, "select array[$1::int[] is null, $2::int[] is null]", []int(nil), []int{})
	gives(t, c, libraryUUID{1}, "select $1::uuid", []byte("01000000-0000-0000-0000-000000000000"))
	gives(t, c, []libraryUUID{{1}}, "select $1::uuid[]", []libraryUUID{{1}})
	gives(t, c, "5", "select $1", 5)
	gives(t, c, sql.NullTime{Time: utc(2001, 2, 3, 0, 0, 0, 0), Valid: true}, "select $1::date", sql.NullString{String: "2001-02-03", Valid: true})
	gives(t, c, []recorder{{"1.50"}, {}}, "select array[1.50, null]")
	gives(t, c, 'r', `select $1::"char"`, 'r')
	refusedBy[string](t, c, "use string", `select $1::"char"`, 114)
	gives(t, c, 1500*time.Millisecond, "select $1::interval", 1.5)
	gives(t, c, "192.0.2.1", "select $1::inet", net.ParseIP("192.0.2.1"))
	gives(t, c, "192.0.2.0/24", "select $1::cidr", &net.IPNet{IP: net.ParseIP("192.0.2.0"), Mask: net.CIDRMask(24, 32)})
	gives(t, c, utc(0, 1, 1, 4, 5, 6, 7), "select $1::time", utc(1901, 2, 3, 4, 5, 6, 7))
	gives(t, c, [2][2]float32{{1, -2}, {3, 4}}, "select $1::float8[]", [2][2]int8{{1, -2}, {3, 4}})
	gives(t, c, 16777216.0, "select $1::float4", 16777217)
	gives(t, c, -5.0, "select $1::int2", -5)
	gives(t, c, "<a/>", "select $1::xml", "<a/>")
	gives(t, c, "", "select pg_sleep(0)")
}

// cents has its own binary codec.
type cents struct{ n int64 }

func (c cents) AppendPostgres(dst []byte, t *types.Type) ([]byte, error) {
	if t.Name != "int8" {
		return nil, errors.New("cents are kept as int8")
	}
	return binary.BigEndian.AppendUint64(dst, uint64(c.n)), nil
}

func (c *cents) DecodePostgres(_ *types.Type, src []byte) error {
	c.n = int64(binary.BigEndian.Uint64(src))
	return nil
}

func TestOwnCodec(t *testing.T) {
	c := connect(t)
	gives(t, c, cents{6}, "select $1::int8 + 1", cents{5})
	gives(t, c, []*cents{{5}, nil}, "select $1::int8[]", []*cents{{5}, nil})
	refusedBy[string](t, c, "kept as int8", "select $1::text", cents{5})
}

func TestCopyAcceptsWhatQueriesAccept(t *testing.T) {
	c := connect(t, "create type mood as enum ('sad')", "create table t (id uuid, price numeric, moods mood[], words tsvector, n int, data bytea)")
	type row struct {
		ID, Price string
		Moods     []string
		Words     string
		N         *int
		Data      []byte
	}
	want := row{"01000000-0000-0000-0000-000000000000", "1.50", []string{"sad"}, "'a'", nil, []byte{0, '\n'}}
	_, err := pglean.CopyFrom(t.Context(), c, "t", slices.Values([]row{want}))
	must(t, err)
	gives(t, c, want, "select * from t")
}

func TestJSONResultsLoseNothing(t *testing.T) {
	type (
		corner struct{ At [2]int }
		figure struct {
			corner
			Sides map[string][]*[1]int `json:"edges"`
			Next  *figure
		}
	)
	const query = "select $1::jsonb"
	c := connect(t)
	gives(t, c, figure{corner{[2]int{1, 2}}, map[string][]*[1]int{"a": {nil, {3}}}, nil}, query,
		`{"at": [1, 2], "edges": {"a": [null, [3]]}, "Sides": {"a": [[]]}, "next": null}`)
	gives(t, c, []corner{{}, {}}, query, `[{"At": null}, null]`)
	refusedBy[[2]int](t, c, "3 elements for a [2]int", query, "[1, 2, 3]")
	refusedBy[[]corner](t, c, "1 elements for a [2]int", query, `[{"At": [1]}]`)
	refusedBy[figure](t, c, "use a slice", query, `{"next": {"at": [1, 2, 3]}}`)
	refusedBy[figure](t, c, "use a slice", query, `{"edges": {"a": [[1, 2]]}}`)
	refusedBy[bool](t, c, "JSON null", query, "null")
	refusedBy[struct{ time.Time }](t, c, "JSON null", query, "null")
	refusedBy[struct{ a int }](t, c, "none of its fields", query, `{"a": 1}`)
}

func TestJSONParametersLoseAndShowNothing(t *testing.T) {
	type stamp time.Time
	c := connect(t)
	gives(t, c, []string{"\ufffd", `\ufffd`, "\ufffd"}, "select $1::jsonb", []any{"\ufffd", `\ufffd`, json.RawMessage(`"\ufffd"`)})
	gives(t, c, `{"":{},"a":{"b":[1.5],"c":null},"q\"":"é\n","x":-1,"y":true,"z":"<z>"}`, "select $1::json", map[string]any{
		"z": "<z>", "y": true, "x": -1, `q"`: "é\n", "a": map[string]any{"b": []any{1.5}, "c": map[string]any(nil)}, "": map[string]any{},
	})
	cycle := map[string]any{}
	cycle["a"] = cycle
	for _, tt := range []struct {
		typ  string
		arg  any
		want string
	}{
		{"jsonb", cycle, "cycle"},
		{"jsonb", map[string]any{"7777\xff": 1}, "not UTF-8"},
		{"jsonb", map[string]any{"a": []string{"7777\xff"}}, "not UTF-8"},
		{"json", &struct{ M map[string]int }{map[string]int{"7777\xff": 1}}, "not UTF-8"},
		{"jsonb", stamp(time.Now()), "none of its fields"},
		{"jsonb", []json.Number{"7777x"}, "not valid JSON"},
		{"jsonb", []json.RawMessage{[]byte("7777x")}, "not valid JSON"},
		{"jsonb", []net.IP{{0x77, 0x77, 0x77}}, "not a valid address"},
		{"text", net.IP{0x77, 0x77, 0x77}, "not a valid address"},
	} {
		_, err := c.Exec(t.Context(), "select $1::"+tt.typ, tt.arg)
		if fails(t, err, "$1", tt.want); strings.Contains(fmt.Sprint(err), "7777") {
			t.Errorf("the error shows the value: %v", err)
		}
	}
}

func TestRowIsNotTakenForItsDocument(t *testing.T) {
	type row struct {
		ID   int
		Data map[string]int
	}
	c := connect(t, "create table t (data jsonb)")
	refusedBy[row](t, c, "field ID", "select data from t")
	gives(t, c, row{ID: 1}, `select '{"id": 1}'::jsonb as doc`)
	_, err := pglean.CopyFrom(t.Context(), c, "t", slices.Values([]row{{}}))
	fails(t, err, "field ID")
}

func TestDeclaredAndEmbeddingTypes(t *testing.T) {
	type (
		ip     net.IP
		mac    net.HardwareAddr
		key    string
		amount struct{ *big.Int }
		note   struct{ *sql.NullString }
	)
	c := connect(t, "create extension hstore")
	gives(t, c, ip{192, 0, 2, 2}, "select $1::inet + 1", ip{192, 0, 2, 1})
	gives(t, c, []mac{{1, 2, 3, 0, 0, 0}}, "select array[trunc($1::macaddr)]", mac{1, 2, 3, 4, 5, 6})
	gives(t, c, sql.RawBytes("192.0.2.1"), "select $1::inet", []byte("192.0.2.1"))
	gives(t, c, map[key]key{"a": "b"}, "select $1::hstore", map[key]string{"a": "b"})
	gives(t, c, map[key]any{"a": int64(1), "b": nil}, "select 1 as a, null as b")
	gives(t, c, amount{big.NewInt(5)}, "select 5::numeric")
	gives(t, c, amount{big.NewInt(5)}, "select '5'::jsonb")
	gives(t, c, []note{{&sql.NullString{String: "a", Valid: true}}, {new(sql.NullString)}}, "select array['a', null]")
}
