package main

import (
	"cmp"
	"context"
	"math/rand/v2"
	"runtime"

	"github.com/jackc/pgx/v5"

	"github.com/pglean/pglean"
)

const memoryCase = "memory/idle-connection"

// fillLeanPool and fillPgxPool open a pool, and run a point read and a large
// result on each of its connections.
func fillLeanPool(s *site, c *caller) error {
	db, err := leanPool("")(s)
	if err != nil {
		return err
	}
	var borrow func(left int) error
	borrow = func(left int) error {
		if left == 0 {
			return nil
		}
		return db.Use(c.ctx, func(conn *pglean.Conn) error {
			rows, err := pglean.All[account](c.ctx, conn, selectAccounts)
			return cmp.Or(err, equal(len(rows), accountCount), leanRead(c, conn), borrow(left-1))
		})
	}
	return borrow(poolSize)
}

func fillPgxPool(s *site, c *caller) error {
	db, err := pgxPool(nil)(s)
	if err != nil {
		return err
	}
	for _, conn := range db.AcquireAllIdle(c.ctx) {
		result, _ := conn.Query(c.ctx, selectAccounts) // CollectRows returns its error
		rows, readErr := pgx.CollectRows(result, scanAccount)
		err = cmp.Or(err, readErr, equal(len(rows), accountCount), pgxRead(c, conn))
		conn.Release()
	}
	return err
}

// idleBytes returns the heap and stacks that a used, idle connection holds, with
// its share of its pool.
func idleBytes(ctx context.Context, l *lab, fill func(*site, *caller) error) (float64, error) {
	const pools = 4
	s, err := l.prepare(ctx, benchCase{})
	if err != nil {
		return 0, err
	}
	defer s.close()
	c := &caller{ctx: ctx, random: rand.New(rand.NewPCG(0, 0))}
	// The first pool pays for what a process needs only once.
	if err := fill(s, c); err != nil {
		return 0, err
	}
	before := liveBytes()
	for range pools {
		if err := fill(s, c); err != nil {
			return 0, err
		}
	}
	return (liveBytes() - before) / (pools * poolSize), nil
}

func liveBytes() float64 {
	runtime.GC()
	runtime.GC() // a sync.Pool outlives one
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}

func reportMemory(ctx context.Context, l *lab, r *report) error {
	ours, err := idleBytes(ctx, l, fillLeanPool)
	if err != nil {
		return err
	}
	peer, err := idleBytes(ctx, l, fillPgxPool)
	if err != nil {
		return err
	}
	kibibytes := func(bytes float64) string { return threeDigits(bytes/1024) + " KiB" }
	r.printf("\nMemory of an idle connection after a large result, pglean / pgx: %s.\n", costCell(ours, peer, kibibytes))
	return nil
}
