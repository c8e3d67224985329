package conn

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/pglean/pglean/internal/ident"
	"github.com/pglean/pglean/types"
	"github.com/pglean/pglean/wire"
)

const (
	binaryCopyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00" // signature, flags, no extension
	binaryCopyTrailer = "\xff\xff"

	generatedColumnsSQL = "SELECT attname FROM pg_catalog.pg_attribute WHERE attrelid = $1::pg_catalog.regclass AND attgenerated <> ''"
)

// CopyRows copies rows into table and returns how many. A source that fails
// stops, and leaves its error in *failure. See pglean.CopyFrom.
func CopyRows[T any](ctx context.Context, q Querier, table string, rows iter.Seq[T], failure *error, columns []string) (int64, error) {
	quoted, err := ident.QuotePath(table)
	if err != nil {
		return 0, fmt.Errorf("pglean: cannot copy into %q: %w", table, err)
	}
	return runCopy(ctx, q, "COPY "+quoted+" FROM STDIN", func(s *Session) (err error) {
		defer func() {
			if err != nil {
				s.connector.schema.Load().catalog.Store(nil) // a type may have changed
			}
		}()
		writable, generated, err := s.describeTable(quoted, columns)
		if err != nil {
			return err
		}
		plan, err := types.NewCopyPlan[T](writable, len(columns) > 0, generated)
		if err != nil {
			return err
		}
		var names []string
		for _, column := range plan.Columns() {
			names = append(names, column.Name)
		}
		sql, header, trailer := "COPY "+quoted+" ("+columnList(names)+") FROM STDIN", "", ""
		if plan.Format() == types.Binary {
			sql, header, trailer = sql+" (FORMAT binary)", binaryCopyHeader, binaryCopyTrailer
		}
		if err := s.appendCopy(sql); err != nil {
			return err
		}
		return s.streamCopy(func(w *copyWriter) error {
			s.pipe.out = append(s.pipe.out, header...)
			if err := cmp.Or(writeRows(w, plan, rows), *failure); err != nil {
				return err
			}
			s.pipe.out = append(s.pipe.out, trailer...)
			return nil
		})
	})
}

func writeRows[T any](w *copyWriter, plan *types.CopyPlan[T], rows iter.Seq[T]) (err error) {
	var row T // one variable, so that only it escapes
	number, out := int64(0), &w.s.pipe.out
	for row = range rows {
		number++
		if *out, err = plan.AppendRow(*out, &row); err != nil {
			return fmt.Errorf("pglean: COPY row %d: %w", number, err)
		}
		if w.due() {
			if err := w.send(); err != nil {
				return err
			}
		}
	}
	return nil
}

func columnList(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = ident.Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// describeTable finds the columns to copy into. It leaves the pipeline open,
// and so the table locked: their types cannot change before COPY has them.
func (s *Session) describeTable(table string, listed []string) (writable []types.Column, generated []string, err error) {
	sql := "SELECT * FROM " + table
	if len(listed) > 0 {
		sql = "SELECT " + columnList(listed) + " FROM " + table
	}
	if err := checkSQL(sql); err != nil {
		return nil, nil, err
	}
	if err := s.start(); err != nil {
		return nil, nil, err
	}
	st := &Statement{key: statementKey{sql: sql}}
	s.appendDescribe(st)
	if len(listed) == 0 {
		s.appendFetch(generatedColumnsSQL, table)
	}
	if err := s.flush(); err != nil {
		return nil, nil, err
	}
	var fields []wire.Field
	if fields, err = s.readDescription(st); err != nil {
		return nil, nil, err
	}
	if len(listed) == 0 {
		rows, err := s.ownRows()
		if err != nil {
			return nil, nil, err
		}
		generated = slices.Concat(rows...)
	}
	_, columns, _, err := s.resolve(true, nil, fields, false)
	if err != nil {
		return nil, nil, err
	}
	return slices.DeleteFunc(columns.List, func(c types.Column) bool { return slices.Contains(generated, c.Name) }), generated, nil
}
