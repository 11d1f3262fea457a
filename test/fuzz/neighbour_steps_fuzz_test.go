package fuzz

import (
	"context"
	"math"
	"slices"
	"time"

	stock "github.com/Azure/go-amqp"

	"busway/internal/amqp/wire"
	"busway/internal/codec"
	"busway/internal/message"
	"busway/internal/point"
	"busway/internal/remote"
	"busway/internal/stream"
	"busway/internal/topology"
)

var neighbourActions = actions[*neighbour]{
	{"connect", 1, (*neighbour).connect},
	{"pace", 2, func(n *neighbour, c *choices) { n.pace = c.next() % 2 }},
	{"wait", 2, func(n *neighbour, c *choices) { n.wait(oneOf(c, moment, commitTime, 2*time.Second)) }},
	{"page out", 2, func(n *neighbour, _ *choices) { n.rig.pageOut() }},
	{"channel", 2, (*neighbour).openChannel},
	{"message", 14, (*neighbour).message},
	{"again", 3, (*neighbour).again},
	{"floor", 1, (*neighbour).raiseFloor},
	{"open consumer", 4, (*neighbour).openConsumer},
	{"credit", 5, (*neighbour).credit},
	{"settle", 4, (*neighbour).settle},
	{"claim", 4, (*neighbour).claim},
	{"pin", 2, (*neighbour).pin},
	{"decide", 2, (*neighbour).decide},
	{"interest", 3, (*neighbour).interest},
	{"note", 5, (*neighbour).note},
	{"call", 1, (*neighbour).call},
	{"application", 4, (*neighbour).application},
	{"confirm", 3, (*neighbour).confirm},
	{"provide", 5, (*neighbour).provide},
	{"junk", 1, (*neighbour).sendJunk},
}

const (
	neighbourRun      uint64 = 7
	neighbourIdentity uint64 = 9
	chunksTooFew             = 1
	decisionsLane            = "_Pdecisions"
)

// number is mostly small, so that it often names something.
func number(c *choices) uint64 { return oneOf[uint64](c, 0, 1, 2, 3, 4, 1<<31, 1<<63, math.MaxUint64) }

// openChannel may claim to be another, or ask to be relayed.
func (n *neighbour) openChannel(c *choices) {
	n.channel("stream", true)
	purpose, properties := oneOf(c, "stream", "requests", "call", "other"), n.greeting(oneOf(c, n.name, "ME1", "ME2", ""), oneOf(c, n.bus, "Home", "Away", "QM1"))
	if ch := n.open(purpose, append(properties, wire.Pair{Key: wire.Symbol("busway:to-bus"), Value: oneOf(c, "", "Home", "Away", "QM1", "Nowhere")})); !ch.closed {
		n.unsure = true // its labels may now reach another receiver
	}
}

// pieces returns a message as a stream carries it.
func pieces(item stream.Item) []stream.Item {
	rest := item.Message.CutTail()
	item.Message.Tail.Size = int64(len(rest))
	items := []stream.Item{item}
	for chunk := range slices.Chunk(rest, message.ChunkSize) {
		items = append(items, stream.Item{Kind: stream.ChunkItem, Lane: item.Lane, Label: item.Label, Chunk: chunk})
	}
	return items
}

func (n *neighbour) stream(id string, lane stream.Lane, m message.Message) *streamed {
	m.Level = lane.Level
	s := &streamed{id: id, items: pieces(stream.Item{Kind: stream.MessageItem, Lane: lane, Message: m,
		Label: stream.Label{Run: neighbourRun, N: uint64(len(n.streamed) + 1)}})}
	n.streamed = append(n.streamed, s)
	return s
}

func (n *neighbour) message(c *choices) {
	ch, id := n.channel("stream", false), idOf(len(n.streamed))
	lane := oneOf(c, stream.Lane{Destination: "plain"}, stream.Lane{Destination: "small"}, stream.Lane{Destination: "prices", Mapped: "prices"},
		stream.Lane{Destination: "prices"}, stream.Lane{Destination: "far"}, stream.Lane{Destination: "once"}, stream.Lane{Destination: "missing"},
		stream.Lane{Bus: "QM1", Destination: "Q"}, stream.Lane{Bus: "Away", Destination: "back"}, stream.Lane{Destination: decisionsLane},
		stream.Lane{Destination: "_PMplain"}, stream.Lane{Destination: topology.ExceptionDestination("ME1")},
		stream.Lane{Destination: string(n.junk[:min(len(n.junk), stream.MaxNameSize)])}, stream.Lane{Destination: "plain"})
	m, chunks := message.Message{Data: n.rig.encode(newMessage(id, oneOf(c, 10, large, 10, 10, 10)))}, c.next()%16
	if lane.Bus == "" {
		lane.Bus = "Home"
	}
	lane.Level = oneOf(c, message.AssuredPersistent, message.ExpressNonpersistent, message.AssuredPersistent)
	lane.Priority, lane.Hops = oneOf[uint8](c, 4, 9), oneOf[uint8](c, 0, 0, message.MaxHops-1)
	if lane.Destination == "prices" {
		m.Target, m.Origin = "fx", message.Origin{Run: 1, N: number(c), Mapped: lane.Mapped != ""}
	}
	if c.next()%4 == 1 {
		id = "" // it is no longer sure to stay
		switch c.next() % 8 {
		case 0:
			m.Data = append([]byte{0}, n.junk...)
		case 1:
			m.Target = string(n.junk)
		case 2:
			m.Route, m.Served, m.Sender = n.junk, string(n.junk), string(n.junk)
		case 3:
			m.NotBefore = time.Now().UnixMilli() + oneOf[int64](c, 50, 1<<58)
		case 4:
			m.Expires = time.Now().UnixMilli() + oneOf[int64](c, 50, 1<<58)
		case 5:
			m.Origin = message.Origin{Run: number(c), N: number(c), Mapped: true}
		case 6:
			m.Moved, m.RFH2, m.Group = true, true, 1
		case 7:
			lane.Level = message.BestEffort
		}
	}
	items := n.stream(id, lane, m).items
	switch chunks {
	case chunksTooFew:
		items = items[:max(len(items)-1, 1)]
	case 2:
		items = append(slices.Clone(items), stream.Item{Kind: stream.ChunkItem, Lane: lane, Chunk: n.junk})
	}
	ch.sendItems(items...)
}

// again sends an earlier message as a sender does after a hold or a break.
func (n *neighbour) again(c *choices) {
	if m := recent(c, n.streamed, func(*streamed) bool { return true }); m != nil {
		restart := stream.Item{Kind: stream.RestartItem, Lane: m.items[0].Lane, Label: m.items[0].Label}
		n.channel("stream", false).sendItems(append([]stream.Item{restart}, m.items...)...)
	}
}

func (n *neighbour) raiseFloor(c *choices) {
	floor := oneOf(c, uint64(len(n.streamed))/2, uint64(len(n.streamed)), 0)
	n.floor = max(n.floor, floor)
	n.channel("stream", false).sendItems(stream.Item{Kind: stream.FloorItem, Label: stream.Label{Run: neighbourRun, N: floor}})
}

func (n *neighbour) ask(note remote.Note) {
	n.requests++
	note.Request = n.requests
	n.channel("requests", false).sendNote(note)
}

func (n *neighbour) openConsumer(c *choices) {
	spec := remote.Spec{Address: oneOf(c, "kept", "plain", "prices/fx", "small", "far", "prices//.", "Q@QM1", string(n.junk)), Browse: c.rarely(),
		Selector: oneOf(c, "", "", "JMSPriority > 4", "JMSMessageID = 'kept1'", "("), Shared: c.flag(), Resume: c.rarely(),
		Subscription: oneOf(c, remote.SubscriptionName{}, remote.SubscriptionName{Name: "s", Durable: true}, remote.SubscriptionName{Name: "s"})}
	n.consumers++
	n.ask(remote.Note{Kind: remote.Open, Consumer: n.consumers, Detail: remote.Detail(spec)})
}

func (n *neighbour) credit(c *choices) {
	n.ask(remote.Note{Kind: remote.Credit, Consumer: n.consumers - uint64(c.next()%3), Count: oneOf[uint64](c, 10, 1, 0, math.MaxUint64), Flag: c.flag(), Delivery: number(c)})
}

// about starts a note about a delivery.
func (n *neighbour) about(kind remote.Kind, c *choices) remote.Note {
	note := remote.Note{Kind: kind, Flag: c.flag()}
	if back := c.next(); len(n.delivered) > 0 {
		d := &n.delivered[len(n.delivered)-1-back%len(n.delivered)]
		note.Consumer, note.Delivery = d.Consumer, d.Delivery
	}
	return note
}

func (n *neighbour) settle(c *choices) {
	note := n.about(remote.Settle, c)
	note.Count = number(c)
	n.mayHaveTaken = n.mayHaveTaken || point.Verdict(note.Count) == point.Consumed
	n.ask(note)
}

func (n *neighbour) claim(c *choices) {
	note := n.about(remote.Claim, c)
	n.claimed = append(n.claimed, note.Delivery)
	n.ask(note)
}

func (n *neighbour) pin(c *choices) {
	if !c.rarely() {
		n.pins++
	}
	n.ask(remote.Note{Kind: remote.Pin, Detail: remote.Detail(remote.PinRequest{
		Transaction: remote.Transaction{Run: neighbourRun, N: n.pins}, Identity: neighbourIdentity, Deliveries: n.claimed})})
	n.claimed = nil
}

func (n *neighbour) decide(c *choices) {
	ch, commit := n.channel("stream", false), !c.flag()
	n.mayHaveTaken = n.mayHaveTaken || commit
	decision := codec.AppendUint(nil, codec.Bit(commit), neighbourRun, n.pins-uint64(c.next()%2), neighbourIdentity+uint64(c.next()%2))
	ch.sendItems(n.stream("", stream.Lane{Bus: "Home", Destination: decisionsLane, Level: message.AssuredPersistent}, message.Message{Data: decision}).items...)
}

func (n *neighbour) interest(c *choices) {
	i := remote.Interest{ID: number(c), Space: oneOf(c, "prices", "prices", "kept", "missing"), Topic: oneOf(c, "fx", "//.", "*", "a..b"),
		Name: oneOf(c, remote.SubscriptionName{}, remote.SubscriptionName{Name: "s", Durable: true})}
	if n.foreign() != c.rarely() {
		i.Via, i.Into = []string{n.bus}, "prices"
	}
	if c.flag() {
		i.Ancestors = []uint64{number(c)}
	}
	n.ask(remote.Note{Kind: remote.Interested, Detail: remote.Detail(i)})
}

// anyNote is of any kind, whichever end may say it.
func (n *neighbour) anyNote(c *choices) remote.Note {
	note := remote.Note{Kind: remote.Kind(c.next()) % (remote.Lingering + 1), Flag: c.flag(), Consumer: number(c), Delivery: number(c), Count: number(c),
		Detail: oneOf(c, n.junk, []byte("{}"), nil)}
	note.Message = &message.Message{Data: n.rig.encode(newMessage("provided", 10)), Level: message.AssuredPersistent}
	return note
}

func (n *neighbour) note(c *choices) {
	note := n.anyNote(c)
	n.mayHaveTaken = n.mayHaveTaken || note.Kind == remote.Settle
	n.ask(note)
}

func (n *neighbour) call(*choices) {
	n.channel("stream", true)
	n.open("call", nil).send([]byte(`{"call": "status", "in": {}}`))
}

// application has the engine send to the neighbour, or ask it for messages.
func (n *neighbour) application(c *choices) {
	n.channel("stream", true)
	kind, size := c.next()%4, oneOf(c, 10, large, 10)
	n.rig.doors.Go(func() {
		ctx, cancel := context.WithTimeout(n.rig.ctx, 20*moment)
		defer cancel()
		// What becomes of it is the neighbour's to decide, so its errors mean nothing.
		socket := n.socket()
		defer context.AfterFunc(n.rig.ctx, func() { _ = socket.Close() })()
		conn, err := stock.NewConn(ctx, socket, nil)
		if err != nil {
			return
		}
		defer func() { _ = conn.Close() }()
		session, err := conn.NewSession(ctx, nil)
		if address := []string{"far", "prices/fx", "far", "back@Away"}[kind]; err == nil && kind != 2 {
			if sender, err := session.NewSender(ctx, address, nil); err == nil {
				_ = sender.Send(ctx, newMessage("out", size), nil)
			}
		} else if err == nil {
			if receiver, err := session.NewReceiver(ctx, address, &stock.ReceiverOptions{Credit: 2}); err == nil {
				for m, err := receiver.Receive(ctx, nil); err == nil; m, err = receiver.Receive(ctx, nil) {
					_ = receiver.AcceptMessage(ctx, m)
				}
			}
		}
	})
}

// confirm answers the engine's own stream.
func (n *neighbour) confirm(c *choices) {
	ch := n.channel("stream", true)
	reply := stream.Reply{Mark: uint64(len(n.arrived)), Positions: oneOf(c, n.arrived, nil)}
	if ch.confirmed == c.rarely() {
		ch.confirmed, reply.Identity = true, neighbourIdentity+uint64(c.next()%2)
	}
	if len(n.arrived) > 0 {
		last := n.arrived[len(n.arrived)-1]
		switch c.next() % 6 {
		case 1:
			reply.Holds = []stream.Hold{{Lane: last.Lane, Obstacle: stream.Obstacle{Reason: oneOf(c, "full", "")}}}
		case 2:
			reply.Floors = []stream.Label{{Run: last.Label.Run, N: number(c)}}
		case 3:
			reply.Mark, reply.Positions = number(c), []stream.Position{{Lane: last.Lane, Label: stream.Label{Run: last.Label.Run, N: number(c)}}}
		}
	}
	ch.send(reply.Append(nil))
}

// provide answers the engine's own requests.
func (n *neighbour) provide(c *choices) {
	ch, kind := n.channel("requests", true), c.next()%5
	var last remote.Note
	for _, asked := range n.asked {
		if asked.Consumer != 0 {
			last = asked
		}
		if kind == 0 && asked.Request != 0 {
			ch.sendNote(remote.Note{Kind: remote.Answer, Request: asked.Request,
				Detail: remote.Detail(oneOf(c, remote.Reply{}, remote.Reply{}, remote.Reply{Error: "no", ErrorKind: int(number(c))}))})
		}
	}
	switch kind {
	case 1, 2:
		items := pieces(stream.Item{Message: message.Message{Data: n.rig.encode(newMessage("provided", oneOf(c, 10, large))), Level: message.AssuredPersistent}})
		ch.sendNote(remote.Note{Kind: remote.Deliver, Consumer: last.Consumer, Delivery: number(c), Message: &items[0].Message})
		for i := 1; i < len(items) && !c.rarely(); i++ {
			ch.sendNote(remote.Note{Kind: remote.Chunk, Consumer: last.Consumer, Detail: items[i].Chunk})
		}
	case 3:
		ch.sendNote(remote.Note{Kind: remote.Drained, Consumer: last.Consumer, Delivery: last.Delivery})
	case 4:
		note := n.anyNote(c)
		n.askedAboutPins = n.askedAboutPins || note.Kind == remote.Lingering && !n.foreign()
		ch.sendNote(note)
	}
}

func (n *neighbour) sendJunk(c *choices) {
	n.unsure, n.mayHaveTaken, n.askedAboutPins = true, true, !n.foreign()
	n.channel(oneOf(c, "stream", "requests"), c.flag()).send(n.junk)
}
