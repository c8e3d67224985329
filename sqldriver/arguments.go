package sqldriver

import (
	"database/sql/driver"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/pglean/pglean/conn"
	"github.com/pglean/pglean/types"
)

// CheckNamedValue leaves each value to appendArgument, which knows the parameter's type.
func (c *connection) CheckNamedValue(arg *driver.NamedValue) error {
	// GORM's migrator passes one of pgx's options, unless it was told a driver's name.
	if t := reflect.TypeOf(arg.Value); t != nil && t.Kind() == reflect.Int32 && t.String() == "pgx.QueryExecMode" {
		return driver.ErrRemoveArgument
	}
	return nil
}

// arguments is a connection's reusable space for one call's values.
type arguments struct {
	values   []conn.Argument
	pointers []any
}

func (a *arguments) set(named []driver.NamedValue) []any {
	if len(named) > len(a.values) {
		a.values, a.pointers = make([]conn.Argument, len(named)), make([]any, len(named))
		for i := range a.values {
			a.values[i].Append, a.pointers[i] = appendArgument, &a.values[i]
		}
	}
	for i := range named {
		a.values[i].Value = named[i].Value
	}
	return a.pointers[:len(named)]
}

// forget lets go of the first n values.
func (a *arguments) forget(n int) {
	for i := range n {
		a.values[i].Value = nil
	}
}

// appendArgument is the native encoding, widened to what lib/pq and pgx take.
func appendArgument(dst []byte, t *types.Type, arg any) (out []byte, f types.Format, null bool, err error) {
	// For these the peers agree on a text that is not the native one.
	if _, single := arg.(float32); single && t.OID == oidNumeric || t.Name == "citext" {
		if out, ok := appendPlain(dst, arg); ok {
			return out, types.Text, false, nil
		}
	}
	if out, f, null, err = types.AppendValue(dst, t, arg); err == nil {
		return out, f, null, nil
	}
	if v := reflect.ValueOf(arg); isPlainSlice(v) && v.IsNil() {
		return dst, types.Text, true, nil
	}
	if !judgedNatively(t) {
		if out, ok := appendPlain(dst, arg); ok {
			return out, types.Text, false, nil
		}
	}
	return dst, f, false, err
}

// judgedNatively reports whether the server would only repeat a refusal for t,
// less clearly and at the cost of the transaction.
func judgedNatively(t *types.Type) bool {
	switch t.OID {
	case oidInt2, oidInt4, oidInt8, oidFloat4, oidFloat8, oidNumeric, oidDate, oidTimestamp, oidTimestamptz:
		return true
	}
	return strings.HasPrefix(t.Name, "_") // an array
}

func isPlainSlice(v reflect.Value) bool {
	return v.Kind() == reflect.Slice && v.Type().NumMethod() == 0 && v.Type().Elem().Kind() != reflect.Uint8
}

// appendPlain writes, for the server to parse, the text of what database/sql would
// make of arg: a number, a bool or a time, or else a slice.
func appendPlain(dst []byte, arg any) (out []byte, ok bool) {
	if v := reflect.ValueOf(arg); isPlainSlice(v) && !v.IsNil() {
		return appendPlainArray(dst, v, maxDimensions)
	}
	if _, ok := arg.(time.Duration); ok {
		return dst, false // the server would take nanoseconds for seconds
	}
	if v := reflect.ValueOf(arg); v.CanUint() && v.Type().NumMethod() == 0 {
		return strconv.AppendUint(dst, v.Uint(), 10), true // database/sql refuses the upper half
	}
	plain, _ := driver.DefaultParameterConverter.ConvertValue(arg) // the codecs report a failure
	switch v := plain.(type) {
	case bool:
		return strconv.AppendBool(dst, v), true
	case int64:
		return strconv.AppendInt(dst, v, 10), true
	case float64:
		return strconv.AppendFloat(dst, v, 'f', -1, 64), true
	case time.Time:
		return v.AppendFormat(dst, "2006-01-02 15:04:05.999999999Z07:00"), true
	}
	return dst, false
}

// maxDimensions is the server's limit for an array.
const maxDimensions = 6

var elementEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func appendPlainArray(dst []byte, list reflect.Value, dimensions int) (out []byte, ok bool) {
	dst, ok = append(dst, '{'), dimensions > 0
	for i := 0; ok && i < list.Len(); i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		element := list.Index(i).Interface()
		if v := reflect.ValueOf(element); isPlainSlice(v) {
			dst, ok = appendPlainArray(dst, v, dimensions-1)
			continue
		}
		plain, err := driver.DefaultParameterConverter.ConvertValue(element)
		switch v := plain.(type) {
		case nil:
			dst, ok = append(dst, "NULL"...), err == nil
		case bool:
			dst = append(dst, strconv.FormatBool(v)[0])
		case string:
			dst = append(dst, `"`+elementEscaper.Replace(v)+`"`...)
		default:
			dst, ok = appendPlain(dst, v)
		}
	}
	return append(dst, '}'), ok
}
