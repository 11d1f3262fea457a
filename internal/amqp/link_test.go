package amqp

import (
	"fmt"
	"testing"

	"busway/internal/amqp/wire"
)

// 2.6.3: the answer repeats the name and settle modes, and has both termini.
func TestAcceptAnswersAttach(t *testing.T) {
	withSession(t, func(_ *testing.T, p *peer) {
		a := attachFrame("out", 7, wire.Receiver)
		a.SenderSettleMode, a.ReceiverSettleMode = wire.SendUnsettled, wire.SettleSecond
		a.Source.Filters = []wire.Filter{wire.NewFilter("f", wire.DescSelectorFilter, "a = 1")}
		p.send(a)
		// A filter is echoed only if the handler says that it is in force.
		want := attachFrame("out", 0, wire.Sender)
		want.SenderSettleMode, want.ReceiverSettleMode = wire.SendUnsettled, wire.SettleSecond
		p.expect(want)

		p.send(&wire.Attach{Name: "out", Handle: 8, Role: wire.Sender, Coordinator: &wire.Coordinator{}})
		p.expect(&wire.Attach{Name: "out", Handle: 1, Role: wire.Receiver, Coordinator: &wire.Coordinator{}})
	})
}

// 2.6.3: a refusal has our terminus null and is followed by a closing detach.
func TestRefuse(t *testing.T) {
	withSession(t, func(t *testing.T, p *peer) {
		p.do(func() { p.onAttach = func(l *Link) { l.Refuse(errFull) } })
		p.send(attachFrame("in", 0, wire.Sender), message(0, "in flight"))
		p.expect(&wire.Attach{Name: "in", Role: wire.Receiver, Source: &wire.Source{Address: "from"}}, &wire.Detach{Closed: true, Error: errFull})
		p.send(&wire.Detach{Closed: true}, attachFrame("out", 0, wire.Receiver))
		p.expect(&wire.Attach{Name: "out", Role: wire.Sender, Target: &wire.Target{Address: "to"}}, &wire.Detach{Closed: true, Error: errFull})
		p.expectLog(t)
	})
}

func TestLateAcceptHearsWhatThePeerDid(t *testing.T) {
	echo := creditFlow(0, 5)
	echo.Echo = true
	for name, tc := range map[string]struct {
		meanwhile wire.Performative
		before    []wire.Performative
		after     func(*peer)
		log       string
	}{
		"flow": {echo, nil, func(p *peer) { next[wire.Attach](p); p.expectFlow(0, 5, false) }, "flow out credit=5"},
		"detach": {&wire.Detach{Closed: true}, nil,
			func(p *peer) { next[wire.Attach](p); p.expect(&wire.Detach{Closed: true}) }, "ended out by detach closed"},
		"end":   {&wire.End{}, []wire.Performative{&wire.End{}}, func(*peer) {}, "ended out by end"},
		"close": {&wire.Close{}, []wire.Performative{&wire.Close{}}, func(*peer) {}, "ended out by close"},
	} {
		t.Run(name, func(t *testing.T) {
			withSession(t, func(t *testing.T, p *peer) {
				p.do(func() { p.onAttach = func(*Link) {} })
				p.send(attachFrame("out", 0, wire.Receiver), tc.meanwhile)
				p.expect(tc.before...)
				p.do(func() {
					if p.links["out"].Accept(wire.Attach{}, p.recorder); len(p.log) > 0 {
						t.Errorf("called from inside Accept: %v", p.log)
					}
				})
				tc.after(p)
				p.expect()
				p.expectLog(t, tc.log)
			})
		})
	}
}

// 2.4.3, 2.5.2, 2.6.4 to 2.6.6.
func TestLinkEndsOnceWithItsCause(t *testing.T) {
	for want, end := range map[string]func(*peer, *Link){
		"detach":        func(p *peer, _ *Link) { p.send(&wire.Detach{}); p.expect(&wire.Detach{}) },
		"detach closed": func(p *peer, _ *Link) { p.send(&wire.Detach{Closed: true}); p.expect(&wire.Detach{Closed: true}) },
		"detach local amqp:resource-limit-exceeded": func(p *peer, l *Link) {
			p.do(func() { l.Detach(false, nil) })
			p.send(&wire.Detach{Closed: true, Error: errFull})
			p.expect(&wire.Detach{})
		},
		"end": func(p *peer, _ *Link) { p.send(&wire.End{}); p.expect(&wire.End{}) },
		"end local": func(p *peer, l *Link) {
			p.do(func() { l.Session().End(nil) })
			p.send(message(0, "in flight"), &wire.End{})
			p.expect(&wire.End{})
		},
		"close":                              func(p *peer, _ *Link) { p.send(&wire.Close{}) },
		"close amqp:resource-limit-exceeded": func(p *peer, _ *Link) { p.send(&wire.Close{Error: errFull}) },
		"close local":                        func(p *peer, _ *Link) { p.conn.Close(nil) },
		"loss amqp:connection:forced":        func(*peer, *Link) {},
	} {
		t.Run(want, func(t *testing.T) {
			withSession(t, func(t *testing.T, p *peer) {
				end(p, p.producer(1))
				_ = p.nc.Close()
				if err := <-p.served; (err == nil) != (want == "close") {
					t.Errorf("Serve returned %v", err)
				}
				p.expectLog(t, "ended in by "+want)
			})
		})
	}
}

func TestHoldPutsOffAnswers(t *testing.T) {
	type fs = []wire.Performative
	for name, tc := range map[string]struct{ sent, answers fs }{
		"detach":    {fs{&wire.Detach{Closed: true}}, fs{&wire.Detach{Closed: true, Error: errFull}}},
		"end":       {fs{&wire.End{}}, fs{&wire.End{Error: errFull}}},
		"close":     {fs{&wire.Close{}}, fs{&wire.Close{Error: errFull}}},
		"all three": {fs{&wire.Detach{}, &wire.End{}, &wire.Close{}}, fs{&wire.Detach{Error: errFull}, &wire.End{}, &wire.Close{}}},
	} {
		t.Run(name, func(t *testing.T) {
			withSession(t, func(_ *testing.T, p *peer) {
				l := p.producer(1)
				var release func(*wire.Error)
				p.do(func() { p.onEnded = func(l *Link, _ Ending) { release = l.Hold() } })
				p.send(append(fs{message(0, "m")}, tc.sent...)...)
				p.expect()
				p.do(func() {
					p.onPump = func() {
						l.Settle(0, accepted)
						release(errFull)
					}
				})
				p.expect(append(fs{settled(0, 0, accepted)}, tc.answers...)...)
			})
		})
	}
}

// 2.6.2: the peer may reuse its handle at once, while ours stays taken until we answer.
func TestHandleReuseDuringHold(t *testing.T) {
	withSession(t, func(t *testing.T, p *peer) {
		var release func(*wire.Error)
		p.producer(1)
		p.do(func() { p.onEnded = func(l *Link, _ Ending) { release = l.Hold() } })
		p.send(&wire.Detach{}, attachFrame("second", 0, wire.Sender))
		second := next[wire.Attach](p)
		p.do(func() { release(nil) })
		p.expect(&wire.Detach{})
		p.send(attachFrame("third", 1, wire.Sender))
		if third := next[wire.Attach](p); second.Handle != 1 || third.Handle != 0 {
			t.Errorf("handles %d and %d, want 1 and 0", second.Handle, third.Handle)
		}
	})
}

func TestLinkLimit(t *testing.T) {
	withSession(t, func(t *testing.T, p *peer) {
		attach := func(from, to uint32) {
			var batch []wire.Performative
			for i := from; i < to; i++ {
				batch = append(batch, &wire.Attach{Name: fmt.Sprint(i), Handle: i})
			}
			p.send(batch...)
			for len(p.frames) > 1 {
				<-p.frames
			}
		}
		attach(0, MaxLinks+1)
		p.expect(&wire.Detach{Handle: MaxLinks, Closed: true, Error: tooManyLinks()})
		if len(p.links) != MaxLinks {
			t.Errorf("the handler saw %d links", len(p.links))
		}
		attach(MaxLinks+1, MaxLinks+maxRefusedLinks+1)
		p.expectClose(wire.CondResourceLimitExceeded, "links")
	})
}
