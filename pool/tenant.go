package pool

import (
	"context"
	"fmt"
	"io"

	"github.com/pglean/pglean/conn"
)

// A Tenant is a connection string in a registry, with a pool's query and
// transaction methods. It holds nothing between calls, so it stays valid through
// evictions.
type Tenant struct {
	lender[Tenant] //nolint:unused // conn.Batch looks for its method
	registry       *Registry
	connString     string
}

// Tenant returns the Tenant for connString, which is parsed on first use.
func (r *Registry) Tenant(connString string) *Tenant {
	return &Tenant{registry: r, connString: connString}
}

// Format prints a Tenant without its connection string, which may hold a password.
func (t Tenant) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "pglean.Tenant") }

// Exec is [Pool.Exec] on the tenant's pool.
func (t *Tenant) Exec(ctx context.Context, sql string, args ...any) (conn.Tag, error) {
	return t.Query(ctx, nil, sql, args...)
}

// Query is [Pool.Query] on the tenant's pool.
func (t *Tenant) Query(ctx context.Context, rows conn.Receiver, sql string, args ...any) (conn.Tag, error) {
	e, err := t.registry.hold(t.connString)
	if err != nil {
		return conn.Tag{}, err
	}
	defer t.registry.letGo(e)
	return e.pool.Query(ctx, rows, sql, args...)
}

// Use is [Pool.Use] on the tenant's pool.
func (t *Tenant) Use(ctx context.Context, fn func(*conn.Conn) error) error {
	e, err := t.registry.hold(t.connString)
	if err != nil {
		return err
	}
	defer t.registry.letGo(e)
	return e.pool.Use(ctx, fn)
}

// Tx is [Pool.Tx] on the tenant's pool.
func (t *Tenant) Tx(ctx context.Context, fn func(*conn.Tx) error) error {
	return t.TxWith(ctx, conn.TxOptions{}, fn)
}

// TxWith is [Pool.TxWith] on the tenant's pool.
func (t *Tenant) TxWith(ctx context.Context, options conn.TxOptions, fn func(*conn.Tx) error) error {
	e, err := t.registry.hold(t.connString)
	if err != nil {
		return err
	}
	defer t.registry.letGo(e)
	return e.pool.TxWith(ctx, options, fn)
}
