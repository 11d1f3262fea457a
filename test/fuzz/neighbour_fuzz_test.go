package fuzz

import (
	"bytes"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/message"
	"busway/internal/remote"
	"busway/internal/stream"
)

// linkedBus has every kind of neighbour that keeps something on ME1.
const linkedBus = `
bus: Home
engines:
  ME1: {address: 127.0.0.1:1}
  ME2: {address: 127.0.0.1:2}
queues:
  plain: {member: ME1}
  small: {member: ME1, max-depth: 2}
  probe: {member: ME1}
  kept: {member: ME1}
  once: {member: ME1, deduplicate: {window: 10m}}
  far: {member: ME2}
topic-spaces:
  prices: {}
history: {properties: [region]}
foreign-buses:
  Away:
    link: {gateway: ME1}
    subscribe-to: {prices: prices}
  QM1:
    mq-link:
      gateway: ME1
      sender: {channel: HOME.TO.QM1, remote: 127.0.0.1:3}
      receiver: {channel: QM1.TO.HOME, listen: 127.0.0.1:4}
`

// Whatever another engine or a foreign bus says, each message that it is told has arrived is there once, the engine
// can start again from its store, and nothing is left once an operator has deleted the messages. A foreign bus gets no
// message from a queue, and makes no call. junk stands in for a transfer, a message or a detail where a step says so.
func FuzzANeighbourTakesOnlyWhatItMay(f *testing.F) {
	bus := parseBus(f, linkedBus)
	for _, foreign := range []bool{false, true} {
		for _, script := range neighbourSeeds() {
			f.Add(script, foreign, uint64(0), []byte(`{"address":"kept"}`))
		}
		for more := range uint64(3) {
			f.Add([]byte{}, foreign, more+1, []byte("\x00\x53\x77\xa1\x01x"))
		}
	}
	f.Fuzz(func(t *testing.T, script []byte, foreign bool, more uint64, junk []byte) {
		withRig(t, bus, func(r *rig) {
			n := newNeighbour(r.start("ME1"), foreign)
			n.junk = junk
			neighbourActions.play(r.t, n, script, more, n.afterStep)
			n.leave()

			n.wait(time.Second) // for its applications to go
			n.checkRestarts()
			n.judge()
			r.deleteSubscriptions()
			n.deleteMessages()
			n.checkServes()
			if !n.askedAboutPins { // the answers wait for it, where no operator reaches
				r.checkIdle()
			}
		})
	})
}

// What the fuzz target finds a foreign bus unable to do, the same steps do for an engine of the bus.
func TestOnlyAnEngineOfTheBusMayConsumeOrCall(t *testing.T) {
	bus := parseBus(t, linkedBus)
	for _, foreign := range []bool{false, true} {
		withRig(t, bus, func(r *rig) {
			n := newNeighbour(r.start("ME1"), foreign)
			neighbourActions.play(r.t, n, consumeAndCall(), 0, n.afterStep)
			n.leave()
			counts, err := n.inspect()
			must(r.t, err)
			if got := [...]bool{n.sawKept, n.calls.Load() > 0, counts["kept0"] == 0}; got != [...]bool{!foreign, !foreign, !foreign} {
				r.t.Errorf("foreign is %v, and whether it saw, called and consumed is %v", foreign, got)
			}
		})
	}
}

func consumeAndCall() []byte {
	s := neighbourActions.step
	return slices.Concat(s("open consumer"), s("credit"), s("settle", 0, 2), s("call"))
}

func neighbourSeeds() [][]byte {
	s := neighbourActions.step
	return [][]byte{
		consumeAndCall(),
		// Messages that are sent again on a new connection, one of them cut short on the old.
		slices.Concat(s("message"), s("message", 0, 1), s("message", 0, 1, chunksTooFew), s("connect"), s("again", 2), s("again", 1), s("again"), s("floor")),
		// A transaction that is pinned and committed, and one that is never decided.
		slices.Concat(s("open consumer"), s("credit"), s("claim"), s("pin"), s("decide"), s("claim", 0, 1), s("pin"), s("wait", 2)),
		// A subscription, and a queue of the neighbour's that an application uses.
		slices.Concat(s("interest"), s("application", 1), s("application"), s("confirm"), s("application", 2), s("provide"), s("provide", 1), s("junk")),
	}
}

// A neighbour plays ME2, or the gateway of the bus Away, to ME1. Its connection's mutex guards what it hears.
type neighbour struct {
	*node
	name, bus string
	junk      []byte
	pace      int

	conn     *amqp.Conn
	ended    chan struct{}
	channels []*channel

	streamed  []*streamed
	floor     uint64
	consumers uint64
	requests  uint64
	delivered []remote.Note // to its consumers
	claimed   []uint64
	asked     []remote.Note // by the engine
	arrived   []stream.Position
	pins      uint64

	unsure         bool // it has sent junk in place of a transfer, or opened a channel that may reach another receiver
	mayHaveTaken   bool // a message from the queue that keeps some
	sawKept        bool
	askedAboutPins bool
}

// A streamed is a message that the neighbour has given a label.
type streamed struct {
	id        string
	items     []stream.Item
	confirmed bool
}

const keptMessages = 3

func newNeighbour(n *node, foreign bool) *neighbour {
	n.send("kept", newMessage("kept0", 10), newMessage("kept1", large), newMessage("kept2", 10))
	if foreign {
		return &neighbour{node: n, name: "Gate", bus: "Away"}
	}
	return &neighbour{node: n, name: "ME2", bus: "Home"}
}

func (n *neighbour) foreign() bool { return n.bus != n.rig.bus.Name }

func (n *neighbour) judge() {
	t := n.rig.t
	counts, err := n.inspect()
	must(t, err)
	for i := range keptMessages {
		if count := counts["kept"+strconv.Itoa(i)]; count > 1 || count == 0 && (n.foreign() || !n.mayHaveTaken) {
			t.Errorf("kept message %d is there %d times", i, count)
		}
	}
	if n.foreign() && (n.sawKept || len(n.delivered) > 0 || n.calls.Load() > 0) {
		t.Errorf("a foreign bus has had %d deliveries and made %d calls", len(n.delivered), n.calls.Load())
	}
	for _, m := range n.streamed {
		item := &m.items[0]
		taken := m.confirmed && item.Label.N > n.floor && !n.unsure && (n.foreign() || !n.mayHaveTaken)
		doubled := counts[m.id] > 1 && item.Lane.Level.Persistent() && !n.unsure
		if item.Lane.Destination == "plain" && m.id != "" && (doubled || counts[m.id] == 0 && taken) {
			t.Errorf("%s is there %d times", m.id, counts[m.id])
		}
	}
}

func (n *neighbour) greeting(engine, bus string) wire.Map {
	return wire.Map{{Key: wire.Symbol("busway:protocol"), Value: uint64(1)}, {Key: wire.Symbol("busway:bus"), Value: bus},
		{Key: wire.Symbol("busway:engine"), Value: engine}, {Key: wire.Symbol("busway:run"), Value: neighbourRun},
		{Key: wire.Symbol("busway:digest"), Value: n.rig.bus.Digest}}
}

// connect ends any earlier connection.
func (n *neighbour) connect(*choices) {
	n.leave()
	conn, err := amqp.Connect(n.rig.ctx, n.socket(), amqp.Config{ContainerID: n.name, Properties: n.greeting(n.name, n.bus)})
	must(n.rig.t, err)
	ended := make(chan struct{})
	n.conn, n.ended, n.channels = conn, ended, nil
	go func() {
		defer close(ended)
		_ = conn.Serve(n) // the engine may end it for any step
	}()
	n.wait(moment)
}

func (n *neighbour) leave() {
	if n.conn != nil {
		n.conn.Close(nil)
		<-n.ended
		n.conn = nil
		n.wait(moment)
	}
}

func (n *neighbour) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (n *neighbour) afterStep() { n.wait([]time.Duration{moment, 0}[n.pace]) }

// A channel is one session between the two, with a link each way.
type channel struct {
	*neighbour
	purpose   string
	theirs    bool // the engine has opened it
	in, out   *amqp.Link
	partial   []byte
	closed    bool
	confirmed bool // the engine has had a first reply on it
}

// Attach implements amqp.Handler.
func (n *neighbour) Attach(l *amqp.Link) {
	ch, _ := l.Session().User.(*channel)
	if ch == nil {
		ch = &channel{neighbour: n, theirs: true}
		l.Session().User, n.channels = ch, append(n.channels, ch)
	}
	if l.Accept(wire.Attach{}, ch); l.Role() == wire.Sender {
		ch.out = l
		return
	}
	ch.in = l
	ch.purpose, _ = l.Peer().Properties.Get("busway:purpose").(string)
	l.SetCredit(wideWindow)
}

func (n *neighbour) BatchEnd() {}
func (n *neighbour) Pump()     {}

// open starts a channel, and waits for its credit.
func (n *neighbour) open(purpose string, properties wire.Map) *channel {
	ch := &channel{neighbour: n, purpose: purpose}
	n.conn.Do(func() {
		session, err := n.conn.Begin()
		if ch.closed = err != nil; ch.closed {
			return
		}
		attach := wire.Attach{Name: strconv.Itoa(len(n.channels)), Role: wire.Receiver, Source: &wire.Source{}, Target: &wire.Target{}}
		ch.in, _ = session.Attach(attach, ch) // the session has just begun
		attach.Role, attach.Properties = wire.Sender, append(slices.Clone(properties), wire.Pair{Key: wire.Symbol("busway:purpose"), Value: purpose})
		ch.out, _ = session.Attach(attach, ch)
		ch.in.SetCredit(wideWindow)
		n.channels = append(n.channels, ch)
	})
	n.wait(moment)
	return ch
}

// channel returns the newest for a purpose. If the neighbour has none of its own, it opens one.
func (n *neighbour) channel(purpose string, theirs bool) *channel {
	if n.conn == nil {
		n.connect(nil)
	}
	for _, ch := range slices.Backward(n.channels) {
		if ch.purpose == purpose && ch.theirs == theirs && !ch.closed {
			return ch
		}
	}
	if theirs {
		return &channel{neighbour: n, closed: true}
	}
	return n.open(purpose, n.greeting(n.name, n.bus))
}

func (ch *channel) send(data []byte) {
	ch.conn.Do(func() {
		if !ch.closed && ch.out.Credit() > 0 {
			ch.out.Send(amqp.SendOptions{Settled: true}, wire.AppendBinary(wire.AppendDescriptor(nil, wire.DescData), data))
		}
	})
}

func (ch *channel) sendItems(items ...stream.Item) {
	ch.send((&stream.Encoder{Packer: message.Packer{Engine: ch.name + "@" + ch.bus}}).Append(nil, items, time.Now().UnixMilli()))
}

func (ch *channel) sendNote(note remote.Note) {
	ch.send(remote.Append(nil, []remote.Note{note}, &message.Packer{Engine: ch.name + "@" + ch.bus}, time.Now().UnixMilli()))
}

func (ch *channel) Attached(*amqp.Link)              {}
func (ch *channel) Flow(*amqp.Link)                  {}
func (ch *channel) Outcome(*amqp.Link, amqp.Outcome) {}
func (ch *channel) Ended(*amqp.Link, amqp.Ending)    { ch.closed = true }

// Transfer implements amqp.LinkHandler. All that the engine says must be well formed.
func (ch *channel) Transfer(_ *amqp.Link, f amqp.Fragment) {
	if ch.partial = append(ch.partial, f.Payload...); f.More {
		return
	}
	r := wire.NewReader(ch.partial)
	if ch.partial = nil; r.Descriptor() == wire.DescData { // otherwise it is a relay's notice
		if err := ch.hear(r.Binary()); err != nil {
			ch.rig.t.Errorf("the engine said something malformed on a channel for %s: %v", ch.purpose, err)
		}
	}
}

func (ch *channel) hear(data []byte) error {
	ch.sawKept = ch.sawKept || bytes.Contains(data, bodyOf("kept0", 10))
	switch {
	case ch.purpose == "requests":
		notes, err := remote.Decode(nil, data, 0)
		for _, note := range notes {
			if ch.theirs {
				ch.asked = append(ch.asked, note)
			} else if note.Kind == remote.Deliver {
				ch.delivered = append(ch.delivered, note)
			}
		}
		return err
	case ch.purpose == "stream" && ch.theirs:
		items, err := stream.DecodeItems(nil, data, 0)
		for i := range items {
			if items[i].Kind == stream.MessageItem {
				ch.arrived = append(ch.arrived, items[i].Position())
			}
		}
		return err
	case ch.purpose == "stream":
		replies, err := stream.DecodeReplies(data)
		for _, reply := range replies {
			for _, m := range ch.streamed {
				m.confirmed = m.confirmed || slices.Contains(reply.Positions, m.items[0].Position())
			}
		}
		return err
	}
	return nil
}
