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
	url := exampleURL() // such as "postgres://app@localhost/shop?sslmode=verify-full"
	ctx := context.Background()
	db, err := pglean.Open(ctx, url+"&pool_size=4")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	planets, err := pglean.One[int](ctx, db, "select count(*) from planets")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(planets, "planets,", db.Stats().Size, "connections")
	// Output: 3 planets, 4 connections
}

func ExampleOpenConfig() {
	config, err := pglean.ParseConfig(exampleURL())
	must(err)
	config.PoolSize = 2
	config.OnNotice = func(notice *pglean.Error) { fmt.Println(notice.Message) }
	ctx := context.Background()
	db, err := pglean.OpenConfig(ctx, config)
	must(err)
	defer db.Close()
	_, err = db.Exec(ctx, "drop table if exists comets")
	must(err)
	// Output: table "comets" does not exist, skipping
}

// Use keeps one session for several statements. The next borrower gets it clean.
func ExamplePool() {
	ctx, db := examplePool()
	defer db.Close()
	const exists = "select to_regclass('visited') is not null"
	must(db.Use(ctx, func(c *pglean.Conn) error {
		_, err := c.Exec(ctx, "create temp table visited (name text)")
		fmt.Println(pglean.One[bool](ctx, c, exists))
		return err
	}))
	fmt.Println(pglean.One[bool](ctx, db, exists))
	// Output:
	// true <nil>
	// false <nil>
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

func ExampleTxOptions() {
	ctx, db := examplePool()
	defer db.Close()
	options := pglean.TxOptions{Isolation: pglean.Serializable, Retries: 3, Settings: map[string]string{"app.tenant": "7"}}
	must(db.TxWith(ctx, options, func(tx *pglean.Tx) error {
		tenant, err := pglean.One[string](ctx, tx, "select current_setting('app.tenant')")
		fmt.Println(tenant)
		return err
	}))
	// Output: 7
}

func ExampleBatch() {
	ctx, db := examplePool()
	defer db.Close()
	var batch pglean.Batch
	var moons int
	var names []string
	batch.Exec("insert into planets values ($1, $2)", "Neptune", 16)
	pglean.QueueOne(&batch, &moons, "select sum(moons) from planets")
	pglean.QueueAll(&batch, &names, "select name from planets where moons > $1 order by name", 1)
	must(batch.Run(ctx, db))
	fmt.Println(moons, names)
	// Output: 19 [Mars Neptune]
}

func ExampleCopyFrom() {
	ctx, db := examplePool()
	defer db.Close()
	fmt.Println(pglean.CopyFrom(ctx, db, "planets", slices.Values([]Planet{{"Mercury", 0}, {"Neptune", 16}})))
	// Output: 2 <nil>
}

func ExampleCopyFromErr() {
	ctx, db := examplePool()
	defer db.Close()
	source := func(yield func(Planet, error) bool) {
		if yield(Planet{"Mercury", 0}, nil) {
			yield(Planet{}, errors.New("the file is cut short"))
		}
	}
	fmt.Println(pglean.CopyFromErr(ctx, db, "planets", source))
	// Output: 0 the file is cut short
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

// noServer answers every query with one planet.
type noServer struct{ pglean.Querier }

func (noServer) Query(_ context.Context, rows pglean.Receiver, _ string, _ ...any) (pglean.Tag, error) {
	return pglean.Supply(rows, Planet{"Mars", 2})
}

func ExampleSupply() {
	fmt.Println(pglean.All[Planet](context.Background(), noServer{}, "select * from planets"))
	// Output: [{Mars 2}] <nil>
}
