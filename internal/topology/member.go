package topology

import (
	"slices"
)

// members are what a queue or a mediation may live on.
type members struct {
	engines map[string][]string // by engine or cluster, without those that are draining
	sizes   map[string]int      // of clusters, with those
	names   vocabulary
}

func (d *document) buildMembers(engines vocabulary) members {
	m := members{engines: map[string][]string{}, sizes: map[string]int{}}
	var names []string
	for _, e := range d.bus.Engines {
		m.engines[e.Name], names = []string{e.Name}, append(names, e.Name)
	}
	for _, c := range d.spec.Clusters {
		name := string(c.Name)
		var list []string
		for i := range c.Engines {
			d.checkEngine(&c.Engines[i], engines)
			if engine := string(c.Engines[i]); slices.Contains(list, engine) {
				d.report(d.origins[&c.Engines[i]], "%s is in the list twice; keep one", quote(engine))
			} else {
				list = append(list, engine)
			}
		}
		if d.bus.Engine(name) != nil {
			d.report(d.origins[c], "an engine has the same name; rename one")
			continue
		}
		m.sizes[name] = len(list)
		m.engines[name], names = d.bus.working(list), append(names, name)
	}
	m.names = newVocabulary(names)
	return m
}

// checkMember checks a member key that is there. strictOrder is that of the destination.
func (d *document) checkMember(field *reference, m members, strictOrder bool) {
	at, name := d.origins[field], string(*field)
	switch _, known := m.engines[name]; {
	case name == "" || len(d.bus.Engines) == 0:
	case !known && len(d.spec.Clusters) == 0:
		d.checkEngine(field, m.names)
	case !known:
		d.report(at, "%s is not an engine or a cluster of this bus%s", quote(name), m.names.hint(name))
	case strictOrder && m.sizes[name] > 1:
		d.report(at, `%s has %d engines, and "strict-order" cannot hold across them; name one engine`, quote(name), m.sizes[name])
	}
}
