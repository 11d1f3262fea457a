package stream_test

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	"busway/internal/codec"
	"busway/internal/message"
	"busway/internal/stream"
)

func sampleItems() []stream.Item {
	m := message.Message{Data: []byte("data"), Level: message.AssuredPersistent, Target: "t", Arrived: 900, Expires: 1500, Tail: message.Tail{ID: 7, Size: 3}}
	return []stream.Item{
		{Kind: stream.FloorItem, Label: stream.Label{Run: 1, N: 2}},
		{Kind: stream.RestartItem, Lane: lane("a"), Label: stream.Label{Run: 1}},
		{Kind: stream.MessageItem, Lane: lane("a"), Label: stream.Label{Run: 1, N: 3}, Message: m},
		{Kind: stream.ChunkItem, Lane: lane("a"), Chunk: []byte("abc")},
		{Kind: stream.MessageItem, Lane: lane("b"), Label: stream.Label{Run: 2, N: 1 << 40}, Message: m},
	}
}

func TestAMessageCrossesWithItsHopCountedAndItsTimeLeft(t *testing.T) {
	want := sampleItems()
	transfer := (&stream.Encoder{Packer: message.Packer{Engine: "A@X"}}).Append(nil, want, 1000)
	got, err := stream.DecodeItems(nil, transfer, 70_000)
	if err != nil {
		t.Fatal(err)
	}
	clear(transfer)
	for i := range want {
		if m := &want[i].Message; m.Data != nil {
			m.Route = codec.AppendUint(codec.AppendBytes(m.Route, "A@X"), uint64(m.Arrived))
			m.Hops, m.Arrived, m.Expires, m.Tail.ID = 1, 70_000, 70_500, 0
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

// FuzzAReceiverCanRestartAfterAnyTransfer also checks that whatever it places could be stored and read back.
func FuzzAReceiverCanRestartAfterAnyTransfer(f *testing.F) {
	for items := sampleItems(); len(items) > 0; items = items[1:] {
		f.Add((&stream.Encoder{Packer: message.Packer{Engine: "A@X"}}).Append(nil, items, 1000))
	}
	f.Fuzz(func(t *testing.T, transfer []byte) {
		items, err := stream.DecodeItems(nil, transfer, 1000)
		if err != nil {
			return
		}
		for _, item := range items {
			var stored message.Message
			if m := item.Message; item.Kind == stream.MessageItem {
				if err := stored.UnmarshalRecord(append(m.AppendEnvelope(nil), m.Data...)); err != nil || !bytes.Equal(stored.Data, m.Data) {
					t.Fatalf("%+v cannot be read back: %v", m, err)
				}
			}
		}
		p := newPair(t)
		_ = p.inlet.Handle(items) // it may refuse them
		p.inlet.Close()
		p.to.sync()
		p.restartReceiver()
		if got := p.receiver.Received()[""]; got != uint64(len(p.placed)) {
			t.Fatalf("the mark is %d after %d arrivals", got, len(p.placed))
		}
	})
}

func FuzzASenderCanRestartAfterAnyReplies(f *testing.F) {
	label := stream.Label{Run: 1, N: 2}
	reply := stream.Reply{Mark: 3, Floors: []stream.Label{label}, Positions: []stream.Position{{Lane: lane("a"), Label: label}},
		Holds: []stream.Hold{{Lane: lane("a"), Obstacle: stream.Obstacle{Cause: "target-full", Reason: "full"}}, {Lane: lane("a")}, {Lane: lane("c")}}}
	later := reply.Append(nil)
	reply.Identity = 9
	f.Add(later, false)
	f.Add(slices.Concat(reply.Append(nil), later), true)
	f.Fuzz(func(t *testing.T, encoded []byte, first bool) {
		replies, err := stream.DecodeReplies(encoded)
		if err != nil {
			return
		}
		p := newPair(t)
		if p.sendUnconfirmed("a1", "a2", "b1"); first {
			p.outlet = p.sender.Connect(func() {})
		}
		for _, reply := range replies {
			if again, err := stream.DecodeReplies(reply.Append(nil)); err != nil || !reflect.DeepEqual(again, []stream.Reply{reply}) {
				t.Fatalf("%+v comes back as %+v, %v", reply, again, err)
			}
			if p.outlet.Handle(&reply) != nil {
				break
			}
			p.from.sync()
			p.transmit()
		}
		p.from.sync()
		before := p.backlog.Waiting.Depth + p.backlog.InDoubt.Depth
		if p.restartSender(); p.backlog.Waiting.Depth+p.backlog.InDoubt.Depth != before {
			t.Fatalf("%d messages became %+v", before, p.backlog)
		}
	})
}
