package sqldriver

import (
	"database/sql/driver"
	"math"
	"reflect"
	"strings"
	"time"
)

// The OIDs of built-in types, which never change.
const (
	oidBool        = 16
	oidBytea       = 17
	oidInt8        = 20
	oidInt2        = 21
	oidInt4        = 23
	oidText        = 25
	oidOID         = 26
	oidJSON        = 114
	oidXML         = 142
	oidFloat4      = 700
	oidFloat8      = 701
	oidBpchar      = 1042
	oidVarchar     = 1043
	oidDate        = 1082
	oidTimestamp   = 1114
	oidTimestamptz = 1184
	oidBit         = 1560
	oidVarbit      = 1562
	oidNumeric     = 1700
	oidJSONB       = 3802
)

// modifierHeader is added by the server to the modifiers of numeric and the
// character types.
const modifierHeader = 4

var _ interface {
	driver.RowsNextResultSet
	driver.RowsColumnTypeDatabaseTypeName
	driver.RowsColumnTypeLength
	driver.RowsColumnTypeNullable
	driver.RowsColumnTypePrecisionScale
	driver.RowsColumnTypeScanType
} = (*rows)(nil)

func (r *rows) ColumnTypeDatabaseTypeName(i int) string {
	return strings.ToUpper(r.columns[i].Type.Name)
}

// ColumnTypeNullable never knows: the server does not say.
func (r *rows) ColumnTypeNullable(int) (nullable, ok bool) { return false, false }

func (r *rows) ColumnTypeLength(i int) (length int64, ok bool) {
	length = int64(r.columns[i].Modifier)
	switch r.columns[i].Type.OID {
	case oidBpchar, oidVarchar:
		length -= modifierHeader
	case oidText, oidBytea, oidBit, oidVarbit:
	default:
		return 0, false
	}
	if length < 0 {
		return math.MaxInt64, true
	}
	return length, true
}

func (r *rows) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	modifier := r.columns[i].Modifier - modifierHeader
	if r.columns[i].Type.OID != oidNumeric || modifier < 0 {
		return 0, 0, false
	}
	return int64(modifier >> 16), int64(modifier << 21 >> 21), true // the scale has 11 bits and a sign
}

func (r *rows) ColumnTypeScanType(i int) reflect.Type {
	switch r.columns[i].Type.OID {
	case oidBool:
		return reflect.TypeFor[bool]()
	case oidInt2:
		return reflect.TypeFor[int16]()
	case oidInt4:
		return reflect.TypeFor[int32]()
	case oidInt8, oidOID:
		return reflect.TypeFor[int64]()
	case oidFloat4:
		return reflect.TypeFor[float32]()
	case oidFloat8:
		return reflect.TypeFor[float64]()
	case oidDate, oidTimestamp, oidTimestamptz:
		return reflect.TypeFor[time.Time]()
	case oidBytea:
		return reflect.TypeFor[[]byte]()
	}
	return reflect.TypeFor[string]()
}
