// Package fuzz holds every fuzz target of the client, and no code of its own.
// Each target checks a property beyond the absence of a panic.
//
// "go test ./fuzz" runs the seeds. To fuzz one target:
//
//	go test ./fuzz -fuzz FuzzScriptSplit
package fuzz
