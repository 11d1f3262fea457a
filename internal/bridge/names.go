package bridge

import (
	"net/url"
	"strings"

	"busway/internal/topology"
)

// RabbitMQ's addresses start with these, and have each name percent-encoded.
const (
	queuesPath    = "/queues/"
	exchangesPath = "/exchanges/"
)

// A place is a destination as the broker knows it.
type place struct {
	address string
	topic   bool
}

// names turns the bus's addresses into the broker's, and back.
type names struct {
	bus      string
	template string
	encoded  bool
}

func newNames(link *topology.Link) names {
	return names{bus: link.Bus, template: link.AMQP.Address, encoded: isPath(link.AMQP.Address)}
}

func isPath(address string) bool {
	return strings.HasPrefix(address, queuesPath) || strings.HasPrefix(address, exchangesPath)
}

// there returns the place for an address on the link's bus, or on one beyond it.
func (n names) there(a topology.Address) place {
	name := a.Destination
	if a.Bus != n.bus {
		name += "@" + a.Bus
	}
	switch {
	case a.Topic == "":
		return place{address: n.fill(name)}
	case name == topology.DefaultTopicSpace: // left out, so that a broker's topics can be named as they are
		return place{n.fill(a.Topic), true}
	case n.template == exchangesPath+topology.NamePlace:
		return place{n.fill(name) + "/" + url.PathEscape(a.Topic), true}
	}
	return place{n.fill(name + "/" + a.Topic), true}
}

// fill returns the address for a name. One of RabbitMQ's own addresses stands for itself, or a reply could not go to an
// exchange over a link to queues.
func (n names) fill(name string) string {
	if n.encoded && isPath(name) {
		return name
	} else if n.encoded {
		name = url.PathEscape(name)
	}
	return strings.ReplaceAll(n.template, topology.NamePlace, name)
}

// here returns the bus's address for one of the broker's. One that does not fit the template is taken for a name.
func (n names) here(address string) string {
	before, after, _ := strings.Cut(n.template, topology.NamePlace)
	name := strings.TrimSuffix(strings.TrimPrefix(address, before), after)
	if name == "" || before+name+after != address {
		name = address
	} else if n.encoded {
		decoded, err := url.PathUnescape(name)
		if err != nil || strings.Contains(name, "/") || isPath(decoded) {
			decoded = address
		}
		name = decoded
	}
	return topology.Address{Destination: name, Bus: n.bus}.String()
}

// replyToThere returns the broker's address at which an answer reaches replyTo, or "" if there is none.
func (l *Link) replyToThere(replyTo string) string {
	route, err := l.Engine.Resolve(replyTo, false)
	if err != nil {
		return ""
	}
	for _, p := range l.spec.AMQP.Pulls {
		into, err := l.Engine.Resolve(p.Into, false)
		if err == nil && into.Bus == route.Bus && into.Destination == route.Destination && into.Topic == route.Topic {
			return l.names.fill(p.From)
		}
	}
	if route.NextHop == l.spec.Bus {
		return l.names.there(topology.Address{Destination: route.Destination, Bus: route.Bus, Topic: route.Topic}).address
	}
	return ""
}
