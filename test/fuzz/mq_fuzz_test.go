package fuzz

import (
	"encoding/binary"
	"encoding/hex"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"busway/internal/mq"
	"busway/internal/mq/wire"
)

// Whatever a queue manager says on a receiver channel, each batch is there whole and once or not at all, and that
// agrees with what it is told: by a confirmation, or by the resync of its next connection.
func FuzzAQueueManagersBatchesArriveWholeOrNotAtAll(f *testing.F) {
	bus, s := parseBus(f, linkedBus), managerActions.step
	for _, script := range [][]byte{
		slices.Concat(s("message"), s("message", 0, 1), s("confirm"), s("message", 1, 0, 1), s("reset", 1), s("message", 0, 0, 1)),
		slices.Concat(s("message"), s("pace", 1), s("confirm"), s("connect", 1), s("message", 0, 1), s("connect"), s("segment", 5, 1)),
		slices.Concat(s("message", 2), s("message", 2, 0, 1), s("message", 2, 0, 1), s("connect"), s("message", 0, 0, 1, 1)),
	} {
		f.Add(script, uint64(0), []byte("body"))
	}
	for more := range uint64(3) {
		f.Add([]byte{}, more+1, []byte("body"))
	}
	f.Fuzz(func(t *testing.T, script []byte, more uint64, junk []byte) {
		withRig(t, bus, func(r *rig) {
			m := &manager{node: r.start("ME1"), junk: junk, pause: moment}
			managerActions.play(r.t, m, script, more, func() { m.listen(m.pause) })
			m.connect(new(choices))
			_ = m.tap.Close()
			time.Sleep(moment)

			m.checkRestarts()
			m.judge()
			m.deleteMessages()
			m.checkServes()
			r.checkIdle()
		})
	})
}

var managerActions = actions[*manager]{
	{"connect", 2, (*manager).connect},
	{"pace", 2, func(m *manager, c *choices) { m.pause = oneOf(c, moment, 0) }},
	{"message", 16, (*manager).message},
	{"confirm", 4, (*manager).confirm},
	{"reset", 1, (*manager).reset},
	{"segment", 2, (*manager).segment},
}

// A manager plays the sender channel of QM1.
type manager struct {
	*node
	junk  []byte
	pause time.Duration

	tap      *tap
	ended    bool
	coding   wire.Coding
	sequence uint32   // of the last message
	batches  []*batch // the last is being sent
	messages int
}

type batch struct {
	luwid     wire.LUWID
	ids       []string
	committed bool
	unsure    bool // a segment of any kind has come inside it, and may have ended it
}

const sequenceWrap = 999_999_999

func (m *manager) judge() {
	counts, err := m.inspect()
	must(m.rig.t, err)
	for _, b := range m.batches {
		for _, id := range b.ids {
			switch count := counts[id]; {
			case count > 1:
				m.rig.t.Errorf("%s is there %d times", id, count)
			case !b.unsure && (count == 1) != b.committed:
				m.rig.t.Errorf("%s of the batch %+v is there %d times", id, b, count)
			}
		}
	}
}

func (m *manager) startBatch() {
	b := new(batch)
	m.batches = append(m.batches, b)
	binary.BigEndian.PutUint64(b.luwid[:], uint64(len(m.batches)))
}

func (m *manager) batch() *batch {
	if m.tap == nil || m.ended {
		m.connect(new(choices))
	}
	return m.batches[len(m.batches)-1]
}

func (m *manager) write(t wire.Type, flags wire.Flags, luwid wire.LUWID, body []byte) {
	m.tap.send((&wire.Segment{Type: t, Flags: flags, LUWID: luwid, Coding: m.coding, Body: body}).Append(nil, nil))
}

// connect may leave the last connection half open.
func (m *manager) connect(c *choices) {
	if m.tap != nil {
		if m.listen(0); c.flag() {
			defer func(old *tap) { _ = old.Close() }(m.tap)
		} else {
			_ = m.tap.Close()
		}
	}
	m.coding = oneOf(c, wire.Coding{CCSID: 819}, wire.Coding{BigEndian: true, CCSID: 500}, wire.Coding{CCSID: wire.CCSIDUTF8})
	m.ended, m.tap = false, newTap(m.rig.pipe(func(socket net.Conn) error {
		return mq.Answer(m.rig.ctx, m.mqConfig(), socket, []*mq.Link{m.links["QM1"]})
	}))
	terms := wire.Terms{Level: oneOf[uint8](c, 7, 11, 200), Capabilities: [2]uint8{wire.CanNumber | wire.CanSplit}, BatchSize: oneOf[uint16](c, 50, 2, 0),
		TransmissionSize: 32 << 10, MessageSize: 1 << 20, SequenceWrap: sequenceWrap, Channel: "QM1.TO.HOME", Manager: "QM1"}
	m.listen(0)
	m.write(wire.Initial, wire.ConfirmRequest|wire.Whole, wire.LUWID{}, terms.Append(nil, m.coding))
	m.write(wire.Resync, wire.Whole, wire.LUWID{}, nil)
	if m.listen(10 * moment); m.ended {
		m.rig.t.Fatal("a good queue manager is turned away")
	}
	m.startBatch()
}

func (m *manager) listen(wait time.Duration) {
	if m.tap == nil {
		return
	}
	time.Sleep(wait)
	synctest.Wait()
	ended := m.tap.take(func(b []byte) int {
		if len(b) < wire.SegmentHeaderSize {
			return 0
		}
		size, err := wire.SegmentSize(b, len(b))
		must(m.rig.t, err)
		s, err := wire.ReadSegment(b[:size])
		must(m.rig.t, err)
		m.hear(&s)
		return size
	})
	m.ended = m.ended || ended
}

func (m *manager) hear(s *wire.Segment) {
	if s.Type == wire.Status && s.Flags.Has(wire.CloseChannel) {
		m.rig.t.Log("  ended:", s.Code())
		m.ended = true
	} else if s.Type == wire.Resync {
		m.sequence, _ = s.Number(0)
	}
	for _, b := range m.batches {
		if b.luwid == s.LUWID && (s.Type == wire.Resync || s.Type == wire.Status && s.Flags.Has(wire.Accepted)) {
			b.committed = true
		}
	}
}

// mqID returns a message ID, and how the bus spells it.
func mqID(serial int) (id [wire.IDSize]byte, text string) {
	binary.BigEndian.PutUint64(id[:], uint64(serial)|0xff<<56)
	return id, "ID:" + hex.EncodeToString(id[:])
}

func (m *manager) message(c *choices) {
	b := m.batch()
	m.messages++
	id, text := mqID(m.messages)
	to := oneOf(c, [2]string{"plain", "Home"}, [2]string{"missing", "Home"}, [2]string{"small", ""}, [2]string{"far", "Home"}, [2]string{"back", "Away"}, [2]string{"", "?"})
	data, md := wire.MQMD.Append(wire.BeginTransmissionHeader(nil, m.coding, to[0], to[1]), m.coding)
	copy(md.Bytes(wire.MDMsgID), id[:])
	md.SetInt(wire.MDPersistence, 1)
	md.SetInt(wire.MDExpiry, wire.ExpiryUnlimited)
	data = append(data, oneOf(c, m.junk, make([]byte, large), m.junk, m.junk, m.junk)...)
	b.ids, m.sequence = append(b.ids, text), m.sequence%sequenceWrap+1

	confirms, fault := c.next()%4 == 1, c.next()%32
	parts := slices.Collect(slices.Chunk(data, oneOf(c, 30_000, 30_000, max(len(data)/3, 100))))
	for i, piece := range parts {
		part, flags := wire.Part{Sequence: m.sequence, Size: uint32(len(piece)), Number: uint32(i), Total: uint32(len(data))}, wire.Flags(0)
		if i == 0 {
			flags |= wire.First
		}
		if i == len(parts)-1 {
			if flags |= wire.Last; confirms {
				flags |= wire.ConfirmRequest
			}
			switch fault {
			case 1:
				part.Sequence++
			case 2:
				part.Number++
			case 3:
				part.Total = 1 << 31
			case 4:
				flags ^= wire.First
			case 5:
				flags ^= wire.Last
			}
		}
		m.write(wire.Message, flags, b.luwid, append(part.Append(nil, m.coding), piece...))
	}
	if confirms {
		m.startBatch()
	}
}

func (m *manager) confirm(c *choices) {
	luwid := m.batch().luwid
	m.write(wire.Status, wire.ConfirmRequest|oneOf(c, 0, 0, 0, wire.CloseChannel), luwid, nil)
	m.startBatch()
}

func (m *manager) reset(c *choices) {
	m.batch()
	next := oneOf[uint32](c, 1, sequenceWrap, 0, sequenceWrap+1)
	m.write(wire.Reset, wire.Whole, wire.LUWID{}, wire.AppendNumbers(nil, m.coding, next))
	m.sequence = next - 1
}

func (m *manager) segment(c *choices) {
	b := m.batch()
	t, flags := wire.Type(c.next()%12), wire.Flags(c.next())
	b.unsure = b.unsure || flags.Has(wire.ConfirmRequest)
	m.write(t, flags, b.luwid, m.junk)
}
