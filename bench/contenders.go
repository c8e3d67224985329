package main

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pglean/pglean"
)

// poolSize is pglean's default. It is the only setting that pgx is given.
const poolSize = 8

// A site is where a case's contenders connect, and holds what they open.
type site struct {
	ctx      context.Context
	url      string // has a query part, so "&key=value" can be appended
	observer bool
	closers  []func()
}

func (s *site) onClose(f func()) { s.closers = append(s.closers, f) }

func (s *site) close() {
	for _, f := range s.closers {
		f()
	}
}

// using makes a contender of a way to open a handle and an operation on it.
func using[H any](name string, open func(*site) (H, error), op func(*caller, H) error) contender {
	return contender{name, func(s *site) (runner, error) {
		handle, err := open(s)
		return func(ctx context.Context, c benchCase, until limit) (sample, error) {
			return measure(ctx, c, until, func(c *caller) error { return op(c, handle) })
		}, err
	}}
}

// onPools is the usual pair: pglean's pool and pgxpool, with their defaults.
func onPools(lean func(*caller, *pglean.Pool) error, peer func(*caller, *pgxpool.Pool) error) []contender {
	return []contender{using("pglean", leanPool(""), lean), using("pgx", pgxPool(nil), peer)}
}

// withInput fills *input with count items while the contenders are open. A heap
// that held every case's input would change the cost of garbage in all of them.
func withInput[T any](contenders []contender, input *[]T, count int, item func(i int) T) []contender {
	for i, who := range contenders {
		contenders[i].open = func(s *site) (runner, error) {
			for len(*input) < count {
				*input = append(*input, item(len(*input)))
			}
			s.onClose(func() { *input = nil })
			return who.open(s)
		}
	}
	return contenders
}

func (s *site) leanConfig(settings string) (*pglean.Config, error) {
	config, err := pglean.ParseConfig(s.url + settings)
	if err == nil && s.observer {
		config.Observer = func(ctx context.Context, _ pglean.Operation, run func(context.Context) (pglean.Tag, error)) {
			_, _ = run(ctx)
		}
	}
	return config, err
}

// leanPool takes more of a URL's query, such as "&pool_reset=false".
func leanPool(settings string) func(*site) (*pglean.Pool, error) {
	return func(s *site) (*pglean.Pool, error) {
		config, err := s.leanConfig(settings)
		if err != nil {
			return nil, err
		}
		db, err := pglean.OpenConfig(s.ctx, config)
		if err == nil {
			s.onClose(func() { _ = db.Close() })
		}
		return db, err
	}
}

func leanConn(s *site) (*pglean.Conn, error) {
	config, err := s.leanConfig("")
	if err != nil {
		return nil, err
	}
	conn, err := pglean.ConnectConfig(s.ctx, config)
	if err == nil {
		s.onClose(func() { _ = conn.Close() })
	}
	return conn, err
}

type idleTracer struct{}

func (idleTracer) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}
func (idleTracer) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

func (s *site) pgxConfig() (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(s.url)
	if err != nil {
		return nil, err
	}
	config.MaxConns = poolSize
	if s.observer {
		config.ConnConfig.Tracer = idleTracer{}
	}
	return config, nil
}

// pgxPool takes an optional AfterConnect. Like pglean's, the pool starts full.
func pgxPool(afterConnect func(context.Context, *pgx.Conn) error) func(*site) (*pgxpool.Pool, error) {
	return func(s *site) (*pgxpool.Pool, error) {
		config, err := s.pgxConfig()
		if err != nil {
			return nil, err
		}
		config.AfterConnect = afterConnect
		db, err := pgxpool.NewWithConfig(s.ctx, config)
		if err != nil {
			return nil, err
		}
		s.onClose(db.Close)
		for range poolSize {
			conn, err := db.Acquire(s.ctx)
			if err != nil {
				return nil, err
			}
			defer conn.Release()
		}
		return db, nil
	}
}

func pgxConn(s *site) (*pgx.Conn, error) {
	config, err := s.pgxConfig()
	if err != nil {
		return nil, err
	}
	conn, err := pgx.ConnectConfig(s.ctx, config.ConnConfig)
	if err == nil {
		s.onClose(func() { _ = conn.Close(context.Background()) })
	}
	return conn, err
}
