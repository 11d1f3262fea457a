package main

import (
	"context"
	"errors"
	"fmt"

	"busway/internal/load"
)

var busway = &system{name: "busway", title: "Busway", syncs: true, warmUp: 200_000, start: startBusway}

// Near and Far are two buses of one engine each. Bus1 and Bus2 are the five-engine figure.
const buswayFile = `
bus: Near
engines:
  A: {address: "%[1]s"}
queues:
  ` + localQueue + `: {member: A}
%[8]s
---
bus: Far
engines:
  B: {address: "%[2]s"}
queues:
  ` + inboundQueue + `: {member: B}
foreign-buses:
  Near: {link: {gateway: B}}
---
bus: Bus1
engines:
  ME1: {address: "%[3]s"}
  ME2: {address: "%[4]s"}
  ME3Gateway: {address: "%[5]s"}
foreign-buses:
  Bus2: {link: {gateway: ME3Gateway, remote: "%[6]s"}}
---
bus: Bus2
engines:
  ME4Gateway: {address: "%[6]s"}
  ME5: {address: "%[7]s"}
queues:
  ` + inboundQueue + `: {member: ME5}
foreign-buses:
  Bus1: {link: {gateway: ME4Gateway}}
`

func startBusway(ctx context.Context, l *lab, routes map[route]bool) (map[route]load.Driver, error) {
	ports, err := l.freePorts(7)
	if err != nil {
		return nil, err
	}
	var fields []any
	for _, port := range ports {
		fields = append(fields, hostPort(port))
	}
	engines, link := []string{"A"}, ""
	if routes[oneLink] {
		engines = append(engines, "B")
		link = fmt.Sprintf("foreign-buses:\n  Far: {link: {gateway: A, remote: %q}}", fields[1])
	}
	if routes[fiveEngines] {
		engines = append(engines, "ME5", "ME4Gateway", "ME3Gateway", "ME2", "ME1")
	}

	program := l.path("busway", "busway")
	err = errors.Join(
		l.write("busway/buses.yaml", fmt.Sprintf(buswayFile, append(fields, link)...)),
		execute(ctx, []string{"CGO_ENABLED=0"}, "go", "build", "-o", program, "busway/cmd/busway"))
	if err != nil {
		return nil, err
	}
	for _, engine := range engines {
		err := l.serve(ctx, "busway-"+engine, "ready", nil,
			program, "run", l.path("busway", "buses.yaml"), "--engine", engine, "--data", l.path("busway", "data"))
		if err != nil {
			return nil, err
		}
	}
	local := amqpDriver("", ports[0], localQueue, ports[0], localQueue)
	return map[route]load.Driver{
		oneEngine:   local,
		inMemory:    local,
		oneLink:     amqpDriver("", ports[0], inboundQueue+"@Far", ports[1], inboundQueue),
		fiveEngines: amqpDriver("", ports[2], inboundQueue+"@Bus2", ports[6], inboundQueue),
	}, nil
}
