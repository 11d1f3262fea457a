package sim

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	stock "github.com/Azure/go-amqp"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
)

// ErrRolledBack is the engine's word that a commit has had no effect. After any other error the outcome is unknown.
var ErrRolledBack = errors.New("rolled back")

// A Worker is an application that consumes and sends in transactions, one at a time. The stock client has none.
// One goroutine may use it.
type Worker struct {
	conn        *amqp.Conn
	session     *amqp.Session
	coordinator *amqp.Link
	links       map[linkName]*amqp.Link
	transaction []byte

	handler *bareHandler
}

type linkName struct {
	role    wire.Role
	address string
}

// Worker connects a worker to the engine. It may be called from any goroutine.
func (e *Engine) Worker(ctx context.Context) (*Worker, error) {
	socket, err := e.Socket(ctx)
	if err != nil {
		return nil, err
	}
	return NewWorker(ctx, socket, 0)
}

// NewWorker makes a worker on a socket, which is closed with ctx or if it is idle for a time other than 0.
func NewWorker(ctx context.Context, socket net.Conn, idle time.Duration) (*Worker, error) {
	conn, err := openBare(ctx, socket, amqp.Config{ContainerID: "worker", IdleTimeout: idle})
	if err != nil {
		return nil, err
	}
	w := &Worker{conn: conn, links: map[linkName]*amqp.Link{}, handler: newBareHandler()}
	w.conn.Do(func() {
		if w.session, err = w.conn.Begin(); err == nil {
			w.coordinator, err = w.session.Attach(wire.Attach{Name: "coordinator", Role: wire.Sender,
				Source: &wire.Source{}, Coordinator: &wire.Coordinator{}}, w.handler)
		}
	})
	go func() { _ = w.conn.Serve(w.handler) }() // its links report how it ends
	return w, err
}

// Close ends the connection, and with it any open transaction.
func (w *Worker) Close() { w.conn.Close(nil) }

// Receive consumes the next message of a queue in the transaction.
func (w *Worker) Receive(ctx context.Context, address string) (*stock.Message, error) {
	link, err := w.begin(ctx, linkName{wire.Receiver, address})
	if err != nil {
		return nil, err
	}
	inbox, m := w.handler.inbox, new(stock.Message)
	w.conn.Do(func() {
		if len(inbox[link]) == 0 && link.Credit() == 0 {
			link.SetCredit(1)
		}
	})
	var d delivery
	err = w.handler.until(ctx, w.conn, func() bool {
		if len(inbox[link]) == 0 || !inbox[link][0].whole {
			return false
		}
		d, inbox[link] = inbox[link][0], inbox[link][1:]
		link.Settle(d.id, wire.State{Outcome: wire.Accepted, TxnID: w.transaction})
		return true
	})
	if err != nil {
		return nil, err
	}
	return m, m.UnmarshalBinary(d.data)
}

// Send sends a message in the transaction.
func (w *Worker) Send(ctx context.Context, address string, m *stock.Message) error {
	link, err := w.begin(ctx, linkName{wire.Sender, address})
	if err != nil {
		return err
	}
	data, err := m.MarshalBinary()
	if err == nil {
		_, err = w.exchange(ctx, link, wire.State{TxnID: w.transaction}, data)
	}
	return err
}

// Commit commits the transaction.
func (w *Worker) Commit(ctx context.Context) error { return w.discharge(ctx, false) }

// Rollback rolls the transaction back.
func (w *Worker) Rollback(ctx context.Context) error { return w.discharge(ctx, true) }

func (w *Worker) discharge(ctx context.Context, fail bool) error {
	b, mark := command(wire.DescDischarge)
	b, w.transaction = wire.AppendBool(wire.AppendBinary(b, w.transaction), fail), nil
	state, err := w.exchange(ctx, w.coordinator, wire.State{}, wire.EndList(b, mark, 2))
	if state.Outcome == wire.Rejected {
		return fmt.Errorf("%w: %w", ErrRolledBack, err)
	}
	return err
}

func command(descriptor uint64) (b []byte, mark int) {
	return wire.BeginList(wire.AppendDescriptor(wire.AppendDescriptor(nil, wire.DescValue), descriptor))
}

// begin returns a link, after declaring a transaction if none is open.
func (w *Worker) begin(ctx context.Context, name linkName) (_ *amqp.Link, err error) {
	if w.transaction == nil {
		b, mark := command(wire.DescDeclare)
		declared, err := w.exchange(ctx, w.coordinator, wire.State{}, wire.EndList(wire.AppendNull(b), mark, 1))
		if err != nil {
			return nil, err
		}
		w.transaction = declared.TxnID
	}
	if w.links[name] != nil {
		return w.links[name], nil
	}
	attach := wire.Attach{Name: fmt.Sprint(name), Role: name.role, Source: &wire.Source{}, Target: &wire.Target{}}
	if name.role == wire.Receiver {
		attach.Source.Address = name.address
	} else {
		attach.Target.Address = name.address
	}
	if w.conn.Do(func() { w.links[name], err = w.session.Attach(attach, w.handler) }); err != nil {
		return nil, err
	}
	return w.links[name], w.handler.until(ctx, w.conn, func() bool { return slices.Contains(w.handler.attached, w.links[name]) })
}

// exchange sends a message, and waits for its outcome.
func (w *Worker) exchange(ctx context.Context, link *amqp.Link, state wire.State, data []byte) (wire.State, error) {
	outcome := new(wire.State)
	err := w.handler.until(ctx, w.conn, func() bool {
		if data != nil && link.Credit() > 0 && link.Writable() {
			link.Send(amqp.SendOptions{State: state, Token: outcome}, data)
			data = nil
		}
		return outcome.Outcome != wire.NoOutcome
	})
	switch {
	case err != nil:
		return wire.State{}, err
	case outcome.Error != nil:
		return *outcome, outcome.Error
	}
	return *outcome, nil
}
