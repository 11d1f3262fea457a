package bridge

import (
	"bytes"
	"context"
	"fmt"

	"busway/internal/client"
	"busway/internal/engine"
	"busway/internal/message"
	"busway/internal/topology"
	"busway/internal/wake"
)

// How much one pull takes ahead of what it has placed.
const (
	prefetch      = 2048
	prefetchBytes = 4 << 20
)

// pull consumes one source over one connection, and returns why that ended.
func (l *Link) pull(ctx context.Context, p topology.Pull, o client.ConnOptions, up func()) error {
	into, err := topology.ParseAddress(p.Into)
	if err != nil {
		return err
	}
	route, err := l.Engine.Resolve(p.Into, false)
	if err != nil {
		return err
	}
	source, err := client.NewReceiver(ctx, l.spec.AMQP.URL, l.names.fill(p.From), client.ReceiverOptions{
		Queue: true, Prefetch: prefetch, PrefetchBytes: prefetchBytes, MaxMessageSize: message.MaxSize, Conn: o,
	})
	if err != nil {
		return plainly(err)
	}
	up()

	late, cancel := afterGrace(ctx)
	defer cancel()
	// A batch that waits for room is dropped if its source ends, since the broker will deliver it again.
	attached, detached := context.WithCancelCause(ctx)
	defer detached(nil)
	go func() {
		if wake.Wait(attached, source.Done()) == nil {
			detached(source.Err())
		}
	}()
	puller := puller{Link: l, source: source, intake: l.gateway.NewIntake(), into: into, route: route}
	defer puller.intake.Close()
	for err == nil {
		err = puller.move(attached, late)
	}
	if lost := source.Disconnect(); lost != nil {
		return plainly(lost)
	}
	return err
}

type puller struct {
	*Link
	source *client.Receiver
	intake *engine.Intake
	into   topology.Address
	route  topology.Route
}

// move moves one batch. It accepts each message only once that is on disk here, which it awaits until late ends.
func (p *puller) move(ctx, late context.Context) error {
	batch, err := p.source.Fetch(ctx)
	if err != nil {
		return err
	}
	now := p.now()
	for _, data := range batch {
		m, fault := p.admit(data, now)
		if err := p.intake.Add(ctx, p.into, m, fault); err != nil {
			return err
		}
	}
	for p.intake.Len() > 0 {
		placed, synced, err := p.intake.PlaceSome(ctx)
		if err == nil {
			err = wake.Wait(late, synced)
		}
		if err != nil {
			return err
		}
		p.source.Accept(placed)
	}
	return nil
}

// admit fits a copy of a message to the pull's route. With a fault, the result encloses what arrived.
func (p *puller) admit(data []byte, now int64) (_ message.Message, fault error) {
	m, wishes, err := message.Admit(bytes.Clone(data), true, now)
	if err != nil {
		return message.Enclose(data, now), fmt.Errorf("malformed message: %w", err)
	}
	m.ResumeHops()
	if wishes.HasReplyTo {
		if replyTo, _ := m.ReplyTo(); replyTo != "" {
			m.SetReplyTo(p.names.here(replyTo))
		}
	}
	o := engine.Outgoing{Route: &p.route, Message: m}
	if p.Engine.Prepare(&o, wishes) != nil {
		o.Message.Level = message.AssuredPersistent // over the route's limit, so the intake sets it aside for that
	}
	return o.Message, nil
}
