package main

import (
	"cmp"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pglean/pglean"
)

// The tables are those of "pgbench -i -s 8", but that a balance starts as its
// account's number, which lets a read be checked.
const (
	branches      = 8
	pgbenchSchema = `
create table pgbench_branches (bid int primary key, bbalance int, filler char(88));
create table pgbench_tellers (tid int primary key, bid int, tbalance int, filler char(84));
create table pgbench_accounts (aid int, bid int, abalance int, filler char(84));
create table pgbench_history (tid int, bid int, aid int, delta int, mtime timestamp, filler char(22));
insert into pgbench_branches select i, 0 from generate_series(1, 8) i;
insert into pgbench_tellers select i, (i - 1) / 10 + 1, 0 from generate_series(1, 80) i;
insert into pgbench_accounts select i, (i - 1) / 100000 + 1, i, '' from generate_series(1, 800000) i;
alter table pgbench_accounts add primary key (aid)`

	selectBalance = "select abalance from pgbench_accounts where aid = $1"
	// countTransfers is -1 unless the history explains the balances.
	countTransfers = `select case when coalesce(sum(delta), 0) = all (values
		((select sum(bbalance) from pgbench_branches)), ((select sum(tbalance) from pgbench_tellers)),
		((select sum(abalance - aid) from pgbench_accounts))) then count(*) else -1 end from pgbench_history`
)

// pgbenchCases are pgbench's own workloads, with pgbench as the reference in C.
// It has a connection for each caller, so it sits out when callers are many.
func pgbenchCases() []benchCase {
	selects := onPools(
		func(c *caller, db *pglean.Pool) error {
			aid := c.upTo(branches * 100_000)
			balance, err := pglean.One[int32](c.ctx, db, selectBalance, aid)
			return cmp.Or(err, equal(balance, aid))
		},
		func(c *caller, db *pgxpool.Pool) error {
			aid, balance := c.upTo(branches*100_000), int32(0)
			err := db.QueryRow(c.ctx, selectBalance, aid).Scan(&balance)
			return cmp.Or(err, equal(balance, aid))
		})
	transfers := onPools(
		func(c *caller, db *pglean.Pool) error {
			return db.Tx(c.ctx, func(tx *pglean.Tx) error {
				return transfer(c, func(sql string, args ...any) (int64, error) {
					tag, err := tx.Exec(c.ctx, sql, args...)
					return tag.RowsAffected(), err
				}, func(aid int32) (int32, error) { return pglean.One[int32](c.ctx, tx, selectBalance, aid) })
			})
		},
		func(c *caller, db *pgxpool.Pool) error {
			return pgx.BeginFunc(c.ctx, db, func(tx pgx.Tx) error {
				return transfer(c, func(sql string, args ...any) (int64, error) {
					tag, err := tx.Exec(c.ctx, sql, args...)
					return tag.RowsAffected(), err
				}, func(aid int32) (balance int32, err error) {
					err = tx.QueryRow(c.ctx, selectBalance, aid).Scan(&balance)
					return balance, err
				})
			})
		})
	return []benchCase{
		{name: "pgbench/select-only", callers: poolSize, schema: pgbenchSchema, contenders: append(selects[:2:2], pgbench("select-only"))},
		{name: "pgbench/select-only-128-callers", callers: 128, schema: pgbenchSchema, contenders: selects},
		{
			name: "pgbench/tpcb-like", callers: poolSize, schema: pgbenchSchema, audit: countTransfers,
			reset: "vacuum pgbench_branches, pgbench_tellers", contenders: append(transfers, pgbench("tpcb-like")),
		},
	}
}

func (c *caller) upTo(n int32) int32 { return 1 + c.random.Int32N(n) }

// transfer is the body of the TPC-B-like transaction, a statement at a time.
func transfer(c *caller, exec func(string, ...any) (int64, error), balance func(aid int32) (int32, error)) error {
	aid, tid, bid, delta := c.upTo(branches*100_000), c.upTo(branches*10), c.upTo(branches), c.upTo(10_001)-5001
	if _, err := exec("update pgbench_accounts set abalance = abalance + $1 where aid = $2", delta, aid); err != nil {
		return err
	}
	if _, err := balance(aid); err != nil {
		return err
	}
	if _, err := exec("update pgbench_tellers set tbalance = tbalance + $1 where tid = $2", delta, tid); err != nil {
		return err
	}
	if _, err := exec("update pgbench_branches set bbalance = bbalance + $1 where bid = $2", delta, bid); err != nil {
		return err
	}
	n, err := exec("insert into pgbench_history (tid, bid, aid, delta, mtime) values ($1, $2, $3, $4, current_timestamp)", tid, bid, aid, delta)
	return c.wroteRows(n, 1, err)
}
