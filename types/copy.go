package types

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/pglean/pglean/internal/structs"
)

// A CopyPlan writes values of type T as rows for COPY FROM. It is safe for
// concurrent use.
type CopyPlan[T any] struct {
	rows     rowEncoder
	format   Format
	indirect bool // T is a pointer to the struct
}

// NewCopyPlan returns the plan for a T that is a struct, a pointer to one, []any,
// map[string]any or a single column's value.
//
// If explicit, columns are the caller's list: each needs a field, and other fields
// are left out. Otherwise they are the table's writable columns: those with no
// field are left to their defaults, and each field needs a column unless it matches
// a name in skip.
func NewCopyPlan[T any](columns []Column, explicit bool, skip []string) (*CopyPlan[T], error) {
	p := &CopyPlan[T]{rows: rowEncoder{columns: columns, from: reflect.TypeFor[T](), noun: "column"}, format: Binary}
	err := p.match(explicit, skip)
	if err == nil && p.rows.compile(Binary) != nil {
		p.format, err = Text, p.rows.compile(Text)
	}
	if err != nil {
		return nil, fmt.Errorf("pglean: %w", err)
	}
	return p, nil
}

func (p *CopyPlan[T]) match(explicit bool, skip []string) error {
	r := &p.rows
	if isAnySlice(r.from) || isAnyMap(r.from) && (len(r.columns) != 1 || !holdsWholeRow(r.columns[0].Type, r.from)) {
		return nil
	}
	if row, indirect := rowStruct(r.from, len(r.columns)); row != nil {
		columns, fields, err := matchCopyFields(layoutOf(row), r.columns, explicit, skip)
		if err == nil {
			r.from, r.columns, r.fields, p.indirect = row, columns, fields, indirect
			return nil
		}
		if len(r.columns) != 1 || hasFieldForDocument(row, r.columns[0]) || !holdsWholeRow(r.columns[0].Type, row) && !has[encoding.TextMarshaler](row) {
			return err
		}
	}
	if len(r.columns) != 1 {
		return fmt.Errorf("%v is one value, but there are %d columns; use a struct, or name one column", r.from, len(r.columns))
	}
	r.single = true
	return nil
}

func matchCopyFields(layout *structs.Layout, all []Column, explicit bool, skip []string) (columns []Column, fields []*structs.Field, err error) {
	if explicit {
		fields, err = layout.Match(columnNames(all))
		return all, fields, err
	}
	var skipped []*structs.Field
	for i, name := range append(columnNames(all), skip...) {
		switch field, err := layout.Find(name); {
		case err != nil:
			return nil, nil, err
		case field == nil:
		case i < len(all):
			columns, fields = append(columns, all[i]), append(fields, field)
		default:
			skipped = append(skipped, field)
		}
	}
	if err := layout.CheckComplete(slices.Concat(fields, skipped), columnNames(all)); err != nil {
		return nil, nil, err
	}
	if len(fields) == 0 {
		return nil, nil, errors.New("the struct has no field for any column that can be written")
	}
	return columns, fields, layout.CheckDistinct(fields, columnNames(columns))
}

// Columns returns the columns that the plan writes, in order.
func (p *CopyPlan[T]) Columns() []Column { return p.rows.columns }

// Format returns Binary, unless some column needs the server to parse its text.
func (p *CopyPlan[T]) Format() Format { return p.format }

// AppendRow appends one binary tuple or one line of text. On an error, which names
// the column, it returns dst as it was.
func (p *CopyPlan[T]) AppendRow(dst []byte, row *T) (out []byte, err error) {
	r, base := &p.rows, addrOf(row)
	if p.indirect {
		if base = *at[addr](base); base.isNil() {
			return dst, errors.New("the row is a nil pointer")
		}
	} else if r.fields == nil && !r.single {
		if base, err = r.values(base); err != nil {
			return dst, err
		}
	}
	if p.format == Binary {
		out, err = r.appendBinary(be.AppendUint16(dst, uint16(len(r.steps))), base)
	} else {
		out, err = r.appendLine(dst, base)
	}
	if err != nil {
		return dst, err
	}
	return out, nil
}

func (r *rowEncoder) appendLine(dst []byte, base addr) ([]byte, error) {
	for i, step := range r.steps {
		if i > 0 {
			dst = append(dst, '\t')
		}
		switch out, err := step.encode(dst, base.plus(step.offset)); err {
		case nil:
			// The server would refuse it too, but without naming the column.
			if bytes.IndexByte(out[len(dst):], 0) >= 0 {
				return nil, r.explain(i, errors.New("it holds a NUL byte, which text cannot; use bytea"))
			}
			dst = escape(out, len(dst), &copyEscapes)
		case errNull:
			dst = append(dst, `\N`...)
		default:
			return nil, r.explain(i, err)
		}
	}
	return append(dst, '\n'), nil
}
