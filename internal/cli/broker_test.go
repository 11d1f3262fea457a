package cli

import (
	"bytes"
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
)

// A testBroker has one queue, which it serves to one consumer, ever, without redelivering. It refuses the address
// "missing", rejects a message that holds the word "poison", and gives no credit on the address "full".
type testBroker struct {
	url     string
	arrived chan struct{} // closed at the first message

	mu                  sync.Mutex
	conns               []*amqp.Conn
	messages            [][]byte
	delivered, accepted int
}

func startBroker(t *testing.T) *testBroker {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	b := &testBroker{url: listener.Addr().String(), arrived: make(chan struct{})}
	var running sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	running.Go(func() {
		for nc, err := listener.Accept(); err == nil; nc, err = listener.Accept() {
			running.Go(func() {
				if conn, err := amqp.Accept(nc, amqp.Config{ContainerID: "test"}); err == nil {
					b.mu.Lock()
					b.conns = append(b.conns, conn)
					b.mu.Unlock()
					_ = conn.Serve(&testLink{testBroker: b})
				}
			})
		}
	})
	return b
}

// run runs a command against the broker, and returns its standard output.
func (b *testBroker) run(t *testing.T, stdin string, args ...string) (string, error) {
	return runRoot(t.Context(), strings.NewReader(stdin), append(args, "--url", b.url)...)
}

func runRoot(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	var out strings.Builder
	root := newRootCommand()
	root.SetIn(stdin)
	root.SetOut(&out)
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	return out.String(), err
}

func (b *testBroker) counts() (delivered, accepted int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.delivered, b.accepted
}

func (b *testBroker) put(message []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.messages = append(b.messages, message); len(b.messages) == 1 {
		close(b.arrived)
	}
	for _, conn := range b.conns {
		conn.Wake()
	}
}

// A testLink serves a connection and its only link.
type testLink struct {
	*testBroker
	consumer *amqp.Link
	partial  []byte
}

func (h *testLink) Attach(l *amqp.Link) {
	address := l.Peer().Source.Address + l.Peer().Target.Address
	if address == "missing" {
		l.Refuse(wire.Errorf(wire.CondNotFound, "no such queue"))
		return
	}
	if l.Accept(wire.Attach{}, h); l.Role() == wire.Sender {
		h.consumer = l
	} else if address != "full" {
		l.SetCredit(100)
	}
}

func (h *testLink) Transfer(l *amqp.Link, f amqp.Fragment) {
	if h.partial = append(h.partial, f.Payload...); f.More {
		return
	}
	if bytes.Contains(h.partial, []byte("poison")) {
		l.Settle(f.ID, wire.State{Outcome: wire.Rejected, Error: wire.Errorf(wire.CondNotAllowed, "not that")})
	} else {
		h.put(h.partial)
		l.Settle(f.ID, wire.State{Outcome: wire.Accepted})
	}
	if h.partial = nil; l.Credit() == 0 {
		l.SetCredit(100)
	}
}

func (h *testLink) Pump() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for l := h.consumer; l != nil && l.Credit() > 0 && l.Writable() && h.delivered < len(h.messages); h.delivered++ {
		l.Send(amqp.SendOptions{}, h.messages[h.delivered])
	}
}

func (h *testLink) Outcome(_ *amqp.Link, o amqp.Outcome) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if o.State.Outcome == wire.Accepted {
		h.accepted++
	}
}

func (*testLink) BatchEnd()                     {}
func (*testLink) Attached(*amqp.Link)           {}
func (*testLink) Flow(*amqp.Link)               {}
func (*testLink) Ended(*amqp.Link, amqp.Ending) {}
