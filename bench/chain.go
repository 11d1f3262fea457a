package main

import (
	"context"
	"fmt"
	"log"
	"runtime"
	"slices"
)

// Each bus is named after its one engine.
const chainFile = `
bus: C0
engines: {C0: {address: "$C0"}}
queues: {` + inboundQueue + `: {}}
foreign-buses:
  C1: {link: {gateway: C0, remote: "$C1"}}
  "*": {via: C1}
---
bus: C1
engines: {C1: {address: "$C1"}}
queues: {` + inboundQueue + `: {}}
foreign-buses:
  C0: {link: {gateway: C1}}
  C2: {link: {gateway: C1, remote: "$C2"}}
  C3: {via: C2}
---
bus: C2
engines: {C2: {address: "$C2"}}
queues: {` + inboundQueue + `: {}}
foreign-buses:
  C1: {link: {gateway: C2}}
  C3: {link: {gateway: C2, remote: "$C3"}}
---
bus: C3
engines: {C3: {address: "$C3"}}
queues: {` + inboundQueue + `: {}}
foreign-buses:
  C2: {link: {gateway: C3}}
`

var chainEngines = []string{"C0", "C1", "C2", "C3"}

// A stretch is the chain from its start to one of its buses.
type stretch struct {
	series
	engines []string
	costs   []float64 // microseconds of CPU for a message, in each run
}

// studyChain lets the lengths take turns, as systems do in other rows.
func studyChain(ctx context.Context, l *lab, p plan) (string, error) {
	if runtime.GOOS != "linux" {
		return "Left out: only Linux tells another process's CPU time.\n", nil
	}
	s, err := siteOf(ctx, l, "chain", chainFile)
	if err != nil {
		return "", err
	}
	defer s.remove()
	for _, engine := range slices.Backward(chainEngines) { // so that each link is up at the first dial
		if err := s.start(ctx, engine); err != nil {
			return "", err
		}
	}
	var stretches []*stretch
	for links, last := range chainEngines {
		driver := s.between(chainEngines[0], inboundQueue+"@"+last, last, inboundQueue)
		r := &stretch{series: series{system: busway, workload: pipelined(oneLink), way: through(driver)}, engines: chainEngines[:links+1]}
		r.calibrate(ctx, p.duration)
		stretches = append(stretches, r)
	}
	for round := range p.rounds {
		log.Printf("round %d of %d  chain", round+1, p.rounds)
		for links, r := range stretches {
			count := r.workload.options(r.count).Count
			used, err := s.cpuDuring(r.engines, func() error {
				if r.runs = append(r.runs, r.run(ctx, p.duration)); r.err != nil {
					return r.err
				}
				return pause(ctx, p.duration/5) // the stores' tidying up is part of the cost
			})
			if err != nil {
				return "", fmt.Errorf("across %d links: %w", links, err)
			}
			r.costs = append(r.costs, float64(used.Microseconds())/float64(count))
		}
	}
	return chainReport(stretches), nil
}

func chainReport(stretches []*stretch) string {
	lines := [][]string{{"links", "msg/s", "CPU us/msg", "least-most", "last bus adds", "against one engine", "against the first link"}}
	var added []float64
	previous := 0.0
	for links, r := range stretches {
		slices.Sort(r.costs)
		cost := median(r.costs)
		added, previous = append(added, cost-previous), cost
		line := []string{
			fmt.Sprint(links), grouped(r.rate()), fmt.Sprintf("%.2f", cost),
			fmt.Sprintf("%.2f-%.2f", r.costs[0], slices.Max(r.costs)), "", "", "",
		}
		if links > 0 {
			line[4] = fmt.Sprintf("%.2f", added[links])
			line[5] = fmt.Sprintf("%.0f%%", 100*added[links]/added[0])
			line[6] = fmt.Sprintf("%.0f%%", 100*added[links]/added[1])
		}
		lines = append(lines, line)
	}
	return table(lines)
}
