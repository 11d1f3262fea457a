package client

import (
	"context"
	"fmt"

	"busway/internal/amqp/wire"
)

// The capabilities by which JMS clients say what a link is for.
const (
	queueCapability  wire.Symbol = "queue"
	topicCapability  wire.Symbol = "topic"
	sharedCapability wire.Symbol = "shared"
	globalCapability wire.Symbol = "global" // the subscription belongs to no client ID
)

// receiverAttach asks for a receiver as Qpid JMS would, since that is what brokers understand.
func (c *Conn) receiverAttach(address string, o *ReceiverOptions) wire.Attach {
	source := &wire.Source{Address: address}
	attach := wire.Attach{Name: o.Subscription, Role: wire.Receiver, Source: source, Target: &wire.Target{}, MaxMessageSize: o.MaxMessageSize}
	if o.Queue {
		source.Capabilities = wire.Symbols{queueCapability}
	}
	if o.Selector != "" {
		source.Filters = []wire.Filter{wire.NewFilter("jms-selector", wire.DescSelectorFilter, o.Selector)}
	}
	if o.Browse {
		source.DistributionMode, attach.SenderSettleMode = wire.DistributeCopy, wire.SendSettled
	}
	if o.Topic || o.Subscription != "" {
		source.Capabilities = wire.Symbols{topicCapability}
	}
	if o.Durable {
		source.Durable, source.ExpiryPolicy = wire.DurableUnsettledState, wire.ExpireNever
	}
	if o.Shared {
		// What follows the bar keeps a connection's links to one subscription apart.
		var kind string
		source.Capabilities = append(source.Capabilities, sharedCapability)
		if c.options.ClientID == "" {
			source.Capabilities, kind = append(source.Capabilities, globalCapability), "global"
		}
		if !o.Durable {
			kind += "-volatile"
		}
		attach.Name = fmt.Sprintf("%s|%s%d", o.Subscription, kind, c.links.Add(1))
	}
	return attach
}

// Subscribe makes the durable subscription that o describes, and takes nothing from it.
func (c *Conn) Subscribe(ctx context.Context, address string, o ReceiverOptions) error {
	return c.attachAndDetach(ctx, c.receiverAttach(address, &o), false)
}

// Unsubscribe deletes a durable subscription of the connection's client ID, or of none, with its messages.
func (c *Conn) Unsubscribe(ctx context.Context, name string) error {
	attach := wire.Attach{Name: name, Role: wire.Receiver, Target: &wire.Target{}}
	if c.options.ClientID == "" {
		attach.Name, attach.DesiredCapabilities = name+"|global", wire.Symbols{sharedCapability, globalCapability}
	}
	return c.attachAndDetach(ctx, attach, true)
}

func (c *Conn) attachAndDetach(ctx context.Context, attach wire.Attach, closed bool) error {
	var e endpoint
	if err := e.open(ctx, c, attach, &e); err != nil {
		return err
	}
	return e.close(closed)
}
