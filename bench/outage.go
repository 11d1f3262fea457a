package main

import (
	"context"
	"fmt"
	"log"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"busway/internal/load"
)

// studyOutage has each system in turn gather a backlog behind a link that is down, and then hand it over. Busway also does
// a tenth of it.
func studyOutage(ctx context.Context, _ *lab, p plan) (string, error) {
	lines := [][]string{{"system", "backlog", "building, msg/s", "draining, msg/s"}}
	for _, s := range p.systems {
		sizes := []uint64{p.backlog}
		if s == busway {
			sizes = []uint64{p.backlog / 10, p.backlog}
		} else if !s.takes(pipelined(stoppedLink)) {
			continue
		}
		for _, size := range sizes {
			log.Printf("outage: %s through %s", humanize.Bytes(size), s.title)
			var built, drained outcome
			if err := p.inLab(func(l *lab) (err error) { built, drained, err = outage(ctx, l, s, size); return err }); err != nil {
				return "", fmt.Errorf("%s: %w", s.title, err)
			}
			lines = append(lines, []string{s.title, humanize.Bytes(size), grouped(built.Rate), grouped(drained.Rate)})
			log.Print(lines[len(lines)-1])
		}
	}
	return table(lines), nil
}

func outage(ctx context.Context, l *lab, s *system, size uint64) (built, drained outcome, err error) {
	d, err := s.start(ctx, l, map[route]bool{stoppedLink: true})
	if err != nil {
		return built, drained, err
	}
	if _, err := d.ways[oneEngine](ctx, pipelined(oneEngine).options(s.warmUp)); err != nil {
		return built, drained, err
	}
	const first = 100 // these are not timed, since they wait for the link to be redialled
	o, way := load.Defaults(), d.ways[stoppedLink]
	count := int(size/uint64(o.Size)) + first
	syscall.Sync()
	o.Count, o.SendOnly, o.Stall = count, true, 3*time.Minute
	if built, err = way(ctx, o); err == nil {
		err = d.openLink(ctx)
	}
	o.SendOnly, o.ReceiveOnly = false, true
	for _, o.Count = range []int{first, count - first} {
		if err == nil {
			drained, err = way(ctx, o)
		}
	}
	return built, drained, err
}
