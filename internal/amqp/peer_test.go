package amqp

import (
	"fmt"
	"io"
	"net"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"busway/internal/amqp/wire"
)

// A recorder is a handler for a connection and its links. It logs each callback as a line of text.
type recorder struct {
	conn  *Conn
	log   []string
	links map[string]*Link

	onAttach   func(*Link) // nil accepts
	onTransfer func(*Link, Fragment)
	onOutcome  func(*Link, Outcome)
	onEnded    func(*Link, Ending)
	onPump     func()
	throttle   func(done <-chan struct{})
}

func (r *recorder) logf(format string, args ...any) {
	r.log = append(r.log, fmt.Sprintf(format, args...))
}

func (r *recorder) Attach(l *Link) {
	if r.links == nil {
		r.links = map[string]*Link{}
	}
	if r.links[l.Name()] = l; r.onAttach != nil {
		r.onAttach(l)
	} else {
		l.Accept(wire.Attach{}, r)
	}
}

func (r *recorder) BatchEnd() {}

func (r *recorder) Pump() {
	if r.onPump != nil {
		r.onPump()
	}
}

func (r *recorder) Throttle(done <-chan struct{}) {
	if r.throttle != nil {
		r.throttle(done)
	}
}

func (r *recorder) Attached(l *Link) { r.logf("attached %s", l.Name()) }

func (r *recorder) Flow(l *Link) {
	r.logf("flow %s credit=%d%s", l.Name(), l.Credit(), flag(l.Draining(), "draining"))
}

func (r *recorder) Transfer(l *Link, f Fragment) {
	if r.onTransfer != nil {
		r.onTransfer(l, f)
		return
	}
	r.logf("transfer %d %q%s%s%s%s%s", f.ID, f.Payload, flag(f.First, "first"), flag(f.More, "more"),
		flag(f.Settled, "settled"), flag(f.Aborted, "aborted"), flag(f.State.TxnID != nil, "txn="+string(f.State.TxnID)))
}

func (r *recorder) Outcome(l *Link, o Outcome) {
	if r.onOutcome != nil {
		r.onOutcome(l, o)
		return
	}
	r.logf("outcome %v %v%s", o.Token, o.State.Outcome, flag(o.Settled, "settled"))
}

func (r *recorder) Ended(l *Link, e Ending) {
	cause := [...]string{"detach", "end", "close", "loss"}[e.Cause]
	line := fmt.Sprintf("ended %s by %s%s%s", l.Name(), cause, flag(e.Local, "local"), flag(e.Closed, "closed"))
	if e.Err != nil {
		line += " " + string(e.Err.Condition)
	}
	if r.log = append(r.log, line); r.onEnded != nil {
		r.onEnded(l, e)
	}
}

func flag(set bool, name string) string {
	if set {
		return " " + name
	}
	return ""
}

// expectLog checks the callbacks made since the last check.
func (r *recorder) expectLog(t *testing.T, want ...string) {
	t.Helper()
	synctest.Wait()
	var got []string
	r.conn.Do(func() { got, r.log = r.log, nil })
	if g, w := strings.Join(got, "\n"), strings.Join(want, "\n"); g != w {
		t.Fatalf("callbacks:\n%s\nwant:\n%s", g, w)
	}
}

// A peer drives an accepted connection frame by frame, inside a synctest bubble.
type peer struct {
	*recorder
	t      *testing.T
	nc     net.Conn
	frames chan wire.Frame
	served chan error
	// deaf, while it holds a value, keeps the peer from reading.
	deaf chan struct{}
}

var plainOpen = wire.Open{ContainerID: "peer", MaxFrameSize: 64 << 10, ChannelMax: 65535}

// dial returns once the open frames are exchanged.
func dial(t *testing.T, cfg Config, open wire.Open, r *recorder) *peer {
	t.Helper()
	client, server := net.Pipe()
	p := &peer{recorder: r, t: t, nc: client, frames: make(chan wire.Frame, 1<<16), served: make(chan error, 1), deaf: make(chan struct{}, 1)}
	var running sync.WaitGroup
	running.Go(func() {
		c, err := Accept(server, cfg)
		if err == nil {
			r.conn = c
			err = c.Serve(r)
		}
		p.served <- err
	})
	running.Go(p.readFrames)
	t.Cleanup(func() {
		_ = client.Close()
		p.listen()
		running.Wait()
	})
	p.write(wire.AppendFrame([]byte(wire.HeaderAMQP), wire.FrameAMQP, 0, &open))
	next[wire.Open](p)
	return p
}

// withSession runs f against a connection that has one session, on channel 0.
func withSession(t *testing.T, f func(t *testing.T, p *peer)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		p := dial(t, Config{}, plainOpen, &recorder{})
		p.begin(1 << 20)
		f(t, p)
	})
}

func (p *peer) readFrames() {
	defer close(p.frames)
	head := make([]byte, wire.FrameHeaderSize)
	if _, err := io.ReadFull(p.nc, head); err != nil {
		return
	}
	for {
		p.deaf <- struct{}{}
		<-p.deaf
		if _, err := io.ReadFull(p.nc, head); err != nil {
			return
		}
		_, size, _ := wire.ParseFrame(head, MaxFrameSize)
		whole := append(make([]byte, 0, size), head...)[:size]
		if _, err := io.ReadFull(p.nc, whole[len(head):]); err != nil {
			return
		}
		f, _, _ := wire.ParseFrame(whole, MaxFrameSize)
		p.frames <- f
	}
}

// stopListening takes effect after the next frame.
func (p *peer) stopListening() {
	synctest.Wait()
	p.deaf <- struct{}{}
}

func (p *peer) listen() {
	select {
	case <-p.deaf:
	default:
	}
}

func (p *peer) write(b []byte) {
	p.t.Helper()
	if _, err := p.nc.Write(b); err != nil {
		p.t.Fatal(err)
	}
	synctest.Wait()
}

func frames(ps ...wire.Performative) []byte {
	var b []byte
	for _, p := range ps {
		b = wire.AppendFrame(b, wire.FrameAMQP, 0, p)
	}
	return b
}

// send writes frames on channel 0, all in one batch.
func (p *peer) send(ps ...wire.Performative) {
	p.t.Helper()
	p.write(frames(ps...))
}

// do runs f as the handler would, and lets its effects play out.
func (p *peer) do(f func()) {
	p.conn.Do(f)
	synctest.Wait()
}

// A transfer is a transfer frame with its payload.
type transfer struct {
	wire.Transfer
	payload string
}

func (t *transfer) Append(b []byte) []byte { return append(t.Transfer.Append(b), t.payload...) }

func (t *transfer) Decode(r *wire.Reader) {
	t.Transfer.Decode(r)
	t.payload = string(r.Rest())
}

func message(id uint32, payload string) *transfer {
	return &transfer{wire.Transfer{DeliveryID: wire.Some(id), DeliveryTag: []byte{1}}, payload}
}

// next returns the frame that was sent next, which must be a T.
func next[T any, P interface {
	*T
	wire.Performative
}](p *peer) P {
	p.t.Helper()
	got := P(new(T))
	p.decodeNext(got)
	return got
}

func (p *peer) decodeNext(into wire.Performative) {
	p.t.Helper()
	synctest.Wait()
	if len(p.frames) == 0 {
		p.t.Fatalf("no frame was sent, want %T", into)
	}
	r, want := wire.NewReader((<-p.frames).Body), wire.NewReader(into.Append(nil))
	if d := r.Descriptor(); d != want.Descriptor() {
		p.t.Fatalf("got performative %#x %v, want %T", d, r.Any(), into)
	}
	if into.Decode(&r); r.Err() != nil {
		p.t.Fatal(r.Err())
	}
}

// expect checks that exactly these frames were sent since the last check.
func (p *peer) expect(want ...wire.Performative) {
	p.t.Helper()
	for _, w := range want {
		got := reflect.New(reflect.TypeOf(w).Elem()).Interface().(wire.Performative)
		if p.decodeNext(got); !reflect.DeepEqual(got, w) {
			p.t.Fatalf("got %+v, want %+v", got, w)
		}
	}
	if synctest.Wait(); len(p.frames) > 0 {
		r := wire.NewReader((<-p.frames).Body)
		p.t.Fatalf("unexpected frame %v", r.Any())
	}
}

func (p *peer) begin(window uint32) {
	p.t.Helper()
	p.send(&wire.Begin{IncomingWindow: window, HandleMax: handleMax})
	next[wire.Begin](p)
}

func attachFrame(name string, handle uint32, role wire.Role) *wire.Attach {
	return &wire.Attach{Name: name, Handle: handle, Role: role, Source: &wire.Source{Address: "from"}, Target: &wire.Target{Address: "to"}}
}

// producer attaches link "in" on handle 0, and has the handler give it credit.
func (p *peer) producer(credit uint32) *Link {
	p.t.Helper()
	p.send(attachFrame("in", 0, wire.Sender))
	next[wire.Attach](p)
	p.do(func() { p.links["in"].SetCredit(credit) })
	next[wire.Flow](p)
	return p.links["in"]
}

// consumer attaches link "out" on handle 0. Its flow leaves the session this window.
func (p *peer) consumer(credit, window uint32) *Link {
	p.t.Helper()
	flow := creditFlow(0, credit)
	flow.IncomingWindow = window
	p.send(attachFrame("out", 0, wire.Receiver), flow)
	next[wire.Attach](p)
	p.expectLog(p.t, fmt.Sprintf("flow out credit=%d", credit))
	return p.links["out"]
}

func creditFlow(count, credit uint32) *wire.Flow {
	return &wire.Flow{IncomingWindow: 1 << 20, Handle: wire.Some(0), DeliveryCount: wire.Some(count), LinkCredit: wire.Some(credit)}
}

func (p *peer) expectFlow(count, credit uint32, drain bool) {
	p.t.Helper()
	f := next[wire.Flow](p)
	if f.DeliveryCount != wire.Some(count) || f.LinkCredit != wire.Some(credit) || f.Drain != drain || !f.NextIncomingID.Set {
		p.t.Fatalf("got %+v, want delivery-count %d, link-credit %d, drain %v", f, count, credit, drain)
	}
}

func (p *peer) expectTransfer(id uint32, payload string) {
	p.t.Helper()
	if got := next[transfer](p); got.DeliveryID != wire.Some(id) || got.payload != payload || got.More {
		p.t.Fatalf("got %+v, want delivery %d, %q", got, id, payload)
	}
}

func (p *peer) expectClose(condition wire.Symbol, text string) {
	p.t.Helper()
	if e := next[wire.Close](p).Error; e == nil || e.Condition != condition || !strings.Contains(e.Description, text) {
		p.t.Fatalf("closed with %v, want %s and %q", e, condition, text)
	}
}

var (
	accepted = wire.State{Outcome: wire.Accepted}
	errFull  = wire.Errorf(wire.CondResourceLimitExceeded, "full")
)

func settled(first, last uint32, state wire.State) *wire.Disposition {
	return &wire.Disposition{Role: wire.Receiver, First: first, Last: last, Settled: true, State: state}
}
