package sim_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/engine"
	"busway/internal/message"
	"busway/test/sim"
)

// mediating is the bus X, of A, B and C, with the given mediations. D, of the bus Y, is linked to C.
func mediating(mediations string) string {
	return fmt.Sprintf(`
bus: X
engines:
  A: {address: "127.0.0.1:1"}
  B: {address: "127.0.0.1:2"}
  C: {address: "127.0.0.1:3"}
clusters: {pair: [A, B]}
queues:
  q: {member: A, exception: failed}
  other: {member: B, exception: failed}
  failed: {member: A}
  source: {member: B, exception: q}
topic-spaces: {news: {}}
aliases: {front: {target: q}}
mediations: {%s}
foreign-buses: {Y: {link: {gateway: C, remote: "127.0.0.1:4"}}}
---
bus: Y
engines: {D: {address: "127.0.0.1:4"}}
queues: {far: {}}
foreign-buses: {X: {link: {gateway: D}}}
`, mediations)
}

// stamp is a step that counts how often a message has been mediated.
const stamp = `{set: {passes: "has(properties.passes) ? properties.passes + 1 : 1"}}`

func expectStamped(t *testing.T, got []*amqp.Message) []*amqp.Message {
	t.Helper()
	for _, m := range got {
		equal[any](t, "passes of "+sim.Name(m), m.ApplicationProperties["passes"], int64(1))
	}
	return got
}

func doing(what string) sim.Trait {
	return func(m *amqp.Message) { m.ApplicationProperties = map[string]any{"do": what} }
}

// fromEitherSide runs a test with producers on A, whose messages may be mediated before they are stored, and on C.
func fromEitherSide(t *testing.T, busFile string, test func(t *testing.T, w *sim.World, e *sim.Engine)) {
	for _, name := range []string{"A", "C"} {
		t.Run("from "+name, func(t *testing.T) {
			sim.Run(t, busFile, func(t *testing.T, w *sim.World) { test(t, w, w.Engine(name)) })
		})
	}
}

func TestStepsDropSetReplaceAndReroute(t *testing.T) {
	busFile := mediating(`q: {steps: [{drop: "properties.do == 'drop'"}, ` + stamp + `,
  {selector: "do = 'shout'", body: "text.upperAscii()"}, {selector: "do LIKE '%@%'", route: properties.do}]}`)
	fromEitherSide(t, busFile, func(t *testing.T, w *sim.World, e *sim.Engine) {
		plain, near, far := sim.Message("plain"), sim.Message("near", doing("other@X")), sim.Message("far", doing("far@Y"), sim.ReplyTo("other"))
		shouted := sim.Message("shout")
		shouted.Data[0] = bytes.ToUpper(shouted.Data[0])
		e.Send("q", sim.Message("dropped", doing("drop"), sim.Size(300_000)), plain, near, far, sim.Message("shout", doing("shout")))
		sim.Expect(t, expectStamped(t, e.Take("q")), plain, shouted)
		sim.Expect(t, expectStamped(t, e.Take("other")), near)
		got := expectStamped(t, w.Engine("D").Take("far"))
		sim.Expect(t, got, far)
		equal(t, "reply-to", *got[0].Properties.ReplyTo, "other@X")
		w.AwaitEmpty()
	})
}

func TestAMediationsSelectorSeesTheMessageAsItArrived(t *testing.T) {
	sim.Run(t, mediating(`q: {selector: "do = 'it'", steps: [{set: {do: "'done'"}}, `+stamp+`]}`), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		sent := []*amqp.Message{sim.Message("picked", doing("it")), sim.Message("skipped", doing("not"))}
		a.Send("q", sent...)
		got := a.Take("q")
		sim.Expect(t, got, sent...)
		expectStamped(t, got[:1])
		equal(t, "properties of the skipped one", fmt.Sprint(got[1].ApplicationProperties), "map[do:not]")
	})
}

func TestEveryWayToAQueueIsMediatedOnce(t *testing.T) {
	for _, member := range []string{"A", "C", "pair"} {
		t.Run("on "+member, func(t *testing.T) {
			sim.Run(t, mediating("q: {member: "+member+", steps: ["+stamp+"]}"), func(t *testing.T, w *sim.World) {
				var sent []*amqp.Message
				next := func(traits ...sim.Trait) *amqp.Message {
					sent = append(sent, sim.Message(fmt.Sprint("m", len(sent)), traits...))
					return sent[len(sent)-1]
				}
				for _, e := range w.Engines {
					e.Send("q@X", next(), next(sim.Size(300_000)), next(delayed(time.Second)))
					e.Send(at("front@X", message.ExpressNonpersistent), next())
					e.Send("", next(sim.To("q@X")))
					worker, err := e.Worker(t.Context())
					equal(t, "connecting", err, nil)
					equal(t, "sending", worker.Send(t.Context(), "q@X", next()), nil)
					equal(t, "committing", worker.Commit(t.Context()), nil)
				}
				b := w.Engine("B")
				b.Send("source", next())
				r := b.Connect().Consumer("source", 1)
				r.Reject(r.Next(), "it belongs on q")
				expectInAnyOrder(t, expectStamped(t, b.Take("q")), sent...)
				w.AwaitEmpty()
			})
		})
	}
}

func TestEveryPublicationIsMediatedOnceAndKeepsItsTopic(t *testing.T) {
	for _, member := range []string{"A", "pair"} {
		t.Run("on "+member, func(t *testing.T) {
			busFile := mediating("news: {member: " + member + `, steps: [{drop: "topic == 'a/secret'"}, ` + stamp + "]}")
			sim.Run(t, busFile, func(t *testing.T, w *sim.World) {
				a, b, c := corners(w)
				subscribers := []*sim.Consumer{a.Connect().Consumer("news/a/*", 100), c.Connect().Consumer("news/a/*", 100)}
				subscribe(b, "kept", "news/a/*")
				var sent []*amqp.Message
				for _, e := range w.Engines {
					wanted := sim.Series(e.Name, 4, inGroup(e.Name))
					sim.Size(200_000)(wanted[2])
					e.Send("news@X/a/open", wanted...)
					e.Send("news@X/a/secret", sim.Message("dropped"))
					e.Send("news@X/b", sim.Message("unwanted"))
					sent = append(sent, wanted...)
				}
				for _, r := range subscribers {
					expectInGroupOrder(t, expectStamped(t, r.TakeAll()), sent...)
				}
				expectInGroupOrder(t, expectStamped(t, collect(b, "kept", "news/a/*")), sent...)
				w.AwaitEmpty()
			})
		})
	}
}

func TestMessagesWaitAtARemoteMediationPointWhileItsMemberIsDown(t *testing.T) {
	sim.Run(t, mediating("q: {member: B, steps: ["+stamp+"]}"), func(t *testing.T, w *sim.World) {
		a, b, _ := corners(w)
		b.Stop()
		sent := sim.Series("m", 5)
		a.Send("q", sent...)
		sim.Expect(t, a.Take("q"))
		p := a.Point(engine.RemoteMediationPoint, "q")
		equal(t, "depth", p.Depth, 5)
		equal(t, "owner", p.Owner, "B")
		mentions(t, p.WaitingFor, "B is down")
		b.Start()
		w.Settle()
		equal(t, "on the member", b.Point(engine.MediationPoint, "q").Kind, engine.MediationPoint)
		sim.Expect(t, expectStamped(t, a.Take("q")), sent...)
	})
}

func TestAMessageThatIsMediatedEarlyNeverPassesTheBacklog(t *testing.T) {
	sim.Run(t, mediating("q: {steps: ["+stamp+"]}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		a.Disk.SetCommitTime(5 * time.Millisecond)
		p, sent := a.Connect().Producer("q"), sim.Series("m", 200)
		for batch := range slices.Chunk(sent, 20) {
			sim.Size(150_000)(batch[7]) // a large message is always stored first
			p.Send(batch...)
		}
		sim.Expect(t, expectStamped(t, a.Take("q")), sent...)
		w.AwaitEmpty()
	})
}

func TestAFullTargetHoldsTheMediationAndThenItsProducer(t *testing.T) {
	sim.Run(t, edit(mediating("q: {steps: ["+stamp+"]}"), "q: {member: A,", "q: {member: A, max-depth: 5,"), func(t *testing.T, w *sim.World) {
		a, sent := w.Engine("A"), sim.Series("m", 10)
		equal(t, "confirmed", a.Connect().Producer("q").SendUntilHeld(sent...), 10)
		await := sendInBackground(t, a, "q", "late", 1)
		w.Settle()
		equal(t, "on the queue", depthOfQ(a), 5)
		p := a.Point(engine.MediationPoint, "q")
		equal(t, "on the mediation point", p.Depth, 5)
		mentions(t, p.WaitingFor, "q, which has no room")
		sim.Expect(t, expectStamped(t, a.Take("q")), append(sent, sim.Message("late0"))...)
		await()
		w.AwaitEmpty()
	})
}

func TestAFailingStepOrABadRouteSendsTheOriginalToTheExceptionDestination(t *testing.T) {
	busFile := mediating("q: {steps: [" + stamp + `, {selector: "do = 'fail'", set: {n: json.total}}, {selector: "do <> ''", route: properties.do}]}`)
	busFile = edit(busFile, "other: {member: B,", "other: {member: B, default-reliability: reliable-persistent, max-reliability: reliable-persistent,")
	fromEitherSide(t, busFile, func(t *testing.T, w *sim.World, e *sim.Engine) {
		sent := []*amqp.Message{sim.Message("step", doing("fail")), sim.Message("route", doing("nowhere")),
			sim.Message("level", doing("other")), sim.Message("large", doing("fail"), sim.Size(300_000))}
		e.Send("q", append(slices.Clone(sent), sim.Message("good"))...)
		sim.Expect(t, e.Take("q"), sim.Message("good"))
		got := e.Take("failed")
		sim.Expect(t, got, sent...)
		excepted(t, got[0], message.ReasonMediationFailed, "step 2 (set)")
		excepted(t, got[1], message.ReasonBadRoute, "nowhere")
		excepted(t, got[2], message.ReasonReliability, "max-reliability")
		for _, m := range got {
			equal(t, "passes of "+sim.Name(m), m.ApplicationProperties["passes"], nil)
		}
		w.AwaitEmpty()
	})
}

func TestAReroutingLoopEndsOnTheExceptionDestination(t *testing.T) {
	for _, member := range []string{"A", "B"} {
		t.Run("through "+member, func(t *testing.T) {
			busFile := mediating(`q: {steps: [{route: "'other'"}]}, other: {member: ` + member + `, steps: [{route: "'q'"}]}`)
			sim.Run(t, busFile, func(t *testing.T, w *sim.World) {
				w.Engine("A").Send("q", sim.Message("m"))
				got := slices.Concat(w.Engine("A").Take("failed"), w.Engine("A").Take("_SYSTEM.Exception.Destination.B"))
				sim.Expect(t, got, sim.Message("m"))
				excepted(t, got[0], message.ReasonTooManyHops, "loop")
				w.AwaitEmpty()
			})
		})
	}
}

func TestALoopOfFailingMediationsEndsOnTheEnginesExceptionDestination(t *testing.T) {
	busFile := mediating(`q: {steps: [{set: {n: json.total}}]}, failed: {steps: [{route: "'q'"}]}`)
	sim.Run(t, busFile, func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		a.Disk.SetCommitTime(10 * time.Millisecond)
		a.Send("q", sim.Message("m"))
		sim.Expect(t, a.Take(exceptionsOfA), sim.Message("m"))
	})
	busFile = mediating(`q: {steps: [{set: {n: json.total}}]}, failed: {steps: [{set: {n: json.total}}]}`)
	sim.Run(t, edit(busFile, "failed: {member: A}", "failed: {member: A, exception: q}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		a.Disk.SetCommitTime(10 * time.Millisecond)
		a.Send("q", sim.Message("m"))
		sim.Expect(t, a.Take(exceptionsOfA), sim.Message("m"))
	})
}

func TestRoutingToTheMediatedQueueItselfKeepsTheOrder(t *testing.T) {
	sim.Run(t, mediating("q: {member: B, steps: ["+stamp+`, {selector: "do <> ''", route: properties.do}]}`), func(t *testing.T, w *sim.World) {
		a, b, _ := corners(w)
		a.Stop()
		sent := []*amqp.Message{sim.Message("m0"), sim.Message("m1", doing("front")), sim.Message("m2"), sim.Message("m3", doing("q"))}
		b.Send("q", sent...)
		a.Start()
		sim.Expect(t, expectStamped(t, a.Take("q")), sent...)
	})
}

func TestAReplacedBodyOfMegabytesCrossesALinkAndReachesARemoteConsumer(t *testing.T) {
	busFile := mediating(`q: {steps: [{body: "[text, text, text, text].join().replace('*', text + text)"}, {selector: "do <> ''", route: properties.do}]}`)
	sim.Run(t, busFile, func(t *testing.T, w *sim.World) {
		a, _, c := corners(w)
		var sent, want []*amqp.Message
		// The first body is small enough to be mediated early, and the second has a tail.
		for i, text := range []string{"****" + strings.Repeat("x", 90_000), strings.Repeat("y", 400_000)} {
			sent, want = append(sent, sim.Message(fmt.Sprint(i))), append(want, sim.Message(fmt.Sprint(i)))
			sent[i].Data[0], want[i].Data[0] = []byte(text), []byte(strings.ReplaceAll(strings.Repeat(text, 4), "*", text+text))
		}
		a.Send("q", sent...)
		sim.Expect(t, c.Take("q"), want...)
		for _, m := range sent {
			doing("far@Y")(m)
		}
		a.Send("q", sent...)
		a.Restart()
		sim.Expect(t, w.Engine("D").Take("far"), want...)
		w.AwaitEmpty()
	})
}

func TestAnExternalMediationPassesMessagesOnInOneTransaction(t *testing.T) {
	const point = "q?point=mediation"
	for _, c := range []struct{ member, onward string }{{"A", point}, {"B", "q"}, {"pair", "q"}, {"pair", point}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			sim.Run(t, mediating("q: {member: "+c.member+", external: true}"), func(t *testing.T, w *sim.World) {
				b, ctx, sent := w.Engine("B"), t.Context(), sim.Series("m", 4, inGroup("g"))
				w.Engine("D").Send("q@X", sent...)
				worker, err := b.Worker(ctx)
				equal(t, "connecting", err, nil)
				pass := func() {
					m, err := worker.Receive(ctx, point)
					equal(t, "receiving", err, nil)
					m.ApplicationProperties = map[string]any{"passes": int64(1)}
					equal(t, "sending", worker.Send(ctx, c.onward, m), nil)
				}
				pass()
				sim.Expect(t, b.Take("q"))
				equal(t, "rolling back", worker.Rollback(ctx), nil)
				for range 3 {
					pass()
					equal(t, "committing", worker.Commit(ctx), nil)
				}
				_, err = worker.Receive(ctx, point)
				equal(t, "receiving", err, nil)
				equal(t, "dropping", worker.Commit(ctx), nil)
				sim.Expect(t, expectStamped(t, b.Take("q")), sent[:3]...)
				w.AwaitEmpty()

				equal(t, "sending", worker.Send(ctx, "q", sim.Message("its own")), nil)
				equal(t, "committing", worker.Commit(ctx), nil)
				sim.Expect(t, b.Take("q"))
				sim.Expect(t, b.Take(point), sim.Message("its own"))
			})
		})
	}
}

func TestAMediationPointOfStepsCannotBeAddressed(t *testing.T) {
	sim.Run(t, mediating("q: {steps: ["+stamp+"]}"), func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		mentions(t, refusal(t.Context(), a, "_PMq", nil), "reserved")
		mentions(t, refusal(t.Context(), a, "q?point=mediation", nil), "external")
		_, err := w.Engine("D").Connect().Session.NewSender(t.Context(), "_PMq@X", nil)
		mentions(t, err, "reserved")
	})
}

func TestAMediationDrainsItsPointOnANearlyFullDisk(t *testing.T) {
	sim.Run(t, edit(mediating("q: {steps: ["+stamp+"]}"), "q: {member: A,", "q: {member: A, max-depth: 2,"), func(t *testing.T, w *sim.World) {
		a, sent := w.Engine("A"), sim.Series("m", 4)
		a.Send("q", sent...)
		a.Disk.SetFree(200 << 20)
		w.Settle()
		sim.Expect(t, a.Take("q"), sent...)
	})
}
