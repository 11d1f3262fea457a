package sim_test

import (
	"testing"

	"github.com/Azure/go-amqp"

	"busway/internal/engine"
	"busway/internal/message"
	"busway/test/sim"
)

// withKeys adds top-level keys to one bus of a bus file.
func withKeys(busFile, bus, keys string) string {
	return edit(busFile, "bus: "+bus+"\n", "bus: "+bus+"\n"+keys+"\n")
}

// sendError returns why a message cannot be sent to an address, or nil once it has been.
func sendError(t *testing.T, e *sim.Engine, address string, m *amqp.Message) error {
	t.Helper()
	link, err := e.Connect().Session.NewSender(t.Context(), address, nil)
	if err != nil {
		return err
	}
	return link.Send(t.Context(), m, nil)
}

func withoutHeader(m *amqp.Message) { m.Header = nil }

func TestAChainOfAliasesLeadsProducersAndConsumersToItsTarget(t *testing.T) {
	busFile := withKeys(twoEngines("q: {member: B}, hidden: {member: A}"), "X", "aliases: {first: {target: hidden}, hidden: {target: q}}")
	sim.Run(t, busFile, func(t *testing.T, w *sim.World) {
		a, b, sent := w.Engine("A"), w.Engine("B"), sim.Series("m", 3)
		a.Send("first", sent...)
		b.AwaitDepth(engine.QueuePoint, "q", 3)
		sim.Expect(t, a.Take("first"), sent...)
		w.AwaitEmpty()
	})
}

func TestAnAliasOfATopicIsAPrefixForPublishersSubscribersAndArrivals(t *testing.T) {
	busFile := withKeys(mapped("A1>B1", "B2"), "B", "aliases: {fx: {target: sport/fx}}")
	sim.Run(t, withKeys(busFile, "A", "aliases: {far: {target: fx@B/major}}"), func(t *testing.T, w *sim.World) {
		b := w.Engine("B2")
		direct, aliased, other := listen(b, "sport/fx/major/eur"), listen(b, "fx/*/eur"), listen(b, "sport/major/eur")
		w.Engine("B1").Send("fx/major/eur", sim.Message("local"))
		w.Settle()
		w.Engine("A1").Send("far/eur", sim.Message("foreign"))
		sim.Expect(t, direct.TakeAll(), sim.Message("local"), sim.Message("foreign"))
		sim.Expect(t, aliased.TakeAll(), sim.Message("local"), sim.Message("foreign"))
		sim.Expect(t, other.TakeAll())
	})
}

func TestAnAliasCapturesAnotherBusesNameFromLocalSendersAndFromLinks(t *testing.T) {
	busFile := withKeys(threeBuses, "Y", "aliases: {q@Z: {target: replies}, old@Nowhere: {target: q@X}}")
	sim.Run(t, withKeys(busFile, "X", "aliases: {q: {target: replies}}"), func(t *testing.T, w *sim.World) {
		a, b, c := w.Engine("A"), w.Engine("B"), w.Engine("C")
		for _, e := range []*sim.Engine{a, b} {
			e.Send("q@Z", sim.Message("captured"))
			sim.Expect(t, b.Take("q@Z"), sim.Message("captured"))
			e.Send("replies@Z", sim.Message("passed on"))
			sim.Expect(t, c.Take("replies"), sim.Message("passed on"))
			e.Send("old@Nowhere", sim.Message("redirected"))
			sim.Expect(t, a.Take("replies"), sim.Message("redirected"))
		}
		w.AwaitEmpty()
	})
}

func TestAliasesThatLoopAcrossBusesEndOnAnExceptionDestinationWithThePath(t *testing.T) {
	busFile := withKeys(linked(""), "X", "aliases: {ping: {target: pong@Y}}")
	sim.Run(t, withKeys(busFile, "Y", "aliases: {pong: {target: ping@X}}"), func(t *testing.T, w *sim.World) {
		w.Engine("A").Send("ping", sim.Message("m"))
		got := w.Engine("A").Take(exceptionsOfA)
		sim.Expect(t, got, sim.Message("m"))
		excepted(t, got[0], message.ReasonTooManyHops, "A@X, B@Y, A@X, B@Y")
		w.AwaitEmpty()
	})
}

func TestEachAttributeComesFromTheMostSpecificEntryThatHasIt(t *testing.T) {
	busFile := withKeys(edit(linked("q: {}, special: {}"), "Y: {link", "Y: {defaults: {priority: 1, default-reliability: express-nonpersistent}, link"), "X", `
foreign-destinations: {special@Y: {priority: 2}}
aliases:
  plain: {target: special@Y}
  inner: {target: special@Y, priority: 3, default-reliability: assured-persistent}
  outer: {target: inner, priority: 7}`)
	sim.Run(t, busFile, func(t *testing.T, w *sim.World) {
		a, b := w.Engine("A"), w.Engine("B")
		cases := []struct {
			address, queue string
			priority       uint8
			persistent     bool
		}{
			{"q@Y", "q", 1, false}, {"special@Y", "special", 2, false}, {"plain", "special", 2, false},
			{"inner", "special", 3, true}, {"outer", "special", 7, true},
		}
		for _, c := range cases {
			a.Send(c.address, sim.Message("m", withoutHeader))
			equal(t, "priority through "+c.address, b.Take(c.queue)[0].Header.Priority, c.priority)
			a.Send(c.address, sim.Message("m", sim.Priority(9)))
			equal(t, "a stated priority through "+c.address, b.Take(c.queue)[0].Header.Priority, 9)
			a.Send(c.address, sim.Message("m", withoutHeader))
			b.AwaitDepth(engine.QueuePoint, c.queue, 1)
			b.Restart()
			equal(t, "outlives a restart through "+c.address, len(b.Take(c.queue)) == 1, c.persistent)
		}
	})
}

func TestAForeignDestinationMayImposeItsReliability(t *testing.T) {
	const imposed = "foreign-destinations: {q@Y: {default-reliability: assured-persistent, producer-override: false}}"
	sim.Run(t, withKeys(linked("q: {}, free: {}"), "X", imposed), func(t *testing.T, w *sim.World) {
		a, b := w.Engine("A"), w.Engine("B")
		w.Net.Break("A", "B")
		a.Send(at("q@Y", message.ExpressNonpersistent), sim.Message("m"))
		a.Send(at("free@Y", message.ExpressNonpersistent), sim.Message("m"))
		a.PowerCut()
		a.Start()
		w.Net.Heal("A", "B")
		sim.Expect(t, b.Take("q"), sim.Message("m"))
		sim.Expect(t, b.Take("free"))
	})
}

func TestSendAllowedCanBeLoosenedExceptWhereItClosesAWholeBus(t *testing.T) {
	busFile := withKeys(edit(threeBuses, "Y: {link: {gateway: A", "Y: {defaults: {send-allowed: false}, link: {gateway: A",
		"Z: {via: Y}", "Z: {via: Y, send-allowed: false}"), "X", `
foreign-destinations: {replies@Y: {send-allowed: true}, q@Z: {send-allowed: true}}
aliases: {shut: {target: replies@Y, send-allowed: false}, far: {target: q@Z, send-allowed: true}}`)
	sim.Run(t, busFile, func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		for address, entry := range map[string]string{"q@Y": "foreign-buses.Y.defaults", "shut": "aliases.shut", "q@Z": "foreign-buses.Z", "far": "foreign-buses.Z"} {
			mentions(t, sendError(t, a, address, sim.Message("refused")), entry)
		}
		a.Send("replies@Y", sim.Message("m"))
		sim.Expect(t, w.Engine("B").Take("replies"), sim.Message("m"))
		w.AwaitEmpty()
	})
}

func TestAnArrivalThatMayNotBeSentIsExceptedUnlessItsAliasAllowsIt(t *testing.T) {
	busFile := withKeys(linked("q: {send-allowed: false}"), "Y", "aliases: {door: {target: q, send-allowed: true}}")
	sim.Run(t, busFile, func(t *testing.T, w *sim.World) {
		a, b := w.Engine("A"), w.Engine("B")
		a.Send("q@Y", sim.Message("refused"))
		a.Send("door@Y", sim.Message("let in"))
		sim.Expect(t, b.Take("q"), sim.Message("let in"))
		excepted(t, listen(b, "_SYSTEM.Exception.Destination.B").Next(), message.ReasonSendNotAllowed, "queues.q")
	})
}

func TestReceiveAllowedHoldsForEachNameOnEveryEngine(t *testing.T) {
	busFile := withKeys(twoEngines("shut: {member: A, receive-allowed: false}, open: {member: A}"), "X",
		"aliases: {key: {target: shut, receive-allowed: true}, lock: {target: open, receive-allowed: false}}")
	sim.Run(t, busFile, func(t *testing.T, w *sim.World) {
		for _, e := range w.Engines {
			for denied, allowed := range map[string]string{"shut": "key", "lock": "open"} {
				e.Send(denied, sim.Message("m"))
				sim.Expect(t, e.Take(denied))
				sim.Expect(t, e.Take(allowed), sim.Message("m"))
			}
		}
	})
}
