package main

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pglean/pglean"
)

// These operations are shared by several families. Each comes as a pair, for any
// of a driver's pool, connection and transaction.

type pgxQuerier interface {
	Exec(context.Context, string, ...any) (pgconn.CommandTag, error)
	QueryRow(context.Context, string, ...any) pgx.Row
	SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
}

func leanRead[Q pglean.Querier](c *caller, q Q) error {
	return leanReadBy(c.ctx, q, selectAccount, c.someID())
}

func pgxRead[Q pgxQuerier](c *caller, q Q) error {
	return pgxReadBy(c.ctx, q, selectAccount, c.someID())
}

func leanReadBy(ctx context.Context, q pglean.Querier, sql string, id int64) error {
	a, err := pglean.One[account](ctx, q, sql, id)
	if err != nil {
		return err
	}
	return a.check(id)
}

func pgxReadBy(ctx context.Context, q pgxQuerier, sql string, id int64) error {
	var a account
	if err := a.scan(q.QueryRow(ctx, sql, id)); err != nil {
		return err
	}
	return a.check(id)
}

func (a *account) scan(row pgx.Row) error {
	return row.Scan(&a.ID, &a.Name, &a.Email, &a.Age, &a.Balance, &a.Active, &a.Created, &a.Token)
}

func leanWrite[Q pglean.Querier](c *caller, q Q) error {
	tag, err := q.Exec(c.ctx, bumpCounter, c.someID())
	return c.wroteRows(tag.RowsAffected(), 1, err)
}

func pgxWrite[Q pgxQuerier](c *caller, q Q) error {
	tag, err := q.Exec(c.ctx, bumpCounter, c.someID())
	return c.wroteRows(tag.RowsAffected(), 1, err)
}

func (c *caller) wroteRows(got, want int64, err error) error {
	if err != nil {
		return err
	}
	c.wrote += got
	return equal(got, want)
}

// leanBatch reads the accounts from 1 to size in one batch.
func leanBatch(c *caller, q pglean.Querier, size int) error {
	var batch pglean.Batch
	rows := make([]account, size)
	for i := range rows {
		pglean.QueueOne(&batch, &rows[i], selectAccount, int64(i+1))
	}
	if err := batch.Run(c.ctx, q); err != nil {
		return err
	}
	return checkRows(c, rows, size, (*account).check)
}

func pgxBatch(c *caller, q pgxQuerier, size int) error {
	var batch pgx.Batch
	rows := make([]account, size)
	for i := range rows {
		batch.Queue(selectAccount, int64(i+1)).QueryRow(rows[i].scan)
	}
	if err := q.SendBatch(c.ctx, &batch).Close(); err != nil {
		return err
	}
	return checkRows(c, rows, size, (*account).check)
}
