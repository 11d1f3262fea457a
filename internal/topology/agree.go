package topology

import (
	"cmp"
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
			switch other := given[string(f.Name)]; {
			case isPattern(string(f.Name)):
				d.checkMatches(f, sound, given)
			case f.anyLink() == nil:
				d.checkRoute(f, string(f.Name), given)
			case other != nil && f.Link != nil:
				d.checkOtherEnd(f, other, given)
				d.checkMappings(f, other)
			}
		}
		for _, a := range d.spec.Aliases {
			d.checkAliasAbroad(a, given)
		}
	}
}

// checkMatches compares a pattern's entry with the buses that fall under it. They may dial in, but need not.
func (d *document) checkMatches(f *foreignBusSpec, sound []*document, given map[string]*document) {
	for _, other := range sound {
		switch entry := d.bus.foreignBus(other.bus.Name); {
		case entry == nil || entry.name != string(f.Name):
		case f.Link == nil:
			d.checkRoute(f, other.bus.Name, given)
		case other.bus.Link(d.bus.Name) != nil:
			d.checkMappings(f, other)
		}
	}
}

func (d *document) checkMappings(f *foreignBusSpec, other *document) {
	for _, m := range f.SubscribeTo {
		if theirs := string(m.Theirs); other.bus.spaceNamed[theirs] == nil {
			d.report(d.origins[m], "%s is not a topic space of %s (%s)%s", quote(theirs), other.bus.Name,
				other.where(other.spec), other.bus.spaceNames.hint(theirs))
		}
	}
}

func (d *document) checkOtherEnd(f *foreignBusSpec, other *document, given map[string]*document) {
	back := other.bus.Link(d.bus.Name)
	if back == nil || back.Bridged() {
		fix := "declare both ends"
		if near := other.bus.busNames.nearest(d.bus.Name); near != "" && given[near] == nil && other.bus.Link(near) != nil {
			fix += ", or if its " + quote(near) + " is this bus, spell the two alike"
		}
		d.report(d.origins[f.Link], "%s (%s) has no link to %s; %s", f.Name, other.where(other.spec), d.bus.Name, fix)
		return
	}
	gateway := other.bus.Engine(back.Gateway)
	if len(f.Link.Remote) == 0 {
		if len(back.Remote) == 0 && (back.Pattern || d.bus.Name < other.bus.Name) { // once for the pair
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

// checkRoute follows a message for an indirect bus from hop to hop, as far as the buses are given. A pattern
// does not claim that every bus which matches can be reached, so for one only a circle is a mistake.
func (d *document) checkRoute(f *foreignBusSpec, target string, given map[string]*document) {
	at, named := d.origins[&f.Via], string(f.Name) == target
	var way []string
	for here := d; here != nil && here.bus.Name != target; {
		again := slices.Contains(way, here.bus.Name)
		if way = append(way, here.bus.Name); again {
			d.report(at, `messages for %s would go in a circle (%s); change one "via"`, target, strings.Join(way, " to "))
			return
		}
		entry := here.bus.foreignBus(target)
		if entry == nil {
			if named && !here.bus.captures(target) {
				d.report(at, "messages for %s would stop at %s (%s); add %s to its foreign-buses",
					target, here.bus.Name, here.where(here.spec), target)
			}
			return
		}
		next := given[cmp.Or(entry.hop, target)]
		if next != nil && entry.link.Pattern && next.bus.Link(here.bus.Name) == nil {
			if named {
				d.report(at, "messages for %s would wait at %s, because %s (%s) has no link to it; declare one",
					target, here.bus.Name, next.bus.Name, next.where(next.spec))
			}
			return
		}
		here = next
	}
}

// checkAliasAbroad follows a message for an alias through the given buses, in case it comes back to that alias.
func (d *document) checkAliasAbroad(s *aliasSpec, given map[string]*document) {
	type visit struct {
		at *document
		to fullName
	}
	first := visit{d, d.bus.fullName(s.Name.split())}
	own := d.bus.aliases[first.to]
	var visits []visit
	var way []string
	for v := first; v.at != nil && !slices.Contains(visits, v); {
		visits = append(visits, v)
		a := Address{Destination: v.to.destination, Bus: v.to.bus}
		if len(way) == 0 || way[len(way)-1] != a.String() {
			way = append(way, a.String())
		}
		if next := v.at.bus.aliasOf(a); next != nil {
			v.to = v.at.bus.fullName(next.target.Destination, next.target.Bus)
		} else if r, err := v.at.bus.Resolve(a); err == nil && r.Link != nil {
			v.at = given[r.NextHop]
		} else {
			return
		}
		if v == first {
			d.report(d.origins[&s.Target], "messages for %s would go in a circle between buses (%s); change one alias",
				quote(own.name), strings.Join(way, " to "))
		}
	}
}
