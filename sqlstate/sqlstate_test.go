package sqlstate_test

import (
	"fmt"

	"github.com/pglean/pglean/sqlstate"
	"github.com/pglean/pglean/wire"
)

func ExampleIs() {
	err := fmt.Errorf("adding a user: %w", &wire.Error{Code: "23505"})
	fmt.Println(sqlstate.Is(err, sqlstate.UniqueViolation))
	fmt.Println(sqlstate.Is(err, sqlstate.IntegrityConstraintViolation))
	fmt.Println(sqlstate.Is(err, sqlstate.CheckViolation, sqlstate.DataException))
	fmt.Println(sqlstate.Is(nil, ""))
	// Output:
	// true
	// true
	// false
	// false
}
