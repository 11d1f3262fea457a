package workload

import (
	"slices"

	"busway/test/audit"
)

// A target is what a producer sends to: a queue, a topic in one bus, or with neither the queue manager.
type target struct {
	queue *Queue
	bus   *Bus
	topic string
}

// ManagerSink is the sink that the queue manager's queue is.
const ManagerSink = ManagerQueue + "@" + ManagerName

func (t target) address() string {
	switch {
	case t.queue != nil && t.queue.Parked:
		return t.queue.ParkingName() + "@" + t.queue.Bus.Name
	case t.queue != nil:
		return t.queue.Name + "@" + t.queue.Bus.Name
	case t.topic != "":
		return topicSpace + "@" + t.bus.Name + "/" + t.topic
	}
	return ManagerSink
}

func (p *Plan) targets() (all []target) {
	for _, q := range p.Queues {
		all = append(all, target{queue: q})
	}
	for _, s := range p.subscriptions {
		all = append(all, target{bus: pick(p.random, s.bus, pick(p.random, p.Buses...)), topic: pick(p.random, "x", "x", "y")})
	}
	if p.Manager != nil {
		all = append(all, target{})
	}
	return all
}

// A journey works out what the bus owes for one message.
type journey struct {
	*audit.Message
	plan         *Plan
	red, grouped bool
	at           *Engine // where it has entered the bus that it is in
	left         []*Bus
}

// route fills in where a message that is sent at an engine belongs, and what it depends on.
func (p *Plan) route(m *audit.Message, from *Engine, to target, red, grouped bool) {
	m.Keepers = []string{from.Name}
	j := journey{Message: m, plan: p, red: red, grouped: grouped, at: from}
	switch {
	case to.queue != nil:
		j.travel(to.queue.Bus)
		if to.queue.Parked {
			j.keptBy(to.queue.Bus.Engines[0])
			j.Series = ""
		}
		j.enqueue(to.queue)
	case to.topic != "":
		j.Published = true
		j.travel(to.bus)
		j.publish(to.bus, to.topic)
	default:
		j.travel(p.Manager.Gateway.Bus)
		j.keptBy(p.Manager.Gateway)
		j.Owed = []string{ManagerSink}
	}
}

func (j *journey) keptBy(engines ...*Engine) {
	j.Keepers, j.Replayers = append(j.Keepers, names(engines)...), append(j.Replayers, names(engines)...)
}

func (j *journey) travel(to *Bus) {
	for j.at.Bus != to {
		j.left, j.at = append(j.left, j.at.Bus), j.plan.nextGateway(j.at.Bus, to)
		j.keptBy(j.at)
	}
}

func (j *journey) enqueue(q *Queue) {
	if m := q.mediation; m != nil {
		j.keptBy(m.member)
		if j.red && m.dropsRed {
			return
		} else if j.red && m.redTo != nil {
			j.travel(m.redTo.Bus)
			j.enqueue(m.redTo)
			return
		}
	}
	if q.Bus.Restless || q.Member == nil {
		j.keptBy(q.Bus.Engines...)
	} else {
		j.keptBy(q.Member)
	}
	if q.Bus.Restless || q.Member == nil && !j.grouped {
		j.Series = ""
	}
	j.Owed = []string{q.sink(j.red)}
}

func (q *Queue) sink(red bool) string {
	if q.use == bySelectors && red {
		return q.Name + "/red"
	}
	return q.Name
}

// publish follows the mappings to every bus that they reach, and that the publication has not left already.
func (j *journey) publish(b *Bus, topic string) {
	if j.left = append(j.left, b); b.Restless {
		j.Series = ""
	}
	j.keptBy(b.Engines...)
	for _, s := range j.plan.subscriptions {
		switch {
		case s.bus != b, s.topic != "" && s.topic != topic, s.selector != "" && !j.red:
		case s.durable:
			j.Owed = append(j.Owed, s.name)
		default:
			j.Maybe = append(j.Maybe, s.name)
		}
	}
	for _, l := range j.plan.Links {
		if end := l.end(b); end < 0 || !l.subscribes[1-end] {
			continue
		} else if next := l.Gateways[1-end].Bus; !slices.Contains(j.left, next) {
			j.publish(next, topic)
		} else if len(j.plan.Links) >= len(j.plan.Buses) { // a ring
			j.SeveralPaths = true
		}
	}
}
