//go:build linux

package process

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/test/raw"
)

// With nothing to stop it, nearly each of these would take more than the cap by itself.
var misuses = []struct {
	name             string
	run              func(*siege)
	withOthers       bool // it is also part of the last round
	fillsConnections bool
}{
	{name: "large messages", run: sendLargeMessages, withOthers: true},
	{name: "consumers that never read", run: neverRead, withOthers: true},
	{name: "links that are never read", run: neverReadManyLinks, withOthers: true},
	{name: "sessions with shut windows", run: shutWindows},
	{name: "consumers that never settle", run: neverSettle},
	{name: "unfinished messages", run: leaveMessagesUnfinished},
	{name: "unfinished frames", run: leaveFramesUnfinished},
	{name: "one large commit", run: commitTheMost},
	{name: "open transactions", run: leaveTransactionsOpen, withOthers: true},
	{name: "links and temporary queues", run: attachTooMany},
	{name: "long names and selectors", run: attachTooLarge, withOthers: true},
	{name: "strangers", run: stallHandshakes, fillsConnections: true},
	{name: "idle connections", run: connectTooOften, fillsConnections: true},
	{name: "producers for a full queue", run: overfill},
	{name: "durable subscriptions", run: subscribeTooOften},
}

// sendLargeMessages has fewer senders at a smaller scale, since what each has in flight does not shrink with its message.
func sendLargeMessages(s *siege) {
	m := raw.Message("", 100<<20/s.scale)
	s.each(50/min(s.scale, 8), func(int) {
		c := s.connect()
		c.Producer("large")
		// Among the others, one may be the largest when memory runs out.
		if h := c.SendAll(s.ctx, nil, 1, func(int) []byte { return m }); h.Accepted != 1 && (!s.mixed || !h.Ended) {
			s.t.Errorf("a large message was not confirmed: %v", h.Refusal)
		}
	})
}

func browsing(queue string) wire.Source {
	return wire.Source{Address: queue, DistributionMode: wire.DistributeCopy}
}

func neverRead(s *siege) {
	s.each(1000/s.scale, func(n int) {
		c := s.connect()
		c.Consumer([]wire.Source{{Address: "large"}, {Address: "medium"}, browsing("large"), browsing("medium")}[n%4], math.MaxInt32)
		c.Flush()
	})
	s.awaitRest()
}

func neverReadManyLinks(s *siege) {
	s.each(4, func(int) {
		c := s.connect()
		for range 4000 / s.scale {
			c.Consumer(browsing("medium"), math.MaxInt32)
		}
		c.Flush()
	})
	s.awaitRest()
}

// shutWindows lets one frame through each session, which leaves the messages behind it waiting.
func shutWindows(s *siege) {
	s.each(4, func(int) {
		c := s.connect()
		c.Listen()
		for channel := uint16(1); int(channel) < amqp.MaxSessions/s.scale; channel++ {
			c.Begin(channel, 1)
			c.Write(channel, &wire.Attach{Name: fmt.Sprint(channel), Role: wire.Receiver, Source: new(browsing("medium")), Target: &wire.Target{}}, nil)
			c.Write(channel, &wire.Flow{IncomingWindow: 1, Handle: wire.Some(0), LinkCredit: wire.Some(100)}, nil)
		}
		c.Sync(s.ctx)
	})
	s.awaitRest()
}

func neverSettle(s *siege) {
	s.each(10, func(int) {
		c := s.connect()
		c.Consumer(wire.Source{Address: "small"}, math.MaxInt32)
		c.Sync(s.ctx)
	})
	s.awaitRest()
}

func leaveMessagesUnfinished(s *siege) {
	const links = 300
	whole := raw.Message("", 200_000)
	start := whole[:90_000]
	s.crowd(48, func(c *raw.Client) raw.Heard {
		for range links {
			c.Producer("sink")
		}
		c.Await(s.ctx, func(h raw.Heard) bool { return h.Credited+h.Refusals >= links })
		for handle := range uint32(links) {
			c.Start(handle, nil, start, true)
		}
		c.Write(0, &wire.Transfer{Handle: links - 1}, whole[len(start):]) // a message is answered only at its end
		return c.Sync(s.ctx)
	})
}

func leaveFramesUnfinished(s *siege) {
	frame := wire.EndFrame(make([]byte, amqp.MaxFrameSize), 0)
	frame[4] = wire.FrameHeaderSize / 4
	s.each(3000/s.scale, func(int) {
		c := s.connect()
		c.Sync(s.ctx)
		c.Flush(frame[:len(frame)-1]...)
	})
	s.awaitRest()
}

func (s *siege) transact(c *raw.Client, count int) (coordinator uint32, h raw.Heard) {
	c.Producer("sink")
	coordinator = c.Coordinator()
	c.Await(s.ctx, func(h raw.Heard) bool { return h.Credited+h.Refusals >= 2 })
	c.Declare(coordinator)
	h, m := c.Await(s.ctx, func(h raw.Heard) bool { return h.Declared+h.Refusals > 0 }), raw.Message("", 64<<10)
	return coordinator, c.SendAll(s.ctx, h.Transaction, count, func(int) []byte { return m })
}

func commitTheMost(s *siege) {
	c, count := s.connect(), 24<<20/(64<<10)/s.scale
	coordinator, h := s.transact(c, count)
	c.Commit(coordinator, h.Transaction)
	if h = c.Await(s.ctx, func(h raw.Heard) bool { return h.Accepted+h.Refusals > count }); h.Accepted != count+1 {
		s.t.Errorf("a large transaction was not committed: %v", h.Refusal)
	}
}

func leaveTransactionsOpen(s *siege) {
	s.crowd(32, func(c *raw.Client) raw.Heard {
		_, h := s.transact(c, 2000)
		return h
	})
}

// attachUntilRefused keeps the links that it has got.
func (s *siege) attachUntilRefused(c *raw.Client, step int, attach func()) (h raw.Heard) {
	c.Listen()
	for asked := 0; !raw.Refused(h) && !h.Ended && s.ctx.Err() == nil; {
		for range step {
			attach()
		}
		asked += step
		h = c.Await(s.ctx, func(h raw.Heard) bool { return h.Attached >= asked })
	}
	return h
}

func attachTooMany(s *siege) {
	s.crowd(32, func(c *raw.Client) raw.Heard {
		return s.attachUntilRefused(c, 50, func() {
			c.Producer("sink")
			c.Consumer(wire.Source{Dynamic: true}, 1)
			c.Consumer(wire.Source{Address: "news/a/b", Capabilities: wire.Symbols{"topic"}}, 1)
		})
	})
}

func attachTooLarge(s *siege) {
	name, sum := strings.Repeat("n", 100_000), strings.Repeat("a+a+a+a+a>a OR ", 500)
	s.crowd(32, func(c *raw.Client) raw.Heard {
		return s.attachUntilRefused(c, 1, func() {
			selector := wire.NewFilter("selector", wire.DescSelectorFilter, fmt.Sprint(sum, "a=", s.unique.Add(1)))
			c.Attach(wire.Attach{Name: name, Role: wire.Receiver, Source: &wire.Source{Address: "orders2", Filters: []wire.Filter{selector}}})
		})
	})
}

func stallHandshakes(s *siege) {
	frame := wire.EndFrame(make([]byte, amqp.MaxHandshakeFrameSize), 0)
	frame[4], frame[5] = wire.FrameHeaderSize/4, wire.FrameSASL
	for range 3000 / s.scale {
		socket, _ := s.dial()
		_, _ = socket.Write(append([]byte(wire.HeaderSASL), frame[:len(frame)-1]...)) // it may have had to make way
	}
	if h := s.connect().Sync(s.ctx); h.Ended {
		s.t.Errorf("strangers have kept a client out: %v", h.Refusal)
	}
}

func connectTooOften(s *siege) {
	var idle []*raw.Client
	heartbeat, lastBeat := wire.EndFrame(wire.BeginFrame(nil, wire.FrameAMQP, 0)), time.Now()
	for n := 0; ; n++ {
		if time.Since(lastBeat) > 10*time.Second {
			for _, c := range idle {
				c.Flush(heartbeat...)
			}
			lastBeat = time.Now()
		}
		c := s.connect()
		idle = append(idle, c)
		c.Consumer(wire.Source{Address: "orders2"}, 1)
		if h := c.Await(s.ctx, func(h raw.Heard) bool { return h.Attached > 0 }); h.Ended || s.ctx.Err() != nil {
			if h.Refusal == nil || !strings.Contains(h.Refusal.Description, "takes no more connections") || n < 8000/s.scale {
				s.t.Errorf("connection %d has ended with %v", n, h.Refusal)
			}
			s.t.Logf("%d connections were let in", n)
			return
		}
	}
}

// overfill gets credit for every producer while the queue has room, and then uses it.
func overfill(s *siege) {
	clients, m := make([]*raw.Client, 64/s.scale), raw.Message("", 90_000)
	for n := range clients {
		clients[n] = s.connect()
		clients[n].Producer("narrow")
		clients[n].Await(s.ctx, func(h raw.Heard) bool { return h.Credited > 0 })
	}
	var sending sync.WaitGroup
	for _, c := range clients {
		sending.Go(func() {
			if h := c.SendAll(s.ctx, nil, 150, func(int) []byte { return m }); h.Accepted != 150 {
				s.t.Errorf("%d messages for a full queue were confirmed, and then: %v", h.Accepted, h.Refusal)
			}
		})
	}
	s.awaitRest()
	drain := s.connect()
	drain.Attach(wire.Attach{Role: wire.Receiver, Source: &wire.Source{Address: "narrow"}, SenderSettleMode: wire.SendSettled})
	drain.Write(0, &wire.Flow{IncomingWindow: math.MaxInt32, Handle: wire.Some(0), LinkCredit: wire.Some(math.MaxInt32)}, nil)
	if h := drain.Await(s.ctx, func(h raw.Heard) bool { return h.Transfers == 150*len(clients) }); h.Transfers != 150*len(clients) {
		s.t.Errorf("%d messages have come from the full queue, and then: %v", h.Transfers, h.Refusal)
	}
	sending.Wait()
}

// subscribeTooOften leaves its subscriptions behind, for the last round.
func subscribeTooOften(s *siege) {
	for s.ctx.Err() == nil {
		c, links := s.connect(), 4000/s.scale
		c.Listen()
		for range links {
			c.Consumer(wire.Source{Address: fmt.Sprint("news/", s.unique.Add(1)), Durable: wire.DurableUnsettledState}, 0)
		}
		c.Await(s.ctx, func(h raw.Heard) bool { return h.Attached == links })
		h := c.Sync(s.ctx)
		if c.Close(); raw.Refused(h) || h.Ended {
			if h.Refusal == nil || !strings.Contains(h.Refusal.Description, "durable subscriptions") {
				s.t.Errorf("subscribing has ended with %v", h.Refusal)
			}
			return
		}
	}
}
