package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"busway/internal/load"
	"busway/test/brokers"
)

var artemis = &system{
	name: "artemis", title: "Artemis " + brokers.ArtemisVersion, syncs: true, warmUp: 1_000_000, start: startArtemis,
}

const artemisBridge = `
    <bridge name="%[1]s">
      <queue-name>%[1]s</queue-name>
      <forwarding-address>%[2]s</forwarding-address>
      <static-connectors><connector-ref>%[1]s</connector-ref></static-connectors>
    </bridge>`

func startArtemis(ctx context.Context, l *lab, routes map[route]bool) (*deployment, error) {
	ports, err := l.FreePorts(maxNodes)
	if err != nil {
		return nil, err
	}
	between := func(from, to place) load.Driver {
		return amqpDriver("", ports[from.node], from.queue, ports[to.node], to.queue)
	}
	d, err := deployNodes(ctx, routes, between, func(ctx context.Context, n node) error {
		var connectors, bridges string
		for _, h := range n.leaving() {
			connectors += fmt.Sprintf(`<connector name="%s">tcp://%s</connector>`, h.from.queue, hostPort(ports[h.to.node]))
			bridges += fmt.Sprintf(artemisBridge, h.from.queue, h.to.queue)
		}
		if bridges != "" {
			bridges = "<connectors>" + connectors + "</connectors><bridges>" + bridges + "</bridges>"
		}
		_, err := l.StartArtemis(ctx, fmt.Sprint("artemis", n.number), ports[n.number], bridges,
			"--queues", strings.Join(n.queues, ","), "--addresses", topicName)
		return withHint(err)
	})
	d.with(map[route]load.Driver{topic: between(place{0, topicName}, place{0, topicName})})
	return d, cmp.Or(err, d.addQpid(ctx, l, routes, hostPort(ports[0]), localQueue))
}
