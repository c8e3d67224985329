package main

import (
	"fmt"
	"io"
	"maps"
	"math"
	"runtime"
	"slices"
	"strconv"
	"time"
)

// A report prints Markdown, row by row as results come. Its failure sticks.
type report struct {
	out  io.Writer
	rows int
	err  error
}

func (r *report) printf(format string, args ...any) {
	if r.err == nil {
		_, r.err = fmt.Fprintf(r.out, format, args...)
	}
}

const resultRow = "| %-36s | %-15s | %-27s | %-25s | %-25s | %-25s | %-21s |\n"

func (r *report) addResult(res result) {
	if r.rows == 0 {
		r.printf("Each cell is pglean / peer, then a ratio that is above 1 when pglean is ahead.\n\n")
		r.printf(resultRow, "Case", "Peer", "Operations a second", "p50", "p99", "Client CPU each", "Allocations each")
		r.printf("|---|---|---|---|---|---|---|\n")
	}
	ours := res.medians[0]
	for i, peer := range res.medians[1:] {
		r.rows++
		r.printf(resultRow, res.name, res.contenders[i+1].name,
			fmt.Sprintf("%s / %s **%s**", formatCount(ours.perSecond), formatCount(peer.perSecond), formatRatio(ours.perSecond/peer.perSecond)),
			costCell(ours.p50, peer.p50, formatTime),
			costCell(ours.p99, peer.p99, formatTime),
			costCell(ours.cpu, peer.cpu, formatTime),
			costCell(math.Round(ours.allocs*10)/10, math.Round(peer.allocs*10)/10, formatCount))
	}
}

func (r *report) addConditions(l *lab) {
	server := "on this machine, fsync off"
	if l.server == nil {
		server = "from DATABASE_URL"
	}
	r.printf("\nMedians of %d interleaved rounds of %v. Pools of %d, sslmode=%s, observer %v.\n",
		l.rounds, l.round, poolSize, l.url.Query().Get("sslmode"), l.observer)
	r.printf("%s on %s/%s with %d CPUs; PostgreSQL %s (%s).\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), l.admin.PgConn().ParameterStatus("server_version"), server)
	if l.roundTrip > 0 {
		r.printf("Cases with no round trip in their name had %v added.\n", l.roundTrip)
	}
	for _, delay := range slices.Sorted(maps.Keys(l.proxies)) {
		p := l.proxies[delay]
		r.printf("A ping took %s, and %s with %v added.\n", formatTime(float64(p.direct)), formatTime(float64(p.delayed)), delay)
	}
}

// costCell shows a figure of which less is better.
func costCell(ours, peer float64, format func(float64) string) string {
	switch {
	case math.IsNaN(peer):
		return format(ours) + " / -"
	case ours == 0 || peer == 0:
		return format(ours) + " / " + format(peer)
	}
	return fmt.Sprintf("%s / %s (%s)", format(ours), format(peer), formatRatio(peer/ours))
}

// threeDigits rounds to three significant digits, with no exponent.
func threeDigits(v float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func formatRatio(v float64) string {
	if v >= 10 {
		return fmt.Sprintf("%.0fx", v)
	}
	return fmt.Sprintf("%.2fx", v)
}

func formatCount(v float64) string {
	switch {
	case v >= 1e6:
		return threeDigits(v/1e6) + "M"
	case v >= 1e3:
		return threeDigits(v/1e3) + "k"
	}
	return threeDigits(v)
}

func formatTime(nanoseconds float64) string {
	rounded, _ := strconv.ParseFloat(threeDigits(nanoseconds), 64)
	return time.Duration(rounded).String()
}
