package sim_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/engine"
	"busway/internal/message"
	"busway/test/qmgr"
	"busway/test/sim"
)

func TestFieldAReplyFindsOnlyTheAskersQueueThoughEveryBusHasOneOfThatName(t *testing.T) {
	sim.Run(t, threeBuses, func(t *testing.T, w *sim.World) {
		a, c := w.Engine("A"), w.Engine("C")
		request := sim.Message("request", sim.ReplyTo("replies"), sim.Size(200_000))
		request.Properties.CorrelationID, request.ApplicationProperties = "c7", map[string]any{"n": int16(3)}
		a.Send("q@Z", request)
		got := c.Take("q")
		sim.Expect(t, got, request)
		equal[any](t, "property", got[0].ApplicationProperties["n"], int16(3))
		var route []any
		for _, hop := range got[0].Annotations[message.RouteAnnotation].([]any) {
			route = append(route, hop.([]any)[0])
		}
		equal(t, "route", fmt.Sprint(route), "[A@X B@Y C@Z]")

		reply := sim.Message("reply")
		reply.Properties.CorrelationID = got[0].Properties.CorrelationID
		c.Send(*got[0].Properties.ReplyTo, reply)
		sim.Expect(t, c.Take("replies"))
		sim.Expect(t, w.Engine("B").Take("replies"))
		got = a.Take("replies")
		sim.Expect(t, got, reply)
		equal[any](t, "correlation", got[0].Properties.CorrelationID, "c7")
		w.AwaitEmpty()
	})
}

func TestFieldAMessageTooLargeForALinkIsSetAsideOnceAndTheLinkFallsQuiet(t *testing.T) {
	runMQ(t, mqBridge, func(c *qmgr.Config) { c.MessageSize = 50_000 }, func(t *testing.T, w *mqWorld) {
		before, large, after := sim.Message("before"), sim.Message("large", sim.Size(50_001)), sim.Message("after", sim.Size(49_000))
		w.west.Send("Q@QM1", before, large, after)
		w.qm1.expectBodies("Q", before, after)

		// Heartbeats take less than this. Another try, or another start of the channel, would show in the log.
		log := w.Log()
		w.Net.CutAfter("West", "QM1", 1000)
		time.Sleep(2 * time.Minute)
		equal(t, "logged since", strings.TrimPrefix(w.Log(), log), "")
		equal(t, "connections", w.Net.Dialled("West", "QM1"), 1)
		equal(t, "transmitter queue", w.west.Point(engine.LinkTransmitter, "QM1").Depth, 0)

		failed := w.west.Take("failed")
		sim.Expect(t, failed, large)
		excepted(t, failed[0], message.ReasonTooLarge, "50000")
		w.AwaitEmpty()
	})
}

// A link between Busway buses has no size limit of its own, so what one engine has accepted must suit them all.
func TestFieldAMessageAtTheLimitsIsNoPoisonBetweenBuses(t *testing.T) {
	busFile := edit(threeBuses, "q: {}", "q: {max-bytes: 1000}", `:3"}}}`, `:3", max-bytes: 1000}}}`)
	sim.Run(t, busFile, func(t *testing.T, w *sim.World) {
		large := sim.Message("large", sim.ReplyTo("replies"))
		large.ApplicationProperties = map[string]any{"filler": strings.Repeat("x", message.MaxHeadSize-100)}
		sent := []*amqp.Message{sim.Message("before"), large, sim.Message("after")}
		w.Engine("A").Send("q@Z", sent...)
		sim.Expect(t, w.Engine("C").Take("q"), sent...)
		w.AwaitEmpty()
		equal(t, "broken connections", logged(w, "msg=disconnected"), 0)
	})
}

func TestFieldALargeMessageCrossesTwoCutLinksWholeAndDelaysOnlyItsOwnLane(t *testing.T) {
	// A small message waits only for what is in the buffers, and for a redial. The large one needs seconds for each link.
	const bandwidth, wait = 1 << 20, 2 * time.Second
	size := scaled(5<<20, 100<<20)
	sim.Run(t, edit(threeBuses, "q: {}", "q: {}, other: {}"), func(t *testing.T, w *sim.World) {
		a, _, c := corners(w)
		large := sim.Message("large", sim.Size(size))
		large.ApplicationProperties = map[string]any{"boolean": true, "byte": int8(-1), "short": int16(2), "int": int32(3), "long": int64(1 << 40),
			"float": float32(0.5), "double": 0.1, "string": "007", "binary": []byte{0, 255}, "uuid": amqp.UUID{15: 1}}
		w.Settle()
		for _, hop := range []string{"AB", "BC"} {
			w.Net.SetBandwidth(hop[:1], hop[1:], bandwidth)
			w.Net.CutAfter(hop[:1], hop[1:], size/2)
		}
		a.Send("q@Z", large, sim.Message("behind"))
		producer, r, smalls := a.Connect().Producer("other@Z"), c.Connect().Consumer("other", 10), 0
		for ; c.Point(engine.QueuePoint, "q").Depth == 0 && smalls < 1000; smalls++ {
			small := sim.Message(fmt.Sprint("small", smalls))
			producer.Send(small)
			got := r.Poll(wait)
			equal(t, sim.Name(small)+" is held up", got == nil, false)
			sim.Expect(t, []*amqp.Message{got}, small)
			r.Accept(got)
			time.Sleep(time.Second)
		}
		equal(t, "small ones passed it on both links", smalls >= size/bandwidth, true)
		equal(t, "cuts of the first link", logged(w, "msg=disconnected", "engine=A"), 1)
		equal(t, "cuts of the second", logged(w, "msg=disconnected", "engine=B", "Z"), 1)
		got := c.Take("q")
		sim.Expect(t, got, large, sim.Message("behind"))
		if !reflect.DeepEqual(got[0].ApplicationProperties, large.ApplicationProperties) {
			t.Errorf("the properties are %#v", got[0].ApplicationProperties)
		}
		w.AwaitEmpty()
	})
}
