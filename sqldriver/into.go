package sqldriver

import (
	"database/sql"
	"fmt"
	"reflect"

	"github.com/pglean/pglean/types"
)

// Into lets Scan read an array or a multirange into the slice, or a range into
// the [pglean.Range], that dst points to. NULL gives a nil slice. From Go 1.27,
// Scan takes dst itself.
func Into(dst any) sql.Scanner { return into{dst} }

type into struct{ dst any }

func (s into) Scan(value any) error {
	var src []byte
	switch v := value.(type) {
	case nil:
	case string:
		src = []byte(v)
	case []byte:
		src = v
	default:
		return fmt.Errorf("pglean: Into reads an array or a range, not a %T", value)
	}
	if t := reflect.TypeOf(s.dst); t != nil && t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Slice {
		return types.DecodeArrayText(src, s.dst)
	}
	return types.Decode(untyped, types.Text, src, s.dst)
}
