package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pglean/pglean"
)

// loadCases vary the traffic that a pool gets.
func loadCases() []benchCase {
	writes := func(settings string) []contender {
		return []contender{using("pglean", leanPool(settings), leanWrite), using("pgx", pgxPool(nil), pgxWrite)}
	}
	return []benchCase{
		{name: "load/mix", callers: 128, schema: counterSchema, audit: sumCounters, contenders: mix()},
		{name: "load/mix-1ms", callers: 128, roundTrip: time.Millisecond, schema: counterSchema, audit: sumCounters, contenders: mix()},
		{name: "load/write", callers: 32, schema: counterSchema, audit: sumCounters, contenders: writes("")},
		{name: "load/write-no-reset", callers: 32, schema: counterSchema, audit: sumCounters, contenders: writes("&pool_reset=false")},
		{name: "load/write-1-caller", schema: counterSchema, audit: sumCounters, contenders: writes("")},
		{name: "load/overloaded-server", callers: 128, contenders: overload()},
		{name: "load/read-1000-callers", callers: 1000, contenders: onPools(leanRead, pgxRead)},
		{name: "load/10000-statements", callers: 8, contenders: distinctStatements(10_000)},
		{name: "load/background-context", contenders: eachDriver(readWithoutCancel)},
		{name: "load/fresh-deadline", contenders: eachDriver(readWithDeadline)},
		{name: "load/fresh-deadline-128-callers", callers: 128, contenders: eachDriver(readWithDeadline)},
		{name: "load/expiring-deadlines", callers: 8, contenders: eachDriver(readAfterExpiries)},
	}
}

// A reader runs a statement that returns the account with the given id.
type reader func(ctx context.Context, sql string, id int64) error

func leanReader(settings string) func(*site) (reader, error) {
	return func(s *site) (reader, error) {
		db, err := leanPool(settings)(s)
		return func(ctx context.Context, sql string, id int64) error { return leanReadBy(ctx, db, sql, id) }, err
	}
}

func pgxReader(s *site) (reader, error) {
	db, err := pgxPool(nil)(s)
	return func(ctx context.Context, sql string, id int64) error { return pgxReadBy(ctx, db, sql, id) }, err
}

// eachDriver runs one operation on both drivers' pools.
func eachDriver(op func(*caller, reader) error) []contender {
	return []contender{using("pglean", leanReader(""), op), using("pgx", pgxReader, op)}
}

// nthRead returns one of any number of different statements that read an account.
func nthRead(n int) string { return fmt.Sprintf("%s and age > %d", selectAccount, -1-n) }

// busyRead makes the server count to n first. Unlike pg_sleep, that is a pure read.
func busyRead(n int) string {
	return fmt.Sprintf("%s and (select count(*) from generate_series(1, %d)) > 0", selectAccount, n)
}

// mix is 20 different reads, 10% writes, and a slow read once in 2,000 calls.
func mix() []contender {
	var reads []string
	slow := busyRead(100_000)
	choose := func(c *caller) (sql string, write bool) {
		switch n := c.random.IntN(2000); {
		case n == 0:
			return slow, false
		case n <= 200:
			return "", true
		default:
			return reads[n%len(reads)], false
		}
	}
	return withInput(onPools(
		func(c *caller, db *pglean.Pool) error {
			if sql, write := choose(c); !write {
				return leanReadBy(c.ctx, db, sql, c.someID())
			}
			return leanWrite(c, db)
		},
		func(c *caller, db *pgxpool.Pool) error {
			if sql, write := choose(c); !write {
				return pgxReadBy(c.ctx, db, sql, c.someID())
			}
			return pgxWrite(c, db)
		}), &reads, 20, nthRead)
}

// overload keeps the server's CPUs full, where sharing has nothing to gain.
func overload() []contender {
	sql := busyRead(10_000)
	op := func(c *caller, read reader) error { return read(c.ctx, sql, c.someID()) }
	return append(eachDriver(op), using("pglean unshared", leanReader("&pool_share_reads=false"), op))
}

func distinctStatements(count int) []contender {
	var reads []string
	return withInput(eachDriver(func(c *caller, read reader) error {
		return read(c.ctx, reads[c.random.IntN(count)], c.someID())
	}), &reads, count, nthRead)
}

func readWithoutCancel(c *caller, read reader) error {
	return read(context.Background(), selectAccount, c.someID())
}

func readWithin(c *caller, read reader, sql string, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(c.ctx, timeout)
	defer cancel()
	return read(ctx, sql, c.someID())
}

func readWithDeadline(c *caller, read reader) error {
	return readWithin(c, read, selectAccount, 10*time.Second)
}

// readAfterExpiries is four calls that give up after 2 ms, and one that must work.
func readAfterExpiries(c *caller, read reader) error {
	for range 4 {
		err := readWithin(c, read, selectAccount+" and pg_sleep(0.1) is not null", 2*time.Millisecond)
		// pgx passes on the socket's timeout if the deadline comes while it writes.
		var timeout interface{ Timeout() bool }
		if err != nil && !errors.Is(err, context.DeadlineExceeded) && (!errors.As(err, &timeout) || !timeout.Timeout()) {
			return err
		}
	}
	return readWithDeadline(c, read)
}
