package app

import (
	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/engine"
	"busway/internal/topology"
)

// A temporary is a temporary queue or topic. It lasts as long as the link that asked for it, and only that link's
// connection may consume from it.
type temporary struct {
	name      string
	consumers map[*consumer]bool
}

// A node is what a link's source or target names.
type node struct {
	address     string
	markedTopic bool
	made        *temporary // if the link asked for it
}

// newNode reads a terminus, and makes the temporary destination that it asks for, if it does.
func (c *connection) newNode(l *amqp.Link, address string, dynamic bool, capabilities wire.Symbols) (n node, err error) {
	if !dynamic {
		return node{address: address, markedTopic: capabilities.Has("topic")}, nil
	}
	if err := l.Charge(engine.QueueCost); err != nil {
		return n, err
	}
	var name string
	if c.engine.Do(func() { name, err = c.engine.NewTemporary(capabilities.Has("temporary-topic")) }); err != nil {
		return n, err
	}
	if c.temporaries == nil {
		c.temporaries = map[string]*temporary{}
	}
	c.temporaries[name] = &temporary{name: name, consumers: map[*consumer]bool{}}
	// The address names its bus from the start, so it can be answered from anywhere.
	return node{address: topology.Address{Destination: name, Bus: c.engine.Bus().Name}.String(), made: c.temporaries[name]}, nil
}

// dropNode ends the temporary destination that a link made, if it made one.
func (c *connection) dropNode(n *node) {
	if n.made == nil {
		return
	}
	c.engine.Do(func() { c.engine.DeleteTemporary(n.made.name) })
	delete(c.temporaries, n.made.name)
	for l := range n.made.consumers {
		l.Detach(true, wire.Errorf(wire.CondResourceDeleted, "the temporary destination %q has been deleted", n.made.name))
	}
}
