package main

import (
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pglean/pglean"
)

// interfaceCases reach the same point read in each way that there is. The pool's
// own figures are among the design cases.
func interfaceCases() []benchCase {
	use := onPools(
		func(c *caller, db *pglean.Pool) error {
			return db.Use(c.ctx, func(conn *pglean.Conn) error { return leanRead(c, conn) })
		},
		pgxAcquireAndRead)
	tx := onPools(
		func(c *caller, db *pglean.Pool) error {
			return db.Tx(c.ctx, func(tx *pglean.Tx) error { return leanRead(c, tx) })
		},
		func(c *caller, db *pgxpool.Pool) error {
			return pgx.BeginFunc(c.ctx, db, func(tx pgx.Tx) error { return pgxRead(c, tx) })
		})
	batch := onPools(
		func(c *caller, db *pglean.Pool) error { return leanBatch(c, db, 3) },
		func(c *caller, db *pgxpool.Pool) error { return pgxBatch(c, db, 3) })
	return []benchCase{
		{name: "interface/conn", contenders: []contender{using("pglean", leanConn, leanRead), using("pgx", pgxConn, pgxRead)}},
		{name: "interface/use", contenders: use},
		{name: "interface/use-32-callers", callers: 32, contenders: use},
		{name: "interface/tx", contenders: tx},
		{name: "interface/tx-32-callers", callers: 32, contenders: tx},
		{name: "interface/batch-3", contenders: batch},
		{name: "interface/registry", contenders: tenants(4)},
		{name: "interface/registry-128-callers", callers: 128, contenders: tenants(4)},
	}
}

func pgxAcquireAndRead(c *caller, db *pgxpool.Pool) error {
	return db.AcquireFunc(c.ctx, func(conn *pgxpool.Conn) error { return pgxRead(c, conn) })
}

// tenants reads through a registry. pgx has none, so it gets a map of pools that
// never evicts.
func tenants(count int) []contender {
	urls := make([]string, count)
	nameTenants := func(s *site) {
		for i := range urls {
			urls[i] = fmt.Sprint(s.url, "&application_name=tenant", i)
		}
	}
	openRegistry := func(s *site) (*pglean.Registry, error) {
		nameTenants(s)
		registry := pglean.NewRegistry(pglean.RegistryConfig{MaxPools: count, MaxConns: count * poolSize})
		s.onClose(func() { _ = registry.Close() })
		return registry, nil
	}
	openMap := func(s *site) (*sync.Map, error) {
		nameTenants(s)
		var pools sync.Map
		for _, url := range urls {
			tenant := &site{ctx: s.ctx, url: url}
			s.onClose(tenant.close)
			db, err := pgxPool(nil)(tenant)
			if err != nil {
				return nil, err
			}
			pools.Store(url, db)
		}
		return &pools, nil
	}
	return []contender{
		using("pglean", openRegistry, func(c *caller, registry *pglean.Registry) error {
			return leanRead(c, registry.Tenant(urls[c.random.IntN(count)]))
		}),
		using("pgx", openMap, func(c *caller, pools *sync.Map) error {
			db, _ := pools.Load(urls[c.random.IntN(count)])
			return pgxRead(c, db.(*pgxpool.Pool))
		}),
	}
}
