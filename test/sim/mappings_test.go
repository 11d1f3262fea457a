package sim_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"busway/internal/engine"
	"busway/internal/store"
	"busway/test/sim"
)

// mapped returns buses that each have the topic spaces news and sport. An engine's bus is the first of its two characters.
// "A1" is an engine, "A1>B1" a link over which B subscribes to A's news, and "A1=B1" one where A also subscribes to B's.
func mapped(parts ...string) string {
	ports, engines, links := map[string]int{}, map[string][]string{}, map[string][]string{}
	add := func(name string) {
		if ports[name] == 0 {
			ports[name] = len(ports) + 1
			engines[name[:1]] = append(engines[name[:1]], fmt.Sprintf(`%s: {address: "127.0.0.1:%d"}`, name, ports[name]))
		}
	}
	for _, part := range parts {
		from, to := part[:2], part[len(part)-2:]
		add(from)
		if add(to); from == to {
			continue
		}
		const mapping = ", subscribe-to: {news: news}"
		back := ""
		if part[2] == '=' {
			back = mapping
		}
		links[from[:1]] = append(links[from[:1]], fmt.Sprintf(`%s: {link: {gateway: %s, remote: "127.0.0.1:%d"}%s}`, to[:1], from, ports[to], back))
		links[to[:1]] = append(links[to[:1]], fmt.Sprintf(`%s: {link: {gateway: %s}%s}`, from[:1], to, mapping))
	}
	var documents []string
	for _, bus := range slices.Sorted(maps.Keys(engines)) {
		documents = append(documents, fmt.Sprintf("bus: %s\ntopic-spaces: {news: {}, sport: {}}\nidle-timeout: 1s\nengines: {%s}\nforeign-buses: {%s}\n",
			bus, strings.Join(engines[bus], ", "), strings.Join(links[bus], ", ")))
	}
	return strings.Join(documents, "---\n")
}

// linkPoints returns an engine's transmitters or receivers for a bus and a mapped topic space; with "", for all else.
func linkPoints(e *sim.Engine, kind engine.Kind, bus, space string) []engine.PointStatus {
	return slices.DeleteFunc(e.Points(), func(p engine.PointStatus) bool {
		return p.Kind != kind || p.Destination != bus || p.TopicSpace != space
	})
}

// crossed counts the publications that a gateway has had from a bus for a topic space.
func crossed(gateway *sim.Engine, bus, space string) (count uint64) {
	for _, p := range linkPoints(gateway, engine.LinkReceiver, bus, space) {
		count += p.Received
	}
	return count
}

func listen(e *sim.Engine, address string) *sim.Consumer { return e.Connect().Consumer(address, 100) }

func TestOnlyWhatIsSubscribedToCrossesALinkAndOnlyOnce(t *testing.T) {
	sim.Run(t, mapped("A1>B1", "A2", "B2"), func(t *testing.T, w *sim.World) {
		publisher, gateway, inner := w.Engine("A2"), w.Engine("B1"), w.Engine("B2")
		w.Net.SetLatency("A1", "B1", 50*time.Millisecond)
		w.Settle()
		subscribers := []*sim.Consumer{listen(inner, "news/fx/*"), listen(inner, "news/fx/*"), listen(gateway, "news/fx//.")}
		sent := sim.Series("m", 3)
		publisher.Send("news/fx/eur", sent...)
		publisher.Send("news/weather", sim.Message("another topic"))
		publisher.Send("sport/fx/eur", sim.Message("another space"))
		for _, r := range subscribers {
			sim.Expect(t, r.TakeAll(), sent...)
		}
		equal(t, "crossed", crossed(gateway, "A", "news"), 3)

		subscribers[0].Close()
		subscribers[2].Close()
		w.Settle()
		publisher.Send("news/fx/eur", sim.Message("for the last"))
		sim.Expect(t, subscribers[1].TakeAll(), sim.Message("for the last"))
		subscribers[1].Close()
		w.Settle()
		publisher.Send("news/fx/eur", sim.Message("for nobody"))
		w.AwaitEmpty()
		equal(t, "crossed in all", crossed(gateway, "A", "news"), 4)
	})
}

func TestAMappingWorksInOneDirection(t *testing.T) {
	sim.Run(t, mapped("A1>B1"), func(t *testing.T, w *sim.World) {
		w.Settle()
		r := listen(w.Engine("A1"), "news/t")
		w.Engine("B1").Send("news/t", sim.Message("m"))
		sim.Expect(t, r.TakeAll())
	})
}

func TestPublicationsWaitForALinkThroughRestartsOfEveryEngine(t *testing.T) {
	sim.Run(t, mapped("A1>B1", "A2", "B2", "B1>C1"), func(t *testing.T, w *sim.World) {
		w.Settle()
		subscribe(w.Engine("C1"), "s", "news/t")
		w.Net.Break("A1", "B1")
		sent := sim.Series("m", len(w.Engines))
		for i, e := range w.Engines {
			e.PowerCut()
			e.Start()
			w.Engine("A2").Send("news/t", sent[i])
			w.Settle()
		}
		waiting := linkPoints(w.Engine("A1"), engine.LinkTransmitter, "B", "news")[0]
		equal(t, "depth", waiting.Depth, int64(len(sent)))
		mentions(t, waiting.WaitingFor, "link to B is down")
		w.Net.Heal("A1", "B1")
		w.Settle()
		sim.Expect(t, collect(w.Engine("C1"), "s", "news/t"), sent...)
		w.AwaitEmpty()
	})
}

func TestASubscriberOnAnotherEngineMissesNothingWhileEitherGatewayRestarts(t *testing.T) {
	sim.Run(t, mapped("A1>B1", "A2", "B2"), func(t *testing.T, w *sim.World) {
		w.Net.SetLatency("B1", "B2", 100*time.Millisecond)
		w.Settle()
		r, sent := listen(w.Engine("B2"), "news/t"), sim.Series("m", 40)
		producer := w.Engine("A2").Connect().Producer("news/t")
		for i, m := range sent {
			switch gateway := w.Engine([]string{"A1", "B1"}[i/20]); i % 20 {
			case 1:
				gateway.PowerCut()
			case 3:
				gateway.Start()
			}
			producer.Send(m)
			time.Sleep(200 * time.Millisecond)
		}
		sim.Expect(t, r.TakeAll(), sent...)
	})
}

func TestASubscriptionThatEndsWhileALinkIsDownIsWithdrawnWhenItIsBack(t *testing.T) {
	sim.Run(t, mapped("A1>B1", "A2"), func(t *testing.T, w *sim.World) {
		w.Settle()
		r := listen(w.Engine("B1"), "news/old")
		w.Net.Break("A1", "B1")
		r.Close()
		r = listen(w.Engine("B1"), "news/new")
		w.Net.Heal("A1", "B1")
		w.Settle()
		w.Engine("A2").Send("news/old", sim.Message("old"))
		w.Engine("A2").Send("news/new", sim.Message("new"))
		sim.Expect(t, r.TakeAll(), sim.Message("new"))
		equal(t, "crossed", crossed(w.Engine("B1"), "A", "news"), 1)
	})
}

func TestBusesThatSubscribeToEachOtherHearNoEcho(t *testing.T) {
	sim.Run(t, mapped("A1=B1", "A2", "B2"), func(t *testing.T, w *sim.World) {
		w.Settle()
		a, b := listen(w.Engine("A2"), "news/t"), listen(w.Engine("B2"), "news/t")
		for _, e := range w.Engines {
			e.Send("news/t", sim.Message(e.Name))
			sim.Expect(t, a.TakeAll(), sim.Message(e.Name))
			sim.Expect(t, b.TakeAll(), sim.Message(e.Name))
		}
		equal(t, "crossed to A", crossed(w.Engine("A1"), "B", "news"), 2)
		equal(t, "crossed to B", crossed(w.Engine("B1"), "A", "news"), 2)
	})
}

func TestAPublicationThatAnApplicationSendsAgainIsANewOne(t *testing.T) {
	sim.Run(t, mapped("A1=B1"), func(t *testing.T, w *sim.World) {
		w.Settle()
		a, b := listen(w.Engine("A1"), "news/answers"), listen(w.Engine("B1"), "news/questions")
		w.Engine("A1").Send("news/questions", sim.Message("m"))
		w.Engine("B1").Send("news/answers", b.Next())
		sim.Expect(t, a.TakeAll(), sim.Message("m"))
	})
}

func TestInterestInARingEndsWithItsSubscriber(t *testing.T) {
	sim.Run(t, mapped("A1=B1", "B2=C1", "C1=A1"), func(t *testing.T, w *sim.World) {
		w.Settle()
		r := listen(w.Engine("B2"), "news/t")
		for _, e := range w.Engines {
			e.Send("news/t", sim.Message(e.Name))
			sim.Expect(t, r.TakeAll(), sim.Message(e.Name))
		}
		r.Close()
		w.Settle()
		for _, e := range w.Engines {
			equal(t, "interests stored on "+e.Name, e.Keys(store.Interests), 0)
		}
		w.Net.Break("A1", "B1")
		w.Net.Break("A1", "C1")
		w.Engine("A1").Send("news/t", sim.Message("for nobody"))
		w.AwaitEmpty()
	})
}

func TestAMediationSeesEachMappedPublicationOnce(t *testing.T) {
	const mediation = "bus: D\nmediations: {news: {member: D3, steps: [{set: {seen: topic}}]}}"
	sim.Run(t, edit(mapped("S1>L1", "L1>D1", "S1>D2", "D3"), "bus: D", mediation), func(t *testing.T, w *sim.World) {
		w.Net.SetLatency("S1", "D2", 100*time.Millisecond)
		w.Settle()
		r, sent := listen(w.Engine("D1"), "news/t"), sim.Series("m", 20)
		w.Engine("S1").Send("news/t", sent...)
		got := r.TakeAll()
		sim.Expect(t, got, sent...)
		equal[any](t, "property", got[0].ApplicationProperties["seen"], "t")
		equal(t, "copies", crossed(w.Engine("D1"), "L", "news")+crossed(w.Engine("D2"), "S", "news"), 40)
		w.AwaitEmpty()
	})
}

func TestPublishingStraightToAForeignTopicSpaceNeedsNoMapping(t *testing.T) {
	sim.Run(t, edit(threeBuses, "queues:", "topic-spaces: {news: {}}\nqueues:"), func(t *testing.T, w *sim.World) {
		a, sent := w.Engine("A"), sim.Series("m", 3)
		here, next, far := listen(a, "news//."), listen(w.Engine("B"), "news/fx/*"), listen(w.Engine("C"), "news/fx/*")
		a.Send("news@Y/fx/eur", sent[0])
		a.Send("news@Z/fx/eur", sent[1:]...)
		a.Send("news@Z/weather", sim.Message("for nobody"))
		sim.Expect(t, here.TakeAll())
		sim.Expect(t, next.TakeAll(), sent[0])
		sim.Expect(t, far.TakeAll(), sent[1:]...)
		w.AwaitEmpty()
	})
}

func TestNoPublicationGoesToABusThatMayNotBeSentTo(t *testing.T) {
	open := mapped("A1>B1", "A2")
	closed := edit(open, "B: {link", "B: {send-allowed: false, link")
	sim.Run(t, open, func(t *testing.T, w *sim.World) {
		w.Settle()
		r := listen(w.Engine("B1"), "news/t")
		for _, step := range []struct {
			busFile string
			want    int
		}{{closed, 0}, {open, 1}} {
			for _, name := range []string{"A1", "A2"} {
				w.Engine(name).Reconfigure(step.busFile)
			}
			w.Settle()
			for _, name := range []string{"A1", "A2"} {
				w.Engine(name).Send("news/t", sim.Message(name))
				equal(t, "publications from "+name, len(r.TakeAll()), step.want)
			}
		}
		w.AwaitEmpty()
	})
}

func TestAMappedPublicationIsAnsweredOnItsOwnBus(t *testing.T) {
	sim.Run(t, mapped("A1>B1"), func(t *testing.T, w *sim.World) {
		a, b := w.Engine("A1"), w.Engine("B1")
		here, there, answers := listen(a, "news/q"), listen(b, "news/q"), listen(a, "/answers/x")
		w.Settle()
		question := sim.Message("question", sim.ReplyTo("answers/x"))
		question.Annotations = map[any]any{"x-opt-jms-reply-to": int8(1)}
		a.Send("news/q", question)
		equal(t, "the reply-to at home", *here.Next().Properties.ReplyTo, "answers/x")
		replyTo := *there.Next().Properties.ReplyTo
		equal(t, "the reply-to abroad", replyTo, "Default.Topic.Space@A/answers/x")
		b.Send(replyTo, sim.Message("answer"))
		sim.Expect(t, answers.TakeAll(), sim.Message("answer"))
	})
}
