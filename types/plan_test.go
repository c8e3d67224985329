package types_test

import (
	"database/sql"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/pglean/pglean/types"
)

type (
	user struct {
		ID   int
		Name string
	}
	order struct {
		ID   int
		Note *string
	}
	employee struct {
		Name string
		Boss *employee
	}
)

// address is kept in one column of some tables and in two of others.
type address struct{ City, Street string }

func (a *address) Scan(src any) error {
	a.City = fmt.Sprint("scanned ", src)
	return nil
}

func scans[T any](t *testing.T, want T, list string, values ...any) {
	t.Helper()
	got, err := scanText[T](list, values...)
	if err != nil {
		t.Errorf("%s: %v", list, err)
	}
	same(t, list, want, got)
}

// refuses checks that there is no plan, so that the error needs no row.
func refuses[T any](t *testing.T, list string, words ...string) {
	t.Helper()
	_, err := types.PlanFor[T](types.NewColumns(columns(list), false))
	fails(t, err, words...)
}

func TestStructs(t *testing.T) {
	type tagged struct {
		UserID  int
		Title   string `db:"heading"`
		Nick    string `db:",nullzero"`
		Extra   int    `db:",optional"`
		Skipped int    `db:"-"`
		private int
	}
	scans(t, tagged{UserID: 1, Title: "a", private: 0}, "heading text, user_id int4, NICK text", "a", "1", nil)
	scans(t, &user{1, "a"}, "name text, id int4", "a", "1")

	type both struct {
		user
		*order
	}
	scans(t, both{user{1, "a"}, &order{ID: 2}}, "user.id int4, name text, order_id int4, note text", "1", "a", "2", nil)
	scans(t, both{user: user{1, "a"}}, "user.id int4, name text, order_id int4, note text", "1", "a", nil, nil)
	_, err := scanText[both]("user.id int4, name text, order_id int4, note text", "1", "a", nil, "b")
	fails(t, err, `column "order_id"`, "order.ID", "NULL")

	type post struct {
		ID       int
		AuthorID int
		Author   user
	}
	scans(t, post{1, 2, user{3, "a"}}, "id int4, author_id int4, author.id int4, name text", "1", "2", "3", "a")
	scans(t, struct{ Author user }{user{1, "a"}}, "author json", `{"id": 1, "name": "a"}`)
	scans(t, employee{"a", &employee{Name: "b"}}, "name text, boss_name text", "a", "b")
	scans(t, employee{Name: "a"}, "name text", "a")

	type overriding struct {
		user
		ID string `db:"id"`
	}
	scans(t, overriding{user{Name: "a"}, "x"}, "id text, name text", "x", "a")

	type Status struct{ Status string }
	scans(t, struct{ Status }{Status{"a"}}, "status text", "a")
	type User user
	scans(t, struct{ User }{User{1, "a"}}, "user record", "(1,a)")
	scans(t, address{"a", "b"}, "city text, street text", "a", "b")
	scans(t, address{City: "scanned a"}, "city text", "a")

	refuses[both](t, "id int4, name text, note text", `column "id"`, "user.ID", "order.ID", "both")
	refuses[both](t, "id int4, name text, id int4, note text", `"order.id"`)
	refuses[user](t, "id int4, name text, age int4", `column "age"`, "user")
	refuses[user](t, "id int4", "field Name", "user", `"id"`)
	refuses[user](t, "id int4, name text, ID int4", `"id" and "ID"`)
	refuses[user](t, "id date, name text", `column "id"`, "field ID", "user", "date into int")
	refuses[tagged](t, "title text, user_id int4, nick text", `column "title"`)
	refuses[post](t, "id int4, author_id int4, name text", "Author.ID")
	refuses[post](t, "id int4, author_id int4, author json, name text", `"author" and "name"`)
	refuses[int](t, "a int4, b int4", "2 columns")
}

func TestSingleValuesAndDynamicRows(t *testing.T) {
	scans(t, utc(2001, 2, 3, 0, 0, 0, 0), "day date", "2001-02-03")
	scans(t, (*time.Time)(nil), "day date", nil)
	scans(t, sql.NullString{String: "a", Valid: true}, "string text", "a")
	scans(t, types.Point{X: 1, Y: 2}, "p point", "(1,2)")
	scans(t, user{1, "a"}, "doc json", `{"ID": 1, "Name": "a"}`)
	scans(t, (*user)(nil), "doc json", nil)
	scans(t, user{1, "a"}, "row record", "(1,a)")
	scans(t, map[string]any{"a": int64(1), "b": nil}, "a int4, b text", "1", nil)
	scans(t, []any{int64(1), "1.50"}, "a int4, a numeric", "1", "1.50")
	scans(t, map[string]any{"a": true}, "doc json", `{"a": true}`)
	scans(t, types.RowMap{"doc": map[string]any{"a": true}}, "doc json", `{"a": true}`)
	scans(t, []any{"a"}, "list text[]", "{a}")
	scans(t, types.RowSlice{[]any{"a"}}, "list text[]", "{a}")
	refuses[map[string]any](t, "a int4, a int4", `named "a"`)
}

func TestFormats(t *testing.T) {
	c := types.NewColumns(columns("id interval, name interval"), false)
	mixed, err := types.PlanFor[struct {
		ID   time.Duration
		Name string
	}](c)
	must(t, err)
	same(t, "mixed", []types.Format{types.Binary, types.Text}, mixed.Formats())
	alike, err := types.PlanFor[[]any](c)
	must(t, err)
	same(t, "alike", []types.Format{types.Binary}, alike.Formats())

	list := columns("a interval")
	list[0].Format = types.Binary
	_, err = types.PlanFor[string](types.NewColumns(list, true))
	fails(t, err, "text format")
}

func TestScanOwnsItsMemory(t *testing.T) {
	type row struct {
		A, B string
		C    *string
		D    []byte
	}
	c := types.NewColumns(columns("a text, b text, c text, d text"), false)
	plan, err := types.PlanFor[row](c)
	must(t, err)
	var v row
	long := strings.Repeat("x", 300)
	src := dataRow("a", long, "c", "d")
	must(t, plan.Scan(src, &v))
	first := v
	clear(src)
	must(t, plan.Scan(dataRow("1", "2", "3", "4"), &v))
	same(t, "first row", row{"a", long, new("c"), []byte("d")}, first)

	src = dataRow("first", "second", nil, nil)
	same(t, "allocations", 1.0, testing.AllocsPerRun(20, func() {
		plan, _ := types.PlanFor[row](c)
		must(t, plan.Scan(src, &v))
	}))
	for n := range src {
		fails(t, plan.Scan(src[:n], &v), "pglean: ")
	}
	fails(t, plan.Scan(append(src, 0), &v), "malformed")
}

// More Go types than the caches keep must all still decode.
func TestManyGoTypes(t *testing.T) {
	for n := range 300 {
		dst := reflect.New(reflect.ArrayOf(n+1, reflect.TypeFor[int]()))
		must(t, types.Decode(pg("int4[]"), types.Text, fmt.Appendf(nil, "{%s%d}", strings.Repeat("0,", n), n), dst.Interface()))
		same(t, "last element", int64(n), dst.Elem().Index(n).Int())
	}
}

func TestCatalogRefusesLies(t *testing.T) {
	domain := func(oid, base string) [][]string {
		return [][]string{{oid, "d", "d", ",", "domain_in", "1", "1", "0", base, "", "", ""}}
	}
	for name, answer := range map[string]func(oid string) [][]string{
		"cycle":     func(oid string) [][]string { return domain(oid, oid) },
		"not asked": func(string) [][]string { return domain("99", "23") },
		"short row": func(oid string) [][]string { return [][]string{{oid}} },
		"endless": func(oid string) [][]string {
			var n int
			_, _ = fmt.Sscan(oid, &n)
			return domain(oid, fmt.Sprint(n+1))
		},
	} {
		_, err := new(types.Catalog).Resolve([]uint32{20000}, func(_, arg string) ([][]string, error) {
			return answer(strings.Trim(arg, "{}")), nil
		})
		if err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}
