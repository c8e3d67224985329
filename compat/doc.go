// Package compat tests pglean's database/sql driver under the packages that
// programs use it through, and beside lib/pq and pgx. It has only tests.
package compat
