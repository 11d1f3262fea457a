package server

import (
	"container/list"
	"fmt"
	"net"
	"sync"
	"time"

	"busway/internal/wake"
)

// strangerGrace is how long a stranger keeps its place, however many others want one.
const strangerGrace = 2 * time.Second

// A gate is a listener that bounds its connections. Each is a stranger until its door admits it. When there are too many
// strangers the oldest makes way, so those that say nothing cannot keep out one that has something to say.
type gate struct {
	net.Listener
	maxStrangers, maxAdmitted int
	freed                     wake.Signal // a stranger's place has been

	mu        sync.Mutex
	strangers list.List // oldest first
	admitted  int
}

// A visitor is a connection that has come through a gate. The gate's mutex guards it.
type visitor struct {
	net.Conn
	gate     *gate
	place    *list.Element // among the strangers
	since    time.Time
	admitted bool
}

func newGate(l net.Listener, maxStrangers, maxAdmitted int) *gate {
	return &gate{Listener: l, maxStrangers: maxStrangers, maxAdmitted: maxAdmitted, freed: wake.New()}
}

// Accept returns a *visitor. Only one goroutine may call it.
func (g *gate) Accept() (net.Conn, error) {
	socket, err := g.Listener.Accept()
	if err != nil {
		return nil, err
	}
	v := &visitor{Conn: socket, gate: g}
	for {
		oldest, grace := v.enter()
		if oldest == nil {
			return v, nil
		} else if grace <= 0 {
			_ = oldest.Close()
			continue
		}
		select {
		case <-g.freed:
		case <-time.After(grace):
		}
	}
}

// enter takes a stranger's place. If there is none, it returns the oldest stranger, and how long that may stay.
func (v *visitor) enter() (oldest *visitor, grace time.Duration) {
	g := v.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.strangers.Len() < g.maxStrangers {
		v.becomeStranger()
		return nil, 0
	}
	oldest = g.strangers.Front().Value.(*visitor)
	return oldest, strangerGrace - time.Since(oldest.since)
}

func (v *visitor) becomeStranger() { v.place, v.since = v.gate.strangers.PushBack(v), time.Now() }

func (v *visitor) leave() {
	g := v.gate
	if v.admitted {
		g.admitted--
	} else if v.place != nil {
		g.strangers.Remove(v.place)
		g.freed.Raise()
	}
	v.admitted, v.place = false, nil
}

// admit lets a stranger stay as long as it likes, unless too many do. A vital one is let in even then.
func (v *visitor) admit(vital bool) error {
	g := v.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case v.place == nil: // it has been admitted, or closed
	case g.admitted >= g.maxAdmitted && !vital:
		return fmt.Errorf("this address already serves %d connections, which is its limit", g.maxAdmitted)
	default:
		v.leave()
		v.admitted = true
		g.admitted++
	}
	return nil
}

// dismiss undoes admit.
func (v *visitor) dismiss() {
	v.gate.mu.Lock()
	defer v.gate.mu.Unlock()
	if v.admitted {
		v.leave()
		v.becomeStranger()
	}
}

func (v *visitor) Close() error {
	v.gate.mu.Lock()
	v.leave()
	v.gate.mu.Unlock()
	return v.Conn.Close()
}
