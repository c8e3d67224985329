package compat

import (
	"database/sql"
	"testing"
	"testing/fstest"

	"github.com/golang-migrate/migrate/v4"
	"github.com/golang-migrate/migrate/v4/database/postgres"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/pgtest"
)

func files(texts map[string]string) fstest.MapFS {
	folder := fstest.MapFS{}
	for name, text := range texts {
		folder[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return folder
}

var gooseFiles = map[string]string{
	"1_items.sql": `-- +goose Up
create schema shop;
create table shop.items (n int);
-- +goose StatementBegin
create function shop.twice(n int) returns int language plpgsql as $$ begin return 2 * n; end $$;
-- +goose StatementEnd
-- +goose Down
drop schema shop cascade;
`,
	"2_index.sql": `-- +goose NO TRANSACTION
-- +goose Up
set search_path = shop, public;
create index concurrently items_n on items (n);
insert into items values (twice(2));
reset search_path;
-- +goose Down
drop index concurrently shop.items_n;
`,
}

func TestGooseProvider(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sql.DB) {
		folder := files(gooseFiles)
		folder["3_own.sql"] = &fstest.MapFile{Data: []byte("-- +goose NO TRANSACTION\n-- +goose Up\nbegin;\ninsert into shop.items values (1);\ncommit;\n")}
		folder["4_bad.sql"] = &fstest.MapFile{Data: []byte("-- +goose Up\ninsert into shop.items values (100);\nselect 1/0;\n")}
		locker, err := lock.NewPostgresSessionLocker()
		check.OK(t, err)
		provider, err := goose.NewProvider(goose.DialectPostgres, db, folder, goose.WithSessionLocker(locker))
		check.OK(t, err)
		check.Code(t, check.Err(provider.Up(t.Context())), "22012")
		version, err := provider.GetDBVersion(t.Context())
		check.OK(t, err)
		check.Equal(t, version, 3)
		check.Equal(t, one[int](t, db, "select sum(n) from shop.items"), 5)
		check.OK(t, check.Err(provider.DownTo(t.Context(), 0)))
		check.Equal(t, one[bool](t, db, "select to_regnamespace('shop') is null"), true)
	})
}

// goose.Up holds no sql.Conn, and counts on a setting outliving its statement.
func TestGooseUp(t *testing.T) {
	db := open(t, "pglean", pgtest.URL(t))
	goose.SetLogger(goose.NopLogger())
	goose.SetBaseFS(files(gooseFiles))
	check.OK(t, goose.SetDialect("postgres"))
	check.OK(t, goose.Up(db, "."))
	check.Equal(t, one[int](t, db, "select sum(n) from shop.items"), 4)
}

func TestGolangMigrate(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sql.DB) {
		source, err := iofs.New(files(map[string]string{
			"1_items.up.sql":   "BEGIN;\r\ncreate table items (n int);\r\ninsert into items values (1);\r\nCOMMIT;\r\n",
			"1_items.down.sql": "drop table items;",
			"2_index.up.sql":   "create index concurrently items_n on items (n);\n",
			"2_index.down.sql": "-- nothing\n",
			"3_bad.up.sql":     "insert into items values (2);\nselec;",
		}), ".")
		check.OK(t, err)
		target, err := postgres.WithInstance(db, &postgres.Config{})
		check.OK(t, err)
		m, err := migrate.NewWithInstance("iofs", source, "postgres", target)
		check.OK(t, err)
		check.Says(t, m.Up(), "42601", "line 2")
		version, dirty, err := m.Version()
		check.OK(t, err)
		check.Equal(t, []any{version, dirty}, []any{uint(3), true})
		check.Equal(t, one[int](t, db, "select sum(n) from items"), 1)
		check.OK(t, m.Force(2))
		check.OK(t, m.Down())
		check.Equal(t, one[bool](t, db, "select to_regclass('items') is null"), true)
		check.OK(t, target.Close())
	})
}
