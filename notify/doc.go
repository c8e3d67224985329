// Package notify receives LISTEN/NOTIFY notifications on a connection of its
// own, which it keeps alive and makes again when it is lost. Most programs use
// it through pglean.Listen.
//
// A listener has two goroutines. One reads the socket into a bounded queue,
// whatever the consumer is doing, because a client that stops reading holds back
// the server's queue and its vacuuming. The other owns the set of channels: it
// writes commands, pings and reconnects.
package notify
