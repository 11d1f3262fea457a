package sim_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"busway/internal/admin/api"
	"busway/internal/engine"
	"busway/test/qmgr"
	"busway/test/sim"
)

func TestMQChannelsAgreeOnWhatBothEndsCanDo(t *testing.T) {
	for name, c := range map[string]struct {
		busFile string
		tune    func(*qmgr.Config)
		batch   int
	}{
		"the defaults":            {mqBridge, nil, 50},
		"the partner wants less":  {mqBridge, func(c *qmgr.Config) { c.BatchSize, c.TransmissionSize, c.Heartbeat = 7, 600, 300 }, 7},
		"the partner offers more": {mqBridge, func(c *qmgr.Config) { c.BatchSize, c.TransmissionSize, c.MessageSize = 99, 60_000, 99<<20 }, 50},
		"the bus wants less":      {mqLinksWith("batch-size: 3", "max-message-size: 64KiB"), nil, 3},
		"the bus offers more":     {mqLinksWith("fap-level: 10"), func(c *qmgr.Config) { c.Level = 4 }, 50},
		"the partner converts":    {mqBridge, func(c *qmgr.Config) { c.Converts = true }, 50},
		"the bus speaks EBCDIC":   {mqLinksWith("ccsid: 500"), func(c *qmgr.Config) { c.Converts = c.Name == "QM1" }, 50},
	} {
		t.Run(name, func(t *testing.T) {
			eachMQ(t, c.busFile, c.tune, func(t *testing.T, w *mqWorld, q *queueManager) {
				to, sent := w.other(q), append(q.series("m", 110, 300), q.message("split", 50_000))
				w.Net.Break(to.name, to.gateway.Name) // so that the bus has a full batch to send
				q.put("Q", to.name, sent...)
				w.Settle()
				w.Net.Heal(to.name, to.gateway.Name)
				to.expect("Q", sent...)
				equal(t, "the largest batch in", q.sender().LargestBatch, c.batch)
				equal(t, "the largest batch out", to.receiver().LargestBatch, c.batch)
			})
		})
	}
}

func TestLargeMessagesAreSplitAndJoined(t *testing.T) {
	eachMQ(t, mqBridge, nil, func(_ *testing.T, w *mqWorld, q *queueManager) {
		const first, later = 32748 - 476, 32748 - 48 // what the parts hold
		var sent []qmgr.Message
		for _, size := range []int{first - 1, first, first + 1, first + later, first + later + 1, 4<<20 - 428, 0} {
			sent = append(sent, q.message("m", size))
		}
		w.carry(q, sent...)
		w.AwaitEmpty()
	})
}

func TestSequenceNumbersWrap(t *testing.T) {
	eachMQ(t, mqLinksWith("sequence-wrap: 100"), func(c *qmgr.Config) { c.Wrap = 100 }, func(t *testing.T, w *mqWorld, q *queueManager) {
		w.carry(q, q.series("a", 100, 10)...)
		w.west.Restart()
		w.east.Restart()
		w.carry(q, q.series("b", 130, 10)...)
		equal(t, "the last number in", q.sender().Sequence, 30)
		equal(t, "the last number out", w.other(q).receiver().Sequence, 30)
	})
}

func TestChannelsThatWrapDifferentlyDoNotStart(t *testing.T) {
	runMQ(t, mqLinksWith("sequence-wrap: 100"), nil, func(t *testing.T, w *mqWorld) {
		w.qm1.put("IN", "BRIDGE", w.qm1.message("m", 10))
		w.Settle()
		equal(t, "messages still at QM1", w.qm1.Depth("BRIDGE"), 1)
		equal(t, "status", w.qm1.awaitRefusal().Code, qmgr.CodeWrap)
		mentions(t, w.qm1.link().Reason, "wrap")
		for _, q := range w.managers {
			q.Stop()
			equal(t, q.name+"'s objection", q.TakeFaults()[0].Code, qmgr.CodeWrap)
		}
	})
}

func TestASequenceErrorStopsTheBussSenderUntilItIsReset(t *testing.T) {
	runMQ(t, mqBridge, nil, func(t *testing.T, w *mqWorld) {
		w.carry(w.qm2, w.qm2.message("first", 10))
		w.qm1.run("RESET CHANNEL(BRIDGE.TO.QM1) SEQNUM(777)")
		sent := sim.Series("m", 3)
		w.west.Send("Q@QM1", sent...)
		reason := w.qm1.awaitLink(api.StateStopped).Reason
		mentions(t, reason, "777")
		mentions(t, reason, "busway link reset QM1")
		equal(t, "QM1's objection", w.qm1.TakeFaults()[0].Code, qmgr.CodeSequence)

		// The reset is kept until the partner has heard it.
		w.Net.Break("QM1", "West")
		w.qm1.operate(api.LinkAction{Action: api.LinkReset, Sequence: 40})
		w.west.PowerCut()
		w.west.Start()
		w.Net.Heal("QM1", "West")
		w.qm1.expectBodies("Q", sent...)
		equal(t, "the last number", w.qm1.receiver().Sequence, 42)
		w.west.Restart()
		w.carry(w.qm2, w.qm2.message("last", 10))
		equal(t, "resets", w.qm1.receiver().Resets, 1)
		w.AwaitEmpty()
	})
}

func TestTheBussReceiverRefusesAWrongNumberUntilEitherEndIsReset(t *testing.T) {
	for name, repair := range map[string]func(q *queueManager){
		"the sender":   func(q *queueManager) { q.run("RESET CHANNEL(QM1.TO.BRIDGE) SEQNUM(2)") },
		"the receiver": func(q *queueManager) { q.operate(api.LinkAction{Action: api.LinkReset, Sequence: 2, Receiver: true}) },
	} {
		t.Run(name, func(t *testing.T) {
			runMQ(t, mqBridge, nil, func(t *testing.T, w *mqWorld) {
				w.carry(w.qm1, w.qm1.message("first", 10))
				w.qm1.operate(api.LinkAction{Action: api.LinkReset, Sequence: 777, Receiver: true})
				sent := w.qm1.series("m", 3, 10)
				w.qm1.put("Q", "QM2", sent...)
				w.Settle()
				equal(t, "status", w.qm1.awaitRefusal(), qmgr.Refusal{Code: qmgr.CodeSequence, Value: 777})
				mentions(t, w.qm1.link(), "777")
				equal(t, "messages still at QM1", w.qm1.Depth("BRIDGE"), 3)
				repair(w.qm1)
				w.qm2.expect("Q", sent...)
				equal(t, "the last number", w.qm1.sender().Sequence, 4)
			})
		})
	}
}

func TestAPartnerWithAnotherNameIsNotServed(t *testing.T) {
	runMQ(t, mqBridge, func(c *qmgr.Config) { c.Name = strings.Replace(c.Name, "QM1", "QM9", 1) }, func(t *testing.T, w *mqWorld) {
		w.qm1.put("IN", "BRIDGE", w.qm1.message("in", 10))
		w.west.Send("Q@QM1", sim.Message("out"))
		w.Settle()
		equal(t, "status", w.qm1.awaitRefusal().Code, qmgr.CodeUnavailable)
		link := w.qm1.awaitLink(api.StateStopped)
		for _, ch := range link.Channels {
			mentions(t, ch.Reason, "QM9")
			mentions(t, ch.Reason, "QM1")
		}
		equal(t, "channels", len(link.Channels), 2)
		equal(t, "messages still at the partner", w.qm1.Depth("BRIDGE"), 1)
		equal(t, "messages still at the bus", w.west.Point(engine.LinkTransmitter, "QM1").Depth, 1)
	})
}

func TestTheReceiverSaysWhyItRefusesAChannel(t *testing.T) {
	runMQ(t, mqBridge, nil, func(t *testing.T, w *mqWorld) {
		stranger := w.add(t, qmgr.Config{Name: "QM1", Coding: qmgr.Mainframe, Address: "127.0.0.1:1400"}, nil)
		noError(t, stranger.Start())
		for channel, code := range map[string]int32{"OTHER": qmgr.CodeNoChannel, "BRIDGE.TO.QM1": qmgr.CodeWrongType} {
			err := stranger.Run("DEFINE QLOCAL(X) USAGE(XMITQ) REPLACE\n" +
				"DEFINE CHANNEL(" + channel + ") CHLTYPE(SDR) XMITQ(X) CONNAME('127.0.0.1(5558)')\nPING CHANNEL(" + channel + ")")
			refusal, _ := errors.AsType[qmgr.Refusal](err)
			equal(t, "the status for "+channel, refusal.Code, code)
		}
	})
}

func TestPingsAndHeartbeatsDisturbNothing(t *testing.T) {
	eachMQ(t, mqBridge, nil, func(t *testing.T, w *mqWorld, q *queueManager) {
		w.carry(q, q.message("before", 10))
		q.ping()
		equal(t, "pings", q.receiver().Pings, 1)
		sender, receiver := q.sender(), q.receiver()
		q.run("PING CHANNEL(" + q.senderName() + ")")
		q.operate(api.LinkAction{Action: api.LinkPing})
		time.Sleep(5 * time.Minute)
		equal(t, "the partner's heartbeats are answered", q.sender().Heartbeats >= sender.Heartbeats+19, true)
		equal(t, "the bus sends heartbeats", q.receiver().Heartbeats >= receiver.Heartbeats+19, true)
		w.carry(q, q.message("after", 10))
		equal(t, "starts of the partner's sender", q.sender().Starts, sender.Starts)
		equal(t, "starts of the bus's sender", q.receiver().Starts, receiver.Starts)
		equal(t, "state", q.link().State, api.StateRunning)
	})
}

func TestASilentPartnerIsGivenUp(t *testing.T) {
	runMQ(t, mqBridge, nil, func(t *testing.T, w *mqWorld) {
		w.carry(w.qm1, w.qm1.message("before", 10))
		w.Net.Silence("QM1", "West")
		time.Sleep(time.Minute)
		for _, ch := range w.qm1.awaitLink(api.StateRetrying).Channels {
			equal(t, ch.Name+" is running", ch.State == api.StateRunning, false)
		}
		w.Net.Heal("QM1", "West")
		w.carry(w.qm1, w.qm1.message("in", 10))
		w.carry(w.qm2, w.qm2.message("out", 10))
	})
}

func TestChannelsThatThePartnerStopsCloseInGoodOrderAndStartAgain(t *testing.T) {
	eachMQ(t, mqBridge, nil, func(t *testing.T, w *mqWorld, q *queueManager) {
		w.carry(q, q.message("before", 10))
		q.run("STOP CHANNEL(" + q.senderName() + ")\nSTOP CHANNEL(" + q.receiverName() + ")")
		w.Eventually("the bus's sender closes", func() bool { return !q.receiver().Running })
		_, closed := errors.AsType[qmgr.Refusal](q.receiver().Ended)
		equal(t, "it said that it was closing", closed, true)
		q.gateway.Send("Q@"+q.name, sim.Message("waits"))
		q.awaitLink(api.StateRetrying)
		q.run("START CHANNEL(" + q.senderName() + ")\nSTART CHANNEL(" + q.receiverName() + ")")
		q.expectBodies("Q", sim.Message("waits"))
		w.carry(q, q.message("after", 10))
	})
}

func TestAStoppedMQLinkCarriesNothingUntilItIsStarted(t *testing.T) {
	runMQ(t, mqBridge, nil, func(t *testing.T, w *mqWorld) {
		w.carry(w.qm1, w.qm1.message("before", 10))
		w.qm1.operate(api.LinkAction{Action: api.LinkStop})
		w.Settle()
		in, out := w.qm1.message("in", 10), w.qm2.message("out", 10)
		w.qm1.put("Q", "QM2", in)
		w.qm2.put("Q", "QM1", out)
		for _, disturb := range []func(){func() {}, w.west.Restart} {
			disturb()
			w.Settle()
			equal(t, "state", w.qm1.link().State, api.StateStopped)
			equal(t, "arrivals", w.qm1.Depth("Q")+w.qm2.Depth("Q"), 0)
		}
		w.qm1.operate(api.LinkAction{Action: api.LinkStart})
		w.qm2.expect("Q", in)
		w.qm1.expect("Q", out)
	})
}

func TestATraceShowsTransmissionsWithoutTheirBodies(t *testing.T) {
	runMQ(t, mqLinksWith("trace: true"), nil, func(t *testing.T, w *mqWorld) {
		const secret = "4111-1111"
		w.carry(w.qm2, qmgr.NewMessage(qmgr.PC, "m", bytes.Repeat([]byte(secret), 5000)))
		log := strings.ToLower(w.Log())
		for _, id := range []qmgr.LUWID{w.qm2.sender().LUWID, w.qm1.receiver().LUWID} {
			mentions(t, log, fmt.Sprintf("%x", id))
		}
		for _, form := range []string{"%s", "%x", "% x"} {
			equal(t, "the body is in the log", strings.Contains(log, fmt.Sprintf(form, secret)), false)
		}
	})
}

func TestAHostileLengthEndsTheConnectionAndCostsNoMemory(t *testing.T) {
	const msh = qmgr.HeaderSize
	runMQ(t, mqBridge, nil, func(t *testing.T, w *mqWorld) {
		for name, c := range map[string]struct {
			segment byte
			offset  int
			value   uint32
		}{
			"huge initial data":   {qmgr.TypeID, 4, 1<<31 - 1},
			"a huge transmission": {qmgr.TypeMessage, 4, 1<<32 - 1},
			"less than a header":  {qmgr.TypeMessage, 4, 27},
			"a huge part":         {qmgr.TypeMessage, msh + 8, 1 << 30},
			"a huge message":      {qmgr.TypeMessage, msh + 16, 1 << 30},
			"a negative message":  {qmgr.TypeMessage, msh + 16, 1 << 31},
			"a short message":     {qmgr.TypeMessage, msh + 16, 10},
			"a huge confirmation": {qmgr.TypeStatus, 4, 1 << 30},
		} {
			var struck atomic.Bool
			w.qm1.Change(func(config *qmgr.Config) {
				config.Tamper = func(b []byte) []byte {
					if b[9] == c.segment && !struck.Swap(true) {
						binary.BigEndian.PutUint32(b[c.offset:], c.value)
					}
					return b
				}
			})
			w.qm1.disconnect()
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			w.carry(w.qm1, w.qm1.message("in", 40_000))
			w.carry(w.qm2, w.qm2.message("out", 40_000))
			runtime.ReadMemStats(&after)
			equal(t, name+" was sent", struck.Load(), true)
			equal(t, name+" cost less than 100 MB", after.TotalAlloc-before.TotalAlloc < 100e6, true)
		}
		w.AwaitEmpty()
	})
}
