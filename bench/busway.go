package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"busway/internal/load"
)

var busway = &system{name: "busway", title: "Busway", syncs: true, warmUp: 200_000, start: startBusway}

// Near and Far are two buses of one engine each. Bus1 and Bus2 are the five-engine figure. Pair is for a remote
// consumer, Crowd for subscriptions that do not match, and Filter for mediations.
const buswayFile = `
bus: Near
engines:
  A: {address: "$A"}
queues:
  ` + localQueue + `: {member: A}
  ` + replyQueue + `: {member: A}
  "` + queuePrefix + `*": {member: A}
topic-spaces:
  ` + topicName + `: {}
$link
---
bus: Far
engines:
  B: {address: "$B"}
queues:
  ` + inboundQueue + `: {member: B}
  ` + requestQueue + `: {member: B}
foreign-buses:
  Near: {link: {gateway: B}}
---
bus: Bus1
engines:
  ME1: {address: "$ME1"}
  ME2: {address: "$ME2"}
  ME3Gateway: {address: "$ME3Gateway"}
foreign-buses:
  Bus2: {link: {gateway: ME3Gateway, remote: "$ME4Gateway"}}
---
bus: Bus2
engines:
  ME4Gateway: {address: "$ME4Gateway"}
  ME5: {address: "$ME5"}
queues:
  ` + inboundQueue + `: {member: ME5}
foreign-buses:
  Bus1: {link: {gateway: ME4Gateway}}
---
bus: Pair
engines:
  C: {address: "$C"}
  D: {address: "$D"}
queues:
  ` + localQueue + `: {member: C}
---
bus: Crowd
engines:
  E: {address: "$E"}
  F: {address: "$F"}
subscription-home: E
topic-spaces:
  here: {}
  there: {}
---
bus: Filter
engines:
  G: {address: "$G"}
  H: {address: "$H"}
queues:
  here: {member: G}
  there: {member: G}
mediations:
  here:
    member: G
    steps: &steps
      - drop: properties.test == true
      - set: {tier: "'standard'"}
  there: {member: H, steps: *steps}
`

// buswayTopic is what is published on, in any topic space.
const buswayTopic = "/bench/load"

// enginesFor lists what each route needs beside engine A.
var enginesFor = map[route][]string{
	oneLink:       {"B"},
	roundTrip:     {"B"},
	threeLinks:    {"C3", "C2", "C1", "C0"},
	fiveEngines:   {"ME5", "ME4Gateway", "ME3Gateway", "ME2", "ME1"},
	otherEngine:   {"C", "D"},
	crowdedHere:   {"E", "F"},
	crowdedThere:  {"E", "F"},
	mediatedHere:  {"G", "H"},
	mediatedThere: {"G", "H"},
}

// A site is the buses of one file, with ports and stores of their own.
type site struct {
	lab     *lab
	name    string
	ports   map[string]int
	running map[string]*server
}

// newSite is siteOf for buswayFile. With linked set, A dials B.
func newSite(ctx context.Context, l *lab, name string, linked bool) (*site, error) {
	link := ""
	if linked {
		link = `foreign-buses: {Far: {link: {gateway: A, remote: "$B"}}}`
	}
	return siteOf(ctx, l, name, strings.Replace(buswayFile, "$link", link, 1)+"---"+chainFile)
}

// siteOf starts no engine. In the file, $X is the address of engine X.
func siteOf(ctx context.Context, l *lab, name, file string) (*site, error) {
	s := &site{lab: l, name: name, ports: map[string]int{}, running: map[string]*server{}}
	os.Expand(file, func(engine string) string {
		s.ports[engine] = 0
		return ""
	})
	ports, err := l.FreePorts(len(s.ports))
	if err != nil {
		return nil, err
	}
	for engine := range s.ports {
		s.ports[engine], ports = ports[0], ports[1:]
	}
	if err := l.Write(name+"/buses.yaml", os.Expand(file, s.address)); err != nil {
		return nil, err
	}
	if _, err := os.Stat(s.program()); err == nil {
		return s, nil
	}
	return s, execute(ctx, []string{"CGO_ENABLED=0"}, "go", "build", "-o", s.program(), "busway/cmd/busway")
}

func (s *site) program() string { return s.lab.Path("bin", "busway") }

func (s *site) address(engine string) string { return hostPort(s.ports[engine]) }

// start runs those of the engines that are not running, each in its own process.
func (s *site) start(ctx context.Context, engines ...string) error {
	for _, engine := range engines {
		if s.running[engine] != nil {
			continue
		}
		if err := s.startTogether(ctx, engine); err != nil {
			return err
		}
	}
	return nil
}

// startTogether runs engines in one process, which goes by the name of the first.
func (s *site) startTogether(ctx context.Context, engines ...string) error {
	process, err := s.lab.launch(ctx, fmt.Sprintf("%s-%s", s.name, engines[0]), "ready", nil, s.program(),
		"run", s.lab.Path(s.name, "buses.yaml"), "--engine", strings.Join(engines, ","), "--data", s.lab.Path(s.name, "data"))
	if err == nil {
		s.running[engines[0]] = process
	}
	return err
}

func (s *site) kill(engine string) {
	s.running[engine].kill()
	delete(s.running, engine)
}

// remove kills the site's engines, and frees their disk space.
func (s *site) remove() {
	for engine := range s.running {
		s.kill(engine)
	}
	_ = os.RemoveAll(s.lab.Path(s.name)) // the lab tries again when it closes, and reports a failure
}

// between sends at one engine and receives at another.
func (s *site) between(from, sendAddress, to, receiveAddress string) load.Driver {
	return amqpDriver("", s.ports[from], sendAddress, s.ports[to], receiveAddress)
}

func (s *site) drivers() map[route]load.Driver {
	within := func(engine, address string) load.Driver { return s.between(engine, address, engine, address) }
	return map[route]load.Driver{
		oneEngine:     within("A", localQueue),
		inMemory:      within("A", localQueue),
		transacted:    within("A", localQueue),
		topic:         within("A", topicName+buswayTopic),
		oneLink:       s.between("A", inboundQueue+"@Far", "B", inboundQueue),
		stoppedLink:   s.between("A", inboundQueue+"@Far", "B", inboundQueue),
		threeLinks:    s.between("C0", inboundQueue+"@C3", "C3", inboundQueue),
		roundTrip:     &echo{there: s.between("A", requestQueue+"@Far", "B", requestQueue), back: s.between("B", replyQueue+"@Near", "A", replyQueue)},
		manyQueues:    newSpread(func(queue string) load.Driver { return within("A", queue) }),
		fiveEngines:   s.between("ME1", inboundQueue+"@Bus2", "ME5", inboundQueue),
		otherEngine:   s.between("C", localQueue, "D", localQueue),
		crowdedHere:   within("E", "here"+buswayTopic),
		crowdedThere:  within("E", "there"+buswayTopic),
		mediatedHere:  within("G", "here"),
		mediatedThere: within("G", "there"),
	}
}

func startBusway(ctx context.Context, l *lab, routes map[route]bool) (*deployment, error) {
	s, err := newSite(ctx, l, "busway", routes[oneLink] || routes[stoppedLink] || routes[roundTrip])
	if err != nil {
		return nil, err
	}
	engines := []string{"A"}
	for r := range routes {
		engines = append(engines, enginesFor[r]...)
	}
	err = s.start(ctx, engines...)
	if err == nil && routes[crowdedHere] {
		err = s.crowd(ctx, "E", "here", true)
	}
	if err == nil && routes[crowdedThere] {
		err = s.crowd(ctx, "F", "there", false)
	}
	d := deploy(s.drivers())
	d.openLink = func(ctx context.Context) error { return s.start(ctx, "B") }
	return d, cmp.Or(err, d.addQpid(ctx, l, routes, s.address("A"), localQueue))
}
