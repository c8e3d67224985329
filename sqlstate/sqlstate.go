// Package sqlstate names PostgreSQL's error codes and tests errors for them.
//
//	if sqlstate.Is(err, sqlstate.UniqueViolation) { ... }
package sqlstate

import (
	"errors"
	"strings"

	"github.com/pglean/pglean/wire"
)

// Of returns the SQLSTATE of the server's error in err's chain, or "".
func Of(err error) string {
	if e, ok := errors.AsType[*wire.Error](err); ok {
		return e.Code
	}
	return ""
}

// Is reports whether err holds a server's error with one of the given codes.
// As in PL/pgSQL, a code that ends in 000 stands for its whole class:
// [IntegrityConstraintViolation] matches [UniqueViolation].
func Is(err error, codes ...string) bool {
	got := Of(err)
	for _, code := range codes {
		if len(code) == 5 && (got == code || code[2:] == "000" && strings.HasPrefix(got, code[:2])) {
			return true
		}
	}
	return false
}
