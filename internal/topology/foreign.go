package topology

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// A foreignBus is one entry under foreign-buses: a bus, or all those that match a pattern.
type foreignBus struct {
	name string
	via  string // "" if it has a link of its own
	link *Link  // its own, or the one at the end of its chain of via; nil only in a bus with mistakes
	hop  string // with via: the bus at the other end of link

	defaults *layer
	refusal  *layer // its own send-allowed, if that is false
}

// foreignBus returns the entry that a bus's name falls under, or nil.
func (b *Bus) foreignBus(name string) *foreignBus {
	if f := b.foreign[name]; f != nil {
		return f
	}
	if name == b.Name || !validBusName(name) {
		return nil
	}
	if f := b.foreignPatterns.match(name); validIdentifier(name) || f != nil && f.link != nil && f.link.MQ != nil {
		return f
	}
	return nil
}

// Link returns the direct link to a foreign bus, or nil. It may be that of a pattern.
func (b *Bus) Link(foreignBus string) *Link {
	if f := b.foreignBus(foreignBus); f != nil && f.via == "" {
		return f.link
	}
	return nil
}

// IndirectBuses returns, for each foreign bus or pattern that has a via, the bus that this names.
func (b *Bus) IndirectBuses() map[string]string {
	via := map[string]string{}
	for name, f := range b.foreign {
		via[name] = f.via
	}
	for _, p := range b.foreignPatterns {
		via[p.text] = p.value.via
	}
	maps.DeleteFunc(via, func(_, next string) bool { return next == "" })
	return via
}

func (d *document) buildForeignBuses(engines vocabulary) {
	entries := make([]*foreignBus, len(d.spec.ForeignBuses))
	for i, s := range d.spec.ForeignBuses {
		d.checkWayTo(s)
		f := &foreignBus{name: string(s.Name), via: string(s.Via)}
		if s.anyLink() != nil {
			f.via, f.link = "", d.buildLink(s, engines)
			d.bus.links = append(d.bus.links, f.link)
		}
		if s.Defaults != nil {
			f.defaults = d.buildLayer(s.Defaults, d.origins[s.Defaults])
		}
		if !s.SendAllowed {
			f.refusal = &layer{entry: d.origins[s].path}
		}
		if entries[i] = f; isPattern(f.name) {
			d.bus.foreignPatterns.add(f.name, f)
		} else {
			d.bus.foreign[f.name] = f
		}
	}
	d.bus.busNames = newVocabulary(append(slices.Collect(maps.Keys(d.bus.foreign)), d.bus.Name))
	d.followVia(entries)
	d.checkMQLinks()
}

func (d *document) checkWayTo(s *foreignBusSpec) {
	var ways []string
	for i, field := range []any{&s.Link, &s.MQLink, &s.AMQPLink, &s.Via} {
		if d.has(field) {
			ways = append(ways, []string{`"link"`, `"mq-link"`, `"amqp-link"`, `"via"`}[i])
		}
	}
	switch at := d.origins[s]; {
	case string(s.Name) == d.bus.Name:
		d.report(at, "%s is this bus's own name; list only other buses here", quote(d.bus.Name))
	case len(ways) > 1:
		d.report(at, `it has both %s and %s; keep one`, ways[0], ways[1])
	case len(ways) == 0 && !d.unclear[s]:
		d.report(at, `there is no way to it; add "link", "mq-link", "amqp-link", or "via" with another foreign bus`)
	case d.has(&s.Via) && d.has(&s.SubscribeTo):
		d.report(d.origins[&s.SubscribeTo], `this needs a "link"; subscribe to the next bus on the way, and have it subscribe in turn`)
	case s.Link == nil && s.anyLink() != nil && d.has(&s.SubscribeTo):
		d.report(d.origins[&s.SubscribeTo], `this needs a "link" to another Busway bus; remove it`)
	case s.Link == nil && s.anyLink() != nil && isPattern(string(s.Name)):
		d.report(at, `only a "link" or a "via" may serve a pattern; name this bus in full`)
	}
}

func (d *document) buildLink(s *foreignBusSpec, engines vocabulary) *Link {
	l := s.link()
	d.checkEngine(&s.anyLink().Gateway, engines)
	switch {
	case s.Link == nil && s.MQLink != nil:
		l.MQ = d.buildMQLink(s)
	case s.Link == nil:
		l.AMQP = d.buildAMQPLink(s)
	case l.Pattern && d.has(&s.Link.Remote):
		d.report(d.origins[&s.Link.Remote], "the buses that match a pattern dial in; remove the key, or name this bus in full")
	default:
		l.Remote = texts(s.Link.Remote)
		d.checkRemotes(&s.Link.Remote)
		if l.Gateway != "" {
			d.onlyFor[&s.Link.Remote] = l.Gateway
		}
	}
	d.secureLink(s, l)
	for _, m := range s.SubscribeTo {
		if ours := string(m.Ours); d.bus.spaceNamed[ours] == nil {
			d.report(d.origins[m], "%s is not a topic space of this bus%s", quote(ours),
				cmp.Or(d.bus.spaceNames.didYouMean(ours), "; declare it under topic-spaces"))
		}
	}
	return l
}

// followVia follows each chain of via to the link at its end. entries are in file order.
func (d *document) followVia(entries []*foreignBus) {
	origins := map[*foreignBus]origin{}
	for i, f := range entries {
		origins[f] = d.origins[&d.spec.ForeignBuses[i].Via]
	}
	followed := map[*foreignBus]bool{}
	for _, f := range entries {
		var chain []*foreignBus
		for !followed[f] && f.via != "" {
			followed[f], chain = true, append(chain, f)
			switch next := d.bus.foreignBus(f.via); {
			case isPattern(f.via):
				d.report(origins[f], "%s is a pattern; name one bus", quote(f.via))
			case next == nil:
				d.reportUnknownBus(origins[f], f.via)
			case followed[next] && slices.Contains(chain, next):
				way := []string{next.name}
				for _, link := range chain[slices.Index(chain, next):] {
					way = append(way, link.via)
				}
				d.report(origins[f], `%s leads in a circle (%s); give one of them a "link"`, quote(f.via), strings.Join(way, " via "))
			default:
				f = next
			}
		}
		for _, indirect := range chain {
			indirect.link, indirect.hop = f.link, cmp.Or(f.hop, chain[len(chain)-1].via)
		}
	}
}

func (d *document) buildForeignDestinations() {
	for _, s := range d.spec.ForeignDestinations {
		name, at := d.bus.fullName(s.Name.split()), d.origins[s]
		d.bus.foreignDestinations[name] = d.buildLayer(&s.attributeSpec, at)
		switch f := d.bus.foreignBus(name.bus); {
		case name.bus == d.bus.Name:
			d.report(at, `%s names no foreign bus; write it like "Q1@Bus2"`, quote(string(s.Name)))
		case validBusName(name.bus) && f == nil:
			d.reportUnknownBus(at, name.bus)
		case f != nil && f.link != nil && f.link.MQ != nil:
			if _, err := MQTarget(name.destination, name.bus); err != nil {
				d.report(at, "%v", err)
			}
		}
	}
}

func (d *document) reportUnknownBus(at origin, name string) {
	d.report(at, "%s is not a foreign bus of this bus%s", quote(name), cmp.Or(d.bus.busNames.didYouMean(name), "; declare it under foreign-buses"))
}

// busReported says whether a mistake that has been reported elsewhere may be why there is no way to a bus.
func (d *document) busReported(name string) bool {
	return d.bus.Name == "" || d.bus.foreignBus(name) != nil
}
