package topology

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"busway/internal/auth"
)

// A Role is something that a user may be granted.
type Role string

// The roles on a bus, and then those on its destinations.
const (
	Connector Role = "connector"
	Viewer    Role = "viewer"
	Admin     Role = "admin"

	Sender   Role = "sender"
	Receiver Role = "receiver"
	Browser  Role = "browser"
	Mediator Role = "mediator"
)

// The groups that every bus has. Everyone is also the user of one who has not logged in.
const (
	Everyone         = auth.Everyone
	AllAuthenticated = "AllAuthenticated"
)

// ErrDenied is wrapped by the error for a role that a user lacks.
var ErrDenied = errors.New("not authorised")

// roles are who may do what. A bus with none lets everyone do everything.
type roles struct {
	groups        map[string][]string // by declared user
	isGroup       map[string]bool
	onBus         map[Role]holders
	onDestination map[Role]*grants
}

// holders are the names of users and groups.
type holders map[string]bool

// grants are the holders of one role, by destination.
type grants struct {
	named   map[fullName]holders
	local   patterns[holders]
	foreign []foreignGrant
}

type foreignGrant struct {
	destination, bus string // either may be a pattern
	holders          holders
}

func (r *roles) holds(user string, h holders) bool {
	groups, declared := r.groups[user]
	switch {
	case h[Everyone]:
		return true
	case user == "" || user == Everyone:
		return false
	case h[user] && (declared || !r.isGroup[user]): // a certificate does not get a group's roles by having its name
		return true
	}
	return h[AllAuthenticated] || slices.ContainsFunc(groups, func(group string) bool { return h[group] })
}

// HasRoles reports whether whatever is not granted is denied.
func (b *Bus) HasRoles() bool { return b.roles != nil }

// May returns an error unless a user has a role on the bus. An admin is also a viewer.
func (b *Bus) May(user string, role Role) error {
	if r := b.roles; r == nil || r.holds(user, r.onBus[role]) || role == Viewer && r.holds(user, r.onBus[Admin]) {
		return nil
	}
	return denied(user, role, "bus "+b.Name)
}

// MayOn returns an error unless a user has a role on a final destination: no alias applies. bus may be "" for this one. A
// mediator is also a sender.
func (b *Bus) MayOn(user string, role Role, destination, bus string) error {
	name := b.fullName(destination, bus)
	local := name.bus == b.Name
	// A temporary destination's name cannot be guessed, so whoever knows it has been asked to answer there.
	if b.roles == nil || local && IsTemporary(destination) {
		return nil
	}
	if b.roles.granted(user, role, name, local) || role == Sender && b.roles.granted(user, Mediator, name, local) {
		return nil
	} else if !local {
		destination += "@" + name.bus
	}
	return denied(user, role, quote(destination)+" in bus "+b.Name)
}

// MaySend is MayOn for one who sends by a route. Only a mediator may pass a mediation by.
func (b *Bus) MaySend(user string, r *Route) error {
	if r.AtMediation {
		return b.MayOn(user, Mediator, r.Destination, r.Bus)
	}
	return b.MayOn(user, Sender, r.Destination, r.Bus)
}

func (r *roles) granted(user string, role Role, name fullName, local bool) bool {
	g := r.onDestination[role]
	named, ok := g.named[name]
	if ok && r.holds(user, named) {
		return true
	} else if local {
		return slices.ContainsFunc(g.local, func(p pattern[holders]) bool { return p.matches(name.destination) && r.holds(user, *p.value) })
	}
	// A foreign destination's own entry takes the place of its bus's.
	return !ok && slices.ContainsFunc(g.foreign, func(f foreignGrant) bool {
		return nameMatches(f.bus, name.bus) && nameMatches(f.destination, name.destination) && r.holds(user, f.holders)
	})
}

func nameMatches(text, name string) bool {
	return text == name || isPattern(text) && pattern[holders]{parts: strings.Split(text, "*")}.matches(name)
}

func denied(user string, role Role, on string) error {
	who := "the user " + quote(user)
	if user == "" || user == Everyone {
		who = "one who has not logged in"
	}
	return fmt.Errorf("%w: %s lacks the %s role on %s", ErrDenied, who, role, on)
}

// A principal is the name of a user or a group.
type principal string

func (v *principal) set(text string) error {
	*v = principal(text)
	if text == "*" {
		return errors.New("is not a name; write " + AllAuthenticated + " for all who have logged in, or " + Everyone)
	} else if text == "" || len(text) > auth.MaxName || !printable(text) || text != strings.TrimSpace(text) {
		return fmt.Errorf("is not a valid name; use 1 to %d bytes, with no control characters and no space at either end", auth.MaxName)
	}
	return nil
}

func holdersOf(names []principal) holders {
	h := holders{}
	for _, name := range names {
		h[string(name)] = true
	}
	return h
}

// buildRoles needs the destinations, foreign buses and aliases in place.
func (d *document) buildRoles() {
	if !d.has(&d.spec.Users) && !d.has(&d.spec.Roles) {
		return
	}
	s := cmp.Or(d.spec.Roles, new(rolesSpec))
	r := &roles{
		groups: map[string][]string{}, isGroup: map[string]bool{},
		onBus: map[Role]holders{Connector: holdersOf(s.Connector), Viewer: holdersOf(s.Viewer), Admin: holdersOf(s.Admin)},
		onDestination: map[Role]*grants{Sender: d.buildGrants(Sender, s.Sender), Receiver: d.buildGrants(Receiver, s.Receiver),
			Browser: d.buildGrants(Browser, s.Browser), Mediator: d.buildGrants(Mediator, s.Mediator)},
	}
	for _, u := range d.spec.Users {
		if u.Name == Everyone || u.Name == AllAuthenticated {
			d.report(d.origins[u], "every bus has a group of this name; choose another for the user")
		}
		r.groups[string(u.Name)] = texts(u.Groups)
		for _, group := range u.Groups {
			r.isGroup[string(group)] = true
		}
	}
	d.bus.roles = r
}

func (d *document) buildGrants(role Role, specs []*grantSpec) *grants {
	b, g := d.bus, &grants{named: map[fullName]holders{}}
	for _, s := range specs {
		name, at, h := b.fullName((*qualifiedName)(&s.Name).split()), d.origins[s], holdersOf(s.Holders)
		local := name.bus == b.Name
		switch alias := b.aliases[name]; {
		case alias != nil:
			d.report(at, "%s is an alias, and roles go by where a message really goes; name %s", quote(string(s.Name)),
				quote(Address{Destination: alias.target.Destination, Bus: alias.target.Bus}.String()))
		case d.unsound[name]:
		case !local && role != Sender:
			d.report(at, "%s is on another bus, which can only be sent to; remove it", quote(string(s.Name)))
		case !local && !isPattern(name.bus) && b.foreignBus(name.bus) == nil:
			d.reportUnknownBus(at, name.bus)
		case !local && isPattern(string(s.Name)):
			g.foreign = append(g.foreign, foreignGrant{name.destination, name.bus, h})
		case isPattern(name.destination):
			g.local.add(name.destination, &h)
		case local && b.queue(name.destination) == nil && b.spaceNamed[name.destination] == nil:
			d.report(at, "%s is not a queue or topic space of this bus%s", quote(name.destination),
				cmp.Or(b.queueNames.didYouMean(name.destination), b.spaceNames.didYouMean(name.destination), "; declare it, or remove this"))
		case g.named[name] != nil:
			d.report(at, "%s has an entry already, under another spelling; keep one", quote(string(s.Name)))
		default:
			g.named[name] = h
		}
	}
	return g
}
