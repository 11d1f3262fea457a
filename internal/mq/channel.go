package mq

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"busway/internal/engine"
	"busway/internal/stream"
)

// The roles of a channel.
const (
	senderRole   = "sender"
	receiverRole = "receiver"
)

// A channel is what a sender and a receiver have in common.
type channel struct {
	link       *Link
	role, name string
	log        *slog.Logger

	// turn is held by the one connection or operator that may change what the channel remembers. Those changes are
	// made under the engine's lock, so that the status can read them.
	turn chan struct{}

	// The engine's lock guards these.
	state, reason string
	interrupt     context.CancelCauseFunc // ends the connection that has the turn
	showObstacle  func(stream.Obstacle)
}

func newChannel(l *Link, role, name string, showObstacle func(stream.Obstacle)) channel {
	return channel{link: l, role: role, name: name, log: l.Engine.Log.With("channel", name), turn: make(chan struct{}, 1),
		interrupt: func(error) {}, showObstacle: showObstacle}
}

// seize takes the turn from whoever has it, ending their connection with the given cause.
func (ch *channel) seize(ctx context.Context, cause error) error {
	for {
		ch.link.Engine.Do(func() { ch.interrupt(cause) })
		select {
		case ch.turn <- struct{}{}:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(100 * time.Millisecond): // another may have got in first
		}
	}
}

func (ch *channel) release() { <-ch.turn }

func (ch *channel) traced(c *conn) {
	if ch.link.definition.MQ.Trace {
		c.trace = ch.log
	}
}

// show runs inside the engine. It reports whether anything has changed.
func (ch *channel) show(state string, why stream.Obstacle) bool {
	changed := state != ch.state || why.Reason != ch.reason
	if ch.state, ch.reason = state, why.Reason; why.Reason != "" {
		why.Reason = ch.role + " channel " + ch.name + ": " + why.Reason
	}
	ch.showObstacle(why)
	return changed
}

// report shows the channel's state, and logs it once. why is nil while it runs.
func (ch *channel) report(state string, why error) {
	var changed bool
	ch.link.Engine.Do(func() { changed = ch.show(state, stream.ObstacleOf(why)) })
	_, faulty := errors.AsType[fault](why)
	switch {
	case !changed || errors.Is(why, context.Canceled) || errors.Is(why, engine.ErrLinkStopped):
	case why == nil:
		ch.log.Info("an MQ channel is running", "to", ch.link.definition.Bus)
	case state == engine.LinkStopped:
		ch.log.Error("an MQ channel has stopped", "reason", why.Error())
	case state == engine.LinkRetrying || faulty:
		ch.log.Warn("an MQ channel is down", "reason", why.Error())
	default:
		ch.log.Info("an MQ channel has ended", "reason", why.Error())
	}
}
