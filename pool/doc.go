// Package pool lends clean sessions, and keeps a bounded registry of pools.
//
// Borrowing and returning are a few atomic operations. The mutex is for callers
// that must wait and for background work. The files named share*.go let waiting
// pure reads share a round trip; the rest of the pool works without them.
//
// Programs use this package through its aliases in package pglean. [Borrow],
// [Loan] and [Shares] serve package sqldriver and may change in any release.
package pool
