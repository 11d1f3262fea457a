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

// report lays the results out as Markdown that also reads well as plain text.
func (p plan) report(all results) string {
	var out strings.Builder
	fmt.Fprintf(&out, "\nMedians of %d rounds of about %s, on %d cores (%s/%s) shared with the load generator.\n",
		p.rounds, p.duration, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
	for _, row := range p.rows {
		fmt.Fprintf(&out, "\n### %s\n\n", row.title)
		const line = "| %-28s | %-5s | %9s | %19s | %11s | %11s |\n"
		fmt.Fprintf(&out, line, "system", "syncs", "msg/s", "slowest-fastest", "confirm p50", "confirm p99")
		out.WriteString("|------------------------------|-------|----------:|--------------------:|------------:|------------:|\n")
		var sound results
		for _, s := range p.systems {
			r := all.find(s, row.workload(s))
			syncs := "no"
			if r.syncs() {
				syncs = "yes"
			}
			if r.err != nil {
				fmt.Fprintf(&out, line, s.title, syncs, "failed", "", "", "")
				continue
			}
			sound = append(sound, r)
			rates := r.sorted(rate)
			fmt.Fprintf(&out, line, s.title, syncs, grouped(median(rates)),
				grouped(rates[0])+"-"+grouped(rates[len(rates)-1]),
				r.latency(func(r load.Result) time.Duration { return r.P50 }),
				r.latency(func(r load.Result) time.Duration { return r.P99 }))
		}
		out.WriteString(ratios(sound))
	}
	return out.String()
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
