package main

import (
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pglean/pglean"
)

// designCases are the headline figures.
func designCases() []benchCase {
	reads := onPools(leanRead, pgxRead)
	update := onPools(
		func(c *caller, db *pglean.Pool) error {
			return db.Tx(c.ctx, func(tx *pglean.Tx) error { return leanWrite(c, tx) })
		},
		func(c *caller, db *pgxpool.Pool) error {
			return pgx.BeginFunc(c.ctx, db, func(tx pgx.Tx) error { return pgxWrite(c, tx) })
		})
	return []benchCase{
		{name: "design/read-128-callers", headline: "Point reads, 128 callers", callers: 128, contenders: reads},
		{name: "design/read-128-callers-1ms", headline: "Point reads, 128 callers, 1 ms away", callers: 128, roundTrip: time.Millisecond, contenders: reads},
		{name: "design/read-32-callers", headline: "Point reads, 32 callers", callers: 32, contenders: reads},
		{name: "design/read-8-callers", headline: "Point reads, 8 callers", callers: 8, contenders: reads},
		{name: "design/read-1-caller", headline: "Point reads, 1 caller", contenders: reads},
		{
			name: "design/10000-structs", headline: "10,000 rows into structs",
			contenders: readAll(selectAccounts, accountCount, pgx.RowToStructByName[account], (*account).check),
		},
		{
			name: "design/copy-50000", headline: "COPY of 50,000 structs", contenders: copyAccounts(50_000),
			schema: "create table copies (like accounts)", reset: "truncate copies",
			audit: "select count(*) from copies c join accounts a using (id) where row(c.*) = row(a.*)",
		},
		{
			name: "design/batch-100", headline: "A batch of 100 reads",
			contenders: onPools(
				func(c *caller, db *pglean.Pool) error { return leanBatch(c, db, 100) },
				func(c *caller, db *pgxpool.Pool) error { return pgxBatch(c, db, 100) }),
		},
		{name: "design/transaction-1ms", headline: "A transaction, 1 ms away", roundTrip: time.Millisecond, schema: counterSchema, audit: sumCounters, contenders: update},
		{name: "design/transaction", headline: "A transaction", schema: counterSchema, audit: sumCounters, contenders: update},
		{
			name: "design/borrow", headline: "Borrow and return", stride: 256,
			contenders: onPools(
				func(c *caller, db *pglean.Pool) error {
					return db.Use(c.ctx, func(conn *pglean.Conn) error { return equal(conn != nil, true) })
				},
				func(c *caller, db *pgxpool.Pool) error {
					return db.AcquireFunc(c.ctx, func(conn *pgxpool.Conn) error { return equal(conn != nil, true) })
				}),
		},
	}
}

func copyAccounts(count int) []contender {
	var rows []account
	pair := onPools(
		func(c *caller, db *pglean.Pool) error {
			n, err := pglean.CopyFrom(c.ctx, db, "copies", slices.Values(rows))
			return c.wroteRows(n, int64(count), err)
		},
		func(c *caller, db *pgxpool.Pool) error {
			var values []any
			n, err := db.CopyFrom(c.ctx, pgx.Identifier{"copies"}, accountColumns, pgx.CopyFromSlice(count, func(i int) ([]any, error) {
				a := &rows[i]
				values = append(values[:0], a.ID, a.Name, a.Email, a.Age, a.Balance, a.Active, a.Created, a.Token)
				return values, nil
			}))
			return c.wroteRows(n, int64(count), err)
		})
	return withInput(pair, &rows, count, func(i int) account { return newAccount(int64(i%accountCount + 1)) })
}
