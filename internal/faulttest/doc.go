// Package faulttest holds only tests: of a fault at every byte of each kind of
// call, and of a server that lies. See docs/testing.md.
package faulttest
