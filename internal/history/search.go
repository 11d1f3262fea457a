package history

import (
	"context"
	"slices"

	"busway/internal/codec"
	"busway/internal/message"
	"busway/internal/store"
)

// pageBytes is how much of the log is read at once.
const pageBytes = 256 << 10

// A Record is an event with its time and its message. The trace is valid only while it is visited.
type Record struct {
	Event
	Time  int64
	trace []byte
}

// ID returns the message's bare ID, which may be empty.
func (r *Record) ID() []byte {
	fields := codec.NewReader(r.trace)
	return fields.Bytes()
}

// Message returns a message that has what was kept of the recorded one, for a selector to look at.
func (r *Record) Message() message.Message {
	fields := codec.NewReader(r.trace)
	id, correlation := fields.Bytes(), fields.Bytes()
	var properties []message.Property
	for fields.More() {
		properties = append(properties, message.Property{Name: fields.Text(), Value: fields.Bytes()})
	}
	return message.Skeleton(id, correlation, properties)
}

// Read visits the records of one page of a store's history, oldest first, from a place that an earlier call gave, or
// from nil. It returns nil at the end. It needs no lock.
func Read(ctx context.Context, from store.Store, place []byte, visit func(*Record)) (next []byte, err error) {
	first, end := store.History.Bounds()
	blocks, err := from.Scan(ctx, append(first, place...), end, pageBytes)
	if err != nil || len(blocks) == 0 {
		return nil, err
	}
	for _, block := range blocks {
		if err := readBlock(block.Value, visit); err != nil {
			return nil, store.Damaged(block.Key, err)
		}
	}
	return slices.Concat(blocks[len(blocks)-1].Key[1:], []byte{0}), nil
}

func readBlock(block []byte, visit func(*Record)) error {
	var record Record
	r := codec.NewReader(block)
	for r.More() {
		if tag := r.AtMost(firstTraceTag + uint64(len(record.trace))); tag == eventTag {
			record.Time, record.Event = r.Int(), Event{Fate(r.AtMost(uint64(Deleted))), r.Text(), r.Text()}
		} else if record.trace = append(record.trace[:tag-firstTraceTag], r.Bytes()...); r.Err() == nil {
			visit(&record)
		}
	}
	return r.Err()
}
