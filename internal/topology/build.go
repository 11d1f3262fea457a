package topology

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"busway/internal/message"
)

// build makes the Bus, and checks what the keys mean together. A field that is there but zero has been reported
// already, and causes no further mistakes.
func (d *document) build() {
	d.bus = &Bus{Name: string(d.spec.Bus), IdleTimeout: time.Duration(d.spec.IdleTimeout), nextHop: map[string]*Link{}}
	d.bus.insecure = bool(d.spec.Insecure)
	engines := d.buildEngines()
	d.buildQueues(engines)
	d.buildTopicSpaces()
	d.buildSubscriptionHome(engines)
	d.buildLinks(engines)
	d.buildIndirectRoutes()
	d.bus.index()
	for _, q := range d.spec.Queues {
		d.checkException(&q.Exception, string(q.Name))
	}
	for _, s := range d.spec.TopicSpaces {
		d.checkException(&s.Exception, "")
	}
	for _, f := range d.spec.ForeignBuses {
		if f.Link != nil {
			d.checkException(&f.Link.Exception, "")
		}
	}
}

func (d *document) buildEngines() vocabulary {
	var names []string
	folders := map[string]*engineSpec{}
	for _, s := range d.spec.Engines {
		e := s.engine()
		d.bus.Engines, names = append(d.bus.Engines, e), append(names, e.Name)
		d.onlyFor[&s.Listen], d.onlyFor[&s.Admin], d.onlyFor[&s.MaxMemory] = e.Name, e.Name, e.Name
		if other := folders[strings.ToLower(e.Name)]; other != nil {
			d.report(d.origins[s], "the name differs only in case from %s, so the two could share a store's folder; "+
				"rename one", quote(string(other.Name)))
		}
		folders[strings.ToLower(e.Name)] = s
		if len(s.Address) > 1 {
			d.report(d.origins[&s.Address], `a list of addresses needs "store", which is not supported yet; give one address`)
		}
	}
	d.checkListeners()
	return newVocabulary(names)
}

func (d *document) buildQueues(engines vocabulary) {
	for _, s := range d.spec.Queues {
		q := s.queue()
		switch {
		case d.has(&s.Member):
			d.checkEngine(&s.Member, engines)
		case len(d.bus.Engines) == 1:
			q.Member = d.bus.Engines[0].Name
		case len(d.bus.Engines) > 1 && !d.unclear[s]:
			d.report(d.origins[s], `"member" is missing, and the bus has several engines; add a line like %s`,
				quote("member: "+d.bus.Engines[0].Name))
		}
		if q.Name == defaultTopicSpace {
			d.report(d.origins[s], "every bus has a topic space of this name; choose another for the queue")
		}
		d.checkReliability(&s.destinationSpec)
		if strings.Contains(q.Name, "*") {
			d.bus.patterns = append(d.bus.patterns, newPattern(q))
		} else {
			d.bus.queues = append(d.bus.queues, q)
		}
	}
}

func (d *document) buildTopicSpaces() {
	declared := map[string]*topicSpaceSpec{}
	for _, s := range d.spec.TopicSpaces {
		d.bus.spaces, declared[string(s.Name)] = append(d.bus.spaces, s.topicSpace()), s
		d.checkReliability(&s.destinationSpec)
	}
	if declared[defaultTopicSpace] == nil {
		d.bus.spaces = append(d.bus.spaces, systemQueue(defaultTopicSpace, ""))
	}
	for _, q := range d.spec.Queues {
		if s := declared[string(q.Name)]; s != nil && q.Name != defaultTopicSpace {
			d.report(d.origins[s], "the queue on line %d has the same name; rename one", d.origins[q].line)
		}
	}
}

func (d *document) buildSubscriptionHome(engines vocabulary) {
	d.checkEngine(&d.spec.SubscriptionHome, engines)
	if len(d.bus.Engines) > 0 {
		d.bus.SubscriptionHome = cmp.Or(string(d.spec.SubscriptionHome), d.bus.Engines[0].Name)
	}
}

func (d *document) checkReliability(s *destinationSpec) {
	if d.has(&s.DefaultReliability) && s.MaxReliability != 0 && s.DefaultReliability > s.MaxReliability {
		d.report(d.origins[&s.DefaultReliability], `"%s" is above max-reliability, %s; lower the one or raise the other`,
			message.Level(s.DefaultReliability), message.Level(s.MaxReliability))
	}
}

func (d *document) checkEngine(field *reference, engines vocabulary) {
	if name := string(*field); name != "" && len(engines) > 0 && d.bus.Engine(name) == nil {
		d.report(d.origins[field], "%s is not an engine of this bus%s", quote(name), engines.hint(name))
	}
}

func (d *document) buildLinks(engines vocabulary) {
	for _, f := range d.spec.ForeignBuses {
		switch at := d.origins[f]; {
		case string(f.Name) == d.bus.Name:
			d.report(at, "%s is this bus's own name; list only other buses here", quote(d.bus.Name))
		case f.Link != nil && d.has(&f.Via):
			d.report(at, `it has both "link" and "via"; keep one`)
		case f.Link == nil && !d.has(&f.Via) && !d.unclear[f]:
			d.report(at, `there is no way to it; add "link", or "via" with another foreign bus`)
		}
		if f.Link == nil {
			continue
		}
		l := f.Link.link(string(f.Name))
		d.bus.links, d.bus.nextHop[l.Bus] = append(d.bus.links, l), l
		d.checkEngine(&f.Link.Gateway, engines)
		d.checkRemotes(f.Link)
		if l.Gateway != "" {
			d.onlyFor[&f.Link.Remote] = l.Gateway
		}
	}
}

// buildIndirectRoutes follows each chain of via to the link at its end.
func (d *document) buildIndirectRoutes() {
	declared := map[string]*foreignBusSpec{}
	var names []string
	for _, f := range d.spec.ForeignBuses {
		declared[string(f.Name)], names = f, append(names, string(f.Name))
	}
	known := newVocabulary(names)
	followed := map[string]bool{}
	for _, name := range names {
		var chain []string
		for !followed[name] && declared[name].Link == nil {
			followed[name], chain = true, append(chain, name)
			f := declared[name]
			if via := string(f.Via); declared[via] == nil {
				if via != "" {
					d.report(d.origins[&f.Via], "%s is not a foreign bus of this bus%s", quote(via),
						cmp.Or(known.didYouMean(via), "; declare it under foreign-buses"))
				}
			} else if i := slices.Index(chain, via); followed[via] && i >= 0 {
				d.report(d.origins[&f.Via], `%s leads in a circle (%s); give one of them a "link"`,
					quote(via), strings.Join(append(slices.Clone(chain[i:]), via), " via "))
			} else {
				name = via
			}
		}
		for _, indirect := range chain {
			if l := d.bus.nextHop[name]; l != nil {
				d.bus.nextHop[indirect] = l
			}
		}
	}
}

// checkException checks an exception destination. owner is the queue or pattern that it serves, if any.
func (d *document) checkException(field *reference, owner string) {
	if *field == "" {
		return
	}
	at, found := d.origins[field], quote(string(*field))
	a, err := ParseAddress(string(*field))
	if err != nil {
		d.report(at, "%v", err)
		return
	}
	r, err := d.bus.Resolve(a)
	switch {
	case a.Topic != "" || a.TopicScheme:
		d.report(at, `%s is a topic; name a queue, with %%2F for any "/" in its name`, found)
	case r.Publish:
		d.report(at, "%s is a topic space; name a queue", found)
	case errors.Is(err, ErrUnknownBus) && (d.bus.Name == "" || d.foreignBus(a.Bus) != nil):
		// What is wrong with that bus has been reported.
	case errors.Is(err, ErrUnknownDestination):
		d.report(at, "%s is not a queue of this bus%s", found,
			cmp.Or(d.bus.queueNames.didYouMean(a.Destination), "; declare it under queues"))
	case err != nil:
		d.report(at, "%v", err)
	case r.Temporary:
		d.report(at, "%s is a temporary queue; name one that lasts", found)
	case a.Reliability != 0 || a.AsDestination:
		d.report(at, "%s has an option, but a failed message keeps its reliability; remove the option", found)
	case r.Queue != nil && r.Queue.Name == owner && owner == a.Destination:
		d.report(at, "%s is the queue itself; name another, or remove the key to use the engine's own", found)
	case r.Queue != nil && r.Queue.Name == owner:
		d.report(at, "%s matches this pattern, so it would be its own exception destination; declare it under queues", found)
	}
}

// foreignBus returns the entry for a foreign bus, or nil.
func (d *document) foreignBus(name string) *foreignBusSpec {
	for _, f := range d.spec.ForeignBuses {
		if string(f.Name) == name {
			return f
		}
	}
	return nil
}
