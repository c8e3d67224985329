//go:build pgbouncer

package pgtest

import (
	"strings"
	"testing"
)

func TestPgBouncer(t *testing.T) {
	for _, mode := range []string{"session", "transaction"} {
		url := PgBouncerURL(t, mode)
		expect(t, url, "1", "select 1")
		config, err := Psql(url+"&dbname=pgbouncer", "show config")
		if !strings.Contains(config, "pool_mode|"+mode) {
			t.Errorf("not in %s mode: %v\n%s", mode, err, config)
		}
	}
}
