package server

import (
	"context"
	"maps"
	"net"
	"slices"
	"sync"

	"busway/internal/auth"
	"busway/internal/bridge"
	"busway/internal/engine"
	"busway/internal/mq"
	"busway/internal/topology"
)

// bridges are the links to IBM MQ and to other brokers that an engine is the gateway for. One goroutine at a time may
// change them.
type bridges struct {
	world  World
	engine *engine.Engine
	guard  *auth.Guard

	mu        sync.Mutex               // guards links, for those who only read
	links     map[string]*bridgedLink  // by foreign bus
	listeners map[string]*receiverPort // by address
}

type bridgedLink struct {
	task
	definition *topology.Link
	door       interface {
		Run(context.Context)
		State() engine.LinkState
	}
}

// A receiverPort is an address of MQ receiver channels.
type receiverPort struct {
	task
	net.Listener
}

func (b *bridges) ownLinks(bus *topology.Bus) []*topology.Link {
	return slices.DeleteFunc(slices.Clone(bus.Links()), func(l *topology.Link) bool { return !l.Bridged() || l.Gateway != b.engine.Self.Name })
}

// bind binds the addresses that a bus file has and that are not bound yet.
func (b *bridges) bind(ctx context.Context, bus *topology.Bus) error {
	for _, link := range b.ownLinks(bus) {
		if link.MQ != nil && link.MQ.Listen != "" && b.listeners[link.MQ.Listen] == nil {
			l, err := listen(ctx, b.world, link.MQ.Listen, "listen")
			if err != nil {
				return err
			}
			b.listeners[link.MQ.Listen] = &receiverPort{Listener: l}
		}
	}
	return nil
}

// keepOnly stops the links, and closes the listeners, that are not among the given ones as they are.
func (b *bridges) keepOnly(links []*topology.Link) {
	for name, running := range maps.Clone(b.links) {
		if !slices.ContainsFunc(links, running.definition.Like) {
			b.mu.Lock()
			delete(b.links, name)
			b.mu.Unlock()
			running.stop()
		}
	}
	for address, port := range b.listeners {
		if !slices.ContainsFunc(links, func(l *topology.Link) bool { return l.MQ != nil && l.MQ.Listen == address }) {
			port.stop()
			_ = port.Close() // it may be closed already
			delete(b.listeners, address)
		}
	}
}

// open makes the links of the engine's bus file that are not there yet.
func (b *bridges) open() (err error) {
	e := b.engine
	for _, definition := range b.ownLinks(e.Bus()) {
		if b.links[definition.Bus] != nil {
			continue
		}
		link := &bridgedLink{definition: definition}
		if definition.MQ == nil {
			link.door = bridge.NewLink(bridge.Config{Engine: e, Guard: b.guard, Dial: b.world.Dial}, definition)
		} else if link.door, err = mq.NewLink(mq.Config{Engine: e, Guard: b.guard, Dial: b.world.Dial}, definition); err != nil {
			return err
		}
		b.mu.Lock()
		b.links[definition.Bus] = link
		b.mu.Unlock()
	}
	return nil
}

// start starts the links and listeners that are not running yet.
func (b *bridges) start(ctx context.Context) {
	for _, link := range b.links {
		link.start(ctx, link.door.Run)
	}
	for address, port := range b.listeners {
		port.start(ctx, func(ctx context.Context) {
			accept(ctx, newGate(port, mq.MaxCallers, 0), b.engine.Log, func(socket *visitor) error {
				admit := func() { _ = socket.admit(true) } // a channel has one connection at a time
				return mq.Answer(ctx, mq.Config{Engine: b.engine, Guard: b.guard, Admit: admit}, socket, b.receivingAt(address))
			})
		})
	}
}

func (b *bridges) receivingAt(address string) (links []*mq.Link) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, link := range b.links {
		if channels, ok := link.door.(*mq.Link); ok && link.definition.MQ.Listen == address {
			links = append(links, channels)
		}
	}
	return links
}

// States implements admin.Bridges.
func (b *bridges) States() (states []engine.LinkState) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, link := range b.links {
		states = append(states, link.door.State())
	}
	return states
}

// MQ implements admin.Bridges.
func (b *bridges) MQ(bus string) (channels *mq.Link) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if link := b.links[bus]; link != nil {
		channels, _ = link.door.(*mq.Link)
	}
	return channels
}
