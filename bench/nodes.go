package main

import (
	"context"
	"maps"
	"slices"

	"busway/internal/load"
)

// A peer has no routes between buses. Each of its links forwards one server's queue to another's.

const maxNodes = 4

// A place is a queue on one of a peer's servers.
type place struct {
	node  int
	queue string
}

type hop struct{ from, to place }

var (
	linkHop    = hop{place{0, "outbound"}, place{1, inboundQueue}}
	requestHop = hop{place{0, "asked"}, place{1, requestQueue}}
	replyHop   = hop{place{1, "answered"}, place{0, replyQueue}}
	legs       = []place{{0, "leg0"}, {1, "leg1"}, {2, "leg2"}, {3, "leg3"}}

	hopsFor = map[route][]hop{
		oneLink:     {linkHop},
		stoppedLink: {linkHop},
		roundTrip:   {requestHop, replyHop},
		threeLinks:  {{legs[0], legs[1]}, {legs[1], legs[2]}, {legs[2], legs[3]}},
	}
)

// A node is what one server must be set up with.
type node struct {
	number int
	queues []string
	hops   []hop // of all the servers
}

func (n node) leaving() []hop {
	return slices.DeleteFunc(slices.Clone(n.hops), func(h hop) bool { return h.from.node != n.number })
}

func nodesFor(routes map[route]bool) []node {
	var hops []hop
	for _, r := range slices.Sorted(maps.Keys(routes)) {
		hops = append(hops, hopsFor[r]...)
	}
	nodes := []node{{queues: []string{localQueue}, hops: hops}}
	if routes[manyQueues] {
		nodes[0].queues = append(nodes[0].queues, spreadQueues()...)
	}
	for _, h := range hops {
		for _, end := range []place{h.from, h.to} {
			if end.node == len(nodes) {
				nodes = append(nodes, node{number: end.node, hops: hops})
			}
			if n := &nodes[end.node]; !slices.Contains(n.queues, end.queue) {
				n.queues = append(n.queues, end.queue)
			}
		}
	}
	return nodes
}

// deployNodes starts a peer's servers, and gives it the ways that need only queues.
func deployNodes(ctx context.Context, routes map[route]bool, between func(from, to place) load.Driver,
	start func(context.Context, node) error,
) (*deployment, error) {
	within := func(queue string) load.Driver { return between(place{0, queue}, place{0, queue}) }
	across := func(h hop) load.Driver { return between(h.from, h.to) }
	d := deploy(map[route]load.Driver{
		oneEngine: within(localQueue), inMemory: within(localQueue), transacted: within(localQueue), manyQueues: newSpread(within),
		oneLink: across(linkHop), stoppedLink: across(linkHop), threeLinks: between(legs[0], legs[3]),
		roundTrip: &echo{there: across(requestHop), back: across(replyHop)},
	})
	for _, n := range nodesFor(routes) {
		if n.number == 1 && routes[stoppedLink] {
			d.openLink = func(ctx context.Context) error { return start(ctx, n) }
		} else if err := start(ctx, n); err != nil {
			return d, err
		}
	}
	return d, nil
}
