package app

import (
	"fmt"

	"busway/internal/amqp/wire"
	"busway/internal/engine"
	"busway/internal/topology"
)

// A temporary is a temporary queue. It lasts as long as the link that asked for it, and only that link's connection
// may consume from it.
type temporary struct {
	name      string
	consumers map[*consumer]bool
}

// A node is what a link's source or target stands for.
type node struct {
	address string
	route   topology.Route
	made    *temporary // if the link asked for it
}

// findNode resolves a terminus, or makes the temporary queue that it asks for.
func (c *connection) findNode(address string, dynamic bool, capabilities wire.Symbols) (n node, err error) {
	if n.address = address; dynamic {
		if capabilities.Has("temporary-topic") {
			return n, notSupported("topics")
		}
		var name string
		if c.engine.Do(func() { name, err = c.engine.NewTemporaryQueue() }); err != nil {
			return n, err
		}
		if c.temporaries == nil {
			c.temporaries = map[string]*temporary{}
		}
		n.made = &temporary{name: name, consumers: map[*consumer]bool{}}
		c.temporaries[name] = n.made
		// The address names its bus from the start, so it can be answered from anywhere.
		n.address = topology.Address{Destination: name, Bus: c.engine.Bus.Name}.String()
	}
	if n.route, err = c.engine.Resolve(n.address); err == nil && capabilities.Has("topic") && !n.route.Temporary {
		err = notSupported("topics")
	}
	return n, err
}

// mayConsume checks that a temporary queue is this connection's own.
func (c *connection) mayConsume(n *node) error {
	if n.route.Temporary && n.route.Link == nil && c.temporaries[n.route.Destination] == nil {
		return fmt.Errorf("%w: only the connection that made the temporary queue %q may consume from it",
			engine.ErrNotAllowed, n.route.Destination)
	}
	return nil
}

// dropNode ends the temporary queue that a link made, if it made one.
func (c *connection) dropNode(n *node) {
	if n.made == nil {
		return
	}
	c.engine.Do(func() { c.engine.DeleteTemporaryQueue(n.made.name) })
	delete(c.temporaries, n.made.name)
	for l := range n.made.consumers {
		l.Detach(true, wire.Errorf(wire.CondResourceDeleted, "the temporary queue %q has been deleted", n.made.name))
	}
}
