package main

import (
	"context"
	"fmt"

	"busway/internal/load"
	"busway/test/brokers"
)

var artemis = &system{
	name: "artemis", title: "Artemis " + brokers.ArtemisVersion, syncs: true, warmUp: 1_000_000, start: startArtemis,
}

const artemisBridge = `
  <connectors><connector name="far">tcp://%s</connector></connectors>
  <bridges>
    <bridge name="link">
      <queue-name>` + outboundQueue + `</queue-name>
      <forwarding-address>` + inboundQueue + `</forwarding-address>
      <static-connectors><connector-ref>far</connector-ref></static-connectors>
    </bridge>
  </bridges>
`

func startArtemis(ctx context.Context, l *lab, routes map[route]bool) (map[route]load.Driver, error) {
	serve := func(name string, port int, queues, settings string) error {
		_, err := l.StartArtemis(ctx, name, port, settings, "--queues", queues, "--addresses", topicName)
		return withHint(err)
	}
	ports, err := l.freePorts(2)
	if err != nil {
		return nil, err
	}
	near, far, bridge := ports[0], ports[1], ""
	if routes[oneLink] {
		if err := serve("artemis-far", far, inboundQueue, ""); err != nil {
			return nil, err
		}
		bridge = fmt.Sprintf(artemisBridge, hostPort(far))
	}
	local := amqpDriver("", near, localQueue, near, localQueue)
	return map[route]load.Driver{
		oneEngine:  local,
		inMemory:   local,
		transacted: local,
		topic:      amqpDriver("", near, topicName, near, topicName),
		oneLink:    amqpDriver("", near, outboundQueue, far, inboundQueue),
	}, serve("artemis-near", near, localQueue+","+outboundQueue, bridge)
}
