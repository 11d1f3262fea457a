package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/url"
	"sync/atomic"
	"time"

	"busway/internal/admin/api"
	"busway/internal/load"
)

const searchFile = `
bus: Deep
engines: {A: {address: "$A", admin: "$adminA"}}
queues: {` + localQueue + `: {}, deep: {}}
`

// searchSize makes 5,000,000 messages of the usual --backlog.
const searchSize = 1000

// A search pages through the deep queue, again and again.
type search struct {
	title, path string
	query       url.Values
	traffic     series // beside it

	scanned int64         // in the first pass
	took    time.Duration // by its calls
	passed  bool
}

// studySearch measures traffic on one queue while an operator pages through another, and while nobody does.
func studySearch(ctx context.Context, l *lab, p plan) (string, error) {
	s, err := siteOf(ctx, l, "search", searchFile)
	if err != nil {
		return "", err
	}
	defer s.remove()
	if err := s.start(ctx, "A"); err != nil {
		return "", err
	}
	o := load.Defaults()
	o.Count, o.Size, o.MessageIDs, o.SendOnly = int(p.backlog/searchSize), searchSize, true, true
	log.Printf("search: filling a queue of %s", grouped(float64(o.Count)))
	if _, err := load.Run(ctx, s.between("A", "deep", "A", "deep"), o); err != nil {
		return "", err
	}

	alone := s.seriesOn(ctx, "A", p)
	const nothing = "region = 'nowhere'"
	searches := []*search{
		{title: "messages list --all", path: api.MessagesPath, query: url.Values{"point": {"deep"}, "limit": {"1000"}}, traffic: *alone},
		{title: "messages list --selector", path: api.MessagesPath, query: url.Values{"point": {"deep"}, "selector": {nothing}}, traffic: *alone},
		{title: "find --selector", path: api.FindPath, query: url.Values{"selector": {nothing}}, traffic: *alone},
	}
	for range p.rounds {
		alone.runs = append(alone.runs, alone.run(ctx, p.duration))
		for _, search := range searches {
			if err := errors.Join(alone.err, search.besideTraffic(ctx, s, p.duration)); err != nil {
				return "", err
			}
		}
	}

	lines := [][]string{
		{grouped(float64(o.Count)) + " messages", "other traffic, msg/s", "share", "one pass, mostly without traffic"},
		{"no search", grouped(alone.rate()), "", ""},
	}
	for _, search := range searches {
		log.Printf("search: taking %s to the end", search.title)
		for !search.passed {
			if err := search.step(ctx, s); err != nil {
				return "", err
			}
		}
		if search.scanned < int64(o.Count) {
			return "", fmt.Errorf("%s ended after %d messages", search.title, search.scanned)
		}
		rate := search.traffic.rate()
		lines = append(lines, []string{search.title, grouped(rate), fmt.Sprintf("%.0f%%", 100*rate/alone.rate()), search.took.Round(time.Second / 10).String()})
	}
	return table(lines), nil
}

func (s *search) besideTraffic(ctx context.Context, at *site, duration time.Duration) error {
	var over atomic.Bool
	paged := make(chan error)
	go func() {
		var err error
		for err == nil && !over.Load() {
			err = s.step(ctx, at)
		}
		paged <- err
	}()
	s.traffic.runs = append(s.traffic.runs, s.traffic.run(ctx, duration))
	over.Store(true)
	return errors.Join(<-paged, s.traffic.err)
}

func (s *search) step(ctx context.Context, at *site) error {
	var page struct {
		Scanned int64
		Next    string
	}
	start := time.Now()
	if err := at.ask(ctx, "adminA", s.path, s.query, &page); err != nil {
		return err
	}
	s.query.Set("after", page.Next)
	if !s.passed {
		if s.path == api.FindPath {
			page.Scanned += s.scanned // a list counts from its start, and find for each call
		}
		s.scanned, s.took, s.passed = page.Scanned, s.took+time.Since(start), page.Next == ""
	}
	return nil
}
