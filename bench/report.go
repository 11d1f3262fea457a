package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

const heading = "\n### %s\n\n"

// report lays the results out as Markdown that also reads well as plain text.
func (p plan) report(all results) string {
	var out strings.Builder
	for _, row := range p.rows {
		switch {
		case row.peers != workload{}:
			fmt.Fprintf(&out, heading+"%s", row.title, p.comparison(all, row))
		case row.variants != nil && slices.Contains(p.systems, busway):
			fmt.Fprintf(&out, heading+"%s", row.title, shares(all, row))
		}
	}
	return out.String()
}

func (p plan) comparison(all results, row row) string {
	lines := [][]string{rateColumns("system")}
	for _, r := range p.compared(all, row) {
		lines = append(lines, r.cells(r.system.title))
	}
	return table(lines) + ratios(p.compared(all, row))
}

// compared returns the series of the systems that take part in a row.
func (p plan) compared(all results, row row) (taking results) {
	for _, s := range p.systems {
		if workloads := row.workloads(s); len(workloads) > 0 {
			taking = append(taking, all.find(s, workloads[0]))
		}
	}
	return taking
}

func shares(all results, row row) string {
	base := all.find(busway, row.busway)
	lines := [][]string{rateColumns(busway.title), base.cells(row.base)}
	var verdicts string
	for _, v := range row.variants {
		r := all.find(busway, v.workload)
		if lines = append(lines, r.cells(v.title)); r.err == nil && base.err == nil {
			verdicts += fmt.Sprintf("\nBusway, %s: %.0f%% of the rate %s.\n", v.title, 100*r.rate()/base.rate(), row.base)
		}
	}
	return table(lines) + verdicts
}

func rateColumns(first string) []string {
	return []string{first, "syncs", "msg/s", "slowest-fastest", "confirm p50", "confirm p99", "client CPU/msg"}
}

func (r *series) cells(title string) []string {
	syncs := "no"
	if r.syncs() {
		syncs = "yes"
	}
	if r.err != nil {
		return []string{title, syncs, "failed", "", "", "", ""}
	}
	rates := r.sorted(rate)
	return []string{
		title, syncs, grouped(median(rates)), grouped(rates[0]) + "-" + grouped(rates[len(rates)-1]),
		r.latency(func(r outcome) time.Duration { return r.P50 }),
		r.latency(func(r outcome) time.Duration { return r.P99 }),
		fmt.Sprintf("%.1f us", median(r.sorted(func(r outcome) float64 { return r.clientCPU.Seconds() * 1e6 / float64(max(r.Received, 1)) }))),
	}
}

// table lays out lines under the first, with every column but the first aligned to the right.
func table(lines [][]string) string {
	out, rule := make([]string, len(lines)), ""
	for column := range lines[0] {
		width, format, end := 0, "| %*s ", ":"
		if column == 0 {
			format, end = "| %-*s ", "-"
		}
		for _, line := range lines {
			width = max(width, len(line[column]))
		}
		for i, line := range lines {
			out[i] += fmt.Sprintf(format, width, line[column])
		}
		rule += "|" + strings.Repeat("-", width+1) + end
	}
	return strings.Join(slices.Insert(out, 1, rule), "|\n") + "|\n"
}

// contenders returns Busway's series, the fastest peer's, and that of the fastest that syncs. Any may be nil.
func (rs results) contenders() (ours, fastest, fastestSyncing *series) {
	faster := func(a, b *series) *series {
		if a == nil || b.rate() > a.rate() {
			return b
		}
		return a
	}
	for _, r := range rs {
		switch {
		case r.err != nil:
		case r.system == busway:
			ours = r
		case r.syncs():
			fastestSyncing = faster(fastestSyncing, r)
			fallthrough
		default:
			fastest = faster(fastest, r)
		}
	}
	return ours, fastest, fastestSyncing
}

func ratios(row results) string {
	ours, fastest, fastestSyncing := row.contenders()
	if ours == nil || fastest == nil {
		return ""
	}
	text := fmt.Sprintf("\nBusway: %.2f× the fastest peer (%s)", ours.rate()/fastest.rate(), fastest.system.name)
	if fastestSyncing != nil && fastestSyncing != fastest {
		text += fmt.Sprintf(", %.2f× the fastest that syncs (%s)", ours.rate()/fastestSyncing.rate(), fastestSyncing.system.name)
	}
	return text + ".\n"
}

func rate(r outcome) float64 { return r.Rate }

func (r *series) syncs() bool { return r.system.syncs && r.workload.route.persistent() }

func (r *series) rate() float64 { return median(r.sorted(rate)) }

func (r *series) latency(of func(outcome) time.Duration) string {
	return fmt.Sprintf("%.2f ms", median(r.sorted(func(r outcome) float64 { return of(r).Seconds() * 1000 })))
}

func (r *series) sorted(figure func(outcome) float64) []float64 {
	var values []float64
	for _, result := range r.runs {
		values = append(values, figure(result))
	}
	slices.Sort(values)
	return values
}

func median(sorted []float64) float64 { return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2 }

func grouped(n float64) string { return humanize.Comma(int64(n)) }
