package peer

import (
	"context"

	"busway/internal/amqp/wire"
	"busway/internal/engine"
	"busway/internal/stream"
)

func (n *neighbour) linkState() engine.LinkState {
	s := n.state()
	link := engine.LinkState{Bus: n.peer.Name, State: engine.LinkWaiting, Reason: s.down.Reason}
	if s.conn != nil {
		link.State = engine.LinkRunning
	} else if len(n.addresses) > 0 {
		link.State = engine.LinkRetrying
	}
	if n.stopped() {
		link.State, link.Reason = engine.LinkStopped, engine.ErrLinkStopped.Error()
	}
	return link
}

// stopped reports whether the neighbour is behind a link that an operator has stopped.
func (n *neighbour) stopped() (stopped bool) {
	if e := n.door.Engine; n.peer.Foreign {
		e.Do(func() { stopped = e.Gateway(n.peer.Name).Stopped() })
	}
	return stopped
}

// runLink dials a foreign bus, or waits for it to, whenever its link is not stopped.
func (n *neighbour) runLink(ctx context.Context) {
	var gateway *engine.Gateway
	n.door.Engine.Do(func() { gateway = n.door.Engine.Gateway(n.peer.Name) })
	n.heedStop()
	gateway.WhileStarted(ctx, func(ctx context.Context) {
		n.replace(nil, nil, n.firstObstacle())
		defer n.heedStop()
		defer context.AfterFunc(ctx, n.heedStop)()
		if len(n.addresses) > 0 {
			n.dial(ctx)
		}
		<-ctx.Done()
	})
}

// heedStop ends the connection if the link is stopped.
func (n *neighbour) heedStop() {
	if old := n.state().conn; n.stopped() && n.replace(old, nil, engine.ErrLinkStopped) && old != nil {
		old.Close(n.stoppedError())
	}
}

func (n *neighbour) stoppedError() *wire.Error {
	reason := "an operator of " + n.door.Engine.Bus().Name + " has stopped the link"
	return errorFor(wire.CondConnectionForced, stream.Obstacle{Cause: engine.StoppedLink, Reason: reason})
}
