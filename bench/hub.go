package main

import (
	"context"
	"fmt"
	"log"
	"slices"

	"golang.org/x/sync/errgroup"

	"busway/internal/load"
)

// siteProcesses is how many processes share the sites. Only the hub's is measured.
const siteProcesses = 4

// Each site has a queue of its own on the hub, so that their loads can run together.
const hubFile = `
bus: Hub
engines: {Hub: {address: "$Hub"}}
queues: {"site*": {}}
foreign-buses:
  "site*": {link: {gateway: Hub}}
`

// siteFile takes the name of a site, which is also that of its engine and its queue.
const siteFile = `---
bus: %[1]s
engines: {%[1]s: {address: "$%[1]s"}}
queues: {%[1]s: {}}
foreign-buses:
  Hub: {link: {gateway: %[1]s, remote: "$Hub"}}
`

// studyHub watches a hub at rest, after every link has carried a message each way and so has all its streams.
func studyHub(ctx context.Context, l *lab, p plan) (string, error) {
	file, sites := hubFile, make([]string, p.sites)
	for i := range sites {
		sites[i] = fmt.Sprint("site", i+1)
		file += fmt.Sprintf(siteFile, sites[i])
	}
	s, err := siteOf(ctx, l, "hub", file)
	if err != nil {
		return "", err
	}
	defer s.remove()
	if err := s.start(ctx, "Hub"); err != nil {
		return "", err
	}
	hub := s.running["Hub"]
	alone := hub.memory()

	log.Printf("hub: linking %d sites", p.sites)
	for some := range slices.Chunk(sites, (p.sites+siteProcesses-1)/siteProcesses) {
		if err := s.startTogether(ctx, some...); err != nil {
			return "", err
		}
	}
	if err := s.exchange(ctx, sites); err != nil {
		return "", err
	}

	log.Printf("hub: idling for %s", p.idle)
	used, err := s.cpuDuring([]string{"Hub"}, func() error { return pause(ctx, p.idle) })
	if err != nil {
		return "", err
	}
	return table([][]string{
		{fmt.Sprintf("%d sites", p.sites), "the hub"},
		{"memory, before any site", alone},
		{"memory, idle", hub.memory()},
		{"peak memory", hub.peakMemory()},
		{fmt.Sprintf("share of a core, over %s idle", p.idle), fmt.Sprintf("%.2f%%", 100*used.Seconds()/p.idle.Seconds())},
	}), nil
}

// exchange puts one checked message from each site to the hub, and one back.
func (s *site) exchange(ctx context.Context, sites []string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, name := range sites {
		for from, to := range map[string]string{name: "Hub", "Hub": name} {
			group.Go(func() error {
				if _, err := load.Run(ctx, s.between(from, name+"@"+to, to, name), waiting(oneEngine, 1).options(1)); err != nil {
					return fmt.Errorf("from %s to %s: %w", from, to, err)
				}
				return nil
			})
		}
	}
	return group.Wait()
}
