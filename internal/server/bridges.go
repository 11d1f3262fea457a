package server

import (
	"context"
	"net"
	"sync"

	"busway/internal/bridge"
	"busway/internal/engine"
	"busway/internal/mq"
)

// bridges are the links to IBM MQ and to other brokers that an engine is the gateway for.
type bridges struct {
	engine    *engine.Engine
	links     map[string]bridgedLink  // by foreign bus
	listeners map[string]net.Listener // of receiver channels, by address
}

type bridgedLink interface {
	Run(context.Context)
	State() engine.LinkState
}

func openBridges(ctx context.Context, w World, e *engine.Engine) (b *bridges, err error) {
	b = &bridges{engine: e, links: map[string]bridgedLink{}, listeners: map[string]net.Listener{}}
	for _, link := range e.Bus().Links() {
		switch {
		case link.Gateway != e.Self.Name:
		case link.AMQP != nil:
			b.links[link.Bus] = bridge.NewLink(bridge.Config{Engine: e, Dial: w.Dial}, link)
		case link.MQ != nil:
			if b.links[link.Bus], err = mq.NewLink(mq.Config{Engine: e, Dial: w.Dial}, link); err != nil {
				return b, err
			}
			if at := link.MQ.Listen; at != "" && b.listeners[at] == nil {
				if b.listeners[at], err = listen(ctx, w, at, "listen"); err != nil {
					delete(b.listeners, at)
					return b, err
				}
			}
		}
	}
	return b, nil
}

func (b *bridges) start(ctx context.Context, doors *sync.WaitGroup) {
	for _, link := range b.links {
		doors.Go(func() { link.Run(ctx) })
	}
	for address, listener := range b.listeners {
		doors.Go(func() {
			accept(ctx, listener, mq.MaxConnections, b.engine.Log, func(socket net.Conn) error {
				return mq.Answer(ctx, b.engine, socket, b.receivingAt(address))
			})
		})
	}
}

func (b *bridges) receivingAt(address string) (links []*mq.Link) {
	for _, link := range b.engine.Bus().Links() {
		if channels := b.MQ(link.Bus); channels != nil && link.MQ.Listen == address {
			links = append(links, channels)
		}
	}
	return links
}

func (b *bridges) close() {
	for _, l := range b.listeners {
		_ = l.Close() // it may be closed already
	}
}

// States implements admin.Bridges.
func (b *bridges) States() (states []engine.LinkState) {
	for _, link := range b.links {
		states = append(states, link.State())
	}
	return states
}

// MQ implements admin.Bridges.
func (b *bridges) MQ(bus string) *mq.Link {
	link, _ := b.links[bus].(*mq.Link)
	return link
}
