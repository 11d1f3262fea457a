package peer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"busway/internal/engine"
)

// dial dials whenever there is no connection, trying the addresses in turn.
func (n *neighbour) dial(ctx context.Context) {
	var backoff time.Duration
	for ctx.Err() == nil {
		s := n.state()
		if s.conn != nil {
			backoff = 0
			select {
			case <-s.changed:
			case <-ctx.Done():
			}
			continue
		}
		if start := n.door.Engine.Clock(); n.dialOnce(ctx) {
			// One that is answered and then closed at once must not be redialled in a tight loop.
			if backoff = min(backoff, briefBackoff); n.door.Engine.Clock().Sub(start) > briefBackoff {
				backoff = 0
			}
		}
		backoff = n.door.Engine.Pause(ctx, backoff, n.state().changed)
	}
}

// dialOnce serves the first address that answers, and reports whether one did.
func (n *neighbour) dialOnce(ctx context.Context) bool {
	var failures []error
	for _, address := range n.addresses {
		c, err := n.connect(ctx, address)
		if err != nil {
			failures = append(failures, fmt.Errorf("dial %s: %w", address, engine.Plainly(err)))
			continue
		}
		n.serve(c)
		return true
	}
	reason := strings.ReplaceAll(errors.Join(failures...).Error(), "\n", "; ")
	if was := n.state().reason; n.replace(nil, nil, reason) && was != reason && ctx.Err() == nil {
		n.door.Engine.Log.Warn("cannot connect; trying again", "to", n.peer.String(), "reason", reason)
	}
	return false
}
