package sqldriver

import (
	"bytes"
	"context"
	"database/sql/driver"
	"fmt"
	"io"

	"github.com/pglean/pglean/conn"
	"github.com/pglean/pglean/internal/script"
	"github.com/pglean/pglean/types"
	"github.com/pglean/pglean/wire"
)

// rows is a statement's results, read from the session as they are asked for or,
// after a shared read, from a buffer.
type rows struct {
	c    *connection
	open bool

	cursor conn.Cursor
	buffer buffer
	shared bool

	teach   string // the statement, if the pool should hear how it went
	oneShot bool   // it must not leave a transaction open

	columns []types.Column
	formats []types.Format
	readers []reader
	builtin map[readerKey]reader // kept between statements
	values  [][]byte             // of the current row
}

func (r *rows) stream(ctx context.Context, sql string, args []any, from origin) error {
	if err := r.cursor.Open(ctx, r.c.session, sql, args); err != nil {
		return err
	}
	r.shared, r.teach = false, ""
	r.oneShot = len(args) == 0 && r.c.tx == nil && (conn.LeftOpen(r.c.session) || script.Multiple(sql)) && r.c.isOneShot(from)
	if r.c.firstOnLoan() {
		r.teach = sql
	}
	if err := r.checkEnd(); err != nil {
		return err
	}
	r.begin(r.cursor.Columns())
	return nil
}

// share runs a pure read through the pool. If done is false, it must run again
// on a loan.
func (r *rows) share(ctx context.Context, sql string, args []any) (done bool, err error) {
	r.buffer.clear()
	if _, err := r.c.pool.Query(ctx, &r.buffer, sql, args...); err != nil || r.buffer.unfit {
		return false, err
	}
	r.shared = true
	r.begin(r.buffer.columns, r.buffer.formats)
	return true, nil
}

func (r *rows) begin(columns []types.Column, formats []types.Format) {
	r.open, r.columns, r.formats, r.readers = true, columns, formats, r.readers[:0]
	for i := range columns {
		r.readers = append(r.readers, r.readerFor(columns[i].Type, formats[i]))
	}
}

func (r *rows) checkEnd() error {
	if r.oneShot && conn.LeftOpen(r.c.session) {
		return errLeftOpen
	}
	return nil
}

// Columns returns a fresh slice, because callers keep and change it.
func (r *rows) Columns() []string {
	names := make([]string, len(r.columns))
	for i := range names {
		names[i] = r.columns[i].Name
	}
	return names
}

// NextRow moves to the next row, or returns io.EOF.
func (r *rows) NextRow() (err error) {
	var body []byte
	if r.shared {
		body = r.buffer.next()
	} else if body, err = r.cursor.Next(); body == nil && err == nil {
		err = r.checkEnd()
	}
	switch {
	case err != nil:
		return err
	case body == nil:
		return io.EOF
	}
	if r.values, err = wire.DecodeDataRow(r.values[:0], body); err != nil {
		return fmt.Errorf("pglean: %w", err)
	}
	if len(r.values) != len(r.columns) {
		return fmt.Errorf("pglean: %w: a row has %d values for %d columns", wire.ErrProtocol, len(r.values), len(r.columns))
	}
	return nil
}

func (r *rows) Next(dest []driver.Value) (err error) {
	if err := r.NextRow(); err != nil {
		return err
	}
	for i := range r.values {
		if dest[i], err = r.value(i); err != nil {
			return fmt.Errorf("%w, in column %q", err, r.columns[i].Name)
		}
	}
	return nil
}

func (r *rows) value(i int) (driver.Value, error) {
	if src := r.values[i]; src != nil {
		return r.readers[i](src)
	}
	return nil, nil
}

func (r *rows) HasNextResultSet() bool { return !r.shared && r.cursor.HasNextSet() }

func (r *rows) NextResultSet() error {
	if r.shared {
		return io.EOF
	}
	more, err := r.cursor.NextSet()
	if more {
		r.begin(r.cursor.Columns())
		return nil
	}
	if err == nil {
		err = r.checkEnd()
	}
	if err == nil {
		return io.EOF
	}
	return err
}

func (r *rows) Close() error {
	if !r.open {
		return nil
	}
	r.open = false
	clear(r.values) // they point into the session's buffer
	if r.shared {
		r.buffer.clear()
		return nil
	}
	tag, size, err := r.cursor.Close()
	if err != nil {
		return err
	}
	if r.teach != "" && r.c.firstOnLoan() {
		r.c.loan.Ran(r.teach, tag, size)
	}
	return r.checkEnd()
}

// A reader decodes a value that is not NULL.
type reader func(src []byte) (driver.Value, error)

type readerKey struct {
	t      *types.Type
	format types.Format
}

func (r *rows) readerFor(t *types.Type, format types.Format) reader {
	if read, ok := r.builtin[readerKey{t, format}]; ok {
		return read
	}
	decode := types.DriverDecoder(t, format)
	read := reader(decode)
	switch t.OID {
	case oidXML:
		read = func(src []byte) (driver.Value, error) { return bytes.Clone(src), nil }
	case oidBytea, oidJSON, oidJSONB:
		// Many Scanners keep the bytes that they are given, and src is about to be
		// overwritten, maybe by another caller's rows.
		read = func(src []byte) (driver.Value, error) { return decode(bytes.Clone(src)) }
	}
	if t == types.Builtin(t.OID) {
		if r.builtin == nil {
			r.builtin = map[readerKey]reader{}
		}
		r.builtin[readerKey{t, format}] = read
	}
	return read
}
