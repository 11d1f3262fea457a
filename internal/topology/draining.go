package topology

import (
	"fmt"
	"slices"
)

// working returns those of a member's engines that are not draining. If all are, there is nobody to hand on to, and
// they stay at work.
func (b *Bus) working(engines []string) []string {
	left := slices.DeleteFunc(slices.Clone(engines), func(name string) bool { return b.Engine(name) != nil && b.Engine(name).Draining })
	if len(left) == 0 {
		return engines
	}
	return slices.Clip(left)
}

func (b *Bus) engineNames() (names []string) {
	for _, e := range b.Engines {
		names = append(names, e.Name)
	}
	return names
}

// Duties says what the file still has a draining engine do, and how to change that.
func (b *Bus) Duties(engine string) (duties []string) {
	queues := slices.Clone(b.queues)
	for _, p := range b.patterns {
		queues = append(queues, p.value)
	}
	for _, q := range queues {
		if slices.Contains(q.Owners, engine) {
			duties = append(duties, fmt.Sprintf("the queue %s has no other engine; give it another `member`", q.Name))
		}
	}
	for _, m := range b.mediations {
		if slices.Contains(m.Point.Owners, engine) {
			duties = append(duties, fmt.Sprintf("the mediation of %s has no other engine; give it another `member`", m.Destination))
		}
	}
	for _, l := range b.links {
		if l.Gateway == engine {
			duties = append(duties, fmt.Sprintf("it is the gateway for %s; give that link another", l.Bus))
		}
	}
	return duties
}
