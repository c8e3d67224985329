package sqldriver

import (
	"context"
	"database/sql/driver"

	"github.com/pglean/pglean/conn"
	"github.com/pglean/pglean/internal/script"
)

// A statement is only its text. The session's cache keeps it prepared, and
// prepares it again after a schema change or on another session.
type statement struct {
	c          *connection
	sql        string
	parameters int
	origin     origin
}

var _ interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
} = (*statement)(nil)

func (c *connection) Prepare(sql string) (driver.Stmt, error) {
	return c.PrepareContext(context.Background(), sql)
}

func (c *connection) PrepareContext(ctx context.Context, sql string) (_ driver.Stmt, err error) {
	if err := c.acquire(ctx); err != nil {
		return nil, err
	}
	if isCopyFromStdin(sql) {
		return c.startCopy(ctx, sql)
	}
	st := &statement{c: c, sql: sql, origin: c.caller.find()}
	// Several statements take no arguments, and a later one may need an earlier one's table.
	if !script.Multiple(sql) {
		if st.parameters, err = conn.Describe(ctx, c.session, sql); err != nil {
			return nil, c.report(err)
		}
	}
	return st, nil
}

func (st *statement) NumInput() int { return st.parameters }
func (st *statement) Close() error  { return nil }

func (st *statement) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return st.c.exec(ctx, st.sql, args, st.origin)
}

func (st *statement) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return st.c.query(ctx, st.sql, args, st.origin)
}

func (st *statement) Exec(args []driver.Value) (driver.Result, error) {
	return st.ExecContext(context.Background(), ordinals(args))
}

func (st *statement) Query(args []driver.Value) (driver.Rows, error) {
	return st.QueryContext(context.Background(), ordinals(args))
}

func ordinals(args []driver.Value) []driver.NamedValue {
	named := make([]driver.NamedValue, len(args))
	for i, value := range args {
		named[i] = driver.NamedValue{Ordinal: i + 1, Value: value}
	}
	return named
}
