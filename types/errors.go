package types

import (
	"errors"
	"fmt"
	"reflect"
)

// maxNesting limits how deep types may lie inside each other.
const maxNesting = 32

// ErrStale is wrapped by an error that may come from a composite type having
// changed since it was looked up. Look it up again in a new [Catalog].
var ErrStale = errors.New("the type has changed since it was looked up")

var (
	errMalformed = errors.New("the server sent a malformed value")
	errNeedsText = errors.New("this conversion needs the text format")

	// errNull is how an encodeFunc says that its value is NULL.
	errNull = errors.New("the value is NULL")
)

// A maybeStale error is a mismatch that a fresh lookup might cure.
type maybeStale struct{ error }

func (maybeStale) Is(target error) bool { return target == ErrStale }
func (e maybeStale) Unwrap() error      { return e.error }

// mismatch is the error for two types that have no conversion.
func mismatch(t *Type) error {
	return fmt.Errorf("no such conversion; use %s, or add a cast in the SQL", suitableGoType(t))
}

func suitableGoType(t *Type) string {
	switch k := t.kind; {
	case len(natives[k]) > 0:
		return natives[k][0].goType.String() + " or string"
	case k == kindBool:
		return "bool"
	case k.isInteger():
		return "int64"
	case k.isFloat():
		return "float64"
	case k == kindNumeric:
		return "string, float64, big.Rat or a decimal type"
	case k == kindBytea:
		return "[]byte"
	case k == kindUUID:
		return "[16]byte or string"
	case k == kindHstore:
		return "map[string]*string"
	case k == kindArray:
		return "a slice of " + suitableGoType(t.elem)
	case k == kindRange:
		return "types.Range[T] or string"
	case k == kindMultirange:
		return "[]types.Range[T] or string"
	case k == kindComposite || k == kindRecord:
		return "a struct or string"
	}
	return "string"
}

func decodeError(t *Type, goType reflect.Type, err error) error {
	return fmt.Errorf("cannot read %v into %v: %w", t, goType, err)
}

func encodeError(t *Type, goType reflect.Type, err error) error {
	return fmt.Errorf("cannot send %v as %v: %w", goType, t, err)
}

func wrapsA[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
