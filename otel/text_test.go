package otel

import (
	"strings"
	"testing"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
)

func TestMasked(t *testing.T) {
	for sql, want := range map[string]string{
		`select a1, "it's 2", b$c$ from t where id = $12`: `select a1, "it's 2", b$c$ from t where id = $12`,
		`select 'it''s', '', 1.5e3, 0xFF, x'1f'`:          `select ?, ?, ?, ?, x?`,
		`select $$'$$, $é$ $$ secret $é$, 1`:              `select ?, ?, ?`,
		`select E'\' secret', 'b'`:                        `select E?`,
		`select 'a''\' secret'`:                           `select ?`,
		`select '\x00', 1`:                                `select ?, ?`,
		"select -- it's\r'secret' /* a /* ' */ b */+ 1":   "select  \r?  + ?",
		`select 'secret`:                                  `select ?`,
		`select $a$ secret`:                               `select ?`,
		`select /* secret`:                                `select`,
		"select \xff $":                                   "select ? $",
	} {
		check.Equal(t, masked(sql), want)
	}
	check.Equal(t, len(masked(strings.Repeat("a,", 1<<20))), maxText)
}

func TestOperationName(t *testing.T) {
	for sql, want := range map[string]string{
		"-- name: Get :one\r\nSelect 1": "SELECT", "\uFEFF /* a */ (with x": "WITH", "selec": "", "": "", "--": "",
	} {
		check.Equal(t, operationName(pglean.Operation{SQL: sql}), want)
	}
}
