// Bench prints a Markdown table of pglean beside pgx and other peers.
//
//	go run .                          the headline cases
//	go run . -cases .                 every case
//	go run . -cases 'mix|write' -tls
//	go test -run '^$' -bench Cases/design -count 10    for benchstat
//
// It starts a server of its own. Given a postgres:// URL in DATABASE_URL it uses
// that server instead, in a database that it creates and drops.
//
// The contenders of a case take turns in short rounds, and each figure is the
// median of its rounds. Every operation checks its result, and writes are counted
// again on the server.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"regexp"
	"runtime/pprof"
	"slices"
	"time"
)

// options hold the flags. Those that shape the work apply to "go test" too.
type options struct {
	cases      string
	list       bool
	rounds     int
	round      time.Duration
	roundTrip  time.Duration
	tls        bool
	observer   bool
	cpuProfile string
	chart      string
}

func (o *options) addWorkFlags() {
	flag.DurationVar(&o.roundTrip, "rtt", 0, "add this round trip, such as 1ms, to the cases that have none of their own")
	flag.BoolVar(&o.tls, "tls", false, "connect over TLS")
	flag.BoolVar(&o.observer, "observer", false, "give pglean an observer and pgx a tracer, which both do nothing")
}

func main() {
	log.SetFlags(0)
	becomeProxyIfAsked()
	var o options
	o.addWorkFlags()
	flag.StringVar(&o.cases, "cases", "^design/", "run the cases whose names match this `regexp`")
	flag.BoolVar(&o.list, "list", false, "print the name of every case, and run none")
	flag.IntVar(&o.rounds, "rounds", 7, "rounds for each contender")
	flag.DurationVar(&o.round, "round", 300*time.Millisecond, "the length of a round")
	flag.StringVar(&o.cpuProfile, "cpuprofile", "", "after the table, repeat pglean's rounds alone and write their CPU profile to this `file`")
	flag.StringVar(&o.chart, "svg", "", "draw the headline ratios in this `file`")
	flag.Parse()
	if flag.NArg() > 0 || o.rounds < 1 || o.round <= 0 || o.roundTrip < 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, o, os.Stdout)
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(ctx context.Context, o options, out io.Writer) (err error) {
	cases, report := allCases(), &report{out: out}
	if o.list {
		for _, c := range cases {
			report.printf("%s\n", c.name)
		}
		report.printf("%s\n", memoryCase)
		return report.err
	}
	chosen, err := regexp.Compile(o.cases)
	if err != nil {
		return err
	}
	cases = slices.DeleteFunc(cases, func(c benchCase) bool { return !chosen.MatchString(c.name) })
	if len(cases) == 0 && !chosen.MatchString(memoryCase) {
		return fmt.Errorf("no case matches %q; -list prints them", o.cases)
	}
	lab, err := openLab(ctx, o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lab.close()) }()
	cases = slices.DeleteFunc(cases, lab.cannotRun)

	var results []result
	for _, c := range cases {
		r, err := lab.compare(ctx, c)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		results = append(results, r)
		report.addResult(r)
	}
	if chosen.MatchString(memoryCase) {
		if err := reportMemory(ctx, lab, report); err != nil {
			return fmt.Errorf("%s: %w", memoryCase, err)
		}
	}
	report.addConditions(lab)
	if o.chart != "" {
		if err := writeChart(o.chart, results); err != nil {
			return err
		}
	}
	if o.cpuProfile != "" {
		return profile(ctx, lab, cases)
	}
	return report.err
}

// profile has rounds of its own, since a profile cannot be paused for the peers'
// and would slow only one side of the table.
func profile(ctx context.Context, lab *lab, cases []benchCase) (err error) {
	file, err := os.Create(lab.cpuProfile)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	for _, c := range cases {
		c.contenders = c.contenders[:1]
		if _, err := lab.compare(ctx, c); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return nil
}
