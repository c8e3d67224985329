package main

import (
	"bytes"
	"cmp"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pglean/pglean"
)

// copyCases move the accounts as CSV. The server parses and prints it, so they
// show only what a driver adds.
func copyCases() []benchCase {
	const in, out = "copy copies from stdin (format csv)", "copy accounts to stdout (format csv)"
	var csv bytes.Buffer
	load := func(c *caller, db *pglean.Pool) error {
		if csv.Len() > 0 {
			return nil
		}
		_, err := pglean.CopyOut(c.ctx, db, &csv, out)
		return err
	}
	return []benchCase{
		{
			name: "copy/csv-in", schema: "create table copies (like accounts)", reset: "truncate copies", audit: "select count(*) from copies",
			contenders: onPools(
				func(c *caller, db *pglean.Pool) error {
					if err := load(c, db); err != nil { // in the round that warms up
						return err
					}
					n, err := pglean.CopyIn(c.ctx, db, bytes.NewReader(csv.Bytes()), in)
					return c.wroteRows(n, accountCount, err)
				},
				func(c *caller, db *pgxpool.Pool) error {
					return db.AcquireFunc(c.ctx, func(conn *pgxpool.Conn) error {
						tag, err := conn.Conn().PgConn().CopyFrom(c.ctx, bytes.NewReader(csv.Bytes()), in)
						return c.wroteRows(tag.RowsAffected(), accountCount, err)
					})
				}),
		},
		{
			name: "copy/csv-out",
			contenders: onPools(
				func(c *caller, db *pglean.Pool) error {
					var lines lineCounter
					_, err := pglean.CopyOut(c.ctx, db, &lines, out)
					return cmp.Or(err, equal(lines, accountCount))
				},
				func(c *caller, db *pgxpool.Pool) error {
					return db.AcquireFunc(c.ctx, func(conn *pgxpool.Conn) error {
						var lines lineCounter
						_, err := conn.Conn().PgConn().CopyTo(c.ctx, &lines, out)
						return cmp.Or(err, equal(lines, accountCount))
					})
				}),
		},
	}
}

type lineCounter int

func (n *lineCounter) Write(p []byte) (int, error) {
	*n += lineCounter(bytes.Count(p, []byte("\n")))
	return len(p), nil
}
