package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
)

// A bar is a row's ratios. The second is 0 unless the fastest peer does not sync and another does.
type bar struct {
	title                string
	toFastest, toSyncing float64
}

func (p plan) bars(all results) (bars []bar) {
	for _, row := range p.rows {
		if row.peers == (workload{}) {
			continue
		}
		if ours, fastest, syncing := p.compared(all, row).contenders(); ours != nil && fastest != nil {
			b := bar{title: row.title, toFastest: ours.rate() / fastest.rate()}
			if syncing != nil && syncing != fastest {
				b.toSyncing = ours.rate() / syncing.rate()
			}
			bars = append(bars, b)
		}
	}
	return bars
}

// drawChart draws on a logarithmic scale, so that a loss looks as large as the same gain.
func drawChart(bars []bar) []byte {
	const width, line, top, even, doubling = 820, 22, 56, 530, 66
	x := func(ratio float64) float64 { return even + doubling*math.Log2(min(max(ratio, 0.25), 16)) }
	var svg bytes.Buffer
	height := top + line*len(bars) + 8
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12">
<rect width="100%%" height="100%%" fill="white"/>
<text x="8" y="20" font-size="14">Busway's rate beside the fastest peer's (bar), and beside the fastest that syncs, where that is another (dot)</text>
`, width, height)
	for ratio := 0.25; ratio <= 16; ratio *= 2 {
		fmt.Fprintf(&svg, `<path d="M%.0f %dV%d" stroke="#ddd"/>`, x(ratio), top-6, height)
		fmt.Fprintf(&svg, `<text x="%.0f" y="%d" text-anchor="middle">%g×</text>`+"\n", x(ratio), top-12, ratio)
	}
	for i, b := range bars {
		y, colour := top+line*i+line/2, "#2a7ab0"
		if b.toFastest < 1 {
			colour = "#c8553d"
		}
		fmt.Fprintf(&svg, `<text x="8" y="%d">%s</text><text x="385" y="%d" text-anchor="end">%.2g×</text>`, y+4, html.EscapeString(b.title), y+4, b.toFastest)
		fmt.Fprintf(&svg, `<path d="M%d %dH%.0f" stroke="%s" stroke-width="13"/>`, even, y, x(b.toFastest), colour)
		if b.toSyncing > 0 {
			fmt.Fprintf(&svg, `<circle cx="%.0f" cy="%d" r="4"/>`, x(b.toSyncing), y)
		}
		svg.WriteString("\n")
	}
	return append(svg.Bytes(), "</svg>\n"...)
}
