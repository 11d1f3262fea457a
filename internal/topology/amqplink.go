package topology

import (
	"net/url"
	"strings"
)

// NamePlace stands for a destination's name in the address of an AMQPLink.
const NamePlace = "{name}"

// An AMQPLink is a connection to another AMQP 1.0 broker.
type AMQPLink struct {
	URL     string // it may hold a password. Only the gateway can rely on it
	Address string // what a destination is called there, with NamePlace for its name
	Pulls   []Pull
}

// A Pull consumes a destination of the other broker into an address of this bus.
type Pull struct{ From, Into string }

func (d *document) buildAMQPLink(s *foreignBusSpec) *AMQPLink {
	spec := s.AMQPLink
	l := &AMQPLink{Address: string(spec.Address)}
	d.onlyFor[&spec.Remote] = string(spec.Gateway)
	if l.Address != "" && !strings.Contains(l.Address, NamePlace) {
		d.report(d.origins[&spec.Address], "%s has no %s, so every destination would be the same one; write it like %s",
			quote(l.Address), NamePlace, quote("/queues/"+NamePlace))
	}
	for _, p := range spec.Pull {
		l.Pulls = append(l.Pulls, Pull{string(p.From), string(p.Into)})
	}
	text := string(spec.Remote)
	if !strings.Contains(text, "://") {
		text = "amqp://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "amqp" && u.Scheme != "amqps" || u.Hostname() == "" || len(u.Path) > 1 {
		if spec.Remote != "" { // it is not quoted, since it may hold a password
			d.report(d.origins[&spec.Remote], "it is not a broker's URL; write it like amqp://host:5672 or amqps://host")
		}
		return l
	}
	if c := spec.Credentials; c != nil {
		d.onlyFor[&c.User], d.onlyFor[&c.Password] = string(spec.Gateway), string(spec.Gateway)
		u.User = url.UserPassword(string(c.User), string(c.Password))
	}
	l.URL = u.String()
	return l
}

// checkPulls needs the aliases in place.
func (d *document) checkPulls(s *foreignBusSpec) {
	for _, p := range s.AMQPLink.Pull {
		if p.Into == "" {
			continue
		}
		a, err := ParseAddress(string(p.Into))
		var r Route
		if err == nil {
			r, err = d.bus.Resolve(a)
		}
		switch at := d.origins[&p.Into]; {
		case d.unsound[d.bus.fullName(a.Destination, a.Bus)]:
		case err != nil:
			d.report(at, "%v", err)
		case r.Temporary || a.AtMediation:
			d.report(at, "%s is no destination that lasts; name a queue, a topic or an alias", quote(string(p.Into)))
		case r.Bus == string(s.Name) && r.Destination == string(p.From):
			d.report(at, "%s is where the messages come from, so they would go in a circle", quote(string(p.Into)))
		}
	}
}
