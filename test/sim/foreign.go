package sim

import (
	"context"
	"net"
	"sync/atomic"
)

// A Machine is a host on the network for something that is not an engine.
type Machine struct{ host atomic.Pointer[host] }

// Machine adds one.
func (w *World) Machine(name string) *Machine {
	m := new(Machine)
	m.host.Store(&host{network: w.Net, name: name})
	return m
}

// Listen listens on the machine.
func (m *Machine) Listen(ctx context.Context, at string) (net.Listener, error) {
	return m.host.Load().listen(ctx, at)
}

// Dial dials from the machine.
func (m *Machine) Dial(ctx context.Context, to string) (net.Conn, error) {
	return m.host.Load().dial(ctx, to)
}

// PowerCut takes the machine off the network. Its peers are told nothing.
func (m *Machine) PowerCut() { m.host.Load().kill() }

// Boot brings the machine back, knowing none of its connections.
func (m *Machine) Boot() { m.host.Store(m.host.Load().restart()) }
