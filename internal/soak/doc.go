// Package soak holds one test, which runs a bank on the whole client while
// faults strike, and then audits its ledger. See docs/testing.md.
package soak
