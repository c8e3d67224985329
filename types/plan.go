package types

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
)

// RowMap holds a row by column name. Unlike map[string]any, it does so even when
// the only column is one that a map could hold, such as a jsonb.
type RowMap map[string]any

// RowSlice holds a row by position. Unlike []any, it does so even when the only
// column is one that a slice could hold, such as an array.
type RowSlice []any

// Columns describes a result, and keeps the plans made for it. It is safe for
// concurrent use. List must not be changed.
type Columns struct {
	List []Column

	fixed bool
	plans memo[struct{}, any] // each a *Plan[T]
}

// NewColumns returns the description of a result. If fixed, its rows come in each
// Column's Format; otherwise a plan chooses the formats.
func NewColumns(list []Column, fixed bool) *Columns {
	return &Columns{List: list, fixed: fixed}
}

// A Plan decodes rows into values of type T. It is safe for concurrent use.
type Plan[T any] struct {
	rows    rowDecoder
	decode  decodeFunc // nil if rows.decode is given T itself
	formats []Format

	// LastRows is for the caller to note how many rows the plan last decoded in one
	// result, as a guess at the next.
	LastRows atomic.Int64
}

// PlanFor returns the plan, compiled on first use, for a T that is a struct, a
// pointer to one, []any, map[string]any or a single column's value.
func PlanFor[T any](c *Columns) (*Plan[T], error) {
	for _, entry := range c.plans.all() {
		if p, ok := entry.value.(*Plan[T]); ok {
			return p, nil
		}
	}
	p := new(Plan[T])
	var err error
	if p.decode, p.formats, err = c.compile(&p.rows, reflect.TypeFor[T]()); err != nil {
		return nil, fmt.Errorf("pglean: %w", err)
	}
	if len(p.formats) > 1 && !slices.Contains(p.formats, 1-p.formats[0]) {
		p.formats = p.formats[:1]
	}
	c.plans.put(struct{}{}, p)
	return p, nil
}

// rowStruct returns the struct that t is or points to, if its fields should take
// that many columns. A struct with a Scan method is a value only for one column.
func rowStruct(t reflect.Type, columns int) (row reflect.Type, indirect bool) {
	if indirect = t.Kind() == reflect.Pointer; indirect {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || !isRowShaped(t) || columns == 1 && isValue(t) {
		return nil, false
	}
	return t, indirect
}

// holdsWholeRow reports whether one value of type t can fill a Go type that could
// also hold a row.
func holdsWholeRow(t *Type, row reflect.Type) bool {
	switch k := t.kind; {
	case row == reflect.TypeFor[RowMap]() || row == reflect.TypeFor[RowSlice]():
		return false
	case k.isJSON() || k == kindComposite || has[scanner](row):
		return true
	case row.Kind() == reflect.Map:
		return k == kindHstore
	case row.Kind() == reflect.Slice:
		return k == kindArray || k == kindRecord
	}
	return t.kind == kindRecord || findNative(t.kind, row) != nil
}

// hasFieldForDocument reports whether the struct has a field of its own for a JSON
// column. It is then likely a row that lacks columns, and JSON, which asks for no
// key in particular, would hide the mistake.
func hasFieldForDocument(row reflect.Type, column Column) bool {
	field, _ := layoutOf(row).Find(column.Name) // two that fit are not its own
	return column.Type.kind.isJSON() && !unmarshalsItself(row) && field != nil && !field.Nested()
}

func (c *Columns) compile(r *rowDecoder, to reflect.Type) (decode decodeFunc, formats []Format, err error) {
	*r = rowDecoder{columns: c.List, to: to, noun: "column"}
	formats = make([]Format, len(c.List))
	choose := func(i int, to reflect.Type) (d *decoder) {
		column := &c.List[i]
		if c.fixed {
			formats[i] = column.Format
			return decoderFor(column.Type, to, column.Format)
		}
		d, formats[i] = bestDecoder(column.Type, to)
		return d
	}
	single := len(c.List) == 1
	if (isAnySlice(to) || isAnyMap(to)) && (!single || !holdsWholeRow(c.List[0].Type, to)) {
		decode, err = r.compile(choose)
		return decode, formats, err
	}
	if row, indirect := rowStruct(to, len(c.List)); row != nil {
		fields, err := matchFields(row, c.List)
		if err == nil {
			r.to, r.fields = row, fields
			if _, err = r.compile(choose); indirect {
				decode = func(packed []byte, dst addr) error {
					p := pointee(reflect.New(row))
					*at[addr](dst) = p
					return r.decode(packed, p)
				}
			}
			return decode, formats, err
		}
		if !single || !holdsWholeRow(c.List[0].Type, row) && !has[encoding.TextUnmarshaler](row) {
			return nil, nil, err
		}
		if hasFieldForDocument(row, c.List[0]) {
			return nil, nil, fmt.Errorf("%w; or if the struct is the document, rename the column with AS", err)
		}
	}
	if !single {
		return nil, nil, fmt.Errorf("%v holds one value, but the result has %d columns; use a struct, or select one column", to, len(c.List))
	}
	return nil, formats, r.add(choose(0, to), 0, nil)
}

// Formats returns the result formats for Bind: one if all columns agree, and else
// one for each.
func (p *Plan[T]) Formats() []Format { return p.formats }

// Scan decodes the body of a DataRow message, of which it keeps nothing. It
// overwrites every field of *dst that has a column, and never reuses memory that
// dst pointed to.
func (p *Plan[T]) Scan(row []byte, dst *T) (err error) {
	switch {
	case len(row) < 2 || int(be.Uint16(row)) != len(p.rows.steps):
		return fmt.Errorf("pglean: the server sent a row that does not have the %d columns it described", len(p.rows.steps))
	case p.decode == nil:
		err = p.rows.decode(row[2:], addrOf(dst))
	default:
		err = p.decode(row[2:], addrOf(dst))
	}
	if err != nil {
		return fmt.Errorf("pglean: %w", err)
	}
	return nil
}
