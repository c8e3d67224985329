package main

import (
	"errors"
	"fmt"
	"html"
	"os"
	"slices"
)

// writeChart draws each headline case's throughput as a multiple of pgx's.
func writeChart(path string, results []result) error {
	const width, labels, longestBar, top, rowHeight = 760, 320, 370.0, 48, 30
	results = slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.headline == "" })
	if len(results) == 0 {
		return errors.New("-svg needs a headline case, and those are named design/")
	}
	ratio := func(r result) float64 { return r.medians[0].perSecond / r.medians[1].perSecond }
	largest := 1.0
	for _, r := range results {
		largest = max(largest, ratio(r))
	}
	unit, bottom := longestBar/largest, top+rowHeight*len(results)

	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="sans-serif" font-size="14" fill="#1f2328">
<title>pglean's throughput as a multiple of pgx's</title>
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="16" y="28" font-size="16" font-weight="bold">pglean's throughput as a multiple of pgx's</text>
`, width, bottom+32)
	for i, r := range results {
		y, length := top+rowHeight*i, ratio(r)*unit
		svg = fmt.Appendf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text>
<rect x="%d" y="%d" width="%.1f" height="20" fill="#336791"/>
<text x="%.1f" y="%[2]d" font-weight="bold">%[8]s</text>
`, labels-10, y+15, html.EscapeString(r.headline), labels, y, length, labels+max(length, unit)+8, formatRatio(ratio(r)))
	}
	svg = fmt.Appendf(svg, `<path d="M%.1f %dV%d" stroke="#d1620a" stroke-width="2" stroke-dasharray="4 3"/>
<text x="%.1[1]f" y="%[4]d" text-anchor="middle" fill="#d1620a">pgx</text>
</svg>
`, labels+unit, top-6, bottom, bottom+18)
	return os.WriteFile(path, svg, 0o644)
}
