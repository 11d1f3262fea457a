package workload

import (
	"fmt"
	"slices"
	"strings"
)

const (
	topicSpace = "news"
	// patient keeps faults from sending a message to an exception destination.
	patient = "max-deliveries: 100000, redelivery-delays: [0s, 50ms]"

	redSelector   = "colour = 'red'"
	otherSelector = "colour IS NULL OR colour <> 'red'"
)

type text struct{ strings.Builder }

func (t *text) add(format string, args ...any) { fmt.Fprintf(&t.Builder, format, args...) }

func (t *text) addIf(condition bool, format string, args ...any) {
	if condition {
		t.add(format, args...)
	}
}

// section adds a top-level key, unless fill gives it nothing.
func (t *text) section(key string, fill func(*text)) {
	var entries text
	fill(&entries)
	t.addIf(entries.Len() > 0, "%s:\n%s", key, entries.String())
}

// BusFile returns the text of the plan's bus file.
func (p *Plan) BusFile() string {
	var t text
	for i, b := range p.Buses {
		t.addIf(i > 0, "---\n")
		t.add("bus: %s\ninsecure: true\nidle-timeout: %v\n", b.Name, p.IdleTimeout)
		t.section("engines", func(t *text) { p.writeEngines(t, b) })
		t.add("clusters: {all: [%s]}\n", strings.Join(names(b.Engines), ", "))
		t.addIf(p.HasTopics(), "topic-spaces: {%s: {%s}}\n", topicSpace, patient)
		t.section("queues", func(t *text) { p.writeQueues(t, b) })
		t.section("mediations", func(t *text) { p.writeMediations(t, b) })
		t.section("foreign-buses", func(t *text) { p.writeForeignBuses(t, b) })
	}
	return t.String()
}

func names(engines []*Engine) (all []string) {
	for _, e := range engines {
		all = append(all, e.Name)
	}
	return all
}

func (p *Plan) writeEngines(t *text, b *Bus) {
	for _, e := range b.Engines {
		t.add("  %s: {address: %q, max-memory: 1MiB", e.Name, p.Address(e.Machine, AMQPPort))
		t.addIf(p.Admin, ", admin: %q", p.Address(e.Machine, AdminPort))
		t.addIf(e.Draining, ", draining: true")
		t.add("}\n")
	}
}

func (p *Plan) writeQueues(t *text, b *Bus) {
	for _, q := range p.Queues {
		if q.Bus != b {
			continue
		}
		member := "all"
		if q.Member != nil {
			member = q.Member.Name
		}
		t.add("  %s: {member: %s, %s", q.Name, member, patient)
		t.addIf(q.MaxDepth > 0, ", max-depth: %d", q.MaxDepth)
		t.addIf(q.strict, ", strict-order: true")
		t.addIf(q.deduplicate, ", deduplicate: {window: 100h}")
		t.add("}\n")
		t.addIf(q.Parked, "  %s: {member: %s}\n", q.ParkingName(), b.Engines[0].Name)
	}
}

func (p *Plan) writeMediations(t *text, b *Bus) {
	for _, q := range p.Queues {
		if m := q.mediation; q.Bus == b && m != nil {
			t.add("  %s:\n    member: %s\n    steps:\n      - set: {seen: 'true'}\n", q.Name, m.member.Name)
			t.addIf(m.dropsRed, "      - {selector: %q, drop: 'true'}\n", redSelector)
			if m.redTo != nil {
				t.add("      - {selector: %q, route: \"'%s@%s'\"}\n", redSelector, m.redTo.Name, m.redTo.Bus.Name)
			}
		}
	}
}

func (p *Plan) writeForeignBuses(t *text, b *Bus) {
	for _, other := range p.Buses {
		i := slices.IndexFunc(p.Links, func(l *Link) bool { return l.end(b) >= 0 && l.end(other) == 1-l.end(b) })
		if i < 0 {
			t.addIf(other != b, "  %s: {via: %s}\n", other.Name, p.Buses[min(1, len(p.Buses)-1)].Name)
			continue
		}
		l := p.Links[i]
		own := l.end(b)
		t.add("  %s: {link: {gateway: %s", other.Name, l.Gateways[own].Name)
		t.addIf(l.dials[own], ", remote: %q", p.Address(l.Gateways[1-own].Machine, AMQPPort))
		t.addIf(l.maxBytes > 0, ", max-bytes: %d", l.maxBytes)
		t.add("}")
		t.addIf(l.subscribes[own] && p.HasTopics(), ", subscribe-to: {%s: %[1]s}", topicSpace)
		t.add("}\n")
	}
	switch m := p.Manager; {
	case m == nil:
	case m.Gateway.Bus != b:
		t.add("  %s: {via: %s}\n", ManagerName, p.nextGateway(b, m.Gateway.Bus).Bus.Name)
	default:
		t.add("  %s:\n    mq-link:\n      gateway: %s\n      batch-size: %d\n      heartbeat: 2s\n", ManagerName, m.Gateway.Name, m.batchSize)
		t.add("      sender: {channel: TO.QM, remote: %q}\n", p.Address(m.Machine, MQPort))
		t.add("      receiver: {channel: FROM.QM, listen: %q}\n", p.Address(m.Gateway.Machine, MQPort))
	}
}
