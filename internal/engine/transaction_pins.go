package engine

import (
	"errors"
	"slices"

	"busway/internal/codec"
	"busway/internal/list"
	"busway/internal/message"
	"busway/internal/point"
	"busway/internal/remote"
	"busway/internal/store"
	"busway/internal/stream"
)

// A pin keeps messages that another engine's transaction has consumed until that engine says what became of it. The
// decision comes by stream, so it survives whatever crashes. COMMIT and RELEASE share one lane: a RELEASE that
// answers a question about a committed transaction arrives after its COMMIT, and finds nothing to release. So the
// deciding engine keeps no table of decisions.
type pin struct {
	identity uint64 // of the store that decides
	claims   []point.Claim
	since    int64
	askAt    int64 // when to ask about it next
	orphaned bool  // that store or its engine is gone, so nobody knows the decision
}

type pinnedClaim struct {
	point.Claim
	key pinKey
}

type pinKey struct {
	engine string
	remote.Transaction
}

// How long, in milliseconds, a pin waits before it is asked about, and between questions.
const (
	pinPatience = 1000
	pinAskEvery = 5000
)

// decisionsLane is the destination of the lane for decisions. No bus file may use the name.
const decisionsLane = "_Pdecisions"

func (k pinKey) bytes() []byte {
	return codec.AppendUint(codec.AppendBytes(store.Pins.Key(""), k.engine), k.Run, k.N)
}

// addPin pins claims. They may be relied on once the open commit is durable.
func (e *Engine) addPin(key pinKey, identity uint64, claims []point.Claim) {
	if len(claims) == 0 {
		return // no operator could see such a pin, or end it
	}
	p := &pin{identity: identity, claims: claims, since: e.Now(), askAt: e.Now() + pinPatience}
	e.keepPin(key, p)
	e.savePin(key, p)
}

func (e *Engine) keepPin(key pinKey, p *pin) {
	e.pins[key] = p
	for _, c := range p.claims {
		e.pinned[c.Entry] = pinnedClaim{c, key}
	}
}

func (e *Engine) savePin(key pinKey, p *pin) {
	record := codec.AppendUint(nil, p.identity)
	for _, c := range p.claims {
		if c.Entry.List().Persistent() {
			record = c.Entry.AppendHeld(record)
		}
	}
	e.journal.Batch().Set(key.bytes(), nil, record)
}

func (e *Engine) dropPin(key pinKey) {
	delete(e.pins, key)
	e.journal.Batch().Delete(key.bytes())
}

// stateOfDelivered tells a message with a pin that lingers from one that is simply being consumed.
func (e *Engine) stateOfDelivered(entry *list.Entry) State {
	switch p := e.pins[e.pinned[entry].key]; {
	case p != nil && p.orphaned:
		return StateInDoubt
	case p != nil && e.Now()-p.since >= pinPatience:
		return StatePinned
	}
	return StateDelivered
}

// unpin gives an operator the claim on a pinned message. savePins must follow in the same Do.
func (e *Engine) unpin(entry *list.Entry) point.Claim {
	c := e.pinned[entry]
	delete(e.pinned, entry)
	e.changedPins[c.key] = true
	return c.Claim
}

func (e *Engine) savePins() {
	for key := range e.changedPins {
		p := e.pins[key]
		if p.claims = slices.DeleteFunc(p.claims, func(c point.Claim) bool { return e.pinned[c.Entry].key != key }); len(p.claims) > 0 {
			e.savePin(key, p)
		} else {
			e.dropPin(key)
		}
	}
	clear(e.changedPins)
}

func (e *Engine) recoverPin(p store.Pair, found list.Found, queues map[*list.List]*point.Queue) error {
	k, r := codec.NewReader(p.Key[1:]), codec.NewReader(p.Value)
	key, recovered := pinKey{k.Text(), remote.Transaction{Run: k.Uint(), N: k.Uint()}}, &pin{identity: r.Uint()}
	recovered.orphaned = e.requesters[key.engine] == nil
	for r.More() {
		entry, err := found.RecoverHeld(&r)
		if err != nil || queues[entry.List()] == nil {
			return store.Damaged(p.Key, errors.Join(codec.ErrMalformed, err))
		}
		recovered.claims = append(recovered.claims, queues[entry.List()].Reclaim(entry))
	}
	if e.keepPin(key, recovered); len(recovered.claims) == 0 {
		e.dropPin(key) // its messages were not persistent, so there is nothing left to decide
	}
	return store.Damaged(p.Key, errors.Join(k.Err(), r.Err()))
}

// askAboutPins asks about those that have lingered: all of them, of an engine that has just connected.
func (e *Engine) askAboutPins(connected string) {
	for key, p := range e.pins {
		if provider := e.providers[key.engine]; provider != nil && !p.orphaned && (p.askAt <= e.Now() || key.engine == connected) {
			p.askAt = e.Now() + pinAskEvery
			provider.tell(remote.Note{Kind: remote.Lingering, Detail: remote.Detail(key.Transaction)})
		}
	}
}

// sendDecision appends a COMMIT or a RELEASE to the lane for an owner.
func (e *Engine) sendDecision(owner string, t remote.Transaction, commit bool) {
	m := message.Message{Data: codec.AppendUint(nil, codec.Bit(commit), t.Run, t.N, e.identity),
		Level: message.AssuredPersistent, Priority: message.MaxPriority, Arrived: e.Now()}
	lane := stream.Lane{Bus: e.Bus().Name, Destination: decisionsLane, Priority: m.Priority, Level: m.Level}
	e.Outbound(Peer{Name: owner}).Sender.Append(lane, &m, true)
}

// decisions is the sink of the lane for decisions. They only free room, so nothing holds them up.
type decisions struct {
	engine *Engine
	from   string
}

func (decisions) Obstacle(*stream.Item, *list.Task) stream.Obstacle { return stream.Obstacle{} }

func (d decisions) Place(item *stream.Item) {
	e, r := d.engine, codec.NewReader(item.Message.Data)
	commit, key, identity := r.Uint() == 1, pinKey{d.from, remote.Transaction{Run: r.Uint(), N: r.Uint()}}, r.Uint()
	p := e.pins[key]
	switch {
	case p == nil || r.Err() != nil:
		return
	case !commit && identity != p.identity:
		p.orphaned = true
		e.Log.Warn("an engine's store was replaced while its transaction was being committed, so the messages that it "+
			"consumed stay here, in doubt; see `busway status`", "from", d.from, "messages", len(p.claims))
		return
	}
	for _, c := range p.claims {
		if delete(e.pinned, c.Entry); commit {
			c.Commit()
		} else {
			c.Interrupt()
		}
	}
	e.dropPin(key)
}
