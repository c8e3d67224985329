// Package model holds one test, which runs random programs on a pool or a
// connection and compares each result with what a plain model of the server
// predicts. It looks for faults where features meet, and shrinks a program that
// fails. To try more programs:
//
//	go test ./internal/model -timeout 0 -model.seeds 5000
package model
