package load

import (
	"bytes"
	"compress/flate"
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A fakeBroker is a queue in memory whose tamper function decides what each send puts on it.
type fakeBroker struct {
	queue  chan []byte
	tamper func(n uint32, body []byte) [][]byte
	delay  time.Duration // before each wait for confirmations ends

	subscriptions []chan []byte // if there are any, only the last is tampered with

	mu             sync.Mutex
	maxUnconfirmed int
}

func newFakeBroker() *fakeBroker {
	return &fakeBroker{
		queue:  make(chan []byte, 10_000),
		tamper: func(_ uint32, body []byte) [][]byte { return [][]byte{body} },
		delay:  time.Millisecond,
	}
}

type fakeProducer struct {
	*fakeBroker
	sent, confirmed int
}

type fakeConsumer struct {
	queue chan []byte
	limit int
}

func (b *fakeBroker) Producer(context.Context, Options) (Producer, error) {
	return &fakeProducer{fakeBroker: b}, nil
}

func (b *fakeBroker) Consumer(_ context.Context, o Options, _ int) (Consumer, error) {
	if o.Subscribers == 0 {
		return fakeConsumer{b.queue, o.Limit()}, nil
	}
	subscription := make(chan []byte, cap(b.queue))
	b.subscriptions = append(b.subscriptions, subscription)
	return fakeConsumer{queue: subscription}, nil
}

func (*fakeProducer) Close() {}

func (fakeConsumer) Close() error { return nil }

func (p *fakeProducer) Send(body []byte) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sent++
	p.maxUnconfirmed = max(p.maxUnconfirmed, p.sent-p.confirmed)
	l, _ := readLabel(body)
	queue := p.queue
	if last := len(p.subscriptions) - 1; last >= 0 {
		queue = p.subscriptions[last]
		for _, subscription := range p.subscriptions[:last] {
			subscription <- slices.Clone(body)
		}
	}
	for _, m := range p.tamper(l.number, slices.Clone(body)) {
		queue <- m
	}
	return nil
}

func (p *fakeProducer) Await(n int) (int, error) {
	if n > p.confirmed {
		time.Sleep(p.delay)
		p.confirmed = p.sent
	}
	return p.confirmed, nil
}

func (c fakeConsumer) Receive(ctx context.Context, handle func([]byte) error) error {
	for n := 0; c.limit == 0 || n < c.limit; n++ {
		select {
		case body := <-c.queue:
			if err := handle(body); err != nil {
				return err
			}
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

func small() Options {
	o := Defaults()
	o.Count, o.Size, o.Window = 500, 100, 10
	return o
}

// at tampers with one message only.
func at(number uint32, tamper func(body []byte) [][]byte) func(uint32, []byte) [][]byte {
	return func(n uint32, body []byte) [][]byte {
		if n == number {
			return tamper(body)
		}
		return [][]byte{body}
	}
}

func drop([]byte) [][]byte    { return nil }
func twice(b []byte) [][]byte { return [][]byte{b, b} }

func flip(i int) func([]byte) [][]byte {
	return func(b []byte) [][]byte {
		b[i] ^= 1
		return [][]byte{b}
	}
}

func TestEachFaultIsCaught(t *testing.T) {
	var held []byte
	swap := func(n uint32, body []byte) [][]byte {
		switch n {
		case 7:
			held = body
			return nil
		case 9:
			return [][]byte{body, held}
		}
		return [][]byte{body}
	}
	for name, c := range map[string]struct {
		tamper func(uint32, []byte) [][]byte
		want   Faults
	}{
		"first lost":       {at(0, drop), Faults{Lost: 1}},
		"middle lost":      {at(250, drop), Faults{Lost: 1}},
		"last lost":        {at(499, drop), Faults{Lost: 1}},
		"duplicate":        {at(250, twice), Faults{Duplicated: 1}},
		"last duplicated":  {at(499, twice), Faults{Duplicated: 1}},
		"overtaken":        {swap, Faults{OutOfOrder: 1}},
		"last bit changed": {at(3, flip(99)), Faults{Changed: 1}},
		"number changed":   {at(3, flip(12)), Faults{Changed: 1, Lost: 1}},
		"cut short":        {at(3, func(b []byte) [][]byte { return [][]byte{b[:99]} }), Faults{Changed: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				broker := newFakeBroker()
				broker.tamper = c.tamper
				_, err := Run(t.Context(), broker, small())
				if got, _ := errors.AsType[Faults](err); got != c.want {
					t.Errorf("got %v, want %v", err, c.want)
				}
				if stalled := errors.Is(err, ErrStalled); stalled != (c.want.Lost > 0) {
					t.Errorf("stalled is %t in %v", stalled, err)
				}
			})
		})
	}
}

func TestSoundLoadIsMeasured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broker, o := newFakeBroker(), small()
		o.Producers = 3
		got, err := Run(t.Context(), broker, o)
		// The longest share is 167 messages, so its last window goes out after 16 waits.
		want := Result{Confirmed: 500, Received: 500, Elapsed: 16 * broker.delay, Rate: 31250, P50: broker.delay, P99: broker.delay}
		if err != nil || got != want {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
		if broker.maxUnconfirmed != o.Window {
			t.Errorf("%d sends were unconfirmed at once, want %d", broker.maxUnconfirmed, o.Window)
		}
	})
}

func TestEverySubscribersCopyIsChecked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := small()
		o.Subscribers = 3
		got, err := Run(t.Context(), newFakeBroker(), o)
		if err != nil || got.Received != 1500 || got.Rate != 1500/got.Elapsed.Seconds() {
			t.Errorf("got %+v, %v", got, err)
		}
		broker := newFakeBroker()
		broker.tamper = at(250, drop)
		if _, err := Run(t.Context(), broker, o); !errors.Is(err, Faults{Lost: 1}) {
			t.Errorf("with one copy lost: %v", err)
		}
	})
}

func TestTransactionsAreWholeAndWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broker, o := newFakeBroker(), small()
		o.Transaction = 150
		// The last of four transactions is sent after three commits.
		if got, err := Run(t.Context(), broker, o); err != nil || got.Elapsed != 3*broker.delay || broker.maxUnconfirmed != 150 {
			t.Errorf("got %+v, %v, with %d sends in a transaction", got, err, broker.maxUnconfirmed)
		}
	})
}

func TestBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broker, send, drain := newFakeBroker(), small(), small()
		send.SendOnly, drain.ReceiveOnly, drain.Count = true, true, 200
		broker.tamper = at(300, drop)
		if got, err := Run(t.Context(), broker, send); err != nil || got.Confirmed != 500 {
			t.Fatalf("building: %+v, %v", got, err)
		}
		if got, err := Run(t.Context(), broker, drain); err != nil || got.Received != 200 {
			t.Errorf("draining the sound part: %+v, %v", got, err)
		}
		if _, err := Run(t.Context(), broker, drain); !errors.Is(err, Faults{Lost: 1}) {
			t.Errorf("draining the part with a gap: %v", err)
		}
		broker.tamper = newFakeBroker().tamper
		if got, err := Run(t.Context(), broker, small()); err != nil || got.Leftovers != 99 {
			t.Errorf("a load behind the rest: %+v, %v", got, err)
		}
	})
}

func TestApplicationMessageStopsTheLoad(t *testing.T) {
	broker := newFakeBroker()
	broker.delay = 0
	broker.queue <- []byte("an order that somebody is waiting for")
	if _, err := Run(t.Context(), broker, small()); !errors.Is(err, ErrNotOurs) {
		t.Errorf("got %v", err)
	}
}

func TestBodiesDoNotCompress(t *testing.T) {
	const size, count = 1024, 1000
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.BestCompression)
	b, body := newBodies(size), make([]byte, size)
	for n := range uint32(count) {
		b.fill(body, label{source{1, n % 4}, n / 4})
		_, _ = w.Write(body)
	}
	if err := w.Close(); err != nil || packed.Len() < size*count*98/100 {
		t.Errorf("%d bytes became %d (%v)", size*count, packed.Len(), err)
	}
}
