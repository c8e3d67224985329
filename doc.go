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
// Nothing that is returned holds a connection, so nothing needs closing but
// the pool. Each borrower gets a clean session. A cancelled call returns at once
// and is stopped on the server. A conversion is exact or it is an error.
package pglean
