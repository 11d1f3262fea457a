package remote_test

import (
	"reflect"
	"testing"

	"busway/internal/message"
	"busway/internal/remote"
)

const now = 1000

func sampleNotes() []remote.Note {
	m := &message.Message{Data: []byte("data"), Level: message.AssuredPersistent, Priority: 4, Arrived: now, Expires: now + 500,
		Tail: message.Tail{ID: 7, Size: 9}}
	return []remote.Note{
		{Kind: remote.Open, Request: 1, Consumer: 2, Detail: remote.Detail(remote.Spec{Address: "q", Selector: "a = 1"})},
		{Kind: remote.Credit, Flag: true, Consumer: 2, Delivery: 3, Count: 1 << 40},
		{Kind: remote.Deliver, Consumer: 2, Delivery: 4, Count: 1, Message: m},
		{Kind: remote.Lingering, Flag: true, Detail: remote.Detail(remote.Transaction{Run: 1<<64 - 1, N: 5})},
	}
}

func encode(notes []remote.Note) []byte {
	return remote.Append(nil, notes, &message.Packer{Engine: "A@X"}, now)
}

func TestNotesCrossWithTheirMessagesTimeLeftAndDoNotAliasTheTransfer(t *testing.T) {
	want := sampleNotes()
	transfer := encode(want)
	got, err := remote.Decode(nil, transfer, 70_000)
	if err != nil || len(got) != len(want) {
		t.Fatalf("%d notes: %v", len(got), err)
	}
	clear(transfer)
	m := want[2].Message
	m.Route, m.Arrived, m.Expires, m.Tail.ID = got[2].Message.Route, 70_000, 70_500, 0
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestATransferThatEndsInsideANoteIsRefused(t *testing.T) {
	for _, n := range sampleNotes() {
		transfer := encode([]remote.Note{n})
		for size := 1; size < len(transfer); size++ {
			if _, err := remote.Decode(nil, transfer[:size], now); err == nil {
				t.Errorf("%d of the %d bytes of kind %d are accepted", size, len(transfer), n.Kind)
			}
		}
	}
}

func FuzzNotesThatAreDecodedCanBeSentOn(f *testing.F) {
	for notes := sampleNotes(); len(notes) > 0; notes = notes[1:] {
		f.Add(encode(notes))
	}
	f.Fuzz(func(t *testing.T, transfer []byte) {
		notes, err := remote.Decode(nil, transfer, now)
		if err != nil {
			return
		}
		again, err := remote.Decode(nil, encode(notes), now)
		if err != nil || len(again) != len(notes) {
			t.Fatalf("%d notes come back as %d: %v", len(notes), len(again), err)
		}
		for i, n := range notes {
			if m := n.Message; m != nil {
				if m.Tail.ID != 0 || m.Shared != (message.Shared{}) || m.Keys != [2]uint32{} {
					t.Fatalf("another engine's message refers to this one's store: %+v", m)
				}
				m.Route = again[i].Message.Route
			}
			if !reflect.DeepEqual(n, again[i]) {
				t.Fatalf("%+v comes back as %+v", n, again[i])
			}
		}
	})
}
