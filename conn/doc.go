// Package conn is one PostgreSQL session: statements, transactions, batches,
// COPY and cancellation.
//
// Programs use [Conn] and [Tx], through their aliases in package pglean. Both
// are handles on a [Session], which owns the socket and which package pool
// lends. The write of a program's statement begins at Session.start in
// preamble.go, and its answer is read through Session.next in receive.go.
//
// Only the names that package pglean has aliases for, with their methods, are
// for programs. The rest serve pglean's other packages and may change in any
// release.
package conn
