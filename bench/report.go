package main

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"busway/internal/load"
)

const heading = "\n### %s\n\n"

// report lays the results out as Markdown that also reads well as plain text.
func (p plan) report(all results) string {
	var out strings.Builder
	fmt.Fprintf(&out, "\nMedians of %d rounds of about %s, on %d cores (%s/%s) shared with the load generator.\n",
		p.rounds, p.duration, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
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
	var sound results
	for _, s := range p.systems {
		r := all.find(s, row.workloads(s)[0])
		if lines = append(lines, r.cells(s.title)); r.err == nil {
			sound = append(sound, r)
		}
	}
	return table(lines) + ratios(sound)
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
	return []string{first, "syncs", "msg/s", "slowest-fastest", "confirm p50", "confirm p99"}
}

func (r *series) cells(title string) []string {
	syncs := "no"
	if r.syncs() {
		syncs = "yes"
	}
	if r.err != nil {
		return []string{title, syncs, "failed", "", "", ""}
	}
	rates := r.sorted(rate)
	return []string{
		title, syncs, grouped(median(rates)), grouped(rates[0]) + "-" + grouped(rates[len(rates)-1]),
		r.latency(func(r load.Result) time.Duration { return r.P50 }),
		r.latency(func(r load.Result) time.Duration { return r.P99 }),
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

// ratios compares Busway with the fastest peer and, if that one does not sync, with the fastest that does.
func ratios(row results) string {
	var ours, fastest, fastestSyncing *series
	faster := func(a, b *series) *series {
		if a == nil || b.rate() > a.rate() {
			return b
		}
		return a
	}
	for _, r := range row {
		if r.system == busway {
			ours = r
			continue
		}
		fastest = faster(fastest, r)
		if r.syncs() {
			fastestSyncing = faster(fastestSyncing, r)
		}
	}
	if ours == nil || fastest == nil {
		return ""
	}
	text := fmt.Sprintf("\nBusway: %.2f× the fastest peer (%s)", ours.rate()/fastest.rate(), fastest.system.name)
	if fastestSyncing != nil && fastestSyncing != fastest {
		text += fmt.Sprintf(", %.2f× the fastest that syncs (%s)", ours.rate()/fastestSyncing.rate(), fastestSyncing.system.name)
	}
	return text + ".\n"
}

func rate(r load.Result) float64 { return r.Rate }

func (r *series) syncs() bool { return r.system.syncs && r.workload.route != inMemory }

func (r *series) rate() float64 { return median(r.sorted(rate)) }

func (r *series) latency(of func(load.Result) time.Duration) string {
	return fmt.Sprintf("%.2f ms", median(r.sorted(func(r load.Result) float64 { return of(r).Seconds() * 1000 })))
}

func (r *series) sorted(figure func(load.Result) float64) []float64 {
	var values []float64
	for _, result := range r.runs {
		values = append(values, figure(result))
	}
	slices.Sort(values)
	return values
}

func median(sorted []float64) float64 { return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2 }

func grouped(n float64) string { return humanize.Comma(int64(n)) }
