package peer

import (
	"errors"
	"fmt"
	"sync/atomic"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/budget"
	"busway/internal/stream"
)

const (
	// maxTransferSize bounds one transfer, in bytes. Only a status, or a receiver's first reply, can come near it.
	maxTransferSize = 64 << 20
	// endCredit is the credit that the end of a channel gives. The stream's window, not this, is what limits a sender.
	endCredit = 4096
)

// A channel is an ordered exchange of settled transfers in both directions: one session, with a link each way. Each
// transfer is an AMQP message with one section: data for the endpoint, or a list with a relay's notice.
type channel struct {
	conn    *connection
	session *amqp.Session
	in, out *amqp.Link
	purpose string
	end     endpoint

	partial   []byte
	charge    budget.Charge // for partial
	heard     bool          // something has come on it
	unflushed bool
	woken     atomic.Bool
	sentHead  [16]byte

	err  error // why it has ended
	done chan struct{}
}

// An endpoint is what a channel is for. An error from it ends the channel.
type endpoint interface {
	// receive takes one whole transfer, which is valid only during the call.
	receive(transfer []byte) error
	// flush follows the transfers of one read.
	flush() error
	// pump sends what it can. It is called after wake, and when there is new credit.
	pump() error
	// closed is the last call.
	closed()
}

func newChannel(c *connection) *channel {
	return &channel{conn: c, charge: budget.Charge{Account: c.Account()}, done: make(chan struct{})}
}

func (ch *channel) start(properties wire.Map) (err error) {
	if ch.conn.closing != nil {
		return ch.conn.closing
	}
	ch.purpose = property[string](properties, purposeKey)
	if ch.session, err = ch.conn.Begin(); err != nil {
		return err
	}
	ch.session.User = ch
	ch.conn.opened++
	attach := wire.Attach{
		Name: fmt.Sprintf("%s:%d", ch.conn.door.Engine.Name(), ch.conn.opened), Role: wire.Receiver,
		Source: &wire.Source{}, Target: &wire.Target{}, SenderSettleMode: wire.SendSettled, MaxMessageSize: maxTransferSize,
	}
	if ch.in, err = ch.session.Attach(attach, ch); err != nil {
		return err
	}
	attach.Role, attach.Properties = wire.Sender, properties
	ch.out, err = ch.session.Attach(attach, ch)
	return err
}

func (ch *channel) serve(end endpoint) {
	ch.end = end
	ch.check(end.flush())
	ch.wake()
}

// wake has the endpoint pumped. It may be called anywhere.
func (ch *channel) wake() {
	ch.woken.Store(true)
	ch.conn.Wake()
}

// grant tops the peer's credit up to n.
func (ch *channel) grant(n int) {
	if int(ch.in.Credit())*2 < n {
		ch.in.SetCredit(uint32(n))
	}
}

func (ch *channel) canSend() bool { return ch.out.Credit() > 0 && ch.out.Writable() }

func (ch *channel) sendData(data []byte) {
	head := wire.AppendBinaryHead(wire.AppendDescriptor(ch.sentHead[:0], wire.DescData), len(data))
	ch.out.Send(amqp.SendOptions{Settled: true}, head, data)
}

func (ch *channel) check(err error) {
	if err != nil {
		ch.close(err)
	}
}

// close ends the channel, and tells the peer why.
func (ch *channel) close(err error) {
	if ch.err != nil {
		return
	}
	ch.partial = nil
	ch.charge.Set(0)
	if ch.err = err; ch.end != nil {
		ch.end.closed()
	}
	if ch.session != nil {
		ch.session.End(errorFor(wire.CondDetachForced, err))
	}
	close(ch.done)
}

// Attached implements amqp.LinkHandler.
func (ch *channel) Attached(*amqp.Link) {}

// Outcome implements amqp.LinkHandler. Every transfer is sent settled.
func (ch *channel) Outcome(*amqp.Link, amqp.Outcome) {}

// Flow implements amqp.LinkHandler.
func (ch *channel) Flow(*amqp.Link) { ch.woken.Store(true) }

// Transfer implements amqp.LinkHandler.
func (ch *channel) Transfer(_ *amqp.Link, f amqp.Fragment) {
	if ch.err != nil {
		return
	}
	transfer := f.Payload
	if f.More || !f.First {
		if ch.partial = append(ch.partial, transfer...); f.More {
			ch.charge.Set(cap(ch.partial))
			return
		}
		transfer, ch.partial = ch.partial, nil
		ch.charge.Set(0)
	}
	if f.Aborted {
		return
	}
	ch.heard = true
	if ch.check(ch.end.receive(transfer)); !ch.unflushed {
		ch.unflushed = true
		ch.conn.read = append(ch.conn.read, ch)
	}
}

// Ended implements amqp.LinkHandler.
func (ch *channel) Ended(_ *amqp.Link, e amqp.Ending) {
	if e.Err == nil {
		ch.close(errors.New("the other engine closed the channel"))
	} else {
		ch.close(stream.Obstacle{Cause: obstacleIn(e.Err).Cause, Reason: e.Err.Description})
	}
}
