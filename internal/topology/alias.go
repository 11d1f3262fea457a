package topology

import (
	"errors"
	"slices"
	"strings"
)

const maxAliasChain = 32

// A fullName is a destination with its bus, which is never empty.
type fullName struct{ destination, bus string }

// An alias stands for another address.
type alias struct {
	name   string // as the file has it
	target Address
	stated *layer
}

func (b *Bus) fullName(destination, bus string) fullName {
	if bus == "" {
		bus = b.Name
	}
	return fullName{destination, bus}
}

// aliasOf returns the alias that an address names, or nil.
func (b *Bus) aliasOf(a Address) *alias { return b.aliases[b.fullName(a.Destination, a.Bus)] }

// apply gives the address that a stands for. A topic in a goes below the target's.
func (al *alias) apply(a Address) Address {
	a.Destination, a.Bus = al.target.Destination, al.target.Bus
	a.Topic = joinTopic(al.target.Topic, a.Topic)
	a.TopicScheme = a.TopicScheme || al.target.TopicScheme
	return a
}

// captures reports whether any alias has a name on that bus.
func (b *Bus) captures(bus string) bool {
	for name := range b.aliases {
		if name.bus == bus {
			return true
		}
	}
	return false
}

// buildAliases needs the destinations and foreign buses in place. It leaves no alias in the bus whose chain is
// unsound, so resolving always ends.
func (d *document) buildAliases() {
	declared := map[fullName]*aliasSpec{}
	var local []string
	for _, s := range d.spec.Aliases {
		name, at := d.bus.fullName(s.Name.split()), d.origins[s]
		if other := declared[name]; other != nil {
			d.report(at, "it is the same name as %s on line %d; keep one", quote(string(other.Name)), d.origins[other].line)
			continue
		}
		if name == d.bus.fullName(DefaultTopicSpace, "") {
			d.report(at, "every bus has a topic space of this name; choose another for the alias")
			continue
		}
		if declared[name] = s; name.bus == d.bus.Name {
			local = append(local, name.destination)
		}
		d.bus.aliases[name] = &alias{string(s.Name), d.aliasTarget(&s.Target), d.buildLayer(&s.attributeSpec, at)}
	}
	d.bus.aliasNames = newVocabulary(local)
	for name, s := range declared {
		if !d.checkChain(d.bus.aliases[name], d.origins[&s.Target]) {
			d.unsound[name] = true
		}
	}
	for name := range d.unsound {
		delete(d.bus.aliases, name)
	}
}

// aliasTarget returns the zero Address if the target is wrong.
func (d *document) aliasTarget(field *reference) Address {
	if *field == "" {
		return Address{}
	}
	at, found := d.origins[field], quote(string(*field))
	switch a, err := ParseAddress(string(*field)); {
	case err != nil:
		d.report(at, "%v", err)
	case a.Reliability != 0 || a.AsDestination || a.AtMediation:
		d.report(at, `%s has an option; remove it, and use the alias's own keys, such as "default-reliability"`, found)
	case IsTemporary(a.Destination):
		d.report(at, "%s is a temporary destination; name one that lasts", found)
	default:
		return a
	}
	return Address{}
}

// checkChain follows an alias to its end, and reports whether that is a destination.
func (d *document) checkChain(first *alias, at origin) bool {
	var a Address
	var chain []*alias
	var way []string
	for next := first; next != nil; next = d.bus.aliasOf(a) {
		way = append(way, next.name)
		switch {
		case next.target.Destination == "": // reported where it is written
			return false
		case slices.Contains(chain, next):
			d.report(at, "the aliases lead in a circle (%s); give one of them another target", strings.Join(way, " to "))
			return false
		case len(chain) == maxAliasChain:
			d.report(at, "the chain has more than %d aliases (%s); name its end directly", maxAliasChain, strings.Join(way, " to "))
			return false
		}
		chain, a = append(chain, next), next.apply(a)
	}
	_, err := d.bus.resolve(a, &sources{})
	if err != nil && (!errors.Is(err, ErrUnknownBus) || !d.busReported(a.Bus)) {
		d.report(at, "%s leads nowhere: %v", strings.Join(append(way, a.String()), " to "), err)
	}
	return err == nil
}
