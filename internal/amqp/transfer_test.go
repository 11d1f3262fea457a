package amqp

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/synctest"

	"busway/internal/amqp/wire"
)

// 2.6.14, and 4.4.1 for the transaction.
func TestFragments(t *testing.T) {
	start := func(id uint32, payload string) *transfer {
		m := message(id, payload)
		m.More = true
		return m
	}
	inTxn := start(0, "a")
	inTxn.State.TxnID = []byte("t")
	stream := frames(
		inTxn, &transfer{wire.Transfer{More: true}, "b"}, &transfer{wire.Transfer{Settled: true}, "c"},
		start(1, "d"), message(1, "e"),
		start(2, "f"), &transfer{wire.Transfer{More: true, Aborted: true}, "ignored"},
		start(3, "abandoned"), message(5, "g"),
	)
	// Every cut of the stream must give the same fragments.
	for size := 1; size <= len(stream); size++ {
		withSession(t, func(t *testing.T, p *peer) {
			p.producer(5)
			for rest := stream; len(rest) > 0; rest = rest[min(size, len(rest)):] {
				p.write(rest[:min(size, len(rest))])
			}
			p.expectLog(t,
				`transfer 0 "a" first more txn=t`, `transfer 0 "b" more txn=t`, `transfer 0 "c" settled txn=t`,
				`transfer 1 "d" first more`, `transfer 1 "e"`,
				`transfer 2 "f" first more`, `transfer 2 "" settled aborted`,
				`transfer 3 "abandoned" first more`, `transfer 3 "" settled aborted`, `transfer 5 "g" first`)
		})
	}
}

// 2.6.7: credit that was lowered may already have been used.
func TestTransferBeyondCreditEndsTheLink(t *testing.T) {
	withSession(t, func(t *testing.T, p *peer) {
		l := p.producer(2)
		p.do(func() { l.SetCredit(0) })
		p.expectFlow(0, 0, false)
		p.send(message(0, "a"), message(1, "b"), message(2, "c"), message(3, "d"))
		if d := next[wire.Detach](p); !d.Closed || d.Error.Condition != wire.CondTransferLimitExceeded {
			t.Errorf("got %+v", d)
		}
		p.send(&wire.Detach{Closed: true})
		p.expect()
		p.expectLog(t, `transfer 0 "a" first`, `transfer 1 "b" first`, "ended in by detach local closed amqp:link:transfer-limit-exceeded")
	})
}

// 2.7.3: max-message-size counts all of a delivery's fragments.
func TestOversizeMessageEndsTheLink(t *testing.T) {
	withSession(t, func(t *testing.T, p *peer) {
		p.do(func() { p.onAttach = func(l *Link) { l.Accept(wire.Attach{MaxMessageSize: 3}, p.recorder) } })
		p.producer(2)
		start := message(1, "de")
		start.More = true
		p.send(message(0, "abc"), start, &transfer{payload: "fg"})
		next[wire.Detach](p)
		p.expect()
		p.expectLog(t, `transfer 0 "abc" first`, `transfer 1 "de" first more`, "ended in by detach local closed amqp:link:message-size-exceeded")
	})
}

// 2.7.6.
func TestSettleGathersRanges(t *testing.T) {
	withSession(t, func(_ *testing.T, p *peer) {
		l := p.producer(1)
		rejected := wire.State{Outcome: wire.Rejected, Error: errFull}
		inTxn := wire.State{Outcome: wire.Accepted, TxnID: []byte("t")}
		p.do(func() {
			for id, state := range []wire.State{accepted, accepted, accepted, rejected, accepted, inTxn, inTxn, accepted} {
				l.Settle(uint32(id), state)
			}
			l.Settle(math.MaxUint32, accepted)
			l.Settle(0, accepted)
			l.Detach(true, nil)
			l.Settle(1, accepted)
		})
		p.expect(settled(0, 2, accepted), settled(3, 3, rejected), settled(4, 4, accepted), settled(5, 6, inTxn), settled(7, 7, accepted),
			settled(math.MaxUint32, math.MaxUint32, accepted), settled(0, 0, accepted), &wire.Detach{Closed: true})
	})
}

// 2.6.14: each frame fits the peer's size, and only the first names the delivery.
func TestSendSplitsToThePeersFrameSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		open := plainOpen
		open.MaxFrameSize = wire.MinMaxFrameSize
		p := dial(t, Config{}, open, &recorder{})
		p.begin(1 << 20)
		l := p.consumer(1000, 1<<20)
		for id := range uint32(600) {
			head, tail := strings.Repeat("h", int(id)), strings.Repeat("t", 700)
			p.do(func() {
				l.Send(SendOptions{Settled: true, More: true}, []byte(head), nil, []byte("-"))
				l.Send(SendOptions{}, []byte(tail))
			})
			got := ""
			for more := true; more; {
				f := next[transfer](p)
				if size := len(frames(f)); size > wire.MinMaxFrameSize || !f.Settled || f.DeliveryID.Set != (got == "") || f.DeliveryID.Or(id) != id {
					t.Fatalf("delivery %d has a frame of %d bytes: %+v", id, size, f.Transfer)
				}
				got, more = got+f.payload, f.More
			}
			if got != head+"-"+tail {
				t.Fatalf("delivery %d arrived as %q", id, got)
			}
		}
	})
}

// 2.5.6: the link's flow and detach stay behind transfers that wait for the window.
func TestShutWindowQueuesInOrder(t *testing.T) {
	withSession(t, func(t *testing.T, p *peer) {
		l := p.consumer(5, 1)
		drain := creditFlow(0, 5)
		drain.IncomingWindow, drain.Drain = 1, true
		p.send(drain)
		p.do(func() {
			buf := []byte("?")
			for _, buf[0] = range []byte("abc") {
				l.Send(SendOptions{}, buf)
			}
			if l.Writable() {
				t.Error("writable with the window shut")
			}
			l.Drained()
			l.Detach(true, nil)
		})
		p.expectTransfer(0, "a")
		p.expect()
		p.send(&wire.Flow{NextIncomingID: wire.Some(1), IncomingWindow: 1})
		p.expectTransfer(1, "b")
		p.expect()
		p.send(&wire.Flow{NextIncomingID: wire.Some(2), IncomingWindow: 1})
		p.expectTransfer(2, "c")
		p.expectFlow(5, 0, true)
		p.expect(&wire.Detach{Closed: true})
	})
}

// 2.7.5: Proton drops a session whose delivery IDs have a gap.
func TestDroppedQueueLeavesNoGapInDeliveryIDs(t *testing.T) {
	withSession(t, func(_ *testing.T, p *peer) {
		l := p.consumer(5, 0)
		p.do(func() { l.Send(SendOptions{}, []byte("dropped")) })
		p.send(&wire.Detach{})
		p.expect(&wire.Detach{})
		p.log = nil
		l = p.consumer(5, 10)
		p.do(func() { l.Send(SendOptions{}, []byte("kept")) })
		p.expectTransfer(0, "kept")
	})
}

// 2.6.7 and 2.6.8.
func TestDrainAsSender(t *testing.T) {
	withSession(t, func(t *testing.T, p *peer) {
		l := p.consumer(10, 1<<20)
		p.do(func() { l.Send(SendOptions{Settled: true}, []byte("a")) })
		p.expectTransfer(0, "a")

		// This flow crossed the transfer.
		drain := creditFlow(0, 10)
		drain.Drain = true
		p.send(drain)
		p.expectLog(t, "flow out credit=9 draining")
		p.do(func() {
			l.Send(SendOptions{Settled: true, More: true}, []byte("b"))
			l.Drained()
			l.Send(SendOptions{}, []byte("c"))
			l.Drained()
		})
		next[transfer](p)
		next[transfer](p)
		p.expectFlow(10, 0, true)
		p.expect()

		// go-amqp drains with no credit, and ignores our delivery-count.
		drain = creditFlow(2, 0)
		drain.Drain = true
		p.send(creditFlow(10, 3), drain)
		p.expectLog(t, "flow out credit=3", "flow out credit=0 draining")
		p.do(l.Drained)
		p.expectFlow(10, 0, true)
	})
}

// 2.6.8: a drain ends when the credit is gone, by transfers or by the sender's flow.
func TestDrainAsReceiver(t *testing.T) {
	withSession(t, func(t *testing.T, p *peer) {
		l := p.producer(3)
		p.do(l.Drain)
		p.expectFlow(0, 3, true)
		p.send(message(0, "a"), creditFlow(3, 0))
		p.expectLog(t, `transfer 0 "a" first`, "flow in credit=0")

		p.do(func() { l.SetCredit(1); l.Drain() })
		p.expectFlow(3, 1, false)
		p.expectFlow(3, 1, true)
		p.send(message(1, "b"))
		p.expectLog(t, `transfer 1 "b" first`, "flow in credit=0")
	})
}

// 2.5.6.
func TestIncomingWindowIsRenewed(t *testing.T) {
	withSession(t, func(t *testing.T, p *peer) {
		l := p.producer(1)
		p.do(func() { l.session.sinceFlow = sessionWindow/2 - 1 })
		p.send(message(0, "a"))
		if f := next[wire.Flow](p); f.NextIncomingID != wire.Some(1) || f.IncomingWindow != sessionWindow || f.Handle.Set {
			t.Errorf("got %+v", f)
		}
	})
}

// 2.6.7 and 2.8.10: counts are serial numbers.
func TestRemaining(t *testing.T) {
	for _, tc := range [][4]uint32{{10, 0, 3, 7}, {2, 0, 3, 0}, {10, math.MaxUint32, 2, 7}, {math.MaxUint32, 5, 5, math.MaxUint32}, {math.MaxUint32, 6, 5, math.MaxUint32}} {
		if got := remaining(tc[0], tc[1], tc[2]); got != tc[3] {
			t.Errorf("remaining%v = %d, want %d", tc[:3], got, tc[3])
		}
	}
}

// 2.6.12 and 2.7.6.
func TestOutcomes(t *testing.T) {
	for _, base := range []uint32{0, math.MaxUint32 - 1} {
		t.Run(fmt.Sprint("from ", base), func(t *testing.T) {
			withSession(t, func(t *testing.T, p *peer) {
				l := p.consumer(10, 1<<20)
				p.do(func() {
					l.session.unsettled.issued = int64(base)
					for _, token := range []string{"a", "b", "presettled", "c", "d", "e"} {
						l.Send(SendOptions{Token: token, Settled: token == "presettled"}, []byte("m"))
					}
				})
				for i := range uint32(6) {
					p.expectTransfer(base+i, "m")
				}
				p.send(settled(base+1, base+3, accepted), settled(base+1, base+1, accepted), settled(base+6, base+9, accepted))
				p.expectLog(t, "outcome b accepted settled", "outcome c accepted settled")

				// Settle mode second: the delivery lasts until we settle it.
				unsettled := &wire.Disposition{Role: wire.Receiver, First: base + 4, Last: base + 4, State: accepted}
				p.send(unsettled, unsettled)
				p.do(func() { l.Settle(base+4, accepted) })
				p.expect(&wire.Disposition{Role: wire.Sender, First: base + 4, Last: base + 4, Settled: true, State: accepted})
				p.send(unsettled, settled(base, base+math.MaxInt32, wire.State{}))
				p.expectLog(t, "outcome d accepted", "outcome d accepted", "outcome a no outcome settled", "outcome e no outcome settled")
			})
		})
	}
}

// Qpid JMS releases its prefetched messages after it has detached.
func TestDispositionAfterDetachIsIgnored(t *testing.T) {
	withSession(t, func(t *testing.T, p *peer) {
		l := p.consumer(1, 1<<20)
		p.do(func() { l.Send(SendOptions{}, []byte("m")) })
		p.expectTransfer(0, "m")
		p.send(&wire.Detach{}, settled(0, 0, wire.State{Outcome: wire.Released}))
		p.expect(&wire.Detach{})
		p.expectLog(t, "ended out by detach")
	})
}

func TestOneOldDeliveryPinsNothing(t *testing.T) {
	var u unsettled
	l := new(Link)
	old := u.issue(l, &SendOptions{Token: "old"})
	u.issued += math.MaxInt32
	for range 10000 {
		u.removeID(u.issue(l, &SendOptions{}))
	}
	if e := u.from(u.serial(old)); e == nil || e.token != "old" || l.unsettled != 1 || cap(u.entries) > 4*minHoles {
		t.Errorf("found %v among %d unsettled, in a table of %d", e, l.unsettled, cap(u.entries))
	}
}
