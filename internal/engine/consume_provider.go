package engine

import (
	"errors"
	"fmt"
	"time"

	"busway/internal/budget"
	"busway/internal/message"
	"busway/internal/point"
	"busway/internal/remote"
	"busway/internal/store"
	"busway/internal/stream"
)

const (
	// MaxRemoteConsumers is how many consumers an engine serves for one other engine.
	MaxRemoteConsumers = 250_000
	// absentSubscribers is how long publications are kept for the non-durable subscriptions of an engine that has no
	// connection. It may only be cut off, or it may be gone for good.
	absentSubscribers = 5 * time.Minute
)

// A Provider answers another engine's Requester, for one connection. What that engine holds comes back when it ends.
type Provider struct {
	// Account is charged for that engine's consumers.
	Account *budget.Account

	engine *Engine
	client string // that engine
	wake   func()

	out        []remote.Note
	consumers  map[uint64]*servedConsumer
	line       []*servedConsumer // those that may have something to send; they take turns
	reading    []message.Tail    // held for the chunks of the last transfer, which the door reads without the lock
	claims     map[uint64]point.Claim
	deliveries uint64
	stated     map[uint64]bool // the subscriptions stated so far; nil once they all have been
}

// Provide starts a connection from another engine, in place of any earlier one. wake is called when Next has something.
func (e *Engine) Provide(client string, wake func()) *Provider {
	if old := e.providers[client]; old != nil {
		old.end()
		old.wake()
	}
	p := &Provider{engine: e, client: client, wake: wake,
		consumers: map[uint64]*servedConsumer{}, claims: map[uint64]point.Claim{}, stated: map[uint64]bool{}}
	e.providers[client] = p
	e.absences[client]++
	e.askAboutPins(client)
	return p
}

// Close ends the connection. Only what has been pinned stays held.
func (p *Provider) Close() {
	if p.doneReading(); p.engine.providers[p.client] == p {
		p.end()
	}
}

func (p *Provider) end() {
	e := p.engine
	delete(e.providers, p.client)
	for _, claim := range p.claims {
		claim.Interrupt()
	}
	for _, c := range p.consumers {
		c.close(point.Interrupted, false, func(error) {})
	}
	absence := e.absences[p.client]
	e.After(absentSubscribers, func() {
		if e.absences[p.client] == absence {
			e.removeInterests(p.client, func(i *interest) bool { return !i.Durable() })
		}
	})
}

func (p *Provider) tell(n remote.Note) {
	if p.out = append(p.out, n); len(p.out) == 1 {
		p.wake()
	}
}

func (p *Provider) answer(request uint64, reply remote.Reply) {
	if request != 0 {
		p.tell(remote.Note{Kind: remote.Answer, Request: request, Detail: remote.Detail(reply)})
	}
}

func (p *Provider) answerer(request uint64) func(error) {
	return func(err error) { p.answer(request, replyWith(err)) }
}

// Handle takes in the requester's notes. An error ends the connection.
func (p *Provider) Handle(notes []remote.Note) error {
	if p.engine.providers[p.client] != p {
		return stream.ErrFenced
	}
	for i := range notes {
		if err := p.handle(&notes[i]); err != nil {
			return err
		}
	}
	return nil
}

func (p *Provider) handle(n *remote.Note) error {
	e := p.engine
	if peerOf(p.client).Foreign && (n.Kind < remote.Interested || n.Kind > remote.AllInterests) {
		return errors.New("a foreign bus may only state its subscriptions")
	}
	switch n.Kind {
	case remote.Open:
		return p.open(n)
	case remote.Pin:
		return p.pin(n)
	case remote.Interested:
		return p.interested(n)
	case remote.Unclaim:
		if claim, ok := p.claims[n.Delivery]; ok && n.Flag {
			claim.Fail()
		} else if ok {
			claim.Interrupt()
		}
		delete(p.claims, n.Delivery)
	case remote.Uninterested:
		if i := e.interests[p.client][n.Count]; i != nil {
			e.removeInterest(i)
		}
		if answer := p.answerer(n.Request); n.Request != 0 {
			e.journal.WhenDurable(func() { answer(nil) })
		}
	case remote.Adopt:
		e.adopt(n.Detail, p.answerer(n.Request))
	case remote.AllInterests:
		e.removeInterests(p.client, func(i *interest) bool { return p.stated != nil && !p.stated[i.ID] })
		p.stated = nil
		e.directory.setHeard(p.client, true)
	case remote.ClientID:
		var err error
		if id := string(n.Detail); e.clients[id].connections > 0 {
			err = e.clientIDInUse(id)
		}
		p.answer(n.Request, replyWith(err))
	default:
		if c := p.consumers[n.Consumer]; c != nil {
			c.handle(n)
		} else {
			p.answer(n.Request, remote.Reply{})
		}
	}
	return nil
}

func (p *Provider) open(n *remote.Note) error {
	spec, err := remote.Parse[remote.Spec](n.Detail)
	if err != nil || p.consumers[n.Consumer] != nil {
		return fmt.Errorf("a consumer is malformed, or opened twice: %w", err)
	}
	request := n.Request
	r, err := p.engine.NewRequest(spec)
	if len(p.consumers) >= MaxRemoteConsumers {
		err = fmt.Errorf("%w: %s already serves %d consumers on %s", ErrLimit, p.engine.Self.Name, MaxRemoteConsumers, p.client)
	}
	c := &servedConsumer{provider: p, id: n.Consumer, window: minFeedWindow, tickets: map[uint64]any{}, charge: budget.Charge{Account: p.Account}}
	if err == nil {
		if r.Account, err = p.Account, c.charge.Take(servedCost+r.Size()); err != nil {
			err = fmt.Errorf("%w on %s: %w", ErrLimit, p.engine.Self.Name, err)
		}
	}
	if err != nil {
		p.answer(request, replyWith(err))
		return nil
	}
	p.consumers[c.id] = c
	c.feed = p.engine.openHere(r, c.offer, func(spec remote.Spec, err error) {
		reply := replyWith(err)
		reply.Spec = spec
		p.answer(request, reply)
	})
	return nil
}

// pin agrees only if this connection still holds every message, and only once that is durable.
func (p *Provider) pin(n *remote.Note) error {
	e := p.engine
	request, err := remote.Parse[remote.PinRequest](n.Detail)
	key := pinKey{p.client, request.Transaction}
	if err != nil || e.pins[key] != nil {
		return fmt.Errorf("a pin is malformed, or asked for twice: %w", err)
	}
	var claims []point.Claim
	for _, delivery := range request.Deliveries {
		if claim, ok := p.claims[delivery]; ok {
			claims = append(claims, claim)
			delete(p.claims, delivery)
		}
	}
	answer := p.answerer(n.Request)
	if len(claims) < len(request.Deliveries) {
		for _, claim := range claims {
			claim.Interrupt()
		}
		answer(errNoLongerHeld)
		return nil
	}
	e.addPin(key, request.Identity, claims)
	e.journal.WhenDurable(func() { answer(nil) })
	return nil
}

// interested answers once the interest is durable here, and known wherever this engine passes it on to.
func (p *Provider) interested(n *remote.Note) error {
	e, request := p.engine, n.Request
	i, isNew, err := e.addInterest(p.client, n.Detail)
	if i == nil {
		return err
	} else if err != nil {
		e.Log.Warn("a subscription from another bus is ignored", "from", i.from.Name, "reason", err)
		p.answer(request, replyWith(err))
		return nil
	}
	if p.stated != nil {
		p.stated[i.ID] = true
	}
	reply, unfinished := remote.Reply{Run: e.Run(), N: e.set.LastSeq()}, 1
	finished := func() {
		if unfinished--; unfinished == 0 {
			p.answer(request, reply)
		}
	}
	if isNew {
		unfinished++
		e.demand(i.Interest, finished)
	}
	if isNew && i.from.Foreign {
		for _, r := range e.requesters {
			unfinished++
			r.ask(interested(i.Interest), func(remote.Reply, error) { finished() })
		}
	}
	var stored store.Commit
	if isNew && i.Durable() {
		e.journal.Batch().Set(i.key(), nil, n.Detail)
		e.journal.Urge(store.Lazy)
	}
	if i.Durable() && request != 0 {
		stored = e.Pending()
	}
	e.afterCommit(stored, finished)
	return nil
}

// Next takes the notes of one transfer, in exchange for an empty slice. The messages and chunks that they name stay
// readable until the next call.
func (p *Provider) Next(spare []remote.Note) ([]remote.Note, error) {
	if p.doneReading(); p.engine.providers[p.client] != p {
		return spare, stream.ErrFenced
	}
	notes, room := p.out, 2*stream.TransferBytes
	p.out = spare
	for turns := len(p.line); turns > 0 && room > 0; turns-- {
		c := p.line[0]
		p.line[0], p.line = nil, p.line[1:]
		c.queued = false
		if notes, room = c.take(notes, room); room <= 0 {
			c.offer()
		}
	}
	return notes, nil
}

func (p *Provider) doneReading() {
	for _, tail := range p.reading {
		p.engine.set.ReleaseTail(tail)
	}
	p.reading = nil
}
