// Shop is a tour of pglean: a script, COPY, concurrent queries and transactions
// through a pool, a batch, a cancelled query and the pool's statistics.
//
// It starts a PostgreSQL of its own. Given DATABASE_URL it uses that server
// instead, in a schema that it creates and drops.
package main

import (
	"context"
	_ "embed"
	"errors"
	"io"
	"log"
	"os"
	"os/signal"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/examples/internal/scratch"
)

//go:embed schema.sql
var schema string

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Getenv("DATABASE_URL"), os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url string, out io.Writer) error {
	return scratch.Schema(ctx, url, func(config *pglean.Config, _ string) (err error) {
		db, err := pglean.OpenConfig(ctx, config)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, db.Close()) }()
		if err := pglean.Script(ctx, db, schema); err != nil {
			return err
		}

		s := shop{db: db, log: log.New(out, "", 0)}
		for _, step := range []func(context.Context) error{s.load, s.serve, s.report, s.giveUp} {
			if err := step(ctx); err != nil {
				return err
			}
		}
		stats := db.Stats()
		s.log.Printf("pool: %d connections, %d idle, %d replaced; %d calls waited; %d reads shared %d round trips",
			stats.Size, stats.Idle, stats.Replaced, stats.Waits, stats.SharedReads, stats.Groups)
		return nil
	})
}
