package main

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"runtime"
	"strconv"
	"time"

	"github.com/pglean/pglean/internal/pgtest"
)

// pgbench runs one of the program's built-in scripts with -M prepared. Latencies
// are left out, since logging them would slow it.
func pgbench(script string) contender {
	return contender{"pgbench", func(s *site) (runner, error) {
		// The program's rounds are counts, sized by the rate of the round before.
		// Each begins on cold backends, so it is given four times as long.
		perSecond := 1000.0
		return func(ctx context.Context, c benchCase, until limit) (sample, error) {
			callers := max(c.callers, 1)
			ops := max(until.ops, int(4*perSecond*until.time.Seconds()))
			each := max(ops/callers, 2)
			// A run of one transaction each shows what starting and connecting cost.
			_, overhead, err := runPgbench(ctx, s.url, script, callers, 1)
			if err != nil {
				return sample{}, err
			}
			rate, cpu, err := runPgbench(ctx, s.url, script, callers, each)
			perSecond = rate
			unknown := math.NaN()
			return sample{
				perSecond: rate, cpu: float64(max(cpu-overhead, 0)) / float64(callers*(each-1)),
				p50: unknown, p99: unknown, allocs: unknown, bytes: unknown,
				wrote: int64(callers * (each + 1)),
			}, err
		}, nil
	}}
}

var pgbenchRate = regexp.MustCompile(`(?m)^tps = ([0-9.]+) \((without|excluding)`)

func runPgbench(ctx context.Context, url, script string, callers, each int) (perSecond float64, cpu time.Duration, err error) {
	cmd, err := pgtest.Command(ctx, "pgbench", "--no-vacuum", "--protocol=prepared", "--builtin="+script,
		fmt.Sprint("--client=", callers), fmt.Sprint("--jobs=", min(callers, runtime.NumCPU())), fmt.Sprint("--transactions=", each))
	if err != nil {
		return 0, 0, err
	}
	cmd.Env = append(cmd.Env, "PGDATABASE="+url) // an argument would show its password to ps
	out, err := cmd.CombinedOutput()
	if err != nil {
		return 0, 0, fmt.Errorf("%w: %s", err, out)
	}
	match := pgbenchRate.FindSubmatch(out)
	if match == nil {
		return 0, 0, fmt.Errorf("no rate in the output: %s", out)
	}
	perSecond, err = strconv.ParseFloat(string(match[1]), 64)
	return perSecond, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), err
}
