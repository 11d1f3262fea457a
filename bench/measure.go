package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"syscall"
	"time"

	"busway/internal/load"
)

// A way puts a load through a system, once.
type way func(context.Context, load.Options) (outcome, error)

type outcome struct {
	load.Result
	clientCPU time.Duration // for the whole run; 0 where the client and the broker are one process
}

// through is the way of a driver in this process.
func through(d load.Driver) way {
	return func(ctx context.Context, o load.Options) (outcome, error) {
		before := ownCPU()
		result, err := load.Run(ctx, d, o)
		return outcome{result, ownCPU() - before}, err
	}
}

// A series is the runs of one workload through one system.
type series struct {
	system   *system
	workload workload
	way      way
	count    int // messages in the next run
	runs     []outcome
	err      error // ends the series, and voids its figures
}

type results []*series

func (rs results) find(s *system, w workload) *series {
	i := slices.IndexFunc(rs, func(r *series) bool { return r.system == s && r.workload == w })
	if i < 0 {
		return nil
	}
	return rs[i]
}

func (rs results) failures() error {
	var errs []error
	for _, r := range rs {
		if r.err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", r.system.title, r.err))
		}
	}
	return errors.Join(errs...)
}

// measure starts and warms up every system, then lets them take turns, so that a change in the machine's speed falls on
// all alike. Each round starts with another system.
func (p plan) measure(ctx context.Context, l *lab) (results, error) {
	var all results
	for _, s := range p.systems {
		started, err := p.start(ctx, l, s)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.title, err)
		}
		all = append(all, started...)
	}
	for round := range p.rounds {
		for _, row := range p.rows {
			for i := range p.systems {
				s := p.systems[(i+round)%len(p.systems)]
				for _, w := range row.workloads(s) {
					r := all.find(s, w)
					if r.err != nil || len(r.runs) > round {
						continue
					}
					result := r.run(ctx, p.duration)
					if ctx.Err() != nil {
						return nil, context.Cause(ctx)
					}
					r.runs = append(r.runs, result)
					log.Printf("round %d of %d  %-13s  %-8s  %9s msg/s", round+1, p.rounds, row.name, s.name, grouped(result.Rate))
				}
			}
		}
	}
	return all, nil
}

// warmUps exercise each route with a part of a system's warmUp. After the first, the first server is mostly warm.
var warmUps = []struct {
	workload workload
	divisor  int
}{
	{pipelined(oneEngine), 1}, {pipelined(threeLinks), 5}, {pipelined(jmsInMemory), 4}, {transactions(jms, 100), 10}, {waiting(jms, 64), 20},
	{waiting(jmsTemplate, 1), 400}, {waiting(roundTrip, 1), 200}, {pipelined(oneLink), 3}, {pipelined(fiveEngines), 3}, {pipelined(otherEngine), 3},
	{transactions(transacted, 10), 6}, {fanout(topic, 10), 20}, {fanout(crowdedHere, 1), 3}, {fanout(crowdedThere, 1), 3},
	{pipelined(mediatedHere), 3}, {pipelined(mediatedThere), 3},
}

// start returns a system's series, ready for the first round.
func (p plan) start(ctx context.Context, l *lab, s *system) (results, error) {
	var all results
	routes := map[route]bool{}
	for _, row := range p.rows {
		for _, w := range row.workloads(s) {
			if all.find(s, w) == nil {
				all = append(all, &series{system: s, workload: w})
				routes[w.route] = true
			}
		}
	}
	if len(all) == 0 {
		return nil, nil
	}
	log.Printf("starting %s", s.title)
	d, err := s.start(ctx, l, routes)
	if err != nil {
		return nil, err
	}

	log.Printf("warming up %s", s.title)
	for _, u := range warmUps {
		if r := u.workload.route; p.warmUp && d.ways[r] != nil && (r == oneEngine || routes[r] && s.takes(u.workload)) {
			if _, err := d.ways[r](ctx, u.workload.options(s.warmUp/u.divisor)); err != nil {
				return nil, fmt.Errorf("warming up: %w", err)
			}
		}
	}
	for _, r := range all {
		r.way = d.ways[r.workload.route]
		r.calibrate(ctx, p.duration)
	}
	return all, context.Cause(ctx)
}

// calibrate sizes the first run to last about as long as given.
func (r *series) calibrate(ctx context.Context, duration time.Duration) {
	r.count = min(500, 2*r.workload.window*r.workload.producers+50)
	r.run(ctx, duration/10)
	r.run(ctx, duration)
}

// pause waits for so long, unless ctx ends first.
func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// run measures once, and sizes the next run to last about as long as given.
func (r *series) run(ctx context.Context, next time.Duration) outcome {
	if r.err != nil {
		return outcome{}
	}
	syscall.Sync() // so that this system does not pay for pages that the last one left unwritten
	o := r.workload.options(r.count)
	result, err := r.way(ctx, o)
	if err == nil && o.Subscribers > 0 && result.Leftovers > 0 {
		err = errors.New("subscriptions outlived an earlier run, and have slowed the runs since")
	}
	if err != nil && ctx.Err() == nil {
		log.Printf("%s failed: %v", r.system.title, err)
	}
	r.count, r.err = int(result.Rate*next.Seconds())/o.Copies(), err
	return result
}
