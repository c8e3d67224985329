package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/sqlstate"
)

const products, customers, visits = 10_000, 64, 100

// Product is a row of products. Fields match columns by name.
type Product struct {
	ID    int64
	Name  string
	Price string // numeric, without loss
	Tags  []string
	Specs *Specs // jsonb; nil is NULL
	Stock int
}

// Specs is stored as JSON.
type Specs struct {
	Grams int `json:"grams"`
}

type shop struct {
	db  *pglean.Pool
	log *log.Logger
}

func (s shop) load(ctx context.Context) error {
	n, err := pglean.CopyFrom(ctx, s.db, "products", func(yield func(Product) bool) {
		for id := 1; id <= products; id++ {
			p := Product{ID: int64(id), Name: fmt.Sprint("teapot ", id), Price: fmt.Sprintf("%d.95", id%50), Tags: []string{"kitchen"}, Stock: 50}
			if id%2 == 1 {
				p.Specs = &Specs{Grams: 300 + id%400}
			}
			if !yield(p) {
				return
			}
		}
	})
	s.log.Printf("copied %d products", n)
	return err
}

// serve has many more customers than connections. Each browses, then tries to
// buy one of the 50 of product 1.
func (s shop) serve(ctx context.Context) error {
	var soldOut atomic.Int64
	var serving sync.WaitGroup
	errs := make([]error, customers)
	for customer := range customers {
		serving.Go(func() {
			var err error
			for visit := 1; visit <= visits && err == nil; visit++ {
				_, err = pglean.One[Product](ctx, s.db, "select * from products where id = $1", customer*visits+visit)
			}
			if err == nil {
				err = s.buy(ctx, 1)
			}
			if sqlstate.Is(err, sqlstate.CheckViolation) {
				soldOut.Add(1)
			} else {
				errs[customer] = err
			}
		})
	}
	serving.Wait()
	s.log.Printf("%d customers made %d queries; %d found their teapot sold out", customers, customers*visits, soldOut.Load())
	return errors.Join(errs...)
}

func (s shop) buy(ctx context.Context, product int64) error {
	return s.db.Tx(ctx, func(tx *pglean.Tx) error {
		if _, err := tx.Exec(ctx, "insert into orders (product_id, quantity) values ($1, 1)", product); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, "update products set stock = stock - 1 where id = $1", product)
		return err
	})
}

func (s shop) report(ctx context.Context) error {
	var (
		batch    pglean.Batch
		revenue  string
		statuses []struct {
			Status string
			Count  int
		}
	)
	batch.Exec("update orders set status = $1 where id in (select id from orders order by id limit 10)", "shipped")
	pglean.QueueOne(&batch, &revenue, "select revenue()")
	pglean.QueueAll(&batch, &statuses, "select status, count(*) from orders group by 1 order by 1")
	if err := batch.Run(ctx, s.db); err != nil {
		return err
	}
	s.log.Printf("one batch: revenue %s, orders %v", revenue, statuses)
	return nil
}

func (s shop) giveUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	if _, err := s.db.Exec(ctx, "select pg_sleep(60)"); !errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the slow query was not cancelled: %v", err)
	}
	s.log.Print("cancelled a slow query after 50 ms, and told the server to stop it")
	return nil
}
