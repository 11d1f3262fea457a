package workload

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Azure/go-amqp"

	"busway/test/audit"
	"busway/test/sim"
)

// timeout is how long an application waits for an answer before it gives its connection up.
const timeout = 4 * time.Second

// Apps are the applications of a plan. They reconnect for as long as they run.
type Apps struct {
	Plan    *Plan
	History *audit.History
	Dial    func(ctx context.Context, to *Engine) (net.Conn, error)
	// Pace is the longest that a producer rests between its bursts of up to Burst messages.
	Pace  time.Duration
	Burst int

	large     bool // some messages are stored in chunks
	stop      context.CancelFunc
	all       sync.WaitGroup
	producers []*producer
	waking    chan struct{} // closed when the consumers that have waited begin
	calm      atomic.Bool   // applications have stopped misbehaving
	finishing chan struct{} // closed when each producer has one burst left
	producing atomic.Int32
}

// Start starts the applications. Stop must follow.
func (a *Apps) Start(ctx context.Context) {
	ctx, a.stop = context.WithCancel(ctx)
	p := a.Plan
	a.waking, a.finishing, a.large = make(chan struct{}), make(chan struct{}), p.chance(10)
	targets := p.targets()
	for _, to := range append(targets, pick(p.random, targets...)) {
		producer := a.newProducer(fmt.Sprint("p", len(a.producers)+1), pick(p.random, p.Engines...), to)
		a.producers = append(a.producers, producer)
		a.producing.Add(1)
		a.all.Go(func() { producer.run(ctx) })
	}
	for _, q := range p.Queues {
		if q.use != byWorkers {
			continue
		}
		for i := range 1 + p.random.IntN(2) {
			w := a.newWorker(fmt.Sprint("w", q.Name[1:], string(rune('a'+i))), q, targets)
			a.all.Go(func() { w.run(ctx) })
		}
	}
	for _, c := range a.consumers() {
		a.all.Go(func() { c.run(ctx) })
	}
}

// Nudge has the producers send a burst now, so that messages are on their way when a fault comes.
func (a *Apps) Nudge() {
	for _, p := range a.producers {
		select {
		case p.nudged <- struct{}{}:
		default:
		}
	}
}

// Calm starts the consumers that have let their backlogs grow, and has all accept what they get. Producers rest.
func (a *Apps) Calm() {
	a.calm.Store(true)
	close(a.waking)
}

// Finish has each producer end once it has had one more burst confirmed.
func (a *Apps) Finish() { close(a.finishing) }

// Finished reports whether they all have.
func (a *Apps) Finished() bool { return a.producing.Load() == 0 }

// Stop drops every connection, and waits for the applications to end.
func (a *Apps) Stop() {
	a.stop()
	a.all.Wait()
}

// An app is what every kind of application has.
type app struct {
	*Apps
	name        string
	engine      *Engine
	roams       bool
	random      *rand.Rand
	connections int
}

func (a *Apps) newApp(name string, e *Engine) app {
	return app{Apps: a, name: name, engine: e, roams: e.Bus.Restless, random: rand.New(rand.NewPCG(a.Plan.random.Uint64(), 0))}
}

func (a *app) chance(percent int) bool { return a.random.IntN(100) < percent }

func (a *app) misbehaves(percent int) bool { return a.chance(percent) && !a.calm.Load() }

func (a *app) connection() string {
	return fmt.Sprintf("%s#%d at %s", a.name, a.connections, a.engine.Name)
}

func (a *app) rest(ctx context.Context, most time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(time.Duration(a.random.Int64N(int64(most) + 1))):
	}
}

// reconnect gives use one socket after another, until that returns no error. Its context ends with the socket.
func (a *app) reconnect(ctx context.Context, use func(context.Context, net.Conn) error) {
	const leastRest, mostRest = 100 * time.Millisecond, 2 * time.Second
	for rest := leastRest; ctx.Err() == nil; rest = min(2*rest, mostRest) {
		began := time.Now()
		if a.connections++; a.connect(ctx, use) == nil {
			return
		}
		if time.Since(began) > rest {
			rest = leastRest
		}
		if a.rest(ctx, rest); a.roams {
			a.engine = pick(a.random, a.engine.Bus.Engines...)
		}
	}
}

func (a *app) connect(ctx context.Context, use func(context.Context, net.Conn) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	socket, err := timely(ctx, func(ctx context.Context) (net.Conn, error) { return a.Dial(ctx, a.engine) })
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	return use(ctx, socket)
}

func timely[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return call(ctx)
}

// session opens the stock client on a socket.
func session(ctx context.Context, socket net.Conn, clientID string) (*amqp.Session, error) {
	return timely(ctx, func(ctx context.Context) (*amqp.Session, error) {
		conn, err := amqp.NewConn(ctx, socket, &amqp.ConnOptions{ContainerID: clientID, SASLType: amqp.SASLTypeAnonymous(), IdleTimeout: 2 * timeout})
		if err != nil {
			return nil, err
		}
		return conn.NewSession(ctx, nil)
	})
}

// Identify returns a delivery with the name that a body has in it, and whether the body is whole.
func Identify(body []byte) audit.Delivery {
	name, _, _ := bytes.Cut(body[:min(len(body), smallestBody)], []byte("/"))
	return audit.Delivery{Name: string(name), Intact: bytes.Equal(body, sim.Body(string(name), len(body)))}
}

func (a *app) deliver(m *amqp.Message, sink string, to *audit.Attachment) *audit.Delivery {
	d := Identify(m.GetData())
	d.Sink, d.Attachment, d.Marked = sink, to, m.Header != nil && m.Header.DeliveryCount > 0
	return a.History.Deliver(d)
}
