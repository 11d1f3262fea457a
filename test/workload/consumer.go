package workload

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/Azure/go-amqp"

	"busway/test/audit"
)

// A consumer takes from one sink. Until the calm it also gives messages back, and vanishes with them.
type consumer struct {
	app
	sink, address, clientID string
	options                 amqp.ReceiverOptions
	strict, late            bool
}

func (a *Apps) newConsumer(sink string, number int, b *Bus, selector string) *consumer {
	c := &consumer{app: a.newApp(fmt.Sprintf("c%d:%s", number, sink), pick(a.Plan.random, b.Engines...)), sink: sink}
	c.clientID, c.roams, c.options.Credit = c.name, true, pick[int32](c.random, 1, 5, 50)
	if c.chance(60) {
		c.options.SettlementMode = amqp.ReceiverSettleModeSecond.Ptr()
	}
	if selector != "" {
		c.options.Filters = []amqp.LinkFilter{amqp.NewSelectorFilter(selector)}
	}
	return c
}

func (a *Apps) consumers() (all []*consumer) {
	p := a.Plan
	for _, q := range p.Queues {
		var own []*consumer
		switch {
		case q.use == bySelectors:
			own = append(own, a.newConsumer(q.sink(true), 1, q.Bus, redSelector), a.newConsumer(q.sink(false), 1, q.Bus, otherSelector))
		case q.use == byConsumers && !q.strict && p.chance(30):
			own = append(own, a.newConsumer(q.Name, 1, q.Bus, ""), a.newConsumer(q.Name, 2, q.Bus, ""))
		case q.use == byConsumers:
			own = append(own, a.newConsumer(q.Name, 1, q.Bus, ""))
		}
		for _, c := range own {
			c.address, c.strict, c.late = q.Name, q.strict, p.chance(30)
		}
		all = append(all, own...)
	}
	for _, s := range p.subscriptions {
		c := a.subscriber(s)
		c.late = s.durable && p.chance(30)
		all = append(all, c)
	}
	return all
}

func (a *Apps) subscriber(s *subscription) *consumer {
	c := a.newConsumer(s.name, 1, s.bus, s.selector)
	if c.address, c.options.SourceCapabilities = topicSpace+"//.", []string{"topic"}; s.topic != "" {
		c.address = topicSpace + "/" + s.topic
	}
	if s.durable {
		c.options.Name, c.options.SourceDurability, c.options.SourceExpiryPolicy = s.name, amqp.DurabilityUnsettledState, amqp.ExpiryPolicyNever
		if s.shared {
			c.options.SourceCapabilities = append(c.options.SourceCapabilities, "shared")
		}
	}
	return c
}

// Subscribe makes the durable subscriptions. It must come before Start, and before any fault.
func (a *Apps) Subscribe(ctx context.Context) error {
	return a.withSubscriptions(ctx, func(context.Context, *amqp.Receiver) error { return nil })
}

// Unsubscribe deletes them, after Stop.
func (a *Apps) Unsubscribe(ctx context.Context) error {
	return a.withSubscriptions(ctx, func(ctx context.Context, link *amqp.Receiver) error { return link.Close(ctx) })
}

func (a *Apps) withSubscriptions(ctx context.Context, use func(context.Context, *amqp.Receiver) error) error {
	for _, s := range a.Plan.subscriptions {
		if !s.durable {
			continue
		}
		c, err := a.subscriber(s), error(nil)
		c.options.Credit = -1
		c.reconnect(ctx, func(ctx context.Context, socket net.Conn) error {
			var link *amqp.Receiver
			if link, err = c.attach(ctx, socket); err == nil {
				err = use(ctx, link)
			}
			return err
		})
		if ctx.Err() != nil {
			return fmt.Errorf("subscription %s: %w", s.name, errors.Join(ctx.Err(), err))
		}
	}
	return nil
}

func (c *consumer) attach(ctx context.Context, socket net.Conn) (*amqp.Receiver, error) {
	s, err := session(ctx, socket, c.clientID)
	if err != nil {
		return nil, err
	}
	return timely(ctx, func(ctx context.Context) (*amqp.Receiver, error) { return s.NewReceiver(ctx, c.address, &c.options) })
}

func (c *consumer) run(ctx context.Context) {
	if c.late {
		select {
		case <-ctx.Done():
		case <-c.waking:
		}
	}
	c.reconnect(ctx, func(ctx context.Context, socket net.Conn) error {
		attachment := c.History.Attach(c.connection(), c.strict)
		link, err := c.attach(ctx, socket)
		for err == nil {
			var m *amqp.Message
			if m, err = link.Receive(ctx, nil); err == nil {
				err = c.handle(ctx, link, m, c.deliver(m, c.sink, attachment))
			}
		}
		return err
	})
}

func (c *consumer) handle(ctx context.Context, link *amqp.Receiver, m *amqp.Message, d *audit.Delivery) (err error) {
	if c.misbehaves(20) {
		c.rest(ctx, c.Pace/20)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout+30*time.Second)
	defer cancel()
	misdeed := -1
	if c.misbehaves(8) {
		misdeed = c.random.IntN(4)
	}
	switch {
	case misdeed == 0:
		return errors.New("it vanishes")
	case misdeed == 1:
		return link.ModifyMessage(ctx, m, &amqp.ModifyMessageOptions{DeliveryFailed: true})
	case misdeed == 2:
		c.History.Settle(d, audit.Released)
		return link.ReleaseMessage(ctx, m)
	case misdeed == 3 && c.Plan.Operated && !c.strict && c.options.SourceCapabilities == nil:
		c.History.Settle(d, audit.Rejected)
		return link.RejectMessage(ctx, m, nil)
	}
	c.History.Settle(d, audit.Accepted)
	if err = link.AcceptMessage(ctx, m); err == nil && c.options.SettlementMode != nil {
		c.History.Settled(d)
	}
	return err
}
