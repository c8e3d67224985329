package sqldriver_test

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"runtime"
	"testing"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/faultproxy"
	"github.com/pglean/pglean/internal/pgtest"
	"github.com/pglean/pglean/sqldriver"
	"github.com/pglean/pglean/types"
)

// A text goes by the simple protocol at first and is prepared when it recurs.
const runsToPrepare = 3

func TestValuesAreTheSameOnEveryRun(t *testing.T) {
	url := pgtest.URL(t)
	exec(t, open(t, url), "create type mood as enum ('ok'); create domain age as int")
	noon := time.Date(2024, 2, 29, 12, 0, 0, 0, time.UTC)
	for _, settings := range []string{"", "&statement_cache=0", "&DateStyle=German&TimeZone=Asia/Tokyo"} {
		db := open(t, url+settings)
		for expression, want := range map[string]any{
			"null": nil, "true": true, "300::int2": int64(300), "7::age": int64(7), "1.1::float4": 1.1, "1.50": "1.50",
			"''": "", "''::bytea": []byte{}, `'\x00ff'::bytea`: []byte{0, 255}, "'[1]'::jsonb": []byte("[1]"),
			"'ok'::mood": "ok", "array[1,null]": "{1,NULL}", "int4range(1,3)": "[1,3)", "'1 day'::interval": "1 day",
			"'2024-02-29 12:00Z'::timestamptz": noon, "'2024-02-29 12:00'::timestamp": noon, "'infinity'::date": "infinity",
		} {
			for range runsToPrepare {
				check.Equal(t, one[any](t, db, "select "+expression), want)
			}
		}
	}
}

func TestArguments(t *testing.T) {
	db := open(t, pgtest.URL(t))
	for _, tt := range []struct {
		to   string
		arg  any
		want string
	}{
		{"money::numeric", 1.5, "1.50"},
		{"money::numeric", new(types.Money(150)), "1.50"},
		{"interval", time.Second, "00:00:01"},
		{"text", []any{`a"\`, nil, 1, true}, `{"a\"\\",NULL,1,t}`},
		{"int is null", []int(nil), "true"},
		{"int", sql.Named("n", 1), "1"},
	} {
		check.Equal(t, one[string](t, db, "select $1::"+tt.to, tt.arg), tt.want)
	}
	endless := []any{nil}
	endless[0] = endless
	check.Says(t, check.Err(db.Exec("select $1::text", endless)), "cannot send")
	check.Says(t, check.Err(db.Exec("select $1::int", 1.5)), "cannot send")
}

func TestColumnTypes(t *testing.T) {
	db := open(t, pgtest.URL(t))
	exec(t, db, "create type mood as enum ('ok')")
	for range runsToPrepare {
		rows, err := db.Query(`select 'ok'::mood m, 'a'::varchar(5) v, 'a'::varchar u, 1::numeric(9,2) n, 100::numeric(3,-2) r, 1 i, array[now()] a`)
		check.OK(t, err)
		columns, err := rows.ColumnTypes()
		check.OK(t, err)
		var got []string
		for _, c := range columns {
			length, _ := c.Length()
			precision, scale, _ := c.DecimalSize()
			got = append(got, fmt.Sprintf("%s %s %v %d %d,%d", c.Name(), c.DatabaseTypeName(), c.ScanType(), length, precision, scale))
		}
		check.Equal(t, got, []string{"m MOOD string 0 0,0", "v VARCHAR string 5 0,0", fmt.Sprintf("u VARCHAR string %d 0,0", int64(math.MaxInt64)),
			"n NUMERIC string 0 9,2", "r NUMERIC string 0 3,-2", "i INT4 int32 0 0,0", "a _TIMESTAMPTZ string 0 0,0"})
		check.Equal(t, rows.Next(), true)
		check.OK(t, rows.Close())
	}
}

func TestManyRowsOfAnUnknownType(t *testing.T) {
	db := open(t, pgtest.URL(t))
	exec(t, db, "create type mood as enum ('ok')")
	got, err := sets(db.Query("select 'ok'::mood from generate_series(1, 150000)"))
	check.OK(t, err)
	check.Equal(t, len(got[0]), 150000)
}

func TestSeveralStatements(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sql.DB, _ string) {
		const script = "select 1 union all select 2; delete from t; select 3 where false; select 'x'; insert into t values (9)"
		prepared, err := db.Prepare(script)
		check.OK(t, err)
		for range runsToPrepare {
			for _, query := range []func(...any) (*sql.Rows, error){prepared.Query, func(...any) (*sql.Rows, error) { return db.Query(script) }} {
				got, err := sets(query())
				check.OK(t, err)
				check.Equal(t, got, [][]string{{"1", "2"}, {}, {"x"}})
			}
		}
		check.Equal(t, one[int](t, db, "select 1; insert into t values (10)"), 1)
		exec(t, db, "begin; insert into t values (11); commit;")
		check.Equal(t, stored(t, db), "{9,10,11}")

		check.Code(t, check.Err(sets(db.Query("select 1; select 1/0"))), "22012")
		check.Code(t, db.QueryRow("select 1; select 1/0").Scan(new(int)), "22012")
		exec(t, db, "create index concurrently on t (n); -- alone")
		for _, empty := range []string{"", ";", "-- nothing", "delete from t"} {
			for range runsToPrepare {
				exec(t, db, empty)
				check.Is(t, db.QueryRow(empty).Scan(), sql.ErrNoRows)
			}
		}
	})
}

func TestErrors(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sql.DB, _ string) {
		session := pid(t, db)
		exec(t, db, "insert into t values (1)")
		_, err := db.Query("insert into t values ($1) returning n", 1)
		if e, ok := err.(*pglean.Error); !ok || e.SQLState() != "23505" {
			t.Fatalf("got %#v, want the server's error, unwrapped", err)
		}
		for range runsToPrepare {
			check.Code(t, check.Err(sets(db.Query("select 1/(3-n) from generate_series(1, 5) n"))), "22012")
			check.Says(t, check.Err(db.Query("copy t from stdin")), "CopyIn")
		}
		check.Code(t, check.Err(db.Prepare("selec")), "42601")
		check.Says(t, check.Err(db.Query("select $1::int", 1, 2)), "takes 1 arguments")
		check.Says(t, check.Err(db.Query("select $1::int", struct{}{})), "$1", "int4")
		check.Says(t, check.Err(db.Query("select \x00")), "NUL")

		// A deferred constraint fails after the row has come.
		exec(t, db, "create table d (n int unique deferrable initially deferred); insert into d values (1)")
		check.Code(t, db.QueryRow("insert into d values ($1) returning n", 1).Scan(new(int)), "23505")
		check.Equal(t, pid(t, db), session)
	})
}

func TestResultAndEarlyClose(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sql.DB, _ string) {
		check.Equal(t, one[int](t, db, "insert into t select generate_series(1, $1::int) returning n", 20000), 1)
		result, err := db.Exec("delete from t where n <> all($1)", []int{1, 2})
		check.OK(t, err)
		n, err := result.RowsAffected()
		check.OK(t, err)
		check.Equal(t, n, 19998)
		check.Says(t, check.Err(result.LastInsertId()), "not supported")
	})
}

func TestSecondQueryLeavesOpenRowsAlone(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sql.DB, _ string) {
		tx := begin(t, db)
		rows, err := tx.Query("select generate_series(1, $1::int)", 3)
		check.Says(t, check.Err(tx.Query("select $1::int", 9)), "still running")
		got, err := sets(rows, err)
		check.OK(t, err)
		check.Equal(t, got, [][]string{{"1", "2", "3"}})
		check.OK(t, tx.Commit())
	})
}

func TestStatementSurvivesSchemaChange(t *testing.T) {
	for name, open := range constructors {
		for _, settings := range []string{"", "&statement_cache=0"} {
			t.Run(name+settings, func(t *testing.T) {
				url := pgtest.URL(t)
				db, other := open(t, url+settings), check.Conn(t, url)
				check.Exec(t, other, "create table s as select 5 v")
				prepared, err := db.Prepare("select v from s where $1")
				check.OK(t, err)
				for _, step := range []struct {
					to   string
					want any
				}{{"int8", int64(5)}, {"float8", 5.0}, {"int[] using array[v]", "{5}"}, {"int using v[1]", int64(5)}} {
					check.Exec(t, other, "alter table s alter v type "+step.to)
					for range 10 {
						var got any
						check.OK(t, prepared.QueryRow(true).Scan(&got))
						check.Equal(t, got, step.want)
					}
				}
			})
		}
	}
}

func TestOneOffTextsTakeOneRoundTripAndNoCache(t *testing.T) {
	proxy := faultproxy.New(t, pgtest.URL(t))
	db := open(t, proxy.URL())
	const prepared = "select count(*) from pg_prepared_statements where $1"
	before := one[int](t, db, prepared, true)
	proxy.Reset()
	for i := range 50 {
		check.Equal(t, one[int](t, db, fmt.Sprint("select ", i)), i)
	}
	check.Equal(t, proxy.Stats().RoundTrips, 50)
	check.Equal(t, one[int](t, db, prepared, true), before)
}

type keeper struct{ kept []byte }

func (k *keeper) Scan(value any) error {
	k.kept = value.([]byte)
	return nil
}

func TestScannerMayKeepItsBytes(t *testing.T) {
	db := open(t, pgtest.URL(t))
	for _, cast := range []string{"json", "jsonb", "bytea"} {
		first := one[keeper](t, db, "select $1::"+cast, "111")
		one[keeper](t, db, "select $1::"+cast, "222")
		check.Equal(t, string(first.kept), "111")
	}
}

func TestInto(t *testing.T) {
	db := open(t, pgtest.URL(t))
	var (
		words []*string
		grid  [][]int
		span  pglean.Range[int]
		none  = []int{1}
	)
	sent := []*string{new(`a,"b"`), nil}
	check.OK(t, db.QueryRow("select $1::text[], $2::int[], int4range(1, 3), null::int[]", sent, [][]int{{1}, {2}}).
		Scan(sqldriver.Into(&words), sqldriver.Into(&grid), sqldriver.Into(&span), sqldriver.Into(&none)))
	check.Equal(t, []any{words, grid, span, none}, []any{sent, [][]int{{1}, {2}}, pglean.Range[int]{Lower: 1, Upper: 3}, []int(nil)})
	for _, query := range []string{"select int4multirange(int4range(1, 2), int4range(3, 4))", "select array[int4range(1, 2), int4range(3, 4)]"} {
		var spans []pglean.Range[int]
		check.OK(t, db.QueryRow(query).Scan(sqldriver.Into(&spans)))
		check.Equal(t, spans, []pglean.Range[int]{{Lower: 1, Upper: 2}, {Lower: 3, Upper: 4}})
	}
	check.Says(t, db.QueryRow("select 1").Scan(sqldriver.Into(&none)), "array or a range")
	check.Says(t, db.QueryRow("select array[1]").Scan(sqldriver.Into(none)), "not a pointer")
}

func TestObserverSpansTheRows(t *testing.T) {
	config := check.Config(t, pgtest.URL(t))
	var seen []string
	config.Observer = func(ctx context.Context, op pglean.Operation, run func(context.Context) (pglean.Tag, error)) {
		switch op.SQL {
		case "skip":
		case "panic":
			panic("observer")
		default:
			tag, err := run(ctx)
			seen = append(seen, fmt.Sprint(op.SQL, ": ", tag, " ", err != nil))
		}
	}
	connector, err := sqldriver.NewConnector(config)
	check.OK(t, err)
	db := sql.OpenDB(connector)
	defer func() { check.OK(t, db.Close()) }()

	runtime.LockOSThread() // as in init, while another goroutine closes the rows
	rows, err := db.Query("values (1), (2)")
	runtime.UnlockOSThread()
	check.OK(t, err)
	check.Equal(t, len(seen), 0)
	check.OK(t, check.Go(rows.Close)())
	check.Code(t, check.Err(db.Query("select 1/0")), "22012")
	tx := begin(t, db)
	exec(t, tx, "select")
	check.OK(t, tx.Commit())
	check.Equal(t, seen, []string{"values (1), (2): SELECT 2 false", "select 1/0:  true", "BEGIN: BEGIN false", "select: SELECT 1 false", "COMMIT: COMMIT false"})
	check.Says(t, check.Err(db.Query("skip")), "without calling run")
	check.Panics(t, "observer", func() { _, _ = db.Query("panic") })
}
