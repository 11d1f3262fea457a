package peer

import (
	"context"
	"fmt"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/engine"
)

// Serve serves an accepted connection from an engine until it ends. It returns an error if it refuses it.
func (d *Door) Serve(conn *amqp.Conn) error {
	g, err := readGreeting(conn.Peer().Properties)
	var n *neighbour
	if err == nil {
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
	conn.Offer(nil, d.greeting().properties())
	n.serve(&connection{Conn: conn, door: d, remote: g})
	return nil
}

func (n *neighbour) connect(ctx context.Context, address string) (*connection, error) {
	d := n.door
	ctx, cancel := context.WithTimeout(ctx, engine.DialTimeout)
	defer cancel()
	socket, err := d.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	conn, err := amqp.Connect(ctx, socket, amqp.Config{
		ContainerID: d.Engine.Name(), IdleTimeout: d.Engine.Bus().IdleTimeout, Properties: d.greeting().properties(),
	})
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
	return &connection{Conn: conn, door: d, remote: g, dialled: true}, nil
}
