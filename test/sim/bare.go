package sim

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"time"

	stock "github.com/Azure/go-amqp"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
)

// connectBare connects with Busway's own AMQP, for what the stock client cannot say. The connection ends with ctx.
func (e *Engine) connectBare(ctx context.Context, config amqp.Config) (*amqp.Conn, error) {
	socket, err := e.Socket(ctx)
	if err != nil {
		return nil, err
	}
	return openBare(ctx, socket, config)
}

func openBare(ctx context.Context, socket net.Conn, config amqp.Config) (*amqp.Conn, error) {
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	return amqp.Connect(ctx, socket, config)
}

// ConnectAs connects as a JMS application with a client ID does, and returns the engine's refusal if one comes.
func (e *Engine) ConnectAs(ctx context.Context, id string) (*amqp.Conn, error) {
	conn, err := e.connectBare(ctx, amqp.Config{ContainerID: id, DesiredCapabilities: wire.Symbols{"sole-connection-for-container"}})
	if err != nil {
		return nil, err
	}
	ended := make(chan error, 1)
	go func() { ended <- conn.Serve(newBareHandler()) }()
	select {
	case err := <-ended:
		return nil, fmt.Errorf("the connection has ended: %w", err)
	case <-time.After(time.Second):
		return conn, nil
	}
}

// Browse returns a queue's messages, or those that a selector other than "" picks, and leaves them there.
func (e *Engine) Browse(address, selector string) (messages []*stock.Message) {
	w := e.world
	w.t.Helper()
	ctx, cancel := patiently()
	defer cancel()
	conn, err := e.connectBare(ctx, amqp.Config{ContainerID: "browser"})
	w.must(err)
	source := &wire.Source{Address: address, DistributionMode: wire.DistributeCopy}
	if selector != "" {
		source.Filters = []wire.Filter{wire.NewFilter("selector", wire.DescSelectorFilter, selector)}
	}
	h := newBareHandler()
	var link *amqp.Link
	conn.Do(func() {
		var session *amqp.Session
		if session, err = conn.Begin(); err == nil {
			link, err = session.Attach(wire.Attach{Name: "browser", Role: wire.Receiver, Source: source, Target: &wire.Target{}}, h)
		}
	})
	w.must(err)
	go func() { _ = conn.Serve(h) }() // its link reports how it ends
	w.must(h.until(ctx, conn, func() bool { return len(h.attached) > 0 }))
	conn.Do(func() {
		link.SetCredit(1 << 20)
		link.Drain()
	})
	w.must(h.until(ctx, conn, func() bool { return !link.Draining() }))
	conn.Close(nil)
	for _, d := range h.inbox[link] {
		m := new(stock.Message)
		w.must(m.UnmarshalBinary(d.data))
		messages = append(messages, m)
	}
	return messages
}

// A bareHandler notes what the engine says. The connection's mutex guards it.
type bareHandler struct {
	changed  chan struct{}
	attached []*amqp.Link
	inbox    map[*amqp.Link][]delivery
	ended    error
}

func newBareHandler() *bareHandler {
	return &bareHandler{changed: make(chan struct{}, 1), inbox: map[*amqp.Link][]delivery{}}
}

type delivery struct {
	id    uint32
	data  []byte
	whole bool
}

func (h *bareHandler) Attach(*amqp.Link)     {}
func (h *bareHandler) Pump()                 {}
func (h *bareHandler) Flow(*amqp.Link)       {}
func (h *bareHandler) Attached(l *amqp.Link) { h.attached = append(h.attached, l) }

func (h *bareHandler) BatchEnd() {
	select {
	case h.changed <- struct{}{}:
	default:
	}
}

func (h *bareHandler) Transfer(l *amqp.Link, f amqp.Fragment) {
	if f.First {
		h.inbox[l] = append(h.inbox[l], delivery{id: f.ID})
	}
	d := &h.inbox[l][len(h.inbox[l])-1]
	d.data, d.whole = append(d.data, f.Payload...), !f.More
}

func (h *bareHandler) Outcome(_ *amqp.Link, o amqp.Outcome) {
	o.State.TxnID = bytes.Clone(o.State.TxnID)
	*o.Token.(*wire.State) = o.State
}

func (h *bareHandler) Ended(l *amqp.Link, e amqp.Ending) {
	h.ended = fmt.Errorf("the link %s has ended: %+v", l.Name(), e)
}

// until calls step under the connection's mutex whenever there is news, until it reports true.
func (h *bareHandler) until(ctx context.Context, conn *amqp.Conn, step func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		var done bool
		var ended error
		if conn.Do(func() { done, ended = step(), h.ended }); done {
			return nil
		} else if ended != nil {
			return ended
		}
		select {
		case <-h.changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
