package rig

import (
	"bufio"
	"context"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
)

// A Proxy carries the links between buses, frame by frame, so that a test can follow and cut them.
type Proxy struct {
	workers sync.WaitGroup

	mu   sync.Mutex
	trap *trap
}

// A route is where one of the proxy's addresses leads.
type route struct{ target, fromBus, toBus string }

// A trap springs once some traffic has passed.
type trap struct {
	bytesLeft  int
	cutTowards string // a bus; "" cuts nothing
	sprung     chan struct{}
}

func newProxy(t testing.TB) *Proxy {
	p := &Proxy{}
	t.Cleanup(p.workers.Wait)
	return p
}

// After returns a channel that is closed once so many more bytes have crossed the links. It replaces any earlier
// After or CutAfter.
func (p *Proxy) After(bytes int) <-chan struct{} { return p.CutAfter(bytes, "") }

// CutAfter is After, but then passes on only part of the next frame for the given bus, and drops that connection.
func (p *Proxy) CutAfter(bytes int, towardsBus string) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trap = &trap{bytesLeft: bytes, cutTowards: towardsBus, sprung: make(chan struct{})}
	return p.trap.sprung
}

// mustCut counts a frame against the trap.
func (p *Proxy) mustCut(frame []byte, towardsBus string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	trap := p.trap
	if trap == nil {
		return false
	}
	if trap.bytesLeft -= len(frame); trap.bytesLeft > 0 {
		return false
	}
	cut := trap.cutTowards == towardsBus && len(frame) > frameHeaderSize
	if cut || trap.cutTowards == "" {
		close(trap.sprung)
		p.trap = nil
	}
	return cut
}

func (p *Proxy) listen(t testing.TB, address string, to route) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	ctx := t.Context()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	p.workers.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			p.workers.Go(func() { p.carry(ctx, near, to) })
		}
	})
}

func (p *Proxy) carry(ctx context.Context, near net.Conn, to route) {
	ctx, drop := context.WithCancel(ctx)
	defer drop()
	context.AfterFunc(ctx, func() { _ = near.Close() })
	far, err := new(net.Dialer).DialContext(ctx, "tcp", to.target)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = far.Close() })
	p.workers.Go(func() {
		defer drop()
		p.forward(near, far, to.fromBus)
	})
	p.forward(far, near, to.toBus)
}

// forward copies frames until either side fails or one is cut.
func (p *Proxy) forward(to io.Writer, from io.Reader, towardsBus string) {
	for in := bufio.NewReader(from); ; {
		frame, err := ReadFrame(in)
		if err != nil {
			return
		}
		cut := p.mustCut(frame, towardsBus)
		if cut {
			frame = frame[:1+rand.IntN(len(frame)-1)]
		}
		if _, err := to.Write(frame); err != nil || cut {
			return
		}
	}
}
