package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"
)

// allCases lists the families, each from a file of its own.
func allCases() []benchCase {
	return slices.Concat(
		designCases(),
		loadCases(),
		interfaceCases(),
		shapeCases(),
		copyCases(),
		connectCases(),
		notifyCases(),
		sqlCases(),
		pgbenchCases(),
	)
}

// A benchCase is one piece of work, done by pglean and by its peers.
type benchCase struct {
	name     string // family/case
	headline string // its label in the chart, if it is there

	callers   int           // goroutines; zero means one
	roundTrip time.Duration // added by the delay proxy
	// stride is how many operations go between looks at the clock, for those
	// that cost no more than a look. Latencies are then means over a stride.
	stride    int
	ownServer bool // it needs the roles or TLS of our own server

	schema string // SQL run before the case, in a schema that is then dropped
	reset  string // SQL run before each round
	// audit is a query whose number must grow in a round by just what the
	// callers say they wrote.
	audit string

	contenders []contender // pglean first
}

// A contender is one driver's way to do a case.
type contender struct {
	name string
	open func(*site) (runner, error)
}

// A runner does one round.
type runner func(ctx context.Context, c benchCase, until limit) (sample, error)

// A limit ends a round after a time, or after a number of operations.
type limit struct {
	time time.Duration
	ops  int
}

// A caller is the state of one goroutine in a round.
type caller struct {
	// ctx can be cancelled, as a server's contexts can, and lasts the round.
	ctx    context.Context
	random *rand.Rand
	wrote  int64 // rows added to the case's audit
}
