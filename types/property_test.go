package types_test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/types"
)

// A sample is a Go value, and text that the server takes for the same value.
type sample[T any] struct {
	value T
	text  string
}

// lookUp resolves a type by name, as a connection does by OID.
func lookUp(t *testing.T, c *pglean.Conn, name string) *types.Type {
	oid, err := pglean.One[uint32](t.Context(), c, "select $1::regtype::oid", name)
	must(t, err)
	found, err := new(types.Catalog).Resolve([]uint32{oid}, func(sql, arg string) (rows [][]string, err error) {
		err = pglean.Each(t.Context(), c, func(values []any) error {
			row := make([]string, len(values))
			for i, v := range values {
				if v != nil {
					row[i] = fmt.Sprint(v)
				}
			}
			rows = append(rows, row)
			return nil
		}, sql, arg)
		return rows, err
	})
	must(t, err)
	return found[0]
}

// roundTrips checks the edges, and random samples, against the server: what it prints
// for each value sent in binary, in text, in an array and by COPY must be what it
// prints for the sample's text, and each way back must give the value.
func roundTrips[T any](t *testing.T, c *pglean.Conn, typ string, random func(r *rand.Rand) (T, string), edges ...sample[T]) {
	t.Run(fmt.Sprintf("%s %T", typ, *new(T)), func(t *testing.T) {
		ctx, r := t.Context(), rand.New(rand.NewPCG(1, 2))
		for range 150 {
			value, text := random(r)
			edges = append(edges, sample[T]{value, text})
		}
		var values []T
		var texts []string
		var boxed []any
		var binaryRows []struct{ V T }
		var textRows [][]any
		for _, s := range edges {
			values, texts, boxed = append(values, s.value), append(texts, s.text), append(boxed, s.value)
			binaryRows, textRows = append(binaryRows, struct{ V T }{s.value}), append(textRows, []any{s.value})
		}
		printed, err := pglean.All[string](ctx, c, "select v::"+typ+" from unnest($1::text[]) v", texts)
		must(t, err)

		pgType := lookUp(t, c, typ)
		for i, v := range values {
			gives(t, c, printed[i], "select $1::"+typ, v)
			gives(t, c, struct{ V T }{v}, "select $1::"+typ+" as v", texts[i])
			var fromText T
			must(t, types.Decode(pgType, types.Text, []byte(printed[i]), &fromText))
			same(t, printed[i], v, fromText)
			if t.Failed() {
				t.Fatalf("at %s", texts[i])
			}
		}
		if !strings.HasSuffix(typ, "]") {
			gives(t, c, printed, "select $1::"+typ+"[]", values)
			gives(t, c, values, "select $1::"+typ+"[]", values)
		}

		exec(t, c, "drop table if exists copied", "create table copied (v "+typ+")")
		_, err = pglean.CopyFrom(ctx, c, "copied", slices.Values(binaryRows))
		must(t, err)
		if _, binaryOnly := boxed[0].(types.Money); !binaryOnly {
			_, err = pglean.CopyFrom(ctx, c, "copied", slices.Values(textRows))
			must(t, err)
			printed = append(printed, printed...)
		}
		copied, err := pglean.All[string](ctx, c, "select v from copied")
		must(t, err)
		slices.Sort(printed)
		slices.Sort(copied)
		same(t, "copied", printed, copied)
	})
}

func sprint[T any](v T) (T, string) { return v, fmt.Sprint(v) }

func printedSamples[T any](values ...T) (samples []sample[T]) {
	for _, v := range values {
		samples = append(samples, sample[T]{v, fmt.Sprint(v)})
	}
	return samples
}

func randomInt(r *rand.Rand) int64 { return int64(r.Uint64()) >> r.IntN(64) }

func randomFloat(r *rand.Rand) float64 {
	if r.IntN(2) == 0 {
		return float64(randomInt(r)) / math.Pow10(r.IntN(12))
	}
	return math.Float64frombits(r.Uint64() &^ (1 << 52))
}

func randomString(r *rand.Rand) string {
	pieces := []string{"a", "NULL", " ", ",", ";", `"`, `\`, "{", "}", "(", ")", "[", "=>", "\t", "\n", "\r", `\N`, `\.`, "é", "😀", strings.Repeat("x", 200)}
	var s string
	for range r.IntN(5) {
		s += pieces[r.IntN(len(pieces))]
	}
	return s
}

func randomBytes(r *rand.Rand, n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(r.Uint32())
	}
	return b
}

func randomDecimal(r *rand.Rand) string {
	digits := func() (s string) {
		for range r.IntN(30) + 1 {
			s += string("0001234567890"[r.IntN(13)])
		}
		return s
	}
	whole, _ := new(big.Int).SetString(digits(), 10)
	return []string{"", "-"}[r.IntN(2)] + whole.String() + "." + digits() + "1"
}

func quote(s string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(s) + `"`
}

func TestNumbersRoundTrip(t *testing.T) {
	c := connect(t, "set lc_monetary = 'C'")
	roundTrips(t, c, "bool", func(r *rand.Rand) (bool, string) { return sprint(r.IntN(2) == 0) })
	roundTrips(t, c, "int2", func(r *rand.Rand) (int16, string) { return sprint(int16(r.Uint32())) })
	roundTrips(t, c, "int4", func(r *rand.Rand) (int64, string) { return sprint(int64(int32(r.Uint32()))) })
	roundTrips(t, c, "oid", func(r *rand.Rand) (uint32, string) { return sprint(r.Uint32()) })
	for _, typ := range []string{"int8", "numeric"} {
		roundTrips(t, c, typ, func(r *rand.Rand) (int64, string) { return sprint(randomInt(r)) }, printedSamples[int64](0, 10000, math.MinInt64, math.MaxInt64)...)
	}
	roundTrips(t, c, "float4", func(r *rand.Rand) (float32, string) { return sprint(math.Float32frombits(r.Uint32() &^ (1 << 23))) })
	for _, typ := range []string{"float8", "numeric"} {
		roundTrips(t, c, typ, func(r *rand.Rand) (float64, string) { return sprint(randomFloat(r)) },
			printedSamples(0, 0.0001, math.MaxFloat64, math.SmallestNonzeroFloat64, math.NaN(), math.Inf(1), math.Inf(-1))...)
	}
	roundTrips(t, c, "numeric", func(r *rand.Rand) (string, string) { return sprint(randomDecimal(r)) }, printedSamples("NaN", "-Infinity", "1.500", "-0.001", "0.000")...)
	roundTrips(t, c, "numeric", func(r *rand.Rand) (*big.Rat, string) {
		text := randomDecimal(r)
		v, _ := new(big.Rat).SetString(text)
		return v, text
	})
	roundTrips(t, c, "money", func(r *rand.Rand) (types.Money, string) {
		n := randomInt(r)
		return types.Money(n), big.NewRat(n, 100).FloatString(2)
	})
}

// A composite with a time in it comes in binary, so the client writes the numeric's text.
func TestBinaryNumericText(t *testing.T) {
	c, r := connect(t, "create type priced as (at date, price numeric)"), rand.New(rand.NewPCG(1, 2))
	texts := []string{"0", "0.000", "10000", "100000000.00", "0.00000001", "-0.0001", "NaN", "Infinity", "-Infinity"}
	for range 500 {
		texts = append(texts, randomDecimal(r))
	}
	for _, text := range texts {
		gives(t, c, []any{nil, text}, "select row(null, $1::numeric)::priced", text)
	}
}

func TestStringsRoundTrip(t *testing.T) {
	c := connect(t, "create extension hstore", "create type pair as (n int, s text)")
	roundTrips(t, c, "text", func(r *rand.Rand) (string, string) { return sprint(randomString(r)) })
	roundTrips(t, c, "uuid", func(r *rand.Rand) ([16]byte, string) {
		b := randomBytes(r, 16)
		return [16]byte(b), hex.EncodeToString(b)
	})
	roundTrips(t, c, "varbit", func(r *rand.Rand) (types.Bits, string) {
		n, b := r.IntN(17), uint16(r.Uint32())
		b = b >> (16 - n) << (16 - n)
		return types.Bits{Bytes: []byte{byte(b >> 8), byte(b)}[:(n+7)/8], Len: n}, fmt.Sprintf("%016b", b)[:n]
	})
	roundTrips(t, c, "jsonb", func(r *rand.Rand) (map[string]any, string) {
		v := map[string]any{randomString(r): []any{randomString(r), float64(r.Int32()) / 8, nil, true}, "big": json.Number("9007199254740993")}
		text, _ := json.Marshal(v)
		return v, string(text)
	})
	roundTrips(t, c, "hstore", func(r *rand.Rand) (map[string]*string, string) {
		v := map[string]*string{randomString(r): new(randomString(r)), randomString(r): nil}
		var pairs []string
		for _, key := range slices.Sorted(maps.Keys(v)) {
			value := "NULL"
			if v[key] != nil {
				value = quote(*v[key])
			}
			pairs = append(pairs, quote(key)+"=>"+value)
		}
		return v, strings.Join(pairs, ",")
	}, sample[map[string]*string]{map[string]*string{}, ""})
	roundTrips(t, c, "text[]", func(r *rand.Rand) ([][]*string, string) {
		a, b := randomString(r), randomString(r)
		return [][]*string{{&a, nil}, {nil, &b}}, "{{" + quote(a) + ",NULL},{NULL," + quote(b) + "}}"
	}, sample[[][]*string]{[][]*string{}, "{}"})
	roundTrips(t, c, "bytea[]", func(r *rand.Rand) ([][]byte, string) {
		b := randomBytes(r, r.IntN(9))
		return [][]byte{b, nil}, fmt.Sprintf(`{"\\x%x",NULL}`, b)
	})
	type pair struct {
		S string
		N *int
	}
	roundTrips(t, c, "pair", func(r *rand.Rand) (pair, string) {
		s := randomString(r)
		return pair{S: s}, "(," + quote(s) + ")"
	})
}

func timeText(v time.Time, layout string) (time.Time, string) {
	if v.Year() < 1 {
		return v, fmt.Sprintf("%04d%s BC", 1-v.Year(), v.Format(layout))
	}
	return v, fmt.Sprintf("%04d%s", v.Year(), v.Format(layout))
}

func TestTimesRoundTrip(t *testing.T) {
	c := connect(t, "set timezone = 'America/Chicago'")
	first, last := utc(-4713, 11, 24, 0, 0, 0, 0), utc(294276, 12, 31, 23, 59, 59, 999999)
	instant := func(r *rand.Rand) time.Time {
		return time.Unix(first.Unix()+r.Int64N((last.Unix()-first.Unix())>>r.IntN(8)), r.Int64N(1e6)*1000).UTC()
	}
	for _, typ := range []string{"timestamp", "timestamptz"} {
		roundTrips(t, c, typ, func(r *rand.Rand) (time.Time, string) { return timeText(instant(r), "-01-02 15:04:05.999999-07") },
			sample[time.Time]{first, "4714-11-24 00:00+00 BC"}, sample[time.Time]{last, "294276-12-31 23:59:59.999999+00"}, sample[time.Time]{text: "0001-01-01 00:00+00"})
	}
	roundTrips(t, c, "date", func(r *rand.Rand) (types.TimeOrInfinity, string) {
		day, text := timeText(instant(r).Truncate(24*time.Hour), "-01-02")
		return types.TimeOrInfinity{Time: day}, text
	}, []sample[types.TimeOrInfinity]{
		{types.TimeOrInfinity{Infinity: 1}, "infinity"}, {types.TimeOrInfinity{Infinity: -1}, "-infinity"},
		{types.TimeOrInfinity{Time: first}, "4714-11-24 BC"}, {types.TimeOrInfinity{Time: utc(5874897, 12, 31, 0, 0, 0, 0)}, "5874897-12-31"},
	}...)
	roundTrips(t, c, "time", func(r *rand.Rand) (time.Duration, string) {
		d := time.Duration(r.Int64N(86400e6)) * time.Microsecond
		return d, time.Time{}.Add(d).Format("15:04:05.999999")
	}, sample[time.Duration]{24 * time.Hour, "24:00"})
	roundTrips(t, c, "timetz", func(r *rand.Rand) (time.Time, string) {
		v := time.Date(0, 1, 1, 0, 0, r.IntN(86400), r.IntN(1e6)*1000, time.FixedZone("", (r.IntN(1800)-900)*60))
		return v, v.Format("15:04:05.999999-07:00")
	})
	roundTrips(t, c, "interval", func(r *rand.Rand) (types.Interval, string) {
		v := types.Interval{Months: int32(randomInt(r)), Days: int32(randomInt(r)), Microseconds: randomInt(r)}
		return v, fmt.Sprintf("%d mon %d day %d us", v.Months, v.Days, v.Microseconds)
	}, sample[types.Interval]{text: "0"}, sample[types.Interval]{types.Interval{Microseconds: math.MinInt64}, "-9223372036854775808 us"})
	roundTrips(t, c, "interval", func(r *rand.Rand) (time.Duration, string) {
		d := time.Duration(randomInt(r)).Truncate(time.Microsecond)
		return d, fmt.Sprint(d.Microseconds(), " us")
	})

	r := rand.New(rand.NewPCG(1, 2))
	for i := range 400 {
		v := time.Unix(1e9, r.Int64N(1e6)*1000+[]int64{500, r.Int64N(1000)}[i%2]).UTC()
		gives(t, c, true, "select $1::timestamptz = $2::timestamptz", v, v.Format(time.RFC3339Nano))
	}
}

func TestOthersRoundTrip(t *testing.T) {
	c := connect(t)
	address := func(r *rand.Rand) netip.Addr {
		a, _ := netip.AddrFromSlice(randomBytes(r, []int{4, 16}[r.IntN(2)]))
		return a
	}
	roundTrips(t, c, "inet", func(r *rand.Rand) (netip.Addr, string) { return sprint(address(r)) }, printedSamples(netip.MustParseAddr("::ffff:192.0.2.1"))...)
	roundTrips(t, c, "cidr", func(r *rand.Rand) (netip.Prefix, string) {
		return sprint(netip.PrefixFrom(address(r), r.IntN(33)).Masked())
	})
	for typ, size := range map[string]int{"macaddr": 6, "macaddr8": 8} {
		roundTrips(t, c, typ, func(r *rand.Rand) (net.HardwareAddr, string) { return sprint(net.HardwareAddr(randomBytes(r, size))) })
	}
	point := func(r *rand.Rand) (types.Point, string) {
		p := types.Point{X: randomFloat(r), Y: randomFloat(r)}
		return p, fmt.Sprintf("(%v,%v)", p.X, p.Y)
	}
	roundTrips(t, c, "point", point)
	roundTrips(t, c, "line", func(r *rand.Rand) (types.Line, string) {
		v := types.Line{A: 1, B: randomFloat(r), C: randomFloat(r)}
		return v, fmt.Sprintf("{1,%v,%v}", v.B, v.C)
	})
	roundTrips(t, c, "lseg", func(r *rand.Rand) (types.Segment, string) {
		p, text := point(r)
		return types.Segment{End: p}, "[(0,0)," + text + "]"
	})
	roundTrips(t, c, "box", func(r *rand.Rand) (types.Box, string) {
		p := types.Point{X: r.Float64(), Y: r.Float64()}
		return types.Box{High: p}, fmt.Sprintf("(0,0),(%v,%v)", p.X, p.Y)
	})
	roundTrips(t, c, "circle", func(r *rand.Rand) (types.Circle, string) {
		p, text := point(r)
		return types.Circle{Center: p, Radius: 2}, "<" + text + ",2>"
	})
	roundTrips(t, c, "path", func(r *rand.Rand) (types.Path, string) {
		p, text := point(r)
		return types.Path{Points: []types.Point{p, {}}}, "[" + text + ",(0,0)]"
	}, sample[types.Path]{types.Path{Points: []types.Point{{}}, Closed: true}, "((0,0))"})
	roundTrips(t, c, "polygon", func(r *rand.Rand) (types.Polygon, string) {
		p, text := point(r)
		return types.Polygon{Points: []types.Point{{}, p}}, "((0,0)," + text + ")"
	})
	roundTrips(t, c, "numrange", func(r *rand.Rand) (types.Range[int], string) {
		v := types.Range[int]{Lower: -r.IntN(99), Upper: 1 + r.IntN(99), LowerExclusive: r.IntN(2) == 0, UpperInclusive: r.IntN(2) == 0}
		return v, map[bool]string{true: "(", false: "["}[v.LowerExclusive] + strconv.Itoa(v.Lower) + "," + strconv.Itoa(v.Upper) + map[bool]string{true: "]", false: ")"}[v.UpperInclusive]
	}, sample[types.Range[int]]{types.Range[int]{Empty: true}, "empty"}, sample[types.Range[int]]{types.Range[int]{LowerUnbounded: true, UpperUnbounded: true}, "(,)"})
	roundTrips(t, c, "int4multirange", func(r *rand.Rand) ([]types.Range[int], string) {
		n := 1 + r.IntN(99)
		return []types.Range[int]{{LowerUnbounded: true}, {Lower: n, Upper: 100}}, fmt.Sprintf("{(,0),[%d,100)}", n)
	}, sample[[]types.Range[int]]{[]types.Range[int]{}, "{}"})
}
