package amqp

import (
	"sync"
	"testing"

	"busway/internal/amqp/wire"
)

// A stream sends unsettled 1 KiB messages over loopback TCP, and has each one accepted.
type stream struct {
	sender             *Conn
	unsent, unanswered int
	finished           chan struct{}
}

func newStream(tb testing.TB) *stream {
	tb.Helper()
	const credit = 2000
	a, b := socketPair(tb)
	receiver := &quiet{}
	receiver.onAttach = func(l *Link) {
		l.Accept(wire.Attach{}, receiver)
		l.SetCredit(credit)
	}
	receiver.onTransfer = func(l *Link, f Fragment) {
		if l.Settle(f.ID, accepted); l.Credit() < credit/2 {
			l.SetCredit(credit)
		}
	}
	var running sync.WaitGroup
	running.Go(func() {
		if c, err := Accept(b, Config{}); err == nil {
			_ = c.Serve(receiver)
		}
	})

	s := &stream{sender: must(Connect(tb.Context(), a, Config{}))(tb), finished: make(chan struct{}, 1)}
	sender, body := &quiet{}, make([]byte, 1024)
	var l *Link
	s.sender.Do(func() { l = must(must(s.sender.Begin())(tb).Attach(*attachFrame("l", 0, wire.Sender), sender))(tb) })
	sender.onPump = func() {
		for ; s.unsent > 0 && l.Credit() > 0 && l.Writable(); s.unsent-- {
			l.Send(SendOptions{Token: s}, body[:24], body[24:])
		}
	}
	sender.onOutcome = func(*Link, Outcome) {
		if s.unanswered--; s.unanswered == 0 {
			s.finished <- struct{}{}
		}
	}
	running.Go(func() { _ = s.sender.Serve(sender) })
	tb.Cleanup(func() {
		s.sender.Close(nil)
		running.Wait()
	})
	return s
}

// quiet is a recorder that does not log flows.
type quiet struct{ recorder }

func (*quiet) Flow(*Link) {}

func (s *stream) send(n int) {
	s.sender.Do(func() { s.unsent, s.unanswered = n, n })
	<-s.finished
}

func TestMessagesCostNoAllocation(t *testing.T) {
	const messages = 10000
	s := newStream(t)
	// Buffers may still be growing, but that does not scale with the messages.
	if allocs := testing.AllocsPerRun(3, func() { s.send(messages) }); allocs > messages/200 {
		t.Errorf("%v allocations for %d messages", allocs, messages)
	}
}

// BenchmarkStream covers both ends of the connection.
func BenchmarkStream(b *testing.B) {
	s := newStream(b)
	b.SetBytes(1024)
	b.ReportAllocs()
	b.ResetTimer()
	s.send(b.N)
}

func BenchmarkRoundTrip(b *testing.B) {
	s := newStream(b)
	b.ReportAllocs()
	for b.Loop() {
		s.send(1)
	}
}
