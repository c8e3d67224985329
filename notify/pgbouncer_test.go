//go:build pgbouncer

package notify

import (
	"errors"
	"testing"

	"github.com/pglean/pglean/internal/pgtest"
)

func TestPgBouncer(t *testing.T) {
	url := pgtest.PgBouncerURL(t, "session")
	expectDelivery(t, open(t, parse(t, url), "a"), url, "a")

	_, err := Listen(patient(t), parse(t, pgtest.PgBouncerURL(t, "transaction")), "a")
	if !errors.Is(err, errTransactionPooler) {
		t.Errorf("in transaction mode: %v", err)
	}
}
