package compat

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"net"
	"net/netip"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/lib/pq"
	"github.com/shopspring/decimal"

	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/pgtest"
)

const refused = "an error"

// refusedOnPurpose is a duration taken for its nanoseconds, and integers as UUIDs.
var refusedOnPurpose = regexp.MustCompile(`^time\.Duration|^\[\]\*?int.* as uuid\[\]$`)

// A panel asks lib/pq, pgx and pglean the same thing.
type panel struct {
	t             *testing.T
	pq, pgx, ours *sql.DB
	agreed        int
	// takesAllOfPq also fails a refusal of what only lib/pq accepts.
	takesAllOfPq bool
}

func newPanel(t *testing.T) *panel {
	url := pgtest.URL(t) + "&TimeZone=UTC"
	p := &panel{t: t, pq: open(t, "postgres", url), pgx: open(t, "pgx", url), ours: open(t, "pglean", url)}
	exec(t, p.pq, "create type mood as enum ('ok'); create domain age as int; create type pair as (n int, s text); create extension hstore; create extension citext")
	t.Cleanup(func() {
		if p.agreed < 100 {
			t.Errorf("the peers agreed on only %d results", p.agreed)
		}
	})
	return p
}

// ask fails the test if the peers agree on a result and pglean has another. It
// asks three times, since a text without arguments is prepared when it recurs.
func (p *panel) ask(what string, question func(*sql.DB) (string, error)) {
	answer := func(db *sql.DB) (text string, err error) {
		defer func() {
			if db != p.ours && recover() != nil {
				text = refused
			}
		}()
		if text, err = question(db); err != nil {
			text = refused
		}
		return text, err
	}
	fromPq, _ := answer(p.pq)
	fromPgx, _ := answer(p.pgx)
	if got, err := answer(p.ours); p.takesAllOfPq && got == refused && fromPq != refused && !refusedOnPurpose.MatchString(what) {
		p.t.Errorf("%s: lib/pq gives %s; pglean gives %v", what, fromPq, err)
	}
	if fromPq != fromPgx || fromPq == refused {
		return
	}
	p.agreed++
	for range 2 {
		if got, err := answer(p.ours); got != fromPq {
			p.t.Errorf("%s: both peers give %s; pglean gives %s (%v)", what, fromPq, got, err)
			return
		}
	}
}

var expressions = strings.Split(`null::int | true | false | (-32768)::int2 | 1 | 9223372036854775807 | 7::age | 4294967295::oid | '5'::xid
1.1::float4 | 16777216::float4 | 0.1::float8 | 1e300::float8 | 'NaN'::float8 | '-Infinity'::float4 | '-0'::float8 | 3::float8
1.50 | 10::numeric | 'NaN'::numeric | 1e30::numeric | 1.5::numeric(9,2) | 1.5::money
''::text | 'é'::text | '12'::text | 'true'::text | 'a'::varchar(5) | 'a'::char(3) | 'a'::"char" | 'a'::name | 'A'::citext | 'a' | 'ok'::mood
''::bytea | '\x00ff'::bytea | '{"a": 1}'::json | '{"a":1}'::jsonb | 'null'::jsonb | '1'::jsonb | '<a/>'::xml | '$.a'::jsonpath
'2024-02-29'::date | '0044-03-15 BC'::date | 'infinity'::date | '2024-02-29 12:00:00.123456'::timestamp | '-infinity'::timestamp
'2024-02-29 12:00:00.5+05:30'::timestamptz | '12345-01-01Z'::timestamptz | 'infinity'::timestamptz | '12:30:01.5'::time | '12:30+02'::timetz
'1 year 2 days 03:00:00.5'::interval | 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid | '10.0.0.1'::inet | '10.0.0.0/8'::cidr
'08:00:2b:01:02:03'::macaddr | '08:00:2b:01:02:03:04:05'::macaddr8 | B'101'::bit(3) | B'101'::varbit(5) | '(1,2)'::point | '{1,2,3}'::line
'((0,0),(1,1))'::lseg | '((0,0),(1,1))'::box | '((0,0),(1,1))'::path | '((0,0),(1,1))'::polygon | '<(0,0),1>'::circle
'a b'::tsvector | 'a & b'::tsquery | '0/1'::pg_lsn | '(0,1)'::tid | 'pg_class'::regclass | pg_sleep(0) | 'a=>b'::hstore
array[1,null] | array[['a b','']] | array[true] | array[1.5] | array['\x00'::bytea] | array['ok'::mood] | array['2024-02-29Z'::timestamptz] | '{}'::uuid[]
int4range(1,3) | 'empty'::tstzrange | '{[1,3)}'::int8multirange | row(1,'a') | (1,'a b')::pair`, "\n")

func eachExpression(visit func(query string)) {
	for _, line := range expressions {
		for expression := range strings.SplitSeq(line, " | ") {
			visit("select " + expression)
		}
	}
}

type (
	label   string
	level   int16
	weekday int
	ratio   float64
	flag    bool
	blob    []byte
	valuer  struct{ value driver.Value }
)

func (weekday) String() string                { return "ok" }
func (v valuer) Value() (driver.Value, error) { return v.value, nil }

func TestResultsAgree(t *testing.T) {
	p := newPanel(t)
	eachExpression(func(query string) {
		check.OK(t, p.ours.QueryRow(query).Scan(new(any)))
		for _, example := range []any{
			new(any), new(string), new(*string), new([]byte), new(bool), new(int64), new(int16), new(uint32), new(float64), new(float32),
			new(time.Time), new(time.Duration), new(label), new(json.RawMessage), new(sql.NullString), new(sql.NullInt64), new(sql.NullTime),
			new(sql.Null[float64]), new(uuid.UUID), new(decimal.Decimal), new(pq.StringArray), new(pq.Int64Array),
		} {
			to := reflect.TypeOf(example).Elem()
			p.ask(fmt.Sprint(query, " into ", to), func(db *sql.DB) (string, error) {
				dest := reflect.New(to)
				err := db.QueryRow(query).Scan(dest.Interface())
				return show(dest.Elem()), err
			})
		}
	})
}

func show(v reflect.Value) string {
	for (v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface) && !v.IsNil() {
		v = v.Elem()
	}
	if at, ok := v.Interface().(time.Time); ok {
		return at.Format(time.RFC3339Nano)
	}
	return fmt.Sprintf("%T %[1]v (zero: %v)", v.Interface(), v.IsZero())
}

func TestColumnTypesAgree(t *testing.T) {
	p := newPanel(t)
	eachExpression(func(query string) {
		for name, property := range map[string]func(*sql.ColumnType) string{
			"name":      (*sql.ColumnType).DatabaseTypeName,
			"scan type": func(c *sql.ColumnType) string { return c.ScanType().String() },
			"length": func(c *sql.ColumnType) string {
				length, ok := c.Length()
				return fmt.Sprint(length, ok)
			},
			"size": func(c *sql.ColumnType) string {
				precision, scale, _ := c.DecimalSize()
				// The peers do arithmetic on the modifier -1, which means that there is none.
				if precision == math.MaxUint16 {
					precision, scale = 0, 0
				}
				return fmt.Sprint(precision, scale)
			},
		} {
			p.ask(name+" of "+query, func(db *sql.DB) (string, error) {
				rows, err := db.Query(query)
				if err != nil {
					return "", err
				}
				defer func() { _ = rows.Close() }()
				columns, err := rows.ColumnTypes()
				if err != nil {
					return "", err
				}
				return property(columns[0]), nil
			})
		}
	})
}

func TestParametersAgree(t *testing.T) {
	p := newPanel(t)
	p.takesAllOfPq = true
	id := uuid.MustParse("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")
	arguments := []any{
		nil, true, 0, 1, -1, 70000, int8(1), int16(1), int32(65), int64(math.MaxInt64), uint(1), uint8(65), uint16(1), uint32(1), uint64(1), uint64(math.MaxUint64),
		float32(1.1), 1.0, 1.5, 1e21, 1e-7, math.NaN(), math.Inf(1),
		"", "1", " 1 ", "1.5", "ok", "t", "é", `\x00`, "2024-02-29", "2024-02-29 12:00:00+02", "12:30", "1 day", "{1,2}", `{"a": 1}`, "[1,3)", "10.0.0.1", id.String(),
		[]byte(nil), []byte{}, []byte("1"), []byte("ok"), []byte("{1,2}"), []byte(`{"a": 1}`), []byte(id.String()), id[:], json.RawMessage(`[1]`), json.RawMessage(nil), json.Number("1"),
		noon, noon.In(time.FixedZone("", -13*3600)), time.Time{}, time.Second, time.March,
		label("1"), level(1), weekday(1), ratio(1.5), flag(true), blob("1"), new(1), new("1"), new(new(1)), new(noon), (*int)(nil), (*uuid.UUID)(nil),
		sql.NullString{}, sql.NullString{String: "1", Valid: true}, sql.NullInt64{Int64: 1, Valid: true}, sql.NullFloat64{Float64: 1.5, Valid: true},
		sql.NullBool{Valid: true}, sql.NullTime{Time: noon, Valid: true}, sql.Null[int32]{V: 1, Valid: true}, sql.Named("a", 1),
		valuer{}, valuer{"1"}, valuer{int64(1)}, valuer{1.5}, valuer{true}, valuer{[]byte("1")}, valuer{noon},
		id, [16]byte(id), decimal.New(15, -1), decimal.New(2, 0), big.NewInt(1), net.IPv4(10, 0, 0, 1), netip.MustParseAddr("10.0.0.1"),
		pq.Array([]int64{1, 2}), pq.Array([]string{"1", "a b"}), pq.Array([]string(nil)),
		[]int{1, 2}, []int64{}, []int32(nil), []string{"1"}, []*int{nil}, []any{1, nil}, [][]int{{1}, {2}}, []uuid.UUID{id}, []float64{1.5}, []bool{true},
		map[string]any{"a": 1}, struct{ N int }{1},
	}
	for to := range strings.FieldsSeq(`bool int2 int4 int8 oid age float4 float8 numeric money text varchar bpchar "char" name citext mood bytea json jsonb xml
		date timestamp timestamptz time timetz interval uuid inet varbit int4[] int8[] text[] numeric[] uuid[] bool[] mood[] int4range pair hstore`) {
		for _, argument := range arguments {
			p.ask(fmt.Sprintf("%T %[1]v as %s", argument, to), func(db *sql.DB) (text string, err error) {
				err = db.QueryRow("select quote_nullable($1::"+to+")", argument).Scan(&text)
				return text, err
			})
		}
	}
}
