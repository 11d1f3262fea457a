package stream_test

import (
	"slices"
	"testing"

	"busway/internal/list"
	"busway/internal/message"
	"busway/internal/store"
	"busway/internal/store/storetest"
	"busway/internal/stream"
)

// An end is the part of an engine that a stream needs. Nothing happens in it until a test takes the step.
type end struct {
	t    *testing.T
	disk *storetest.Memory
	set  *list.Set
}

func (e *end) must(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}

func (e *end) load() (found []*list.List) {
	var err error
	e.set, found, err = list.Load(e.t.Context(), e.disk, store.NewJournal(func() {}), 1<<20)
	e.must(err)
	return found
}

// sync commits and pages until there is nothing left to do.
func (e *end) sync() {
	for j := e.set.Journal(); ; {
		e.set.Settle()
		if page := e.set.NextPage(); page != nil {
			e.must(page.Read(e.t.Context(), e.disk))
			e.must(e.set.Fill(page))
		} else if j.Urgency() != store.Idle {
			e.must(e.disk.Commit(e.t.Context(), j.Seal()))
			j.Synced()
		} else {
			return
		}
	}
}

// A pair is a sender and a receiver, and the one connection between them.
type pair struct {
	t        *testing.T
	from, to end
	now      int64

	starts  uint64
	runs    stream.Runs
	sender  *stream.Sender
	backlog *stream.Backlog
	lost    []string
	outlet  *stream.Outlet

	identity uint64
	receiver *stream.Receiver
	inlet    *stream.Inlet
	placed   []string // a test that crashes the receiver cuts this back to what was synced
	full     map[string]bool
	retries  []*list.Task
}

func newPair(t *testing.T) *pair {
	p := &pair{t: t, from: end{t: t, disk: new(storetest.Memory)}, to: end{t: t, disk: new(storetest.Memory)}, now: 1, identity: 1, full: map[string]bool{}}
	p.restartSender()
	p.restartReceiver()
	p.connect()
	return p
}

func (p *pair) restartSender() {
	found := p.from.load()
	p.starts++
	p.runs, p.backlog, p.outlet = p.runs.Start(p.starts, p.from.set.LastSeq()+1, 0), new(stream.Backlog), nil
	p.sender = stream.NewSender(stream.SenderConfig{
		Peer: "B", Set: p.from.set, Runs: &p.runs,
		Backlog:     func(stream.Lane) *stream.Backlog { return p.backlog },
		LostHistory: func(what string) { p.lost = append(p.lost, what) },
	})
	sender := func(string) *stream.Sender { return p.sender }
	for _, l := range found {
		p.from.must(stream.RecoverList(l, sender))
	}
	p.from.must(store.Each(p.t.Context(), p.from.disk, store.Senders, func(pair store.Pair) error { return stream.RecoverSender(pair, sender) }))
	p.from.sync()
}

func (p *pair) restartReceiver() {
	p.to.load()
	p.receiver = stream.NewReceiver(p.to.set, "A", p.identity)
	p.to.must(store.Each(p.t.Context(), p.to.disk, store.Receivers, func(pair store.Pair) error {
		return stream.RecoverReceiver(pair, func(string) *stream.Receiver { return p.receiver })
	}))
}

// greet goes as far as the sender hearing the receiver's first reply.
func (p *pair) greet() {
	p.outlet = p.sender.Connect(func() {})
	p.inlet = p.receiver.Connect(p.runs.Current(), func(l stream.Lane) stream.Sink { return sink{p, l.Destination} }, func() {})
	p.to.sync()
	p.answer()
}

func (p *pair) connect() {
	p.greet()
	p.from.sync()
}

type sink struct {
	*pair
	queue string
}

func (s sink) Place(item *stream.Item) { s.placed = append(s.placed, string(item.Message.Data)) }

func (s sink) Obstacle(_ *stream.Item, retry *list.Task) stream.Obstacle {
	if !s.full[s.queue] {
		return stream.Obstacle{}
	}
	s.retries = append(s.retries, retry)
	return stream.Obstacle{Reason: "full"}
}

func (p *pair) makeRoom() {
	clear(p.full)
	for _, retry := range p.retries {
		p.to.set.Schedule(retry)
	}
}

func lane(queue string) stream.Lane {
	return stream.Lane{Bus: "Y", Destination: queue, Level: message.AssuredPersistent}
}

// append puts each message in the lane that its first letter names.
func (p *pair) append(bodies ...string) {
	for _, body := range bodies {
		p.appendExpiring(body, 0)
	}
}

func (p *pair) appendExpiring(body string, at int64) {
	p.sender.Append(lane(body[:1]), &message.Message{Data: []byte(body), Level: message.AssuredPersistent, Expires: at}, false)
}

// transmit returns what the sender sends now, as the receiver would read it.
func (p *pair) transmit() (received []stream.Item) {
	for {
		p.from.set.Settle()
		items, err := p.outlet.Next(nil, p.now)
		if p.from.must(err); len(items) == 0 {
			return received
		}
		received, err = stream.DecodeItems(received, (&stream.Encoder{Packer: message.Packer{Engine: "A@X"}}).Append(nil, items, p.now), p.now)
		p.from.must(err)
	}
}

func (p *pair) deliver(items []stream.Item) { p.to.must(p.inlet.Handle(items)) }

// answer gives the sender what the receiver has to say, and returns how many replies that was.
func (p *pair) answer() int {
	replies, err := p.inlet.Replies()
	p.to.must(err)
	for _, reply := range replies {
		decoded, err := stream.DecodeReplies(reply.Append(nil))
		p.from.must(err)
		p.from.must(p.outlet.Handle(&decoded[0]))
	}
	return len(replies)
}

// flow runs both ends until neither has anything to say.
func (p *pair) flow() {
	for idle := 0; idle < 3; idle++ {
		p.from.sync()
		items := p.transmit()
		p.deliver(items)
		p.to.sync()
		if p.answer()+len(items) > 0 {
			idle = 0
		}
	}
}

// sendUnconfirmed has messages arrive for good, while the sender hears nothing.
func (p *pair) sendUnconfirmed(bodies ...string) {
	p.append(bodies...)
	p.from.sync()
	p.deliver(p.transmit())
	p.to.sync()
}

func (p *pair) expect(waiting, inDoubt int64, placed ...string) {
	p.t.Helper()
	if b := p.backlog; !slices.Equal(p.placed, placed) || b.Waiting.Depth != waiting || b.InDoubt.Depth != inDoubt {
		p.t.Fatalf("placed %v with %d waiting and %d in doubt; want %v, %d and %d", p.placed, b.Waiting.Depth, b.InDoubt.Depth, placed, waiting, inDoubt)
	}
}

func (p *pair) expectTransmitted(bodies ...string) []stream.Item {
	p.t.Helper()
	items := p.transmit()
	var got []string
	for _, item := range items {
		if item.Kind == stream.MessageItem {
			got = append(got, string(item.Message.Data))
		}
	}
	if !slices.Equal(got, bodies) {
		p.t.Fatalf("transmitted %v, want %v", got, bodies)
	}
	return items
}
