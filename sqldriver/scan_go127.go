//go:build go1.27

package sqldriver

import (
	"database/sql"
	"database/sql/driver"
	"reflect"
	"time"

	"github.com/pglean/pglean/types"
)

var _ driver.RowsColumnScanner = (*rows)(nil)

func (r *rows) ScanColumn(scan driver.ScanContext, i int, dest any) error {
	t, src := r.columns[i].Type, r.values[i]
	if decodesDirectly(t.OID, src, dest) && types.Decode(t, r.formats[i], src, dest) == nil {
		return nil
	}
	if isStructured(dest) {
		return types.Decode(t, r.formats[i], src, dest)
	}
	value, err := r.value(i)
	if err != nil {
		return err
	}
	return sql.ConvertAssign(scan, dest, value)
}

// decodesDirectly picks the common pairs for which the codecs give what
// database/sql would, without the allocation of a driver.Value.
func decodesDirectly(oid uint32, src []byte, dest any) bool {
	if src == nil {
		return false
	}
	switch dest.(type) {
	case *string, *sql.NullString:
		return oid == oidText || oid == oidVarchar
	case *int64, *int, *int32, *int16, *sql.NullInt64, *sql.NullInt32:
		return oid == oidInt8 || oid == oidInt4 || oid == oidInt2
	case *float64:
		return oid == oidFloat8
	case *bool:
		return oid == oidBool
	case *time.Time, *sql.NullTime:
		return oid == oidTimestamptz || oid == oidTimestamp || oid == oidDate
	}
	return false
}

// isStructured reports whether dest points to a slice, array, map or struct that
// database/sql has no conversion for.
func isStructured(dest any) bool {
	t := reflect.TypeOf(dest)
	for depth := 0; t != nil && t.Kind() == reflect.Pointer && depth < 2; depth++ {
		if t.NumMethod() > 0 && t.Implements(reflect.TypeFor[sql.Scanner]()) {
			return false
		}
		switch t = t.Elem(); t.Kind() {
		case reflect.Slice:
			return t.Elem().Kind() != reflect.Uint8
		case reflect.Array, reflect.Map:
			return true
		case reflect.Struct:
			return !t.ConvertibleTo(reflect.TypeFor[time.Time]())
		}
	}
	return false
}
