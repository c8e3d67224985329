package model

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A step is one call, or an event between calls. Any step can be left out, and
// one that makes no sense where it stands is skipped, so programs shrink freely.
type step struct {
	kind     string
	stmt     statement
	times    int
	body     []step
	end      string // of a transaction
	settings map[string]string
}

// A generator draws from a few statements only, so that they recur and are cached.
type generator struct {
	*rand.Rand
	statements []statement
}

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func generate(seed uint64) []step {
	g := generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	zones, paths := settings("TimeZone", "Asia/Tokyo", "UTC"), settings("search_path", "b", "a")
	byZone, byTable := []statement{reads[0], writes[1]}, []statement{reads[1], reads[2], writes[2]}
	// A theme pairs changes with the statements that would notice them.
	theme := pick(g, [][]statement{zones, byZone}, [][]statement{paths, byTable}, [][]statement{definitions, byTable})
	for _, from := range slices.Concat(theme, theme, theme, [][]statement{reads, writes, failures, pick(g, zones, paths, definitions, failures)}) {
		g.statements = append(g.statements, pick(g, from...))
	}
	return g.steps(20, 3)
}

func (g generator) steps(n, depth int) (steps []step) {
	for range n {
		s := step{kind: "statement", stmt: pick(g, g.statements...), times: pick(g, 1, 1, 1, 1, 2, 7)}
		switch roll := g.IntN(100); {
		case depth < 0 || roll < 50:
		case roll < 62:
			s = step{kind: pick(g, "batch", "batch", "batch", "joined", "script"), body: g.steps(1+g.IntN(4), -1)}
		case roll < 66:
			s.kind = pick(g, "cancel before", "cancel soon")
		case roll < 69:
			s = step{kind: "copy", stmt: pick(g, writes[0], writes[0], failures[3], failures[4])}
		case roll < 72:
			s = step{kind: pick(g, "kill", "kill", "alter elsewhere", "alter elsewhere", "discard all", "pause")}
		case depth > 0:
			s = step{kind: pick(g, "use", "use", "tx", "tx", "tx", "begin"), body: g.steps(g.IntN(7), depth-1),
				end:      pick(g, "commit", "commit", "commit by batch", "error", "panic"),
				settings: pick(g, nil, nil, nil, map[string]string{"TimeZone": "Asia/Dubai"}, map[string]string{"search_path": "b"})}
		}
		steps = append(steps, s)
	}
	return steps
}

// simpler returns the programs that are one cut away from steps.
func simpler(steps []step) (programs [][]step) {
	for i, s := range steps {
		with := func(others ...step) { programs = append(programs, slices.Concat(steps[:i], others, steps[i+1:])) }
		with()
		if len(s.body) > 0 {
			with(s.body...)
		}
		if s.times > 1 || s.settings != nil {
			with(step{kind: s.kind, stmt: s.stmt, times: 1, body: s.body, end: s.end})
		}
		for _, s.body = range simpler(s.body) {
			with(s)
		}
	}
	return programs
}

func shrink(steps []step, fails func([]step) bool) []step {
	for before := ""; before != format(steps, ""); {
		before = format(steps, "")
		for i := 0; i < len(simpler(steps)); i++ {
			if candidate := simpler(steps)[i]; fails(candidate) {
				steps, i = candidate, i-1
			}
		}
	}
	return steps
}

func format(steps []step, indent string) string {
	var b strings.Builder
	for _, s := range steps {
		detail := fmt.Sprint(s.end, " ", s.settings)
		if s.stmt.sql != "" {
			detail = fmt.Sprintf("x%d: %s %v", s.times, s.stmt.sql, s.stmt.args)
		}
		fmt.Fprintf(&b, "%s%s %s\n%s", indent, s.kind, strings.TrimSuffix(detail, "map[]"), format(s.body, indent+"    "))
	}
	return b.String()
}
