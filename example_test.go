package pglean_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/pgtest"
)

// exampleURL is the connection string of a new database with a table of planets.
func exampleURL() string {
	return pgtest.ExampleURL(
		"create table planets (name text primary key, moons int not null)",
		"insert into planets values ('Venus', 0), ('Earth', 1), ('Mars', 2)")
}

func examplePool() (context.Context, *pglean.Pool) {
	ctx := context.Background()
	db, err := pglean.Open(ctx, exampleURL()+"&pool_size=1")
	must(err)
	return ctx, db
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

type Planet struct {
	Name  string
	Moons int
}

func ExampleOpen() {
	db, err := pglean.Open(context.Background(), exampleURL()+"&pool_size=4")
	must(err)
	defer db.Close()
	fmt.Println(db.Stats().Size, "connections")
	// Output: 4 connections
}

func ExampleConnect() {
	ctx := context.Background()
	c, err := pglean.Connect(ctx, exampleURL())
	must(err)
	defer c.Close()
	tag, err := c.Exec(ctx, "delete from planets where moons < $1", 2)
	fmt.Println(tag.RowsAffected(), err)
	// Output: 2 <nil>
}

func ExampleOne() {
	ctx, db := examplePool()
	defer db.Close()
	planet, err := pglean.One[Planet](ctx, db, "select * from planets where name = $1", "Mars")
	fmt.Println(planet, err)
	_, err = pglean.One[Planet](ctx, db, "select * from planets where name = $1", "Pluto")
	fmt.Println(errors.Is(err, pglean.ErrNoRows))
	// Output:
	// {Mars 2} <nil>
	// true
}

func ExampleAll() {
	ctx, db := examplePool()
	defer db.Close()
	names, err := pglean.All[string](ctx, db, "select name from planets where moons = any($1) order by name", []int{1, 2})
	fmt.Println(names, err)
	// Output: [Earth Mars] <nil>
}

func ExampleEach() {
	ctx, db := examplePool()
	defer db.Close()
	must(pglean.Each(ctx, db, func(p Planet) error {
		fmt.Println(p.Name)
		return nil
	}, "select * from planets where moons > 0 order by moons"))
	// Output:
	// Earth
	// Mars
}

func ExampleRows() {
	ctx, db := examplePool()
	defer db.Close()
	for p, err := range pglean.Rows[Planet](ctx, db, "select * from planets order by moons") {
		must(err)
		if p.Moons > 0 {
			fmt.Println(p.Name)
			break
		}
	}
	// Output: Earth
}

func ExampleTx() {
	ctx, db := examplePool()
	defer db.Close()
	err := db.Tx(ctx, func(tx *pglean.Tx) error {
		if _, err := tx.Exec(ctx, "delete from planets"); err != nil {
			return err
		}
		return errors.New("second thoughts")
	})
	fmt.Println(err)
	fmt.Println(pglean.One[int](ctx, db, "select count(*) from planets"))
	// Output:
	// second thoughts
	// 3 <nil>
}

func ExampleBatch() {
	ctx, db := examplePool()
	defer db.Close()
	var batch pglean.Batch
	var moons int
	batch.Exec("insert into planets values ($1, $2)", "Neptune", 16)
	pglean.QueueOne(&batch, &moons, "select sum(moons) from planets")
	must(batch.Run(ctx, db))
	fmt.Println(moons)
	// Output: 19
}

func ExampleCopyFrom() {
	ctx, db := examplePool()
	defer db.Close()
	fmt.Println(pglean.CopyFrom(ctx, db, "planets", slices.Values([]Planet{{"Mercury", 0}, {"Neptune", 16}})))
	// Output: 2 <nil>
}

func ExampleCopyIn() {
	ctx, db := examplePool()
	defer db.Close()
	fmt.Println(pglean.CopyIn(ctx, db, strings.NewReader("Neptune,16\n"), "copy planets from stdin (format csv)"))
	// Output: 1 <nil>
}

func ExampleCopyOut() {
	ctx, db := examplePool()
	defer db.Close()
	_, err := pglean.CopyOut(ctx, db, os.Stdout, "copy planets to stdout (format csv)")
	must(err)
	// Output:
	// Venus,0
	// Earth,1
	// Mars,2
}

func ExampleScript() {
	ctx, db := examplePool()
	defer db.Close()
	fmt.Println(pglean.Script(ctx, db, "create index concurrently on planets (moons);\nselect rings from planets;"))
	// Output: ERROR: column "rings" does not exist (SQLSTATE 42703) at line 2, column 8: rings from planets;
}

func ExampleListen() {
	ctx, url := context.Background(), exampleURL()
	l, err := pglean.Listen(ctx, url, "orders")
	must(err)
	defer l.Close()
	c, err := pglean.Connect(ctx, url)
	must(err)
	defer c.Close()

	must(pglean.Notify(ctx, c, "orders", "42"))
	event, err := l.Next(ctx)
	fmt.Println(event.Channel, event.Payload, err)
	// Output: orders 42 <nil>
}

func ExampleNewRegistry() {
	registry := pglean.NewRegistry(pglean.RegistryConfig{MaxPools: 50, MaxAge: time.Hour, MaxConns: 200})
	defer registry.Close()
	fmt.Println(pglean.One[int](context.Background(), registry.Tenant(exampleURL()), "select count(*) from planets"))
	// Output: 3 <nil>
}

func ExampleObserver() {
	ctx := context.Background()
	config, err := pglean.ParseConfig(exampleURL())
	must(err)
	config.Observer = func(ctx context.Context, op pglean.Operation, run func(context.Context) (pglean.Tag, error)) {
		tag, err := run(ctx)
		fmt.Println(op.SQL, "->", tag, err)
	}
	c, err := pglean.ConnectConfig(ctx, config)
	must(err)
	defer c.Close()
	_, err = c.Exec(ctx, "delete from planets where name = $1", "Mars")
	must(err)
	// Output: delete from planets where name = $1 -> DELETE 1 <nil>
}
