package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"busway/internal/budget"
	"busway/internal/message"
	"busway/internal/point"
	"busway/internal/remote"
	"busway/internal/store"
	"busway/internal/topology"
)

// A remote consumer's window is how many bytes its owner sends ahead of what its application has taken. It grows by what
// is taken, and shrinks by that while memory is tight.
const (
	minFeedWindow = 256 << 10
	maxFeedWindow = 4 << 20
)

const reopenAfter = 250 * time.Millisecond

// A remoteFeed is a consumer of another engine's point. Its credit is its message requests. It outlasts a broken
// connection, and then starts again with whatever credit it has left.
type remoteFeed struct {
	requester *Requester
	id        uint64
	request   *Request
	wake      func()
	ready     func(remote.Spec, error) // until it has been called
	err       error

	credit int    // deliveries wanted beyond those in the buffer
	since  int64  // when it last came to have credit
	drain  uint64 // the number of the drain under way, or 0

	buffer   []point.Delivery
	charge   budget.Charge // for the buffer
	readable store.Commit  // when the tails in the buffer are
	drained  bool
	settled  bool // something has been since the last Flush
	voided   bool // since the last Flush, a delivery was settled that its owner had taken back

	// These count from the start of the connection.
	received uint64
	// rewind is the number of a drain with no credit, under way since a delivery was given back. Until it ends, so is
	// each one that arrives: it would pass the first.
	rewind  uint64
	window  int64
	read    int64 // bytes that the owner has not been told of
	partial *point.Delivery
	staged  message.Tail
}

// A remoteTicket is a delivery from another engine.
type remoteTicket struct{ connection, delivery uint64 }

func (r *Requester) open(request *Request, wake func(), ready func(remote.Spec, error)) *remoteFeed {
	r.numbers++
	f := &remoteFeed{requester: r, id: r.numbers, request: request, wake: wake, ready: ready, charge: budget.Charge{Account: request.Account}}
	if r.feeds[f.id] = f; r.wake != nil {
		f.start()
	} else if r.unreachable {
		f.doWithoutOwner()
	}
	return f
}

func (f *remoteFeed) start() {
	f.window = minFeedWindow
	f.requester.ask(remote.Note{Kind: remote.Open, Consumer: f.id, Detail: remote.Detail(f.request.Spec)}, func(reply remote.Reply, err error) {
		switch route := &f.request.Route; {
		case f.requester.wake == nil:
		case errors.Is(err, topology.ErrUnknownDestination) && route.Queue != nil && !route.Publish && !route.Temporary:
			f.awaitOwnersReload()
		default:
			f.opened(reply.Spec, err)
		}
	})
	if f.credit > 0 {
		f.sendCredit()
	}
}

// awaitOwnersReload asks again for a queue that the owner's bus file does not yet put there, as in a rolling change.
func (f *remoteFeed) awaitOwnersReload() {
	r, connection := f.requester, f.requester.connection
	f.doWithoutOwner()
	r.engine.After(reopenAfter, func() {
		if r.connected(connection) && r.feeds[f.id] == f {
			f.tell(remote.Note{Kind: remote.Close}) // the owner may have kept the refused one
			f.stop()
			f.start()
		}
	})
}

func (f *remoteFeed) opened(spec remote.Spec, err error) {
	if ready := f.ready; ready != nil {
		f.ready = nil
		ready(spec, err)
	}
	if err != nil && f.requester.feeds[f.id] == f {
		f.err = err
		f.wake()
	}
}

// stop drops what came on a connection that has ended.
func (f *remoteFeed) stop() {
	f.credit += len(f.buffer)
	f.dropBuffer(0)
	if f.partial != nil {
		f.requester.engine.set.ReleaseTail(f.staged)
	}
	if f.drained {
		f.credit = 0
	}
	f.received, f.rewind, f.read, f.partial = 0, 0, 0, nil
}

// doWithoutOwner answers what the application waits for, since the owner cannot. A queue's consumer may wait for its
// owner, but a subscription cannot be promised anything.
func (f *remoteFeed) doWithoutOwner() {
	if f.ready != nil {
		var err error
		if f.request.Subscription.Name != "" {
			err = fmt.Errorf("the subscription's home %w", f.requester.down())
			defer delete(f.requester.feeds, f.id)
		}
		f.opened(f.request.Spec, err)
	}
	if f.drain != 0 {
		f.endDrain()
	}
}

func (f *remoteFeed) endDrain() {
	f.credit, f.drain, f.drained = 0, 0, true
	f.wake()
}

func (f *remoteFeed) tell(n remote.Note) {
	if r := f.requester; r.wake != nil {
		n.Consumer = f.id
		r.tell(n)
	}
}

func (f *remoteFeed) sendCredit() {
	if f.rewind == 0 {
		f.tell(remote.Note{Kind: remote.Credit, Count: f.received + uint64(f.credit), Flag: f.drain != 0, Delivery: f.drain})
	}
}

func (f *remoteFeed) SetCredit(credit int, drain bool) {
	r := f.requester
	if credit == 0 && f.credit > 0 && !f.request.Browse {
		f.startRewind() // what is on its way must not be taken for an answer to later credit
	}
	for _, d := range f.buffer[min(credit, len(f.buffer)):] {
		f.giveBack(&d)
	}
	if f.dropBuffer(credit); f.credit == 0 {
		f.since = r.engine.Now()
	}
	if f.credit, f.drain, f.drained = credit-len(f.buffer), 0, false; drain {
		r.numbers++
		f.drain = r.numbers
	}
	if f.sendCredit(); r.unreachable {
		f.doWithoutOwner()
	}
}

// giveBack returns a delivery for which there is no longer any credit.
func (f *remoteFeed) giveBack(d *point.Delivery) {
	f.startRewind()
	f.Settle(d.Ticket, point.Outcome{Verdict: point.Unwanted})
	f.noteRead(d.Message.Size())
}

func (f *remoteFeed) startRewind() {
	if r := f.requester; f.rewind == 0 && r.wake != nil {
		r.numbers++
		f.rewind = r.numbers
		f.tell(remote.Note{Kind: remote.Credit, Flag: true, Delivery: f.rewind})
	}
}

func (f *remoteFeed) dropBuffer(keep int) {
	keep = min(keep, len(f.buffer))
	for i := range f.buffer[keep:] {
		f.requester.engine.set.ReleaseTail(f.buffer[keep+i].Message.Tail)
		f.charge.Add(-int(f.buffer[keep+i].Weight) - point.DeliveryCost)
	}
	f.buffer = slices.Delete(f.buffer, keep, len(f.buffer))
}

func (f *remoteFeed) noteRead(bytes int64) {
	if f.read += bytes; f.read < f.window/4 {
		return
	}
	window := min(f.window+f.read, maxFeedWindow)
	if f.charge.Account.Tight() {
		window = max(f.window-f.read, minFeedWindow)
	}
	f.tell(remote.Note{Kind: remote.Read, Count: uint64(f.read + window - f.window)})
	f.read, f.window = 0, window
}

func (f *remoteFeed) handle(n *remote.Note) error {
	e := f.requester.engine
	switch {
	case (n.Kind == remote.Chunk) != (f.partial != nil):
		return errors.New("a large message has too few or too many chunks")
	case n.Kind == remote.Deliver:
		d := point.Delivery{Message: *n.Message, Earlier: uint32(n.Count), Weight: int32(len(n.Message.Data))}
		if n.Delivery != 0 {
			d.Ticket = &remoteTicket{f.requester.connection, n.Delivery}
		}
		if d.Message.Tail.Size == 0 {
			f.arrive(&d)
		} else {
			f.partial, f.staged = new(d), message.Tail{}
		}
	case n.Kind == remote.Chunk:
		whole, err := e.set.StagePart(&f.staged, f.partial.Message.Tail.Size, n.Detail)
		if !whole {
			return err
		}
		f.partial.Message.Tail, f.readable = f.staged, e.Pending()
		e.journal.WhenDurable(f.wake)
		f.arrive(f.partial)
		f.partial = nil
	case n.Kind == remote.Drained && n.Delivery == f.rewind:
		f.rewind = 0
		f.sendCredit()
	case n.Kind == remote.Drained && n.Delivery == f.drain:
		f.endDrain()
	}
	return nil
}

func (f *remoteFeed) arrive(d *point.Delivery) {
	if f.received++; f.credit == 0 || f.rewind != 0 {
		f.giveBack(d)
		f.requester.engine.set.ReleaseTail(d.Message.Tail)
		return
	}
	f.credit--
	f.charge.Add(int(d.Weight) + point.DeliveryCost)
	if f.buffer = append(f.buffer, *d); len(f.buffer) == 1 {
		f.wake()
	}
}

func (f *remoteFeed) Collect(spare []point.Delivery) (deliveries []point.Delivery, drained bool) {
	if f.readable > f.requester.engine.Durable() {
		return spare, false
	}
	deliveries, drained = f.buffer, f.drained
	f.buffer, f.drained = spare, false
	f.charge.Set(0)
	for i := range deliveries {
		f.noteRead(deliveries[i].Message.Size())
	}
	return deliveries, drained
}

func (f *remoteFeed) Settle(ticket any, o point.Outcome) {
	t, ok := ticket.(*remoteTicket)
	switch {
	case !ok:
	case f.requester.connected(t.connection):
		f.settled = f.settled || o.Verdict == point.Consumed
		f.tell(remote.Note{Kind: remote.Settle, Delivery: t.delivery, Count: uint64(o.Verdict), Flag: o.NotHere, Detail: []byte(o.Why)})
	case o.Verdict == point.Consumed:
		f.voided = true
	}
}

func (f *remoteFeed) Claim(ticket any, t *Transaction) {
	r := f.requester
	delivery, ok := ticket.(*remoteTicket)
	if !ok {
		return
	}
	if !r.connected(delivery.connection) || r.feeds[f.id] != f {
		t.Doom(r.takenBack())
		return
	}
	i := slices.IndexFunc(t.owners, func(o *remoteClaims) bool { return o.requester == r && o.connection == r.connection })
	if i < 0 {
		i, t.owners = len(t.owners), append(t.owners, &remoteClaims{requester: r, connection: r.connection})
	}
	claims, route := t.owners[i], &f.request.Route
	if claims.deliveries = append(claims.deliveries, delivery.delivery); !route.Publish && !slices.Contains(claims.queues, route.Destination) {
		claims.queues = append(claims.queues, route.Destination)
	}
	f.tell(remote.Note{Kind: remote.Claim, Delivery: delivery.delivery})
}

func (f *remoteFeed) Flush(done func(error)) {
	r := f.requester
	settled, voided := f.settled, f.voided
	if f.settled, f.voided = false, false; !settled && !voided {
		done(nil)
		return
	}
	if voided || r.wake == nil {
		done(fmt.Errorf("the connection to %s broke, so a message that was accepted may be delivered again", r.owner))
		return
	}
	r.ask(remote.Note{Kind: remote.Flush, Consumer: f.id}, func(_ remote.Reply, err error) { done(err) })
}

func (f *remoteFeed) Err() error { return f.err }

func (f *remoteFeed) Close(how point.Leaving, unsubscribe bool, done func(error)) {
	r := f.requester
	f.stop()
	f.ready = nil
	delete(r.feeds, f.id)
	// Without a connection the owner has closed the consumer itself, and only an unsubscribing is left undone.
	finish := func(_ remote.Reply, err error) {
		if !unsubscribe || !f.request.Subscription.Durable {
			err = nil
		}
		done(err)
	}
	if r.wake == nil {
		finish(remote.Reply{}, r.down())
	} else {
		r.ask(remote.Note{Kind: remote.Close, Consumer: f.id, Count: uint64(how), Flag: unsubscribe}, finish)
	}
}
