// Jobqueue runs a job queue on a table: workers claim jobs with SKIP LOCKED,
// notifications wake them, and they catch up after the listener reconnects.
//
// It starts a PostgreSQL of its own. Given DATABASE_URL it uses that server
// instead, in a schema that it creates and drops.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"sync"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/examples/internal/scratch"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Getenv("DATABASE_URL"), os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url string, out io.Writer) error {
	return scratch.Schema(ctx, url, func(config *pglean.Config, schema string) error {
		return setUp(ctx, config, schema, out)
	})
}

func setUp(ctx context.Context, config *pglean.Config, channel string, out io.Writer) error {
	db, err := pglean.OpenConfig(ctx, config)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()

	_, err = db.Exec(ctx, `create table jobs (
		id   bigint generated always as identity primary key,
		task text not null)`)
	if err != nil {
		return err
	}

	listener, err := pglean.ListenConfig(ctx, config, channel)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	return demonstrate(ctx, &queue{db: db, listener: listener, channel: channel, log: log.New(out, "", 0)})
}

func demonstrate(ctx context.Context, q *queue) error {
	ctx, stop := context.WithCancelCause(ctx)
	var serving sync.WaitGroup
	defer serving.Wait()
	defer stop(nil)
	serving.Go(func() {
		stop(q.serve(ctx, 3, func(j job) { q.log.Printf("job %d: %s", j.ID, j.Task) }))
	})

	for i := range 6 {
		if err := q.enqueue(ctx, fmt.Sprint("send invoice ", i+1)); err != nil {
			return err
		}
	}
	if err := awaitEmpty(ctx, q.db); err != nil {
		return err
	}

	q.log.Print("adding a job with no notification, and killing the listener's connection")
	if _, err := q.db.Exec(ctx, "insert into jobs (task) values ('catch up')"); err != nil {
		return err
	}
	_, err := q.db.Exec(ctx, `select pg_terminate_backend(pid) from pg_stat_activity
		where query ilike 'listen %' and strpos(query, $1) > 0`, q.channel)
	if err != nil {
		return err
	}
	if err := awaitEmpty(ctx, q.db); err != nil {
		return err
	}
	q.log.Print("every job is done")
	return nil
}

func awaitEmpty(ctx context.Context, db *pglean.Pool) error {
	for ; ; time.Sleep(20 * time.Millisecond) {
		left, err := pglean.One[int](ctx, db, "select count(*) from jobs")
		if err != nil || left == 0 {
			return err
		}
	}
}
