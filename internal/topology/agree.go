package topology

import (
	"slices"
	"strings"
)

// checkAgreement compares buses with each other. It says nothing about a bus that is not among them, and leaves
// out documents with mistakes of their own, which would only be echoed.
func checkAgreement(documents []*document) {
	var sound []*document
	var listeners []listener
	given := map[string]*document{}
	for _, d := range documents {
		if len(d.mistakes) == 0 {
			sound, given[d.bus.Name] = append(sound, d), d
			listeners = append(listeners, d.listeners()...)
		}
	}
	clashes(listeners, func(later, earlier listener) {
		later.doc.report(later.doc.origins[later.field], "%s is already taken by %s of %s (%s); choose another port",
			quote(string(later.text)), earlier.engine.Name, earlier.doc.bus.Name, earlier.doc.where(earlier.field))
	})
	for _, d := range sound {
		for _, f := range d.spec.ForeignBuses {
			if f.Link == nil {
				d.checkRoute(f, given)
			} else if other := given[string(f.Name)]; other != nil {
				d.checkOtherEnd(f, other)
			}
		}
	}
}

func (d *document) checkOtherEnd(f *foreignBusSpec, other *document) {
	back := other.bus.Link(d.bus.Name)
	if back == nil {
		d.report(d.origins[f.Link], "%s (%s) has no link to %s; declare both ends",
			f.Name, other.where(other.spec), d.bus.Name)
		return
	}
	gateway := other.bus.Engine(back.Gateway)
	if len(f.Link.Remote) == 0 {
		if len(back.Remote) == 0 && d.bus.Name < other.bus.Name { // once for the pair
			d.report(d.origins[f.Link], `neither end has a "remote", so neither dials; add %s`,
				quote("remote: "+gateway.Address))
		}
		return
	}
	// One match is enough: the others in a list may be further ways to the same engine.
	reaches := func(remote endpoint) bool {
		s, address, listen := remote.socket(), endpoint(gateway.Address).socket(), endpoint(gateway.Listen).socket()
		return s == address || s.overlaps(listen) && (address.host == "" || s.machine() == address.machine())
	}
	if slices.ContainsFunc(f.Link.Remote, reaches) {
		return
	}
	remote, is := f.Link.Remote[0], "is"
	if e := other.bus.engineAt(remote.socket()); e != nil {
		is = "is " + e.Name + ","
	}
	d.report(d.origins[&f.Link.Remote], "%s %s not the gateway of %s; use %s, the address of %s",
		quote(string(remote)), is, f.Name, quote(gateway.Address), gateway.Name)
}

// checkRoute follows a message for an indirect bus from hop to hop, as far as the buses are given.
func (d *document) checkRoute(f *foreignBusSpec, given map[string]*document) {
	target, at := string(f.Name), d.origins[&f.Via]
	var way []string
	for here := d; here != nil && here.bus.Name != target; {
		again := slices.Contains(way, here.bus.Name)
		way = append(way, here.bus.Name)
		next := here.bus.nextHop[target]
		switch {
		case again:
			d.report(at, `messages for %s would go in a circle (%s); change one "via"`, target, strings.Join(way, " to "))
			return
		case next == nil:
			d.report(at, "messages for %s would stop at %s (%s); add %s to its foreign-buses",
				target, here.bus.Name, here.where(here.spec), target)
			return
		}
		here = given[next.Bus]
	}
}
