// Package conn is one PostgreSQL session: statements, transactions, batches,
// COPY and cancellation.
//
// Programs use [Conn] and [Tx], through their aliases in package pglean. Both
// are handles on a [Session], which owns the socket and which package pool
// lends. Every statement, whoever sends it, goes through Session.open in
// query.go and is read through Session.next in receive.go.
package conn
