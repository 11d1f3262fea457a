package topology

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// digest leaves out whatever may differ between two engines' environments without changing a route.
func (b *Bus) digest() string {
	var facts []string
	add := func(format string, args ...any) { facts = append(facts, fmt.Sprintf(format, args...)) }
	addForeign := func(f *foreignBus) {
		add("foreign %q %q %v %v", f.name, f.hop, f.refusal != nil, f.defaults.gist())
	}
	add("bus %q", b.Name)
	add("home %q", b.SubscriptionHome)
	add("working %q", slices.Sorted(slices.Values(b.working(b.engineNames()))))
	for _, q := range b.named { // the exception destinations stand for the engines
		add("queue %q %q %v", q.Name, q.Owners, q.Attributes)
	}
	for _, p := range b.patterns {
		add("pattern %q %q %v", p.text, p.value.Owners, p.value.Attributes)
	}
	for _, s := range b.spaces {
		add("space %q %v", s.Name, s.Attributes)
	}
	for _, m := range b.mediations {
		add("mediation %q %q %v %q %q", m.Destination, m.Point.Owners, m.External, m.selector, m.steps)
	}
	for name, a := range b.aliases {
		add("alias %q %q %q %v %v", name, b.fullName(a.target.Destination, a.target.Bus), a.target.Topic,
			a.target.TopicScheme, a.stated.gist())
	}
	for name, stated := range b.foreignDestinations {
		add("destination %q %v", name, stated.gist())
	}
	for _, f := range b.foreign {
		addForeign(f)
	}
	for _, p := range b.foreignPatterns {
		addForeign(p.value)
	}
	for _, l := range b.links {
		add("link %q %q %q %v %v", l.Bus, l.Gateway, l.SubscribeTo, l.MQ != nil, l.AMQP != nil)
	}
	slices.Sort(facts)
	sum := sha256.Sum256([]byte(strings.Join(facts, "\n")))
	return hex.EncodeToString(sum[:16])
}

// gist is what a layer, which may be nil, states, without where it was written.
func (l *layer) gist() layer {
	if l == nil {
		return layer{}
	}
	return layer{states: l.states, values: l.values}
}
