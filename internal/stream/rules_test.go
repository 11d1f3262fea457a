package stream_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"busway/internal/message"
	"busway/internal/store"
	"busway/internal/store/storetest"
	"busway/internal/stream"
)

func TestRule1ALaneSpansRunsAndKeepsItsLabels(t *testing.T) {
	p := newPair(t)
	p.append("a1")
	p.from.sync()
	before := p.expectTransmitted("a1")
	p.restartSender()
	p.append("a2")
	p.connect()
	p.transmit()
	p.from.sync()
	p.connect()
	after := p.expectTransmitted("a1", "a2")
	if after[0].Label != before[0].Label || after[1].Label.Run == before[0].Label.Run {
		t.Errorf("the label was %v, and then they were %v and %v", before[0].Label, after[0].Label, after[1].Label)
	}
}

func TestRule1ARestoredSenderCountsTheSameNumbersUnderANewRun(t *testing.T) {
	p := newPair(t)
	p.append("a1")
	p.from.sync()
	disk, runs := p.from.disk.Clone(), slices.Clone(p.runs)
	p.append("a2", "a3", "a4")
	p.flow()
	p.sender.Tick()
	p.flow()
	p.from.disk, p.runs = disk, runs
	p.restartSender()
	p.append("a5")
	p.connect()
	p.flow()
	p.expect(0, 0, "a1", "a2", "a3", "a4", "a5")
}

func TestRule2NothingIsTransmittedBeforeItIsSynced(t *testing.T) {
	p := newPair(t)
	p.append("a1")
	p.expectTransmitted()
	p.from.sync()
	p.expectTransmitted("a1")
}

func TestRule3ANewConnectionFencesTheOld(t *testing.T) {
	p := newPair(t)
	p.append("a1")
	p.from.sync()
	delayed, inlet, outlet := p.transmit(), p.inlet, p.outlet
	p.connect()
	_, repliesErr := inlet.Replies()
	_, nextErr := outlet.Next(nil, p.now)
	for _, err := range []error{inlet.Handle(delayed), outlet.Handle(&stream.Reply{}), repliesErr, nextErr} {
		if !errors.Is(err, stream.ErrFenced) {
			t.Errorf("the old connection gives %v", err)
		}
	}
	inlet.Close()
	outlet.Close()
	p.flow()
	p.expect(0, 0, "a1")
}

func TestRule3TheSenderDeletesWhatIsCoveredWithoutSendingIt(t *testing.T) {
	p := newPair(t)
	p.sendUnconfirmed("a1", "b1")
	p.restartReceiver()
	p.append("a2")
	p.connect()
	p.expectTransmitted("a2")
	p.expect(1, 0, "a1", "b1")
}

func TestRule3WhatTheSenderHasLearntIsSyncedBeforeItTransmits(t *testing.T) {
	p := newPair(t)
	p.append("a1")
	p.from.sync()
	p.greet()
	p.expectTransmitted()
	p.from.sync()
	p.expectTransmitted("a1")
}

func TestRule3LostHistoryPutsOnlyWhatWasSentInDoubt(t *testing.T) {
	for name, identity := range map[string]uint64{"restored": 1, "wiped": 2} {
		for _, crash := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", crash ", crash), func(t *testing.T) {
				p := newPair(t)
				p.append("a1")
				p.flow()
				p.sendUnconfirmed("a2")
				p.outlet.Close()
				p.append("a3", "b1")
				p.to.disk, p.identity, p.placed = new(storetest.Memory), identity, nil
				p.restartReceiver()
				if p.connect(); crash {
					p.restartSender()
					p.connect()
				}
				p.flow()
				slices.Sort(p.placed)
				p.expect(0, 1, "a3", "b1")
				if len(p.lost) != 1 {
					t.Errorf("the events are %q", p.lost)
				}
			})
		}
	}
}

func TestRule3WhatTheReceiverSaysItLacksIsNoLongerCountedAsSent(t *testing.T) {
	p := newPair(t)
	p.full["a"] = true
	p.append("a1")
	p.flow()
	p.to.disk, p.identity = new(storetest.Memory), 2
	p.restartReceiver()
	p.restartSender()
	clear(p.full)
	p.connect()
	p.flow()
	p.expect(0, 0, "a1")
}

func TestRule4AnArrivalIsConfirmedOnlyOnceItIsSynced(t *testing.T) {
	p := newPair(t)
	p.append("a1")
	p.from.sync()
	p.deliver(p.transmit())
	p.answer()
	p.expect(1, 0, "a1")

	p.restartReceiver()
	p.placed = nil
	p.connect()
	p.flow()
	p.expect(0, 0, "a1")
	if len(p.lost) > 0 {
		t.Errorf("a crash was taken for lost history: %q", p.lost)
	}
}

func TestRule4ACoveredMessageIsConfirmedAndDropped(t *testing.T) {
	p := newPair(t)
	p.append("a1", "a2")
	p.from.sync()
	items := p.transmit()
	p.deliver(items)
	p.deliver(items)
	p.flow()
	p.expect(0, 0, "a1", "a2")
	if got := p.receiver.Received()[""]; got != 2 {
		t.Errorf("the mark is %d", got)
	}
}

func TestRule5AFloorReplacesThePositionsBelowIt(t *testing.T) {
	p := newPair(t)
	p.append("a1", "b1", "c1")
	p.from.sync()
	items := p.transmit()
	p.deliver(items)
	p.flow()
	p.sender.Tick()
	p.flow()
	if keys := p.to.disk.Count(store.Receivers); keys != 2 {
		t.Errorf("the receiver stores %d keys, not a mark and a floor", keys)
	}
	p.restartReceiver()
	p.connect()
	p.deliver(items)
	p.expect(0, 0, "a1", "b1", "c1")
}

func TestRule5AFloorIsAnnouncedOnlyFromSyncedState(t *testing.T) {
	p := newPair(t)
	p.sendUnconfirmed("a1")
	p.answer()
	p.sender.Tick()
	if items := p.transmit(); len(items) > 0 {
		t.Fatalf("%v came before the sync", items)
	}
	p.from.sync()
	if items := p.transmit(); len(items) != 1 || items[0].Kind != stream.FloorItem {
		t.Fatalf("%v is not a floor", items)
	}
}

func TestRule5AHeldLaneKeepsTheFloorDownAndHoldsUpNoOther(t *testing.T) {
	p := newPair(t)
	p.full["a"] = true
	p.append("a1", "b1", "a2", "b2")
	p.flow()
	p.sender.Tick()
	p.flow()
	p.expect(2, 0, "b1", "b2")
	p.makeRoom()
	p.flow()
	p.expect(0, 0, "b1", "b2", "a1", "a2")
}

func TestRule6ARemovalIsSyncedBeforeAnythingIsSentPastIt(t *testing.T) {
	p := newPair(t)
	p.appendExpiring("a1", 5)
	p.append("a2")
	p.from.sync()
	p.now = 5
	p.expectTransmitted()
	p.from.sync()
	p.expectTransmitted("a2")
}

func TestWhatWasSentBehindAHoldDoesNotOvertakeWhenItLifts(t *testing.T) {
	p := newPair(t)
	p.full["a"] = true
	p.sendUnconfirmed("a1")
	p.append("a2")
	p.from.sync()
	late := p.transmit()
	p.makeRoom()
	p.to.sync()
	p.deliver(late)
	p.flow()
	p.expect(0, 0, "a1", "a2")
}

func TestAReceiverRefusesChunksThatDoNotFit(t *testing.T) {
	small := stream.Item{Kind: stream.MessageItem, Lane: lane("a"), Label: stream.Label{Run: 1, N: 1}, Message: message.Message{Data: []byte("a")}}
	large := small
	large.Message.Tail.Size = 3
	chunk := func(text string) stream.Item {
		return stream.Item{Kind: stream.ChunkItem, Lane: lane("a"), Chunk: []byte(text)}
	}
	for name, items := range map[string][]stream.Item{
		"unannounced": {chunk("abc")}, "missing": {large, small}, "short": {large, chunk("ab")}, "long": {large, chunk("abcd")},
	} {
		p := newPair(t)
		if err := p.inlet.Handle(items); err == nil || len(p.placed) > 0 {
			t.Errorf("%s: the error is %v, and %v is placed", name, err, p.placed)
		}
	}
}

func TestASenderKeepsWhatItHasNotSentWhateverIsConfirmed(t *testing.T) {
	p := newPair(t)
	p.append("a1")
	p.from.sync()
	p.from.must(p.outlet.Handle(&stream.Reply{Positions: []stream.Position{{Lane: lane("a"), Label: stream.Label{Run: 1, N: 1000}}}}))
	p.flow()
	p.expect(0, 0, "a1")
}
