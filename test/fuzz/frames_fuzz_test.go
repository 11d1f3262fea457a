package fuzz

import (
	"bytes"
	"slices"
	"strconv"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
)

// A connection is an application's, spoken frame by frame, so that nothing keeps it to the protocol.
type connection struct {
	*tap
	app       *application
	out       []byte
	greeted   bool // the engine's protocol header has come
	ended     bool
	frameSize uint32

	sessions     []*session
	byChannel    map[uint16]*session // by the engine's
	links        []*link
	transactions []*transaction
}

type session struct {
	conn         *connection
	channel      uint16
	window       uint32
	begun, ended bool

	framesIn, nextID uint32
	outcomes         map[uint32]func(wire.State) // hear what becomes of what was sent
	last             *sent
	byHandle         map[uint32]*link // by the engine's
	deliveries       []*delivery
}

type linkKind int

const (
	producer linkKind = iota
	consumer
	coordinator
)

type link struct {
	session                 *session
	kind                    linkKind
	name, address           string
	handle                  uint32
	browses, acceptsSilence bool
	attached                bool // the engine has answered
	detached, refused       bool // by the application, and by the engine

	unfinished *sent
	rest       []byte
	count      uint32 // of deliveries, as the engine has it
	arriving   *delivery
}

func idField(id string) []byte { return wire.AppendString(nil, id) }

func (a *application) connect(n *node, open wire.Open) *connection {
	c := &connection{tap: newTap(n.socket()), app: a, frameSize: open.MaxFrameSize, byChannel: map[uint16]*session{}}
	c.out = wire.AppendFrame([]byte(wire.HeaderAMQP), wire.FrameAMQP, 0, &open)
	return c
}

func (c *connection) write(channel uint16, p wire.Performative, payload ...byte) {
	b, mark := wire.BeginFrame(c.out, wire.FrameAMQP, channel)
	c.out = wire.EndFrame(append(p.Append(b), payload...), mark)
}

func (c *connection) flush() {
	c.send(c.out)
	c.out = nil
}

func (c *connection) hangUp() {
	c.flush()
	_ = c.Close()
	c.ended = true
}

func (s *session) write(p wire.Performative, payload ...byte) { s.conn.write(s.channel, p, payload...) }

// lowestFree returns the first number that is not in use, so that channels and handles are used again.
func lowestFree[T any](all []*T, uses func(*T, int) bool) (n int) {
	for slices.ContainsFunc(all, func(t *T) bool { return uses(t, n) }) {
		n++
	}
	return n
}

func (c *connection) begin(window, firstID uint32) *session {
	channel := lowestFree(c.sessions, func(s *session, n int) bool { return !s.ended && int(s.channel) == n })
	s := &session{conn: c, channel: uint16(channel), window: window, nextID: firstID, outcomes: map[uint32]func(wire.State){}, byHandle: map[uint32]*link{}}
	c.sessions = append(c.sessions, s)
	s.write(&wire.Begin{IncomingWindow: window, OutgoingWindow: wideWindow, HandleMax: 1 << 10})
	return s
}

// attach gives the link a name of its own, in which a bar follows the subscription's.
func (s *session) attach(l *link, a wire.Attach) *link {
	c := s.conn
	l.session, l.name = s, a.Name+"|"+strconv.Itoa(len(c.links))
	l.handle = uint32(lowestFree(c.links, func(o *link, n int) bool { return o.session == s && !o.detached && int(o.handle) == n }))
	a.Name, a.Handle, c.links = l.name, l.handle, append(c.links, l)
	s.write(&a)
	return l
}

// transfer starts a delivery, which abandons any that is unfinished on the link.
func (l *link) transfer(t wire.Transfer, payload []byte, outcome func(wire.State)) {
	s := l.session
	t.Handle, t.DeliveryID, t.DeliveryTag = l.handle, wire.Some(s.nextID), []byte{byte(s.nextID)}
	s.outcomes[s.nextID], l.unfinished, s.last = outcome, nil, nil
	s.nextID++
	s.write(&t, payload...)
}

func (c *connection) read() {
	ended := c.take(func(b []byte) int {
		if !c.greeted {
			c.greeted = bytes.HasPrefix(b, []byte(wire.HeaderAMQP))
			return min(len(b), len(wire.HeaderAMQP))
		}
		f, size, err := wire.ParseFrame(b, min(c.frameSize, amqp.MaxFrameSize))
		if err != nil {
			c.app.t.Fatalf("the engine sent a bad frame: %v", err)
		} else if size > len(b) {
			return 0
		}
		r := wire.NewReader(f.Body)
		if c.hear(f.Channel, &r); r.Err() != nil {
			c.app.t.Fatalf("the engine sent the malformed frame %x: %v", f.Body, r.Err())
		}
		return size
	})
	if ended {
		c.ended = true
	}
}

func decoded[T any, P interface {
	*T
	wire.Performative
}](r *wire.Reader) *T {
	p := new(T)
	P(p).Decode(r)
	return p
}

func (c *connection) hear(channel uint16, r *wire.Reader) {
	switch descriptor, s := r.Descriptor(), c.byChannel[channel]; {
	case descriptor == wire.DescOpen:
	case descriptor == wire.DescClose:
		c.app.t.Log("  closed:", decoded[wire.Close](r).Error)
		c.ended = true
	case descriptor == wire.DescBegin && s == nil:
		ours := uint16(decoded[wire.Begin](r).RemoteChannel.Value)
		s = c.sessions[slices.IndexFunc(c.sessions, func(s *session) bool { return !s.begun && s.channel == ours })]
		s.begun, c.byChannel[channel] = true, s
	case descriptor == wire.DescBegin || s == nil:
		c.app.t.Fatalf("the engine sent %#x out of turn on channel %d", descriptor, channel)
	case descriptor == wire.DescEnd:
		delete(c.byChannel, channel)
	default:
		s.hear(descriptor, r)
	}
}

func (s *session) linkAt(handle uint32) *link {
	if s.byHandle[handle] == nil {
		s.conn.app.t.Fatalf("the engine used the handle %d, which it has not attached", handle)
	}
	return s.byHandle[handle]
}

func (s *session) hear(descriptor uint64, r *wire.Reader) {
	a := s.conn.app
	switch descriptor {
	case wire.DescAttach:
		p := decoded[wire.Attach](r)
		i := slices.IndexFunc(s.conn.links, func(l *link) bool { return l.name == p.Name })
		if i < 0 || s.conn.links[i].attached || s.byHandle[p.Handle] != nil {
			a.t.Fatalf("the engine sent an attach that answers nothing, or on a handle in use: %+v", p)
		}
		s.byHandle[p.Handle], s.conn.links[i].attached = s.conn.links[i], true
		if p.Source != nil && p.Source.Dynamic {
			a.temporary = p.Source.Address
		} else if p.Target != nil && p.Target.Dynamic {
			a.temporary = p.Target.Address
		}
	case wire.DescDetach:
		p := decoded[wire.Detach](r)
		a.t.Log("  detached:", s.linkAt(p.Handle).name, p.Error)
		s.linkAt(p.Handle).refused = true
		delete(s.byHandle, p.Handle)
	case wire.DescFlow:
		if p := decoded[wire.Flow](r); p.Handle.Set {
			s.linkAt(p.Handle.Value).count = p.DeliveryCount.Value
		}
	case wire.DescTransfer:
		p := decoded[wire.Transfer](r)
		l := s.linkAt(p.Handle)
		if s.framesIn++; l.arriving == nil {
			l.arriving = &delivery{link: l, id: p.DeliveryID.Value}
			l.count, s.deliveries, a.deliveries = l.count+1, append(s.deliveries, l.arriving), append(a.deliveries, l.arriving)
		}
		if l.arriving.data = append(l.arriving.data, r.Rest()...); !p.More {
			l.arriving = nil
		}
	case wire.DescDisposition:
		s.hearOutcomes(decoded[wire.Disposition](r))
	}
}

func (s *session) hearOutcomes(p *wire.Disposition) {
	if p.Role == wire.Sender {
		for _, d := range s.deliveries {
			d.knownRemoved = d.knownRemoved || p.First <= d.id && d.id <= p.Last && p.State.Outcome == wire.Accepted
		}
		return
	}
	for id := uint64(p.First); id <= uint64(p.Last); id++ {
		if s.outcomes[uint32(id)] == nil {
			s.conn.app.t.Fatalf("the engine settled the delivery %d, which was never sent", id)
		}
		s.outcomes[uint32(id)](p.State.Clone())
	}
}
