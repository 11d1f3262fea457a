package fuzz

import (
	"math"
	"strconv"
	"time"

	stock "github.com/Azure/go-amqp"

	"busway/internal/amqp/wire"
	"busway/internal/topology"
)

// An application's steps make whatever connection, session or link they lack, so most of them are valid.
var applicationActions = actions[*application]{
	{"switch", 2, func(a *application, _ *choices) { a.current = 1 - a.current }},
	{"pace", 3, func(a *application, c *choices) { a.pace = oneOf(c, paceAnswered, paceUnsynced, paceGathered) }},
	{"wait", 2, func(a *application, c *choices) { a.exchange(oneOf(c, moment, commitTime, time.Second)) }},
	{"page out", 3, func(a *application, _ *choices) { a.pageOut() }},
	{"open", 1, (*application).open},
	{"close", 1, (*application).close},
	{"begin", 2, (*application).begin},
	{"end", 1, (*application).end},
	{"producer", 4, func(a *application, c *choices) { a.attachProducer(c) }},
	{"consumer", 5, func(a *application, c *choices) { a.attachConsumer(c) }},
	{"coordinator", 1, func(a *application, c *choices) { a.attachCoordinator(c) }},
	{"detach", 4, (*application).detach},
	{"credit", 10, (*application).credit},
	{"send", 18, (*application).send},
	{"finish", 3, (*application).finish},
	{"settle", 12, (*application).settle},
	{"declare", 4, (*application).declare},
	{"discharge", 4, (*application).discharge},
	{"stray", 1, (*application).stray},
}

// Choices that the seeds make.
const (
	addressSmall, addressTopic, addressDynamic, addressTemporary = 1, 2, 3, 4
	subscriptionDurable                                          = 1
	sendSettled, sendUnfinished, sendMalformed                   = 1, 2, 3
	sizeLarge                                                    = 1
	outcomeRejected                                              = 1
)

const (
	wideWindow = 1 << 20
	dynamic    = "(dynamic)"
	news       = topology.DefaultTopicSpace + "/news"
)

func (a *application) address(c *choices) string {
	return oneOf(c, "plain", "small", news, dynamic, a.temporary, "", "missing", "plain", news)
}

func maybeError(c *choices) *wire.Error {
	return oneOf(c, nil, nil, wire.Errorf(wire.CondInternalError, "the application has failed"))
}

func (a *application) open(c *choices) {
	if old := a.connections[a.current]; old != nil {
		old.hangUp()
	}
	a.connections[a.current] = a.connect(a.nodes[(len(a.nodes)-1+a.current)%len(a.nodes)], wire.Open{
		ContainerID: oneOf(c, "one", "two"), MaxFrameSize: oneOf[uint32](c, math.MaxUint32, 4<<10, wire.MinMaxFrameSize), ChannelMax: math.MaxUint16,
		DesiredCapabilities: oneOf(c, nil, nil, wire.Symbols{"sole-connection-for-container"}),
	})
}

func (a *application) connection() *connection {
	if c := a.connections[a.current]; c == nil || c.ended {
		a.open(new(choices))
	}
	return a.connections[a.current]
}

func (a *application) close(c *choices) {
	if conn := a.connection(); c.flag() {
		conn.hangUp()
	} else {
		conn.write(0, &wire.Close{Error: maybeError(c)})
	}
}

func (a *application) begin(c *choices) {
	a.connection().begin(oneOf[uint32](c, wideWindow, 1, 0, 3), oneOf[uint32](c, 0, math.MaxUint32-1))
}

func (a *application) session(c *choices) *session {
	conn := a.connection()
	if s := recent(c, conn.sessions, func(s *session) bool { return !s.ended }); s != nil {
		return s
	}
	return conn.begin(wideWindow, 0)
}

func (a *application) end(c *choices) {
	s := a.session(c)
	s.write(&wire.End{Error: maybeError(c)})
	s.ended = true
}

func (a *application) attachProducer(c *choices) *link {
	s, address := a.session(c), a.address(c)
	target := &wire.Target{Address: address}
	if address == dynamic {
		target = &wire.Target{Dynamic: true, Capabilities: oneOf(c, nil, wire.Symbols{"temporary-topic"})}
	} else if c.rarely() {
		target = nil
	}
	return s.attach(&link{kind: producer, address: address}, wire.Attach{Role: wire.Sender, Source: &wire.Source{}, Target: target})
}

func (a *application) attachConsumer(c *choices) *link {
	s, l := a.session(c), &link{kind: consumer, address: a.address(c)}
	source := &wire.Source{Address: l.address}
	attach := wire.Attach{Role: wire.Receiver, Source: source, Target: &wire.Target{}}
	selector := func(text string) []wire.Filter {
		return []wire.Filter{wire.NewFilter("selector", wire.DescSelectorFilter, text)}
	}
	switch c.next() % 12 {
	case 1:
		source.DistributionMode, l.browses = wire.DistributeCopy, true
	case 2:
		attach.SenderSettleMode, a.lossy[l.address] = wire.SendSettled, true
	case 3:
		source.DefaultOutcome, l.acceptsSilence = wire.State{Outcome: wire.Accepted}, true
	case 4:
		source.Filters = selector("JMSPriority > 4")
	case 5:
		source.Filters = selector("JMSMessageID = '" + idOf(len(a.sent)) + "'")
	case 6:
		source.Filters = oneOf(c, selector("("), []wire.Filter{wire.NewFilter("no-local", wire.DescNoLocalFilter, []any{})})
	}
	switch kind := c.next() % 6; {
	case l.address == dynamic:
		source.Address, source.Dynamic, source.Capabilities = "", true, oneOf(c, nil, wire.Symbols{"temporary-topic"})
	case l.address != news:
	case kind == subscriptionDurable:
		source.Durable = wire.DurableUnsettledState
	case kind == 2:
		source.Capabilities = wire.Symbols{"shared", "global"}
	case kind == 3:
		source.Durable, source.Capabilities = wire.DurableUnsettledState, wire.Symbols{"shared"}
	case kind == 4:
		attach.Source = nil // which resumes the subscription
	}
	attach.Name = oneOf(c, "first", "second")
	return s.attach(l, attach)
}

func (a *application) attachCoordinator(c *choices) *link {
	return a.session(c).attach(&link{kind: coordinator}, wire.Attach{Role: wire.Sender, Source: &wire.Source{}, Coordinator: &wire.Coordinator{}})
}

func (l *link) open() bool { return !l.detached && !l.session.ended }

// link picks one that works, or else attaches one and waits for its credit.
func (a *application) link(c *choices, kind linkKind, attach func(*choices) *link) *link {
	l := recent(c, a.connection().links, func(l *link) bool { return l.kind == kind && l.open() && !l.refused })
	if l == nil {
		l = attach(new(choices))
		a.exchange(moment)
	}
	return l
}

func (a *application) detach(c *choices) {
	if l := recent(c, a.connection().links, (*link).open); l != nil {
		l.session.write(&wire.Detach{Handle: l.handle, Closed: c.flag(), Error: maybeError(c)})
		l.detached = true
	}
}

func (a *application) credit(c *choices) {
	l := a.link(c, consumer, a.attachConsumer)
	s := l.session
	flow := wire.Flow{NextIncomingID: wire.Some(s.framesIn), OutgoingWindow: wideWindow, Handle: wire.Some(l.handle), DeliveryCount: wire.Some(l.count),
		LinkCredit: wire.Some(oneOf[uint32](c, 10, 1, 0, 2, math.MaxUint32)), Drain: c.flag(), Echo: c.flag()}
	if flow.IncomingWindow = oneOf(c, s.window, s.window, wideWindow, 0); c.rarely() {
		flow.DeliveryCount.Value += oneOf[uint32](c, 1, math.MaxUint32, math.MaxInt32)
	}
	s.write(&flow)
}

// transaction picks none, an open one, or now and then one that has ended or never was.
func (a *application) transaction(c *choices) *transaction {
	switch n := c.next(); {
	case n%2 == 0:
		return nil
	case n%16 == rare:
		if t := recent(&choices{byte(n / 16)}, a.connection().transactions, func(*transaction) bool { return true }); t != nil {
			return t
		}
		return &transaction{id: []byte("unknown")}
	default:
		return recent(&choices{byte(n / 2)}, a.connection().transactions, func(t *transaction) bool { return !t.discharged })
	}
}

func (t *transaction) state(outcome wire.State) wire.State {
	if t != nil {
		outcome.TxnID = t.id
	}
	return outcome
}

func (a *application) send(c *choices) {
	l, how := a.link(c, producer, a.attachProducer), c.next()%8
	m := &sent{id: idOf(len(a.sent)), address: l.address, size: oneOf(c, 10, large, 10, 10, 1000, 10), transaction: a.transaction(c)}
	content := newMessage(m.id, m.size)
	switch c.next() % 8 {
	case 1:
		content.Header.Durable = false
	case 2:
		content.Header.Priority = 9
	case 3:
		content.Header.TTL, m.unsure = 2*moment, true
	case 4:
		content.Annotations = stock.Annotations{"x-opt-delivery-time": time.Now().Add(3 * moment).UnixMilli()}
	case 5:
		content.Properties.GroupID = new("group" + strconv.Itoa(len(a.sent)%2))
	}
	if l.address == "" {
		m.address = a.address(c)
		content.Properties.To = &m.address
	}
	if s := l.session; c.rarely() && s.last != nil && s.last.finished {
		s.last.unsure, m.unsure = true, true
		s.nextID--
	}
	data := a.encode(content)
	t := wire.Transfer{Settled: how == sendSettled, More: how == sendUnfinished, State: m.transaction.state(wire.State{})}
	switch m.finished = true; how {
	case sendUnfinished:
		cut := len(data) - 5
		data, l.rest, m.finished = data[:cut], data[cut:], false
	case sendMalformed:
		data[1], m.finished = wire.CodeNull, false // in place of the first section's descriptor
	}
	l.transfer(t, data, func(s wire.State) {
		m.confirmed, m.refused = m.confirmed || s.Outcome == wire.Accepted, m.refused || s.Outcome == wire.Rejected
	})
	if a.sent, l.session.last = append(a.sent, m), m; t.More {
		l.unfinished = m
	}
}

// finish sends the rest of a message, or aborts it.
func (a *application) finish(c *choices) {
	if l := recent(c, a.connection().links, func(l *link) bool { return l.open() && l.unfinished != nil }); l != nil {
		t := wire.Transfer{Handle: l.handle, Aborted: c.flag(), Settled: c.rarely()}
		l.session.write(&t, l.rest...)
		l.unfinished.finished, l.unfinished = !t.Aborted, nil
	}
}

// settle speaks of a delivery or a range of them, mostly for the first time.
func (a *application) settle(c *choices) {
	conn, which := a.connection(), choices{byte(c.next())}
	outcome := oneOf(c, wire.State{Outcome: wire.Accepted}, wire.State{Outcome: wire.Rejected}, wire.State{Outcome: wire.Released}, wire.State{},
		wire.State{Outcome: wire.Modified, DeliveryFailed: true}, wire.State{Outcome: wire.Modified, UndeliverableHere: true}, wire.State{Outcome: wire.Accepted})
	unsettled, t, span, again := c.flag(), a.transaction(c), oneOf[uint32](c, 0, 0, 1, 5), c.next()%4 == 1
	last := recent(&which, a.deliveries, func(d *delivery) bool {
		return d.link.session.conn == conn && !d.link.session.ended && (again || d.answers == 0)
	})
	if last == nil {
		return
	}
	p := wire.Disposition{Role: wire.Receiver, First: last.id - min(span, last.id), Last: last.id, Settled: !unsettled, State: t.state(outcome)}
	for _, d := range last.link.session.deliveries {
		if d.id < p.First || d.id > p.Last {
			continue
		}
		if d.answers++; outcome.Outcome == wire.Accepted || outcome.Outcome == wire.NoOutcome && p.Settled && d.link.acceptsSilence {
			d.acceptedIn = append(d.acceptedIn, t)
		}
	}
	last.link.session.write(&p)
}

func command(descriptor uint64, fields ...any) []byte {
	return wire.AppendAny(wire.AppendDescriptor(wire.AppendDescriptor(nil, wire.DescValue), descriptor), fields)
}

func (a *application) declare(c *choices) {
	l := a.link(c, coordinator, a.attachCoordinator)
	l.transfer(wire.Transfer{Settled: c.rarely()}, command(wire.DescDeclare), func(s wire.State) {
		if conn := l.session.conn; s.Outcome == wire.Declared {
			conn.transactions = append(conn.transactions, &transaction{id: s.TxnID})
		}
	})
}

func (a *application) discharge(c *choices) {
	l, fail := a.link(c, coordinator, a.attachCoordinator), c.next()%3 == 1
	t := a.transaction(&choices{byte(c.next()) | 1})
	if t == nil {
		return
	}
	if t.discharged = true; !fail {
		t.commits++
	}
	l.transfer(wire.Transfer{Settled: c.rarely()}, command(wire.DescDischarge, t.id, fail), func(s wire.State) {
		if !fail && s.Outcome == wire.Accepted {
			t.committed = true
		} else if !fail {
			t.commits--
		}
	})
}

// stray sends a frame for a handle, a channel or a delivery that is not there, or that is not for such a frame.
func (a *application) stray(c *choices) {
	const unsent = 1 << 30
	kind, handle, s := c.next()%9, uint32(c.next()), a.session(c)
	var inUse *link
	for _, l := range s.conn.links {
		if l.session == s && l.open() && l.handle == handle {
			inUse = l
		}
	}
	switch {
	case kind == 0:
		s.write(&wire.Disposition{Role: wire.Role(c.flag()), First: unsent, Last: unsent + oneOf[uint32](c, 0, unsent, math.MaxUint32),
			Settled: true, State: wire.State{Outcome: wire.Accepted}})
	case kind == 1:
		s.write(&wire.Flow{Handle: wire.Some(handle), DeliveryCount: wire.Some(uint32(c.next()) << 25), LinkCredit: wire.Some(1), Drain: c.flag(), Echo: true})
	case kind == 2 && inUse == nil:
		s.write(&wire.Detach{Handle: handle})
	case kind == 3 && inUse != nil:
		s.write(&wire.Attach{Name: "twice", Handle: handle, Target: &wire.Target{Address: "plain"}})
	case kind == 4:
		s.write(&wire.Begin{RemoteChannel: wire.Optional{Value: handle, Set: c.flag()}})
	case kind == 5:
		s.conn.write(1000, &wire.End{})
	case kind == 6:
		s.write(&wire.Open{ContainerID: "again"})
	case inUse == nil:
		s.write(&wire.Transfer{Handle: handle, DeliveryID: wire.Some(unsent)})
	default:
		inUse.transfer(wire.Transfer{More: c.flag(), Aborted: c.flag()}, oneOf(c, nil, command(wire.DescDischarge)), func(wire.State) {})
	}
}
