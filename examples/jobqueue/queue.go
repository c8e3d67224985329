package main

import (
	"context"
	"errors"
	"log"
	"sync"
	"time"

	"github.com/pglean/pglean"
)

type job struct {
	ID   int64
	Task string
}

// A queue keeps its jobs in a table. A notification only says "look now", so a
// missed one delays a job and never loses it.
type queue struct {
	db       *pglean.Pool
	listener *pglean.Listener
	channel  string
	log      *log.Logger
}

// enqueue adds a job. Its notification goes out at COMMIT, when the job can be seen.
func (q *queue) enqueue(ctx context.Context, task string) error {
	return q.db.Tx(ctx, func(tx *pglean.Tx) error {
		if _, err := tx.Exec(ctx, "insert into jobs (task) values ($1)", task); err != nil {
			return err
		}
		return pglean.Notify(ctx, tx, q.channel, "")
	})
}

// serve runs jobs until ctx ends or the listener is closed.
func (q *queue) serve(ctx context.Context, workers int, do func(job)) error {
	var running sync.WaitGroup
	defer running.Wait()
	wake := make(chan struct{}, workers)
	defer close(wake)
	for range workers {
		running.Go(func() {
			for range wake {
				q.drain(ctx, do)
			}
		})
	}
	for {
		// The first pass finds the jobs from before we listened.
		for range workers - len(wake) {
			wake <- struct{}{}
		}
		event, err := q.listener.Next(ctx)
		if err != nil {
			return err
		}
		if event.Reconnected {
			q.log.Print("reconnected: looking for missed jobs")
		}
	}
}

// drain runs jobs until none is free. A job's row stays locked while it runs,
// and comes back if the worker dies.
func (q *queue) drain(ctx context.Context, do func(job)) {
	for {
		err := q.db.Tx(ctx, func(tx *pglean.Tx) error {
			j, err := pglean.One[job](ctx, tx, `delete from jobs
				where id = (select id from jobs order by id limit 1 for update skip locked)
				returning id, task`)
			if err == nil {
				do(j)
			}
			return err
		})
		if errors.Is(err, pglean.ErrNoRows) || ctx.Err() != nil {
			return
		}
		if err != nil {
			q.log.Print("trying again in a second: ", err)
			time.Sleep(time.Second)
		}
	}
}
