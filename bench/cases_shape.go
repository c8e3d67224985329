package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pglean/pglean"
)

// shapeCases vary the data. Results come from a table, so that the server does
// little but send them.
func shapeCases() []benchCase {
	var wideColumns []string
	for n := range 100 {
		wideColumns = append(wideColumns, fmt.Sprintf("i + %d as c%[1]d", n))
	}
	return []benchCase{
		table("1-column", "i::int8", 10_000, pgx.RowTo[int64], func(n *int64, id int64) error { return equal(*n, id) }),
		table("100-columns", strings.Join(wideColumns, ", "), 1000, pgx.RowToStructByPos[wideRow], (*wideRow).check),
		{name: "shape/10000-rows-scanned-by-hand", contenders: readAll(selectAccounts, accountCount, scanAccount, (*account).check)},
		table("nulls", sparseColumns, 10_000, pgx.RowToStructByPos[sparseRow], (*sparseRow).check),
		table("numeric-to-string", "(i + 0.25)::numeric(20, 4)", 10_000, pgx.RowTo[string], func(s *string, id int64) error {
			return equal(spells(*s, "", id, ".2500"), true)
		}),
		table("numeric-to-float", "(i + 0.25)::numeric(20, 4)", 10_000, pgx.RowTo[float64], func(f *float64, id int64) error {
			return equal(*f, float64(id)+0.25)
		}),
		table("jsonb", "jsonb_build_object('ID', i, 'Name', 'user ' || i) as person", 10_000, scanPerson, (*personRow).check),
		table("arrays", "array(select generate_series(i, i + 99)::int8)", 1000, pgx.RowTo[[]int64], func(list *[]int64, id int64) error {
			return equal(len(*list) == 100 && (*list)[0] == id && (*list)[99] == id+99, true)
		}),
		composites(),
		largeRead("1MB", 1<<20), largeRead("6.4MB", 64<<20/10), largeRead("64MB", 64<<20),
		largeWrite("1MB", 1<<20), largeWrite("6.4MB", 64<<20/10), largeWrite("64MB", 64<<20),
		{name: "shape/100000-rows-streamed", contenders: stream(100_000)},
		{name: "shape/1-million-rows-streamed", contenders: stream(1_000_000)},
	}
}

// readAll collects count rows, whose ids count from 1.
func readAll[T any](sql string, count int, scan pgx.RowToFunc[T], check func(*T, int64) error) []contender {
	return onPools(
		func(c *caller, db *pglean.Pool) error {
			rows, err := pglean.All[T](c.ctx, db, sql)
			if err != nil {
				return err
			}
			return checkRows(c, rows, count, check)
		},
		pgxReadAll(sql, count, scan, check))
}

func pgxReadAll[T any](sql string, count int, scan pgx.RowToFunc[T], check func(*T, int64) error) func(*caller, *pgxpool.Pool) error {
	return func(c *caller, db *pgxpool.Pool) error {
		result, _ := db.Query(c.ctx, sql) // CollectRows returns its error
		rows, err := pgx.CollectRows(result, scan)
		if err != nil {
			return err
		}
		return checkRows(c, rows, count, check)
	}
}

const selectShape = "select * from shape"

// table reads all of a table whose columns are expressions of the row's id, i.
func table[T any](name, columns string, count int, scan pgx.RowToFunc[T], check func(*T, int64) error) benchCase {
	return benchCase{
		name:       "shape/" + name,
		schema:     fmt.Sprintf("create table shape as select %s from generate_series(1, %d) i", columns, count),
		contenders: readAll(selectShape, count, scan, check),
	}
}

func scanAccount(row pgx.CollectableRow) (a account, err error) {
	err = a.scan(row)
	return a, err
}

type wideRow struct {
	C0, C1, C2, C3, C4, C5, C6, C7, C8, C9, C10, C11, C12, C13, C14, C15, C16, C17, C18, C19           int32
	C20, C21, C22, C23, C24, C25, C26, C27, C28, C29, C30, C31, C32, C33, C34, C35, C36, C37, C38, C39 int32
	C40, C41, C42, C43, C44, C45, C46, C47, C48, C49, C50, C51, C52, C53, C54, C55, C56, C57, C58, C59 int32
	C60, C61, C62, C63, C64, C65, C66, C67, C68, C69, C70, C71, C72, C73, C74, C75, C76, C77, C78, C79 int32
	C80, C81, C82, C83, C84, C85, C86, C87, C88, C89, C90, C91, C92, C93, C94, C95, C96, C97, C98, C99 int32
}

func (r *wideRow) check(id int64) error {
	return equal([3]int64{int64(r.C0), int64(r.C50), int64(r.C99)}, [3]int64{id, id + 50, id + 99})
}

type sparseRow struct {
	ID         *int64
	A, B, C, D *int64
	E, F, G, H *string
}

const sparseColumns = `i::int8 as id, null::int8 as a, null::int8 as b, null::int8 as c, null::int8 as d,
	null::text as e, null::text as f, null::text as g, null::text as h`

func (r *sparseRow) check(id int64) error {
	return equal(r.ID != nil && *r.ID == id && *r == sparseRow{ID: r.ID}, true)
}

// A personRow has one column, which is JSON or a composite.
type personRow struct {
	Person struct {
		ID   int64
		Name string
	}
}

func scanPerson(row pgx.CollectableRow) (r personRow, err error) {
	err = row.Scan(&r.Person)
	return r, err
}

func (r *personRow) check(id int64) error {
	return equal(r.Person.ID == id && spells(r.Person.Name, "user ", id, ""), true)
}

// composites has pgx register the type, which pglean looks up by itself.
func composites() benchCase {
	const count = 10_000
	c := table("composites", "(i, 'user ' || i)::person as person", count, scanPerson, (*personRow).check)
	c.schema = "create type person as (id int8, name text);" + c.schema
	c.contenders[1] = using("pgx", pgxPool(func(ctx context.Context, conn *pgx.Conn) error {
		person, err := conn.LoadType(ctx, "person")
		if err == nil {
			conn.TypeMap().RegisterType(person)
		}
		return err
	}), pgxReadAll(selectShape, count, scanPerson, (*personRow).check))
	return c
}

func largeRead(name string, size int) benchCase {
	return benchCase{
		name: "shape/read-" + name,
		schema: fmt.Sprintf(`create unlogged table shape (value bytea); alter table shape alter value set storage external;
			insert into shape values (repeat('x', %d)::bytea)`, size),
		contenders: readAll(selectShape, 1, pgx.RowTo[[]byte], func(value *[]byte, _ int64) error {
			return equal([2]int{len(*value), bytes.Count(*value, []byte("x"))}, [2]int{size, size})
		}),
	}
}

func largeWrite(name string, size int) benchCase {
	const sql = "select length($1::bytea) + get_byte($1, length($1) - 1)"
	var value []byte
	want := size + int(byte(size-1))
	return benchCase{name: "shape/send-" + name, contenders: withInput(onPools(
		func(c *caller, db *pglean.Pool) error {
			got, err := pglean.One[int](c.ctx, db, sql, value)
			return cmp.Or(err, equal(got, want))
		},
		func(c *caller, db *pgxpool.Pool) error {
			var got int
			err := db.QueryRow(c.ctx, sql, value).Scan(&got)
			return cmp.Or(err, equal(got, want))
		}), &value, size, func(i int) byte { return byte(i) })}
}

func stream(count int64) []contender {
	const sql = "select generate_series(1, $1::int8)"
	want := count * (count + 1) / 2
	return onPools(
		func(c *caller, db *pglean.Pool) error {
			var sum int64
			err := pglean.Each(c.ctx, db, func(n int64) error { sum += n; return nil }, sql, count)
			return cmp.Or(err, equal(sum, want))
		},
		func(c *caller, db *pgxpool.Pool) error {
			var n, sum int64
			rows, _ := db.Query(c.ctx, sql, count) // ForEachRow returns its error
			_, err := pgx.ForEachRow(rows, []any{&n}, func() error { sum += n; return nil })
			return cmp.Or(err, equal(sum, want))
		})
}
