package peer

import (
	"cmp"
	"context"
	"fmt"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/auth"
	"busway/internal/engine"
	"busway/internal/redial"
	"busway/internal/topology"
)

// Serve serves an accepted connection from an engine until it ends. It returns an error if it refuses it, and
// otherwise first calls admit.
func (d *Door) Serve(conn *amqp.Conn, party *auth.Party, admit func()) error {
	g, err := readGreeting(conn.Peer().Properties)
	var n *neighbour
	if err == nil {
		// Nothing is told to a stranger, or kept for one.
		if err := d.proven(party, d.peerOf(g), false); err != nil {
			d.Guard.Refused(party.Address(), fmt.Errorf("a connection as %s: %w", g.Source, err))
			conn.Refuse(wire.Errorf(wire.CondUnauthorizedAccess, "%s does not take this end for %s: %v", d.Engine.Name(), g.Source, err))
			return err
		}
		n, err = d.neighbour(d.peerOf(g))
	}
	if err != nil {
		conn.Refuse(wire.Errorf(wire.CondNotAllowed, "%v", err))
		return err
	}
	if n.stopped() {
		conn.Refuse(n.stoppedError())
		return engine.ErrLinkStopped
	}
	admit()
	conn.Offer(nil, d.greeting().properties())
	n.serve(&connection{Conn: conn, door: d, remote: g, party: party})
	return nil
}

func (n *neighbour) connect(ctx context.Context, address string) (*connection, error) {
	d := n.door
	ctx, cancel := context.WithTimeout(ctx, redial.Timeout)
	defer cancel()
	socket, err := d.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	socket, party, err := d.Guard.Call(ctx, socket, address, "", d.claimOf(n.peer))
	if err != nil {
		return nil, err
	}
	config := amqp.Config{ContainerID: d.Engine.Name(), IdleTimeout: d.Engine.Bus().IdleTimeout, Properties: d.greeting().properties(), Certified: true,
		Budget: &d.Engine.Budget}
	if n.peer.Foreign && n.link != nil {
		config.User, config.Password = n.link.Credentials.User, n.link.Credentials.Password
	}
	conn, err := amqp.Connect(ctx, socket, config)
	if err != nil {
		return nil, err
	}
	g, err := readGreeting(conn.Peer().Properties)
	if err == nil && d.peerOf(g) != n.peer {
		err = fmt.Errorf("%s answers there, not %s", g.Source, n.peer.Name)
	}
	if err != nil {
		conn.Close(wire.Errorf(wire.CondNotAllowed, "%v", err))
		return nil, err
	}
	return &connection{Conn: conn, door: d, remote: g, party: party, dialled: true}, nil
}

// claimOf returns what a peer must prove. One that the bus file does not have must prove its name before it is told so.
func (d *Door) claimOf(peer engine.Peer) auth.Claim {
	bus := d.Engine.Bus()
	if peer.Foreign {
		return cmp.Or(bus.Link(peer.Name), new(topology.Link)).ClaimOf(peer.Name)
	}
	return auth.Claim{User: cmp.Or(cmp.Or(bus.Engine(peer.Name), new(topology.Engine)).User, bus.Name), Engine: true}
}

func (d *Door) proven(party *auth.Party, peer engine.Peer, dialled bool) error {
	claim := d.claimOf(peer)
	claim.Insecure = claim.Insecure && dialled // the port is also the applications'
	return party.Proves(claim)
}

// serve serves the connection for as long as the other end's proof holds.
func (c *connection) serve() error {
	d := c.door
	defer d.Guard.Uphold(func() error { return d.proven(c.party, d.peerOf(c.remote), c.dialled) }, func(err error) {
		// One of the calls may be the reload that has ended the proof.
		c.closeAfterCalls(wire.CondUnauthorizedAccess, fmt.Errorf("%s no longer takes this end for %s: %w", d.Engine.Name(), c.remote.Source, err))
	})()
	return c.Serve(c)
}
