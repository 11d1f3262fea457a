// Package mq is the door for IBM MQ. To a queue manager, it is another one, with a sender and a receiver channel. It
// owns what the channels say and remember, and knows nothing of how messages are stored or routed.
package mq

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"busway/internal/auth"
	"busway/internal/engine"
	"busway/internal/mq/wire"
	"busway/internal/redial"
	"busway/internal/topology"
)

// Config is what the door takes from outside.
type Config struct {
	Engine *engine.Engine
	Guard  *auth.Guard
	Dial   func(ctx context.Context, address string) (net.Conn, error)
	// Admit, if set, is called by Answer once the connection has its channel.
	Admit func()
}

// MaxCallers is how many connections to an address of receiver channels may have yet to use one.
const MaxCallers = 64

// A Link is the gateway's end of an MQ link.
type Link struct {
	Config
	definition *topology.Link
	gateway    *engine.Gateway
	sender     *sender   // nil if there is no such channel
	receiver   *receiver // likewise
}

// NewLink reads what a link's channels remember. It must be called outside Do.
func NewLink(cfg Config, definition *topology.Link) (l *Link, err error) {
	l = &Link{Config: cfg, definition: definition}
	cfg.Engine.Do(func() {
		l.gateway = cfg.Engine.Gateway(definition.Bus)
		var senderErr, receiverErr error
		if definition.MQ.SenderChannel != "" {
			l.sender, senderErr = newSender(l)
		}
		if definition.MQ.ReceiverChannel != "" {
			l.receiver, receiverErr = newReceiver(l)
		}
		err = errors.Join(senderErr, receiverErr)
	})
	return l, err
}

// Run runs the link's channels until ctx ends.
func (l *Link) Run(ctx context.Context) {
	l.gateway.WhileStarted(ctx, func(ctx context.Context) {
		var channels sync.WaitGroup
		if l.sender != nil {
			channels.Go(func() { l.sender.run(ctx) })
		}
		if l.receiver != nil {
			channels.Go(func() { l.receiver.run(ctx) })
		}
		channels.Wait()
	})
}

// Answer serves a connection to the address of some links' receiver channels, until it or ctx ends.
func Answer(ctx context.Context, cfg Config, socket net.Conn, links []*Link) error {
	e := cfg.Engine
	socket, party, err := secure(ctx, cfg.Guard, socket, links)
	if err != nil {
		return err
	}
	c := newConn(ctx, socket, redial.Timeout)
	defer c.close()
	s, err := c.expect(wire.Initial)
	if err != nil {
		return c.refuse(err)
	}
	c.coding = s.Coding
	offer, err := s.Terms()
	if err != nil {
		return c.refuse(fault{wire.BadInitialData, err})
	}
	code := wire.NoSuchChannel
	for _, l := range links {
		switch channels := l.definition.MQ; offer.Channel {
		case "":
		case channels.ReceiverChannel:
			if err := party.Proves(l.claim()); err != nil {
				cfg.Guard.Refused(party.Address(), fmt.Errorf("the MQ channel %s: %w", offer.Channel, err))
				return c.refuse(fault{wire.SecurityFailure, err})
			}
			defer l.uphold(party, c)()
			return l.receiver.answer(c, s, offer, cfg.Admit)
		case channels.SenderChannel:
			code = wire.WrongChannelType
		}
	}
	e.Log.Warn("a queue manager has asked for a receiver channel that this address does not have",
		"channel", offer.Channel, "queue_manager", offer.Manager, "from", socket.RemoteAddr())
	return c.refuse(faultf(code, "there is no receiver channel %q", offer.Channel))
}
