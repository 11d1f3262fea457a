package sim_test

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/app"
	"busway/internal/engine"
	"busway/internal/selector"
	"busway/test/raw"
	"busway/test/sim"
)

// frugal has the least memory for clients that there can be.
const frugal = `
bus: X
engines:
  A: {address: "127.0.0.1:1", max-client-memory: 8MiB}
  B: {address: "127.0.0.1:2", max-client-memory: 8MiB}
queues: {q: {member: A}, far: {member: B}, spare: {member: A}, "made.*": {member: A}}
topic-spaces: {news: {}}
`

// A rawClient gives up waiting after ten minutes.
type rawClient struct {
	*raw.Client
	ctx context.Context
}

func connectRaw(t *testing.T, e *sim.Engine, id string) rawClient {
	socket, err := e.Socket(t.Context())
	noError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	t.Cleanup(func() { cancel(); _ = socket.Close() })
	return rawClient{raw.Open(socket, id), ctx}
}

func (c rawClient) credited(links int) {
	c.Await(c.ctx, func(h raw.Heard) bool { return h.Credited >= links })
}

func (c rawClient) declare(coordinator uint32) []byte {
	before := c.Sync(c.ctx).Declared
	c.Declare(coordinator)
	return c.Await(c.ctx, func(h raw.Heard) bool { return h.Declared > before }).Transaction
}

func (c rawClient) selecting(text string) {
	c.Consumer(wire.Source{Address: "q", Filters: []wire.Filter{wire.NewFilter("selector", wire.DescSelectorFilter, text)}}, 0)
}

func clientMemory(e *sim.Engine) int64 {
	for _, row := range e.Status().Engines {
		if row.Name == e.Name {
			return row.ClientMemoryBytes
		}
	}
	return -1
}

func TestPastEachLimitOfAConnectionTheCauseIsNamed(t *testing.T) {
	nested := any(nil)
	for range wire.MaxNesting + 1 {
		nested = []any{nested}
	}
	withProperty := func(value any) func(rawClient) {
		return func(c rawClient) { c.Attach(wire.Attach{Properties: wire.Map{{Key: wire.Symbol("p"), Value: value}}}) }
	}
	for cause, misuse := range map[string]func(rawClient){
		"over the channel-max of 4095": func(c rawClient) { c.Begin(amqp.MaxSessions, 1) },
		"over the limit of 262144":     func(c rawClient) { c.Attach(wire.Attach{Name: strings.Repeat("n", amqp.MaxFrameSize)}) },
		"more than 4096 values":        withProperty(make([]any, wire.MaxFrameValues)),
		"nested more than 32 deep":     withProperty(nested),
		"at most 200 deep":             func(c rawClient) { c.selecting(strings.Repeat("(", selector.MaxNesting+1)) },
		"ID may take at most 32 bytes": func(c rawClient) { c.Send(c.Producer("q"), make([]byte, 33), raw.Message("", 1)) },
		"over the limit of 1024 bytes": func(c rawClient) { c.Send(c.Coordinator(), nil, raw.Message("", 1024)) },
		"may have 8192 open transactions": func(c rawClient) {
			for k, n := c.Coordinator(), 0; n <= app.MaxTransactions; n++ {
				c.Declare(k)
			}
		},
		"before a message's body may take 1 MiB": func(c rawClient) {
			p := c.Producer("q")
			c.credited(1)
			c.Send(p, nil, raw.Message(strings.Repeat("a", 2<<20), 1))
		},
		"32 MiB from this connection are unfinished": func(c rawClient) {
			const links, size = 400, 90_000
			for range links {
				c.Producer("q")
			}
			c.credited(links)
			m := raw.Message("", size)
			for p := range uint32(links) {
				c.Start(p, nil, m[:size], true)
			}
			c.Write(0, &wire.Transfer{Handle: links - 1}, m[size:])
		},
	} {
		t.Run(cause, func(t *testing.T) {
			sim.Run(t, oneEngine("q: {}"), func(t *testing.T, w *sim.World) {
				a := w.Engine("A")
				c := connectRaw(t, a, "greedy")
				c.Listen()
				misuse(c)
				mentions(t, fmt.Sprint(c.Await(c.ctx, raw.Refused).Refusal), cause)
				c.Close()
				a.Send("q", sim.Message("m"))
				sim.Expect(t, a.Take("q"), sim.Message("m"))
				w.Settle()
				equal(t, "memory for clients", clientMemory(a), 0)
			})
		})
	}
}

func TestWhatAClientCannotAffordIsRefusedWhileAModestOneGoesOn(t *testing.T) {
	repeat := func(count int, attach func(rawClient)) func(rawClient) {
		return func(c rawClient) {
			for range count {
				attach(c)
			}
		}
	}
	for name, misuse := range map[string]func(rawClient){
		"links":            repeat(2500, func(c rawClient) { c.Producer("q") }),
		"temporary queues": repeat(1500, func(c rawClient) { c.Consumer(wire.Source{Dynamic: true}, 0) }),
		"subscriptions":    repeat(1200, func(c rawClient) { c.Consumer(wire.Source{Address: "news/a"}, 0) }),
		"selectors":        repeat(20, func(c rawClient) { c.selecting(strings.Repeat("a=b OR ", 500) + "c") }),
		"long names": repeat(25, func(c rawClient) {
			c.Attach(wire.Attach{Name: strings.Repeat("n", 100_000), Target: &wire.Target{Address: "q"}})
		}),
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, frugal, func(t *testing.T, w *sim.World) {
				a := w.Engine("A")
				c := connectRaw(t, a, "greedy")
				c.Listen()
				misuse(c)
				mentions(t, fmt.Sprint(c.Await(c.ctx, raw.Refused).Refusal), "max-client-memory is 8.0 MiB): this connection holds")
				equal(t, "disconnected", c.Sync(c.ctx).Ended, false)
				a.Send("spare", sim.Message("m"))
				sim.Expect(t, a.Take("spare"), sim.Message("m"))
			})
		})
	}
}

func TestATransactionThatIsTooLargeRollsBackAndTheNextCommits(t *testing.T) {
	sim.Run(t, frugal, func(t *testing.T, w *sim.World) {
		a := w.Engine("A")
		c := connectRaw(t, a, "greedy")
		p, k := c.Producer("q"), c.Coordinator()
		for _, count := range []int{20, 5} {
			id := c.declare(k)
			for range count {
				c.Send(p, id, raw.Message("", 200_000))
			}
			c.Commit(k, id)
			c.Flush()
			w.Settle()
		}
		mentions(t, fmt.Sprint(c.Sync(c.ctx).Refusal), "max-client-memory")
		equal(t, "messages", len(a.Take("q")), 5)
		w.AwaitEmpty()
	})
}

func TestWhatOutlastsItsClientMayTakeHalfOfTheMemory(t *testing.T) {
	const cause = "half of its max-client-memory"
	t.Run("queues from patterns", func(t *testing.T) {
		sim.Run(t, frugal, func(t *testing.T, w *sim.World) {
			a := w.Engine("A")
			c := connectRaw(t, a, "maker")
			c.Producer("")
			h := c.SendAll(c.ctx, nil, 5000, func(n int) []byte { return raw.Message(fmt.Sprint("made.", n), 1) })
			mentions(t, fmt.Sprint(h.Refusal), cause)
			sim.Expect(t, a.Take("spare"))
			equal(t, "messages", len(a.Take("made.0")), 1)
			w.Settle()
			a.Send("made.later", sim.Message("in place of the empty one"))
		})
	})
	t.Run("durable subscriptions, also after a restart", func(t *testing.T) {
		sim.Run(t, frugal, func(t *testing.T, w *sim.World) {
			a, text := w.Engine("A"), strings.Repeat("a=b OR ", 150)+"c"
			subscribe := func(id string) *wire.Error {
				c := connectRaw(t, a, id)
				defer c.Close()
				c.Consumer(wire.Source{Address: "news/a", Durable: wire.DurableUnsettledState,
					Filters: []wire.Filter{wire.NewFilter("selector", wire.DescSelectorFilter, text)}}, 0)
				c.Await(c.ctx, func(h raw.Heard) bool { return h.Attached > 0 })
				return c.Sync(c.ctx).Refusal
			}
			for n := 0; n < 100 && subscribe(fmt.Sprint(n)) == nil; {
				n++
			}
			a.Restart()
			mentions(t, fmt.Sprint(subscribe("another")), cause)
			equal(t, "taking one up again", subscribe("0"), nil)
		})
	})
}

func TestAConsumerThatSettlesNothingGetsNoMoreUntilThereIsMemory(t *testing.T) {
	const count = 13_000
	sim.Run(t, frugal, func(t *testing.T, w *sim.World) {
		a, m := w.Engine("A"), raw.Message("", 1)
		c := connectRaw(t, a, "hoarder")
		c.Producer("q")
		equal(t, "confirmed", c.SendAll(c.ctx, nil, count, func(int) []byte { return m }).Accepted, count)
		c.Consumer(wire.Source{Address: "q"}, count)
		c.Flush()
		w.Settle()
		if h := c.Sync(c.ctx); h.Ended || h.Transfers < count/2 || h.Transfers == count {
			t.Errorf("it has got %d messages, and then %v", h.Transfers, h.Refusal)
		}
		w.Reload("A", strings.ReplaceAll(frugal, "8MiB", "16MiB"))
		equal(t, "deliveries", c.Await(c.ctx, func(h raw.Heard) bool { return h.Transfers == count }).Transfers, count)
	})
}

func TestTheLargestConnectionIsEvictedAndItsMessagesComeBack(t *testing.T) {
	sim.Run(t, frugal, func(t *testing.T, w *sim.World) {
		a, sent := w.Engine("A"), sim.Series("m", 150, sim.Size(80_000))
		modest := a.Connect().Producer("spare")
		w.Engine("B").Send("far", sent...)
		deaf := connectRaw(t, a, "deaf")
		for range 40 {
			deaf.Consumer(wire.Source{Address: "far"}, math.MaxInt32)
		}
		deaf.Flush()
		w.Settle()
		mentions(t, w.Log(), "this connection held the most")
		modest.Send(sim.Message("m"))
		sim.Expect(t, a.Take("far"), sent...)
	})
}

func TestProducersForAFullQueueWaitInTheirSocketsWhenMemoryIsTight(t *testing.T) {
	const producers, count = 4, 40
	sim.Run(t, edit(frugal, "q: {member: A}", "q: {member: A, max-depth: 50}"), func(t *testing.T, w *sim.World) {
		a, m, done := w.Engine("A"), raw.Message("", 90_000), make(chan raw.Heard)
		var clients []rawClient
		for n := range producers {
			clients = append(clients, connectRaw(t, a, fmt.Sprint(n)))
			clients[n].Producer("q")
			clients[n].credited(1)
		}
		bystander := a.Connect()
		early := bystander.Producer("q")
		w.Settle()
		for _, c := range clients {
			go func() { done <- c.SendAll(c.ctx, nil, count, func(int) []byte { return m }) }()
		}
		w.Settle()
		equal(t, "depth", a.Point(engine.QueuePoint, "q").Depth, 50)
		_, err := early.Link.SendWithReceipt(t.Context(), sim.Message("waits"), nil)
		noError(t, err)
		w.Settle()
		bystander.Producer("spare").Send(sim.Message("passes"))
		equal(t, "messages", len(a.Take("q")), producers*count+1)
		for range producers {
			equal(t, "confirmed", (<-done).Accepted, count)
		}
	})
}

func TestWorkThatIsOverIsNoLongerCharged(t *testing.T) {
	sim.Run(t, frugal, func(t *testing.T, w *sim.World) {
		a, b := w.Engine("A"), w.Engine("B")
		c, sent := a.Connect(), slices.Concat(sim.Series("small", 20), sim.Series("large", 2, sim.Size(300_000)))
		work := func() [2]int64 {
			for _, address := range []string{"q", "far", "news/a"} {
				r, p := c.Consumer(address, 10), c.Producer(address)
				p.Send(sent...)
				sim.Expect(t, r.TakeAll(), sent...)
				r.Close()
				noError(t, p.Link.Close(t.Context()))
			}
			w.Settle()
			return [2]int64{clientMemory(a), clientMemory(b)}
		}
		// A connection keeps its small buffers, at a size that depends on scheduling. They stop growing, and a leak does not.
		for round := range 20 {
			if charged := work(); max(charged[0], charged[1]) > 100<<10 {
				t.Fatalf("after round %d the engines have charged %v", round, charged)
			}
		}
	})
}

func TestAConnectionTooManyIsToldWhyButAnEngineIsLetIn(t *testing.T) {
	sim.Run(t, frugal, func(t *testing.T, w *sim.World) {
		a, b := w.Engine("A"), w.Engine("B")
		b.Stop()
		var h raw.Heard
		for n := 0; n < 1000 && !h.Ended; n++ {
			c := connectRaw(t, a, fmt.Sprint(n))
			h = c.Sync(c.ctx)
		}
		mentions(t, fmt.Sprint(h.Refusal), "A@X takes no more connections: the engine is short of memory")
		b.Start()
		b.Send("q", sim.Message("m"))
		w.Settle()
		equal(t, "depth", a.Point(engine.QueuePoint, "q").Depth, 1)
	})
}

func TestOnlyAClientThatMayConnectCanPutOffItsOpen(t *testing.T) {
	anonymous := wire.AppendFrame([]byte(wire.HeaderSASL), wire.FrameSASL, 0, &wire.SASLInit{Mechanism: "ANONYMOUS"})
	open := wire.AppendFrame(nil, wire.FrameAMQP, 0, &wire.Open{ContainerID: strings.Repeat("a", 100), MaxFrameSize: 512})
	closed := edit(guarded, "  connector: [Everyone]\n", "")
	for name, c := range map[string]struct {
		busFile string
		start   []byte
		stays   bool
	}{
		"a pooled connection":     {guarded, slices.Concat(anonymous, []byte(wire.HeaderAMQP)), true},
		"a stranger":              {closed, slices.Concat(anonymous, []byte(wire.HeaderAMQP)), false},
		"a stranger without SASL": {closed, []byte(wire.HeaderAMQP), false},
		"a slow login":            {guarded, []byte(wire.HeaderSASL), false},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, c.busFile, func(t *testing.T, w *sim.World) {
				socket, err := w.Engine("A").Socket(t.Context())
				noError(t, err)
				ended := make(chan error, 1)
				go func() { _, err := io.Copy(io.Discard, socket); ended <- err }()
				_, _ = socket.Write(c.start)
				for _, b := range open[:amqp.HandshakeTimeout/time.Second+2] {
					time.Sleep(time.Second)
					_, _ = socket.Write([]byte{b}) // it may have been dropped
				}
				equal(t, "connected", len(ended) == 0, c.stays)
				_ = socket.Close()
			})
		})
	}
}
