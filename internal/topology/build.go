package topology

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"busway/internal/history"
)

// build makes the Bus, and checks what the keys mean together. A field that is there but zero has been reported
// already, and causes no further mistakes.
func (d *document) build() {
	d.bus = &Bus{
		Name: string(d.spec.Bus), IdleTimeout: time.Duration(d.spec.IdleTimeout), spec: d.spec,
		aliases: map[fullName]*alias{}, foreign: map[string]*foreignBus{}, foreignDestinations: map[fullName]*layer{},
	}
	h := cmp.Or(d.spec.History, withDefaults[historySpec]())
	d.bus.History = history.Settings{Keep: time.Duration(h.Keep), MaxBytes: int64(h.MaxBytes), Properties: texts(h.Properties)}
	d.unsound = map[fullName]bool{}
	d.buildIdentities()
	engines := d.buildEngines()
	members := d.buildMembers(engines)
	d.buildQueues(members)
	d.buildTopicSpaces()
	d.bus.indexDestinations()
	d.buildSubscriptionHome(engines)
	d.buildMediations(members)
	d.buildForeignBuses(engines)
	d.buildForeignDestinations()
	d.buildAliases()
	d.buildRoles()
	d.bus.Digest = d.bus.digest()
	for _, q := range d.spec.Queues {
		d.checkException(&q.Exception, string(q.Name))
	}
	for _, s := range d.spec.TopicSpaces {
		d.checkException(&s.Exception, "")
	}
	for _, f := range d.spec.ForeignBuses {
		if link := f.anyLink(); link != nil {
			d.checkException(&link.Exception, "")
		}
		if f.AMQPLink != nil {
			d.checkPulls(f)
		}
	}
}

func (d *document) buildQueues(members members) {
	for _, s := range d.spec.Queues {
		q := s.queue()
		switch {
		case d.has(&s.Member):
			d.checkMember(&s.Member, members, q.StrictOrder)
		case len(d.bus.Engines) == 1:
			q.Member = d.bus.Engines[0].Name
		case len(d.bus.Engines) > 1 && !d.unclear[s]:
			d.report(d.origins[s], `"member" is missing, and the bus has several engines; add a line like %s`,
				quote("member: "+d.bus.Engines[0].Name))
		}
		if q.Name == DefaultTopicSpace {
			d.report(d.origins[s], "every bus has a topic space of this name; choose another for the queue")
		}
		q.Owners = members.engines[q.Member]
		q.state(d.buildLayer(&s.attributeSpec, d.origins[s]))
		if isPattern(q.Name) {
			d.bus.patterns.add(q.Name, q)
		} else {
			d.bus.queues = append(d.bus.queues, q)
		}
	}
}

func (d *document) buildTopicSpaces() {
	declared := map[string]*topicSpaceSpec{}
	for _, s := range d.spec.TopicSpaces {
		space := s.topicSpace()
		space.state(d.buildLayer(&s.attributeSpec, d.origins[s]))
		d.bus.spaces, declared[space.Name] = append(d.bus.spaces, space), s
	}
	if declared[DefaultTopicSpace] == nil {
		d.bus.spaces = append(d.bus.spaces, systemQueue(DefaultTopicSpace, ""))
	}
	for _, q := range d.spec.Queues {
		if s := declared[string(q.Name)]; s != nil && q.Name != DefaultTopicSpace {
			d.report(d.origins[s], "the queue on line %d has the same name; rename one", d.origins[q].line)
		}
	}
}

func (d *document) buildSubscriptionHome(engines vocabulary) {
	d.checkEngine(&d.spec.SubscriptionHome, engines)
	if len(d.bus.Engines) == 0 {
		return
	}
	working := d.bus.working(d.bus.engineNames())
	if d.bus.SubscriptionHome = string(d.spec.SubscriptionHome); !slices.Contains(working, d.bus.SubscriptionHome) {
		d.bus.SubscriptionHome = working[0]
	}
	if d.bus.Engine(working[0]).Draining {
		d.report(d.origins[&d.spec.Engines[0].Draining], "every engine is draining, so none is left to hand on to; keep one at work")
	}
}

func (d *document) checkEngine(field *reference, engines vocabulary) {
	if name := string(*field); name != "" && len(engines) > 0 && d.bus.Engine(name) == nil {
		d.report(d.origins[field], "%s is not an engine of this bus%s", quote(name), engines.hint(name))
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
	case d.unsound[d.bus.fullName(a.Destination, a.Bus)]:
		// What is wrong with that alias has been reported.
	case a.AtMediation:
		d.report(at, "%s is a mediation point; remove the option", found)
	case a.Topic != "" || a.TopicScheme:
		d.report(at, `%s is a topic; name a queue, with %%2F for any "/" in its name`, found)
	case r.Publish:
		d.report(at, "%s is a topic space; name a queue", found)
	case errors.Is(err, ErrUnknownBus) && d.busReported(a.Bus):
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
	case r.Queue != nil && r.Queue.Name == owner && owner == r.Destination:
		d.report(at, "%s is the queue itself; name another, or remove the key to use the engine's own", found)
	case r.Queue != nil && r.Queue.Name == owner:
		d.report(at, "%s matches this pattern, so it would be its own exception destination; declare it under queues", found)
	}
}
