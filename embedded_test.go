package pglean_test

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

type User struct {
	ID        int64
	Name      string `db:"full_name"`
	Nick      *string
	Score     sql.Null[float64]
	Roles     []string
	CreatedAt time.Time
}

const usersTable = "create table users (id int8 primary key, full_name text, nick text, score float8, roles text[], created_at timestamptz)"

// TestFrontDoor runs every query function on every kind of Querier.
func TestFrontDoor(t *testing.T) {
	url, ctx := pgtest.URL(t), t.Context()
	db := check.Pool(t, url)
	check.Exec(t, db, usersTable)
	created := time.Date(2020, 2, 29, 12, 0, 0, 1000, time.UTC)
	users := []User{
		{1, "Ada", new("ada"), sql.Null[float64]{V: 1.5, Valid: true}, []string{"admin"}, created},
		{2, "Bo", nil, sql.Null[float64]{}, []string{}, created},
	}
	exercise := func(q pglean.Querier) {
		n, err := pglean.CopyFrom(ctx, q, "public.users", slices.Values(users))
		check.OK(t, err)
		check.Equal(t, n, 2)

		check.Yields(t, q, users[0], "select * from users where id = $1", 1)
		check.Is(t, check.Err(pglean.One[User](ctx, q, "select * from users where id = 0")), pglean.ErrNoRows, sql.ErrNoRows)
		check.Is(t, check.Err(pglean.One[User](ctx, q, "select * from users")), pglean.ErrTooManyRows)
		check.Says(t, check.Err(pglean.All[User](ctx, q, "select *, 1 as extra from users where false")), "User", "extra")

		all, err := pglean.All[User](ctx, q, "select * from users where id = any($1) order by id", []int64{1, 2})
		check.OK(t, err)
		check.Equal(t, all, users)
		all, err = pglean.All[User](ctx, q, "select * from users where false")
		check.OK(t, err)
		check.Equal(t, all, []User{})

		check.OK(t, pglean.Each(ctx, q, func(u User) error { all = append(all, u); return nil }, "select * from users order by id"))
		for u, err := range pglean.Rows[User](ctx, q, "select * from users order by id") {
			check.OK(t, err)
			all = append(all, u)
		}
		check.Equal(t, all, slices.Concat(users, users))

		tag, err := q.Exec(ctx, "delete from users where id > $1", 0)
		check.OK(t, err)
		check.Equal(t, tag.RowsAffected(), 2)
	}

	registry := pglean.NewRegistry(pglean.RegistryConfig{MaxConns: 1})
	defer func() { check.OK(t, registry.Close()) }()
	exercise(db)
	exercise(check.Conn(t, url))
	exercise(registry.Tenant(url))
	exercise(check.Pool(t, url+"&statement_cache=0"))
	check.OK(t, db.Tx(ctx, func(tx *pglean.Tx) error { exercise(tx); return nil }))
	check.OK(t, db.Use(ctx, func(c *pglean.Conn) error { exercise(c); return nil }))
}

func TestRowsEndsWithItsError(t *testing.T) {
	var got []int
	var last error
	for n, err := range pglean.Rows[int](t.Context(), check.Conn(t, pgtest.URL(t)), "select 6 / n from generate_series(2, 0, -1) n") {
		got, last = append(got, n), err
	}
	check.Equal(t, got, []int{3, 6, 0})
	check.Code(t, last, "22012")
}

func TestUnixSocket(t *testing.T) {
	db := check.Pool(t, pgtest.New(t, pgtest.Options{UnixSocket: true}).URL()+"&pool_size=1")
	check.Is(t, check.Err(db.Exec(check.Within(t, 50*time.Millisecond), "select pg_sleep(600)")), context.DeadlineExceeded)
	check.Yields(t, db, true, "select inet_server_addr() is null")
}

func TestErrorFields(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t))
	check.Exec(t, c, usersTable+"; insert into users values (1)")
	e, _ := errors.AsType[*pglean.Error](check.Err(c.Exec(t.Context(), "insert into users values ($1)", 1)))
	check.Equal(t, []string{e.Severity, e.Code, e.SchemaName, e.TableName, e.ConstraintName, e.Detail},
		[]string{"ERROR", "23505", "public", "users", "users_pkey", "Key (id)=(1) already exists."})
}

// fakeUsers is a Querier that answers every query with the same rows.
type fakeUsers struct {
	pglean.Querier
	rows []User
}

func (f fakeUsers) Query(_ context.Context, rows pglean.Receiver, _ string, _ ...any) (pglean.Tag, error) {
	return pglean.Supply(rows, f.rows...)
}

func TestFakeQuerier(t *testing.T) {
	ctx, two := t.Context(), fakeUsers{rows: []User{{ID: 1}, {ID: 2}}}
	check.Yields(t, fakeUsers{rows: two.rows[:1]}, User{ID: 1}, "")
	check.Is(t, check.Err(pglean.One[User](ctx, fakeUsers{}, "")), pglean.ErrNoRows)
	check.Is(t, check.Err(pglean.One[User](ctx, two, "")), pglean.ErrTooManyRows)
	check.Says(t, check.Err(pglean.One[int](ctx, two, "")), "Supply")
	all, err := pglean.All[User](ctx, two, "")
	check.OK(t, err)
	check.OK(t, pglean.Each(ctx, two, func(u User) error { all = append(all, u); return nil }, ""))
	check.Equal(t, all, slices.Concat(two.rows, two.rows))
}

func TestAllKeepsNoMoreThanItNeeds(t *testing.T) {
	c := check.Conn(t, pgtest.URL(t))
	for _, n := range []int{50_000, 50_000, 300, 0, 7} {
		got, err := pglean.All[int](t.Context(), c, "select generate_series(1, $1::int)", n)
		check.OK(t, err)
		if len(got) != n || n > 0 && got[n-1] != n || cap(got) > 4*n+16 {
			t.Fatalf("%d rows gave length %d and capacity %d", n, len(got), cap(got))
		}
	}
}
