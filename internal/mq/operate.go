package mq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"busway/internal/engine"
	"busway/internal/mq/wire"
)

var errOperator = errors.New("an operator has changed the channel")

// A ChannelState is one channel, for an operator.
type ChannelState struct {
	Role, Name, State, Reason string
	NextSequence              uint32
	LastLUWID, InDoubtLUWID   string // "" if there is none
	InDoubt                   int
}

// Channels returns the state of each of the link's channels.
func (l *Link) Channels() (channels []ChannelState) {
	add := func(ch *channel, p progress) *ChannelState {
		terms := ch.ownTerms()
		s := ChannelState{Role: ch.role, Name: ch.name, State: ch.state, Reason: ch.reason, NextSequence: after(p.sequence, &terms)}
		if p.luwid != (wire.LUWID{}) {
			s.LastLUWID = p.luwid.String()
		}
		if l.gateway.Stopped() {
			s.State, s.Reason = engine.LinkStopped, engine.ErrLinkStopped.Error()
		}
		channels = append(channels, s)
		return &channels[len(channels)-1]
	}
	l.Engine.Do(func() {
		if s := l.sender; s != nil {
			if state := add(&s.channel, s.memory.committed); l.gateway.InDoubt > 0 {
				state.InDoubt, state.InDoubtLUWID = s.memory.doubt.messages, s.memory.doubt.luwid.String()
			}
		}
		if r := l.receiver; r != nil {
			add(&r.channel, r.committed)
		}
	})
	return channels
}

// State returns that of the channel which is worse off. A receiver that waits beside a running sender is not: MQ
// starts its channel only when it has a message.
func (l *Link) State() engine.LinkState {
	order := []string{engine.LinkStopped, engine.LinkRetrying, engine.LinkRunning, engine.LinkWaiting}
	worst := slices.MinFunc(l.Channels(), func(a, b ChannelState) int {
		return cmp.Compare(slices.Index(order, a.State), slices.Index(order, b.State))
	})
	state := engine.LinkState{Bus: l.definition.Bus, State: worst.State, Reason: worst.Reason}
	if worst.Reason != "" && worst.Reason != engine.ErrLinkStopped.Error() {
		state.Reason = worst.Role + " channel " + worst.Name + ": " + worst.Reason
	}
	return state
}

// Retry has a sender channel that has stopped by itself try again.
func (l *Link) Retry() {
	if l.sender != nil {
		l.sender.restart.Raise()
	}
}

// change ends the channel's connection, and durably changes what it remembers.
func (ch *channel) change(ctx context.Context, edit func() error) (err error) {
	if err := ch.seize(ctx, errOperator); err != nil {
		return err
	}
	defer ch.link.Retry()
	defer ch.release()
	failure := ch.link.Engine.Durably(ctx, func() { err = edit() })
	return cmp.Or(err, failure)
}

func (l *Link) lacks(role string) error {
	return fmt.Errorf("the MQ link to %s has no %s channel", l.definition.Bus, role)
}

// Resolve settles the sender's batch in doubt without asking the queue manager, and returns how many messages it had.
func (l *Link) Resolve(ctx context.Context, committed bool) (messages int, err error) {
	s := l.sender
	if s == nil {
		return 0, l.lacks(senderRole)
	}
	none := fmt.Errorf("the channel %s has no batch in doubt", s.name)
	meant := l.Channels()[0].InDoubtLUWID
	if meant == "" {
		return 0, none
	}
	err = s.change(ctx, func() error {
		// The channel may have settled that batch meanwhile, and been cut off in its next.
		if messages = s.memory.doubt.messages; s.memory.doubt.luwid.String() != meant {
			return none
		}
		s.settle(committed)
		return nil
	})
	return messages, err
}

// Reset sets a channel's next sequence number. The sender's takes effect at both ends; the receiver's only here.
func (l *Link) Reset(ctx context.Context, ofReceiver bool, next int) error {
	s, r := l.sender, l.receiver
	switch wrap := l.definition.MQ.SequenceWrap; {
	case next < 1 || next > wrap:
		return fmt.Errorf("a sequence number runs from 1 to %d, the link's sequence-wrap", wrap)
	case ofReceiver && r == nil:
		return l.lacks(receiverRole)
	case ofReceiver:
		return r.change(ctx, func() error {
			r.advance(progress{r.committed.luwid, uint32(next - 1)})
			r.showWaiting()
			return nil
		})
	case s == nil:
		return l.lacks(senderRole)
	}
	return s.change(ctx, func() error {
		s.memory.committed.sequence, s.memory.reset = uint32(next-1), true
		s.save()
		return nil
	})
}

// Ping has the queue manager echo some bytes over the sender channel, unless that is running. It changes nothing.
func (l *Link) Ping(ctx context.Context) error {
	s := l.sender
	if s == nil {
		return l.lacks(senderRole)
	} else if l.Channels()[0].State == engine.LinkRunning {
		return nil // a second connection could take the channel from the first
	}
	c, _, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	body := wire.AppendNumbers(nil, c.coding, 1, 2, 3, 4)
	if err := c.send(wire.Ping, wire.ConfirmRequest|wire.Whole, wire.LUWID{}, body); err != nil {
		return err
	}
	echo, err := c.expect(wire.Ping)
	if err == nil && len(echo.Body) != len(body) {
		return errors.New("the queue manager answered the ping with other data")
	}
	return err
}
