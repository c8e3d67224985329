package sqldriver_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/pgtest"
	"github.com/pglean/pglean/sqldriver"
)

func Example() {
	url := pgtest.ExampleURL() // such as "postgres://app@localhost/shop"
	db, err := sql.Open("pglean", url)
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = db.Close() }()

	var squares []int
	err = db.QueryRow("select array_agg(n * n) from unnest($1::int[]) n", []int{1, 2, 3}).Scan(sqldriver.Into(&squares))
	fmt.Println(squares, err)
	// Output: [1 4 9] <nil>
}

func ExampleOpenDB() {
	pool, err := pglean.Open(context.Background(), pgtest.ExampleURL())
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()
	db := sqldriver.OpenDB(pool)
	defer func() { _ = db.Close() }()

	var sum int
	err = db.QueryRow("select $1::int + $2::int", 1, 2).Scan(&sum)
	fmt.Println(sum, err)
	// Output: 3 <nil>
}
