package compat

import (
	"context"
	"database/sql"
	"errors"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
	"github.com/shopspring/decimal"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/pglean/pglean/internal/check"
)

var noon = time.Date(2024, 2, 29, 12, 0, 0, 123456000, time.UTC)

func TestSqlx(t *testing.T) {
	type order struct {
		ID     uuid.UUID
		Price  decimal.Decimal
		Note   sql.NullString
		Placed time.Time
	}
	sqlx.BindDriver("pglean", sqlx.DOLLAR)
	eachDB(t, func(t *testing.T, plain *sql.DB) {
		db := sqlx.NewDb(plain, "pglean")
		db.MustExec("create table orders (id uuid primary key, price numeric, note text, placed timestamptz)")
		orders := []order{
			{uuid.New(), decimal.RequireFromString("0.10"), sql.NullString{}, noon},
			{uuid.New(), decimal.RequireFromString("12345678901234567890.123456789"), sql.NullString{String: "it's", Valid: true}, noon},
		}
		tx := db.MustBegin()
		check.OK(t, check.Err(tx.NamedExec("insert into orders (id, price, note, placed) values (:id, :price, :note, :placed)", orders)))
		check.OK(t, tx.Commit())

		query, args, err := sqlx.In("select * from orders where id in (?) order by price", []uuid.UUID{orders[0].ID, orders[1].ID})
		check.OK(t, err)
		var got []order
		check.OK(t, db.Select(&got, db.Rebind(query), args...))
		check.Equal(t, got, orders)

		byID, err := db.PrepareNamed("select * from orders where id = :id")
		check.OK(t, err)
		check.OK(t, byID.Get(&got[0], orders[1]))
		check.Equal(t, got[0], orders[1])

		row := map[string]any{}
		check.OK(t, db.QueryRowx("select price, note from orders order by price").MapScan(row))
		check.Equal(t, row, map[string]any{"price": "0.1", "note": nil})
	})
}

// sqlc wraps every slice in pq.Array, in both directions.
func TestArraysAsSqlcWritesThem(t *testing.T) {
	type post struct {
		Tags   []string
		Scores []int32
		Refs   []uuid.UUID
		Blobs  [][]byte
		Prices []decimal.Decimal
	}
	eachDB(t, func(t *testing.T, db *sql.DB) {
		exec(t, db, "create table posts (tags text[], scores int[], refs uuid[], blobs bytea[], prices numeric[])")
		for _, in := range []post{
			{[]string{`a "b"`, "", "NULL", `\,{}`}, []int32{-1, 2}, []uuid.UUID{uuid.New()}, [][]byte{{0, '\\'}}, []decimal.Decimal{decimal.New(15, -1)}},
			{[]string{}, []int32{}, []uuid.UUID{}, [][]byte{}, []decimal.Decimal{}},
			{},
		} {
			var out post
			check.OK(t, db.QueryRow("insert into posts values ($1, $2, $3, $4, $5) returning *",
				pq.Array(in.Tags), pq.Array(in.Scores), pq.Array(in.Refs), pq.Array(in.Blobs), pq.Array(in.Prices),
			).Scan(pq.Array(&out.Tags), pq.Array(&out.Scores), pq.Array(&out.Refs), pq.Array(&out.Blobs), pq.Array(&out.Prices)))
			check.Equal(t, out, in)
		}
	})
}

func TestNullableUUIDAndDecimal(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sql.DB) {
		for _, id := range []uuid.NullUUID{{}, {UUID: uuid.New(), Valid: true}} {
			check.Equal(t, one[uuid.NullUUID](t, db, "select $1::uuid", id), id)
		}
		for _, price := range []decimal.NullDecimal{{}, decimal.NewNullDecimal(decimal.New(-1, -30))} {
			check.Equal(t, one[decimal.NullDecimal](t, db, "select $1::numeric", price), price)
		}
		check.Equal(t, one[string](t, db, "select $1::numeric[]", []decimal.Decimal{decimal.New(15, -1)}), "{1.5}")
	})
}

func TestBun(t *testing.T) {
	type story struct {
		ID      int64 `bun:",pk,autoincrement"`
		Title   string
		Tags    []string       `bun:",array"`
		Extra   map[string]any `bun:"type:jsonb"`
		Cover   []byte
		Written time.Time
	}
	eachDB(t, func(t *testing.T, plain *sql.DB) {
		ctx, db := t.Context(), bun.NewDB(plain, pgdialect.New())
		check.OK(t, check.Err(db.NewCreateTable().Model((*story)(nil)).Exec(ctx)))
		stories := []story{
			{Title: "one; 'two'", Tags: []string{"a", "b c"}, Extra: map[string]any{"n": 1.0}, Cover: []byte{0, 1}, Written: noon},
			{Title: "three", Written: noon},
		}
		check.OK(t, check.Err(db.NewInsert().Model(&stories).Exec(ctx)))
		check.Equal(t, stories[1].ID, 2)

		undo := errors.New("undo")
		check.Is(t, db.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
			return errors.Join(check.Err(tx.NewDelete().Model(&stories[0]).WherePK().Exec(ctx)), undo)
		}), undo)
		for range 3 {
			var got []story
			count, err := db.NewSelect().Model(&got).Order("id").Limit(5).ScanAndCount(ctx)
			check.OK(t, err)
			check.Equal(t, count, 2)
			check.Equal(t, got, stories)
		}
	})
}
