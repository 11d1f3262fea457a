package sim_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	stock "github.com/Azure/go-amqp"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/engine"
	"busway/internal/message"
	"busway/test/sim"
)

// A scriptedBroker answers as Busway never would.
type scriptedBroker struct {
	// judge returns the outcome for a message, or ends something and returns none.
	judge  func(l *amqp.Link, name string) wire.Outcome
	offers [][]byte // for the first link that pulls `out`

	mu               sync.Mutex
	taken            []*stock.Message
	links, mostLinks int // that send
}

func runScripted(t *testing.T, b *scriptedBroker, test func(t *testing.T, w *sim.World, a *sim.Engine)) {
	sim.Run(t, bridgingBus, func(t *testing.T, w *sim.World) {
		listener, err := w.Machine("B").Listen(t.Context(), "127.0.0.1:2")
		equal(t, "listen", err, nil)
		defer func() { _ = listener.Close() }()
		w.Net.SetLatency("A", "B", 5*time.Millisecond)
		go func() {
			for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
				go func() {
					if conn, err := amqp.Accept(socket, amqp.Config{ContainerID: "scripted"}); err == nil {
						_ = conn.Serve(b) // it ends with the engine
					}
				}()
			}
		}()
		test(t, w, w.Engine("A"))
	})
}

func (b *scriptedBroker) locked(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f()
}

func (b *scriptedBroker) take(w *sim.World) (taken []*stock.Message) {
	w.Engine("A").AwaitDepth(engine.LinkTransmitter, "Far", 0)
	b.locked(func() { taken = b.taken })
	return taken
}

func (b *scriptedBroker) Attach(l *amqp.Link) {
	if l.Accept(wire.Attach{}, b); l.Role() == wire.Receiver {
		l.SetCredit(1 << 20)
		b.locked(func() { b.links++; b.mostLinks = max(b.mostLinks, b.links) })
	}
}

func (b *scriptedBroker) Ended(l *amqp.Link, _ amqp.Ending) {
	if l.Role() == wire.Receiver {
		b.locked(func() { b.links-- })
	}
}

func (b *scriptedBroker) Flow(l *amqp.Link) {
	b.locked(func() {
		for l.Role() == wire.Sender && l.Peer().Source.Address == "out" && l.Credit() > 0 && len(b.offers) > 0 {
			l.Send(amqp.SendOptions{}, b.offers[0])
			b.offers = b.offers[1:]
		}
	})
}

func (b *scriptedBroker) Transfer(l *amqp.Link, f amqp.Fragment) {
	m := new(stock.Message)
	if err := m.UnmarshalBinary(bytes.Clone(f.Payload)); err != nil {
		panic(err)
	}
	b.locked(func() {
		outcome := b.judge(l, sim.Name(m))
		if outcome == wire.Accepted {
			b.taken = append(b.taken, m)
		}
		if outcome != wire.NoOutcome {
			l.Settle(f.ID, wire.State{Outcome: outcome})
		}
	})
}

func (b *scriptedBroker) BatchEnd()                        {}
func (b *scriptedBroker) Pump()                            {}
func (b *scriptedBroker) Attached(*amqp.Link)              {}
func (b *scriptedBroker) Outcome(*amqp.Link, amqp.Outcome) {}

func TestAfterABrokersFirstRefusalNothingIsRepeatedOrPassed(t *testing.T) {
	tries := 0
	b := &scriptedBroker{judge: func(*amqp.Link, string) wire.Outcome {
		if tries++; tries%7 == 0 {
			return []wire.Outcome{wire.Rejected, wire.Released, wire.Modified}[tries%3]
		}
		return wire.Accepted
	}}
	runScripted(t, b, func(t *testing.T, w *sim.World, a *sim.Engine) {
		first, later := sim.Series("first", 50), sim.Series("later", 200)
		a.Send("q@Far", first...)
		awaitWaiting(w, engine.LinkTransmitter, "q on Far does not take a message")
		a.Send("q@Far", later...)
		taken := b.take(w)
		expectInAnyOrder(t, taken[:len(first)], first...)
		sim.Expect(t, taken[len(first):], later...)
	})
}

func TestAMessageThatEndsALinkASessionOrAConnectionIsFoundAndSetAside(t *testing.T) {
	cause := wire.Errorf(wire.CondDecodeError, "unreadable")
	for what, end := range map[string]func(*amqp.Link){
		"link":       func(l *amqp.Link) { l.Detach(true, cause) },
		"session":    func(l *amqp.Link) { l.Session().End(cause) },
		"connection": func(l *amqp.Link) { l.Session().Conn().CloseLocked(cause) },
	} {
		t.Run(what, func(t *testing.T) {
			b := &scriptedBroker{judge: func(l *amqp.Link, name string) wire.Outcome {
				if name != "poison" {
					return wire.Accepted
				}
				end(l)
				return wire.NoOutcome
			}}
			runScripted(t, b, func(t *testing.T, w *sim.World, a *sim.Engine) {
				good := sim.Series("good", 40)
				a.Send("q@Far", slices.Insert(slices.Clone(good), 20, sim.Message("poison"))...)
				sim.Expect(t, firstCopies(b.take(w)), good...)
				failed := a.Take("failed")
				sim.Expect(t, failed, sim.Message("poison"))
				excepted(t, failed[0], message.ReasonUnfit, "unreadable")
			})
		})
	}
}

func TestLinksToABrokerAreBoundedAndClosedWhenIdle(t *testing.T) {
	b := &scriptedBroker{judge: func(*amqp.Link, string) wire.Outcome { return wire.Accepted }}
	runScripted(t, b, func(t *testing.T, w *sim.World, a *sim.Engine) {
		var sent []*stock.Message
		for i := range 700 {
			sent = append(sent, sim.Message(fmt.Sprint("m", i), sim.To(fmt.Sprintf("q%d@Far", i))))
		}
		a.Send("", sent...)
		expectInAnyOrder(t, b.take(w), sent...)
		time.Sleep(2 * time.Minute)
		b.locked(func() {
			equal(t, "most links", b.mostLinks, 256)
			equal(t, "links", b.links, 0)
		})
	})
}

func TestAMalformedPulledMessageIsSetAsideWhole(t *testing.T) {
	good, err := sim.Message("good").MarshalBinary()
	equal(t, "encoding", err, nil)
	garbage := strings.Repeat("not AMQP ", 30_000)
	runScripted(t, &scriptedBroker{offers: [][]byte{[]byte(garbage), good}}, func(t *testing.T, _ *sim.World, a *sim.Engine) {
		sim.Expect(t, a.Take("in"), sim.Message("good"))
		failed := a.Take("failed")[0]
		excepted(t, failed, message.ReasonUnfit, "malformed message")
		equal(t, "it is whole", string(failed.GetData()) == garbage, true)
	})
}
