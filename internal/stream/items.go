package stream

import (
	"bytes"

	"busway/internal/codec"
	"busway/internal/message"
)

// TransferBytes is how much a transfer holds before it is closed. Its last item may take it past that.
const TransferBytes = 64 << 10

// An ItemKind says what an Item is. The numbers are transmitted.
type ItemKind uint8

// The kinds of Item.
const (
	laneItem    ItemKind = iota // only on the wire: the lane and run of the items that follow
	MessageItem                 // if it has a tail, that follows in the lane's next chunks
	ChunkItem
	RestartItem // the lane's first item after it was held
	FloorItem
)

// An Item is one thing that a sender tells a receiver. A transfer is a run of them.
type Item struct {
	Kind    ItemKind
	Lane    Lane
	Label   Label
	Message message.Message
	// A sender's ChunkItem says which chunk of Message.Tail to send, and whoever encodes it reads that into Chunk.
	Index int
	Chunk []byte
	// Prepared is for the receiving engine, to hold what it has worked out about a message before taking its lock.
	Prepared any
}

// Position returns the position that confirms the item's message.
func (item *Item) Position() Position { return Position{item.Lane, item.Label} }

// An Encoder writes transfers for one sending engine.
type Encoder struct{ message.Packer }

// Append appends items as one transfer.
func (enc *Encoder) Append(b []byte, items []Item, now int64) []byte {
	var current *Item
	for i := range items {
		item := &items[i]
		if item.Kind == FloorItem {
			b = item.Label.append(append(b, byte(FloorItem)))
			continue
		}
		if current == nil || item.Label.Run != current.Label.Run || item.Lane != current.Lane {
			b = codec.AppendUint(item.Lane.append(append(b, byte(laneItem))), item.Label.Run)
			current = item
		}
		b = append(b, byte(item.Kind))
		switch item.Kind {
		case MessageItem:
			b = enc.Pack(codec.AppendUint(b, item.Label.N), item.Message, now)
		case ChunkItem:
			b = codec.AppendBytes(b, item.Chunk)
		default:
		}
	}
	return b
}

// DecodeItems appends the items of a transfer, which they do not alias. Messages count the hop that they have made.
func DecodeItems(items []Item, transfer []byte, now int64) ([]Item, error) {
	var lane Lane
	var run uint64
	r := codec.NewReader(transfer)
	for r.More() {
		kind := ItemKind(r.AtMost(uint64(FloorItem)))
		if kind == laneItem {
			lane, run = readLane(&r), r.Uint()
			continue
		}
		items = append(items, Item{Kind: kind, Lane: lane, Label: Label{Run: run}})
		switch item := &items[len(items)-1]; {
		case kind == FloorItem:
			item.Label = readLabel(&r)
		case !lane.Level.Valid():
			r.Fail()
		case kind == ChunkItem:
			item.Chunk = bytes.Clone(r.Bytes())
		case kind == MessageItem:
			item.Label.N = r.Uint()
			m := &item.Message
			if err := m.Unpack(&r, now); err != nil {
				return nil, err
			}
			m.Priority, m.Level, m.Hops = lane.Priority, lane.Level, lane.Hops+1
		}
	}
	return items, r.Err()
}
