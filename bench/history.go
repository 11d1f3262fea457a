package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"busway/internal/admin/api"
	"busway/internal/load"
)

const historyFile = `
bus: Forgetful
engines: {A: {address: "$A", admin: "$adminA"}}
queues: {` + localQueue + `: {}}
history: {keep: 0s}
---
bus: Mindful
engines: {B: {address: "$B", admin: "$adminB"}}
queues: {` + localQueue + `: {}}
`

// identified is the pipelined load with message IDs, without which history would have nothing to record.
func identified() workload {
	w := pipelined(oneEngine)
	w.messageIDs = true
	return w
}

// studyHistory has an engine without history and one with it take turns.
func studyHistory(ctx context.Context, l *lab, p plan) (string, error) {
	s, err := siteOf(ctx, l, "history", historyFile)
	if err != nil {
		return "", err
	}
	defer s.remove()
	if err := s.start(ctx, "A", "B"); err != nil {
		return "", err
	}
	off, on := s.seriesOn(ctx, "A", p), s.seriesOn(ctx, "B", p)
	if err := takeTurns(ctx, p, off, on); err != nil {
		return "", err
	}
	var found api.Findings
	err = s.ask(ctx, "adminB", api.FindPath, url.Values{"selector": {"JMSMessageID IS NOT NULL"}}, &found)
	if err == nil && len(found.Sightings) == 0 {
		err = errors.New("history has recorded nothing")
	}
	if err != nil {
		return "", err
	}
	return table([][]string{rateColumns("history"), off.cells("off"), on.cells("on")}) +
		fmt.Sprintf("\nBusway, with history: %.0f%% of the rate without.\n", 100*on.rate()/off.rate()), nil
}

// seriesOn returns a series of the identified load through an engine, ready for its first run.
func (s *site) seriesOn(ctx context.Context, engine string, p plan) *series {
	return newSeries(ctx, p, identified(), s.between(engine, localQueue, engine, localQueue))
}

func newSeries(ctx context.Context, p plan, w workload, driver load.Driver) *series {
	r := &series{system: busway, workload: w, way: through(driver)}
	r.calibrate(ctx, p.duration)
	r.run(ctx, p.duration)
	return r
}

// takeTurns runs two series in an order that favours neither.
func takeTurns(ctx context.Context, p plan, a, b *series) error {
	for round := range 2 * p.rounds {
		r := results{a, b, b, a}[round%4]
		r.runs = append(r.runs, r.run(ctx, p.duration))
	}
	return errors.Join(a.err, b.err)
}
