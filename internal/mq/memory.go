package mq

import (
	"math"

	"busway/internal/codec"
	"busway/internal/mq/wire"
	"busway/internal/store"
	"busway/internal/stream"
)

// progress is how far a channel has got. Both ends store it, and compare it when they start.
type progress struct {
	luwid    wire.LUWID // of the last batch
	sequence uint32     // of that batch's last message; after a reset, one less than the next
}

func (p progress) append(b []byte) []byte {
	return codec.AppendUint(codec.AppendBytes(b, p.luwid[:]), uint64(p.sequence))
}

func readProgress(r *codec.Reader) (p progress) {
	if copy(p.luwid[:], r.Bytes()) != len(p.luwid) {
		r.Fail()
	}
	p.sequence = uint32(r.AtMost(math.MaxUint32))
	return p
}

// A batch is messages of the transmitter queue that are confirmed together.
type batch struct {
	progress
	messages  int
	positions []stream.Position // of its last message in each lane, where nothing before them is left but its own
}

// senderMemory is what a sender channel stores. There is one for each link, whatever its channel is called, so that
// renaming that cannot hide a batch in doubt.
type senderMemory struct {
	channel   string
	committed progress
	// doubt is the pinned batch, if it has messages. It is durable before the batch's confirmation is asked for.
	doubt batch
	// delivered is of batches that were found to be committed after a break, until their messages are removed.
	delivered []stream.Position
	reset     bool // the receiver has yet to hear of committed.sequence
}

const senderRecord = "sender"

func (m *senderMemory) encode() []byte {
	b := m.doubt.append(m.committed.append(codec.AppendBytes(nil, m.channel)))
	b = codec.AppendUint(b, uint64(m.doubt.messages), codec.Bit(m.reset))
	return stream.AppendPositions(stream.AppendPositions(b, m.doubt.positions), m.delivered)
}

func decodeSenderMemory(record []byte) (m senderMemory, err error) {
	if record == nil {
		return m, nil
	}
	r := codec.NewReader(record)
	m.channel, m.committed, m.doubt.progress = r.Text(), readProgress(&r), readProgress(&r)
	m.doubt.messages, m.reset = int(r.AtMost(math.MaxUint16)), r.AtMost(1) == 1
	m.doubt.positions, m.delivered = stream.ReadPositions(&r), stream.ReadPositions(&r)
	return m, store.Damaged([]byte(senderRecord), r.Err())
}

func receiverRecord(channel string) string { return "receiver " + channel }

func decodeReceiverMemory(record []byte) (progress, error) {
	r := codec.NewReader(record)
	if record == nil {
		return progress{}, nil
	}
	p := readProgress(&r)
	return p, store.Damaged([]byte(receiverRole), r.Err())
}
