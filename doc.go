// Package pglean is a PostgreSQL client that imports only the standard library.
//
// Open a pool, then query it with [One], [All] and [Each]:
//
//	db, err := pglean.Open(ctx, "postgres://app@localhost/shop")
//	if err != nil {
//		return err
//	}
//	defer db.Close()
//	user, err := pglean.One[User](ctx, db, "select * from users where id = $1", id)
//
// The query functions take a [Querier]: a [Pool], a [Conn], a [Tx] or a [Tenant].
// Their type parameter is a struct, whose fields match columns by db tag or else
// by name, ignoring case and underscores; or it is a single column's value.
//
// No result holds a connection, so none needs closing. Each borrower gets a clean
// session. A cancelled call returns at once and is stopped on the server. A
// conversion is exact or it is an error.
//
// # Beyond queries
//
//   - Transactions: the Tx and TxWith methods of a [Pool] or a [Conn].
//   - Many statements or rows: [Batch], [CopyFrom], [CopyIn], [CopyOut] and [Script].
//   - Notifications: [Listen] and [Notify].
//   - A pool for each tenant: [NewRegistry].
//   - Tracing and logs: [ParseConfig], [Observer] and [OpenConfig].
//   - database/sql: package [github.com/pglean/pglean/sqldriver].
package pglean
