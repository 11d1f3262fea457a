package amqp

import (
	"errors"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"busway/internal/amqp/wire"
)

func condition(err error) wire.Symbol {
	if e, ok := errors.AsType[*wire.Error](err); ok {
		return e.Condition
	}
	return ""
}

func rawFrame(frameType byte, channel uint16, body ...byte) []byte {
	b, mark := wire.BeginFrame(nil, frameType, channel)
	return wire.EndFrame(append(b, body...), mark)
}

// 2.3.1 and 2.8.15 to 2.8.17. Link "in" is attached on handle 0 of channel 0.
func TestViolationsCloseTheConnection(t *testing.T) {
	begin := (&wire.Begin{}).Append(nil)
	for text, tc := range map[string]struct {
		input []byte
		want  wire.Symbol
	}{
		"over the limit":         {[]byte("\x7f\x00\x00\x00\x02\x00\x00\x00"), wire.CondFramingError},
		"body at offset":         {[]byte("\x00\x00\x00\x04\x02\x00\x00\x00"), wire.CondFramingError},
		"frame of type 1":        {rawFrame(wire.FrameSASL, 0, 0x40), wire.CondFramingError},
		"channel-max":            {rawFrame(0, MaxSessions, begin...), wire.CondFramingError},
		"malformed frame body":   {rawFrame(0, 0, 0x40), wire.CondDecodeError},
		"unknown performative":   {rawFrame(0, 0, 0x00, 0x53, 0x77, 0x45), wire.CondDecodeError},
		"handle is missing":      {rawFrame(0, 0, 0x00, 0x53, 0x14, 0x45), wire.CondDecodeError},
		"second open":            {frames(&plainOpen), wire.CondIllegalState},
		"already has a session":  {rawFrame(0, 0, begin...), wire.CondIllegalState},
		"none is awaited":        {rawFrame(0, 1, (&wire.Begin{RemoteChannel: wire.Some(0)}).Append(nil)...), wire.CondIllegalState},
		"has no session":         {rawFrame(0, 9, (&wire.End{}).Append(nil)...), wire.CondIllegalState},
		"which is in use":        {frames(attachFrame("again", 0, wire.Sender)), wire.CondHandleInUse},
		"transfer for handle 9":  {frames(&wire.Transfer{Handle: 9}), wire.CondUnattachedHandle},
		"flow for handle 9":      {frames(&wire.Flow{Handle: wire.Some(9)}), wire.CondUnattachedHandle},
		"detach for handle 9":    {frames(&wire.Detach{Handle: 9}), wire.CondUnattachedHandle},
		"has no delivery-id":     {frames(&wire.Transfer{}), wire.CondInvalidField},
		"disposition runs backw": {frames(settled(5, 4, accepted)), wire.CondInvalidField},
	} {
		t.Run(text, func(t *testing.T) {
			withSession(t, func(t *testing.T, p *peer) {
				p.producer(1)
				p.write(append(tc.input, frames(message(0, "too late"))...))
				p.expectClose(tc.want, text)
				p.expectLog(t, "ended in by close local "+string(tc.want))
				if err := <-p.served; condition(err) != tc.want {
					t.Errorf("Serve returned %v", err)
				}
			})
		})
	}
}

func TestAFlowAfterItsLinksDetachIsIgnored(t *testing.T) {
	withSession(t, func(t *testing.T, p *peer) {
		p.producer(1)
		p.send(&wire.Detach{Closed: true})
		next[wire.Detach](p)
		p.send(&wire.Flow{Handle: wire.Some(0), IncomingWindow: 1}, &wire.Flow{Echo: true, IncomingWindow: 1})
		if flow := next[wire.Flow](p); flow.Handle.Set {
			t.Errorf("the answer is for a link: %+v", flow)
		}
	})
}

// 2.7.1: no frame may exceed the peer's size, not even the close that says so.
func TestFrameTooLargeForThePeer(t *testing.T) {
	open := plainOpen
	open.MaxFrameSize = wire.MinMaxFrameSize
	synctest.Test(t, func(t *testing.T) {
		p := dial(t, Config{}, open, &recorder{})
		p.begin(1)
		p.send(attachFrame(strings.Repeat("n", 600), 0, wire.Sender))
		p.expectClose(wire.CondFrameSizeTooSmall, "512")

		p = dial(t, Config{}, open, &recorder{})
		p.conn.Close(wire.Errorf(wire.CondInternalError, "x%s", strings.Repeat("é", 600)))
		p.expect(&wire.Close{Error: wire.Errorf(wire.CondInternalError, "x%s", strings.Repeat("é", 127))})
	})
}

// 2.4.5.
func TestHeartbeatsAndIdleTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		open := plainOpen
		open.IdleTimeout = 10_000
		p := dial(t, Config{IdleTimeout: time.Minute}, open, &recorder{})
		if got := p.conn.local.IdleTimeout; got != 30_000 {
			t.Errorf("advertised %d ms", got)
		}
		time.Sleep(57 * time.Second)
		p.write(rawFrame(0, 0))
		start := time.Now()
		if err := <-p.served; !strings.Contains(err.Error(), "idle timeout") || time.Since(start) != time.Minute {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
		for range 117 / 5 {
			if f := <-p.frames; len(f.Body) > 0 {
				t.Fatal("too few heartbeats")
			}
		}
		p.expectClose(wire.CondResourceLimitExceeded, "idle timeout")
	})
}

func TestThrottleStopsTheIdleClockButNotHeartbeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		open := plainOpen
		open.IdleTimeout = 60_000
		p := dial(t, Config{IdleTimeout: time.Minute}, open, &recorder{throttle: func(done <-chan struct{}) { <-done }})
		time.Sleep(10*time.Minute + time.Second)
		if len(p.served) > 0 || len(p.frames) != 20 {
			t.Fatalf("ended: %v; heartbeats: %d", len(p.served) > 0, len(p.frames))
		}
		p.conn.Close(errFull)
		if err := <-p.served; !errors.Is(err, errFull) {
			t.Errorf("Serve returned %v", err)
		}
	})
}

func TestPumpIsBoundedByAPeerThatDoesNotRead(t *testing.T) {
	withSession(t, func(t *testing.T, p *peer) {
		l := p.consumer(1<<20, 1<<20)
		p.stopListening()
		sent, body := 0, make([]byte, 1024)
		p.do(func() {
			p.onPump = func() {
				for ; l.Writable(); sent += len(body) {
					l.Send(SendOptions{Settled: true}, body)
				}
			}
		})
		if sent == 0 || sent > OutputHighWater {
			t.Errorf("%d bytes were taken", sent)
		}
		start := time.Now()
		p.conn.Close(nil)
		if err := <-p.served; err == nil || time.Since(start) != CloseTimeout {
			t.Errorf("after %v, Serve returned %v", time.Since(start), err)
		}
	})
}

func TestPeerThatAsksButNeverReadsIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := dial(t, Config{IdleTimeout: time.Minute}, plainOpen, &recorder{})
		p.begin(1)
		p.stopListening()
		echoes := []byte(strings.Repeat(string(frames(&wire.Flow{Echo: true})), 1000))
		for written := 0; ; written += len(echoes) {
			if _, err := p.nc.Write(echoes); err != nil {
				break
			}
			if written > 4*MaxPendingOutput {
				t.Fatal("still being read")
			}
		}
		if err := <-p.served; !strings.Contains(err.Error(), "has read nothing") {
			t.Errorf("Serve returned %v", err)
		}
	})
}

func TestHeldCloseIsBounded(t *testing.T) {
	withSession(t, func(t *testing.T, p *peer) {
		p.do(func() { p.conn.Hold() })
		p.send(&wire.Close{})
		start := time.Now()
		if err := <-p.served; time.Since(start) != HoldTimeout {
			t.Errorf("after %v, Serve returned %v", time.Since(start), err)
		}
		p.expect()
	})
}

// A watcher also logs the callbacks that are not about one link.
type watcher struct{ *recorder }

func (w watcher) BatchEnd()                         { w.logf("batch end") }
func (w watcher) SessionEnded(s *Session, _ Ending) { w.logf("session %v ended", s.User) }
func (w watcher) ConnEnded(Ending)                  { w.logf("connection ended") }

func TestCallbackOrder(t *testing.T) {
	withSession(t, func(t *testing.T, p *peer) {
		l := p.producer(2)
		p.do(func() { l.Session().User, p.conn.handler = "S", watcher{p.recorder} })
		p.send(message(0, "a"), message(1, "b"))
		p.expectLog(t, `transfer 0 "a" first`, `transfer 1 "b" first`, "batch end")
		_ = p.nc.Close()
		p.expectLog(t, "ended in by loss amqp:connection:forced", "session S ended", "connection ended", "batch end")
	})
}

func TestIdleConnectionsGiveBackTheirBuffers(t *testing.T) {
	inUse := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	synctest.Test(t, func(t *testing.T) {
		const pairs = 100
		before, body := inUse(), make([]byte, 1<<20)
		for range pairs {
			received := 0
			server := &recorder{onTransfer: func(_ *Link, f Fragment) { received += len(f.Payload) }}
			client := &recorder{}
			connectPair(t, client, server)
			l := attachFrom(t, client, "l", wire.Sender)
			server.conn.Do(func() { server.links["l"].SetCredit(1) })
			synctest.Wait()
			client.conn.Do(func() { l.Send(SendOptions{Settled: true}, body) })
			time.Sleep(3 * bufferLinger)
			server.conn.Do(func() {
				if received != len(body) {
					t.Fatalf("received %d bytes", received)
				}
			})
		}
		// Two goroutine stacks of 8 KiB at most bring this under 30 KB.
		if each := (inUse() - before) / (2 * pairs); each > 12<<10 {
			t.Errorf("an idle connection keeps %d bytes of heap", each)
		}
	})
}

// Whatever follows the handshake, each accepted link must end exactly once, with no panic or hang.
func FuzzServe(f *testing.F) {
	begin := &wire.Begin{IncomingWindow: 2, HandleMax: 3}
	f.Add(frames(begin, attachFrame("in", 0, wire.Sender), message(0, "m"), &wire.Detach{Closed: true}, &wire.End{}, &wire.Close{}))
	f.Add(frames(begin, attachFrame("out", 0, wire.Receiver), creditFlow(0, 9), settled(0, 5, accepted), &wire.Flow{Echo: true}, &wire.End{}))
	f.Fuzz(func(t *testing.T, input []byte) {
		synctest.Test(t, func(t *testing.T) {
			r, open := &recorder{}, 0
			r.onAttach = func(l *Link) {
				open++
				l.Accept(wire.Attach{MaxMessageSize: 64}, r)
				if l.SetCredit(2); l.Role() == wire.Sender {
					for range 3 {
						l.Send(SendOptions{}, []byte("m"))
					}
				}
			}
			r.onTransfer = func(l *Link, f Fragment) { l.Settle(f.ID, f.State) }
			r.onEnded = func(*Link, Ending) { open-- }
			p := dial(t, Config{}, plainOpen, r)
			_, _ = p.nc.Write(input)
			_ = p.nc.Close()
			if err := <-p.served; open != 0 || r.conn.links != 0 {
				t.Errorf("after %v, %d links did not end, and %d hold a handle", err, open, r.conn.links)
			}
		})
	})
}
