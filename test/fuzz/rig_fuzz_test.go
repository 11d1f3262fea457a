package fuzz

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"busway/internal/admin"
	"busway/internal/amqp"
	"busway/internal/app"
	"busway/internal/auth"
	"busway/internal/engine"
	"busway/internal/mq"
	"busway/internal/peer"
	"busway/internal/store"
	"busway/internal/store/storetest"
	"busway/internal/topology"
)

const (
	commitTime = time.Millisecond
	// moment is long enough for what a step has set off to be committed and answered, on any engine.
	moment = 30 * time.Millisecond
	// patience is how much simulated time anything that should happen may take.
	patience = 10 * time.Second
)

func parseBus(t testing.TB, text string) *topology.Bus {
	buses, err := topology.Parse("bus.yaml", []byte(text))
	must(t, err)
	return buses[0]
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A rig runs engines with their doors in a synctest bubble, on pipes and on stores in memory. That takes far less time
// than a start of test/sim, whose stores are Pebble's.
type rig struct {
	t       *testing.T
	bus     *topology.Bus
	ctx     context.Context
	doors   sync.WaitGroup
	numbers atomic.Uint64

	mu    sync.Mutex
	nodes []*node
}

// A node is one running engine.
type node struct {
	*engine.Engine
	rig   *rig
	disk  *disk
	guard *auth.Guard
	peers *peer.Door
	admin *admin.Admin
	links map[string]*mq.Link

	calls  atomic.Int64           // that other engines have made
	answer atomic.Pointer[[]byte] // if set, it answers those

	stop    context.CancelFunc
	stopped chan error
	mayFail func(error) bool // nil if it may not
}

// withRig also fails the test if a goroutine outlives the engines.
func withRig(t *testing.T, bus *topology.Bus, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, closeDoors := context.WithCancel(context.Background())
		r := &rig{t: t, bus: bus, ctx: ctx}
		defer func() {
			closeDoors()
			r.doors.Wait()
			for _, n := range r.nodes {
				n.peers.Wait()
				n.stop()
				if err := <-n.stopped; err != nil && (n.mayFail == nil || !n.mayFail(err)) {
					t.Errorf("%s has failed: %v", n.Name(), err)
				}
			}
		}()
		test(r)
	})
}

func (r *rig) open(name string, d *disk) (*engine.Engine, error) {
	return engine.Open(r.ctx, engine.Config{Bus: r.bus, Self: r.bus.Engine(name), Store: d, Clock: time.Now,
		Random: func() uint64 { return r.numbers.Add(2) }, Log: slog.New(slog.DiscardHandler)})
}

func (r *rig) start(name string) *node {
	n, err := r.startFrom(name, new(storetest.Memory))
	must(r.t, err)
	return n
}

func (r *rig) startFrom(name string, stored *storetest.Memory) (n *node, err error) {
	n = &node{rig: r, disk: &disk{Memory: stored}, links: map[string]*mq.Link{}, stopped: make(chan error, 1)}
	if n.Engine, err = r.open(name, n.disk); err != nil {
		return nil, err
	}
	n.guard, err = auth.NewGuard(r.bus.Identities(name), n.Log)
	must(r.t, err)
	for _, link := range r.bus.Links() {
		if link.MQ != nil && link.Gateway == name {
			if n.links[link.Bus], err = mq.NewLink(n.mqConfig(), link); err != nil {
				return nil, err
			}
		}
	}
	n.peers = peer.NewDoor(peer.Config{Engine: n.Engine, Guard: n.guard, Dial: r.dial, Answer: n.answerCall})
	n.admin = &admin.Admin{Engine: n.Engine, Peers: n.peers, Bridges: n, Host: noHost{}, Guard: n.guard}

	var running context.Context
	running, n.stop = context.WithCancel(context.Background())
	go func() { n.stopped <- n.Serve(running) }()
	n.peers.Start(r.ctx)
	for _, link := range n.links {
		r.doors.Go(func() { link.Run(r.ctx) })
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.nodes = append(r.nodes, n)
	return n, nil
}

func (n *node) running() bool { return len(n.stopped) == 0 }

func (n *node) mqConfig() mq.Config {
	return mq.Config{Engine: n.Engine, Guard: n.guard, Dial: n.rig.dial}
}

func (n *node) answerCall(ctx context.Context, request []byte) []byte {
	if n.calls.Add(1); n.answer.Load() != nil {
		return *n.answer.Load()
	}
	return n.admin.Answer(ctx, request)
}

// States implements admin.Bridges.
func (n *node) States() []engine.LinkState { return nil }

// MQ implements admin.Bridges.
func (n *node) MQ(bus string) *mq.Link { return n.links[bus] }

// noHost keeps calls away from files.
type noHost struct{}

var errNoFiles = errors.New("this engine has no files")

func (noHost) Reload(context.Context, bool) ([]string, error)       { return nil, errNoFiles }
func (noHost) Snapshot(context.Context) error                       { return errNoFiles }
func (noHost) KeepSnapshot(context.Context, string) (string, error) { return "", errNoFiles }

// dial reaches only the rig's own engines.
func (r *rig) dial(_ context.Context, address string) (net.Conn, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, n := range r.nodes {
		if n.Self.Address == address && r.ctx.Err() == nil {
			return n.socket(), nil
		}
	}
	return nil, errors.New("nothing listens there")
}

// pipe returns a connection whose other end is served until the rig ends.
func (r *rig) pipe(serve func(net.Conn) error) net.Conn {
	near, far := net.Pipe()
	keep := context.AfterFunc(r.ctx, func() { _ = far.Close() })
	r.doors.Go(func() {
		defer keep()
		_ = serve(far) // the other end hears why
		_ = far.Close()
	})
	return near
}

// socket returns a connection to the engine's AMQP port.
func (n *node) socket() net.Conn {
	ctx := n.rig.ctx
	return n.rig.pipe(func(socket net.Conn) error {
		socket, party, err := n.guard.Accept(ctx, socket)
		if err != nil {
			return err
		}
		conn, err := amqp.Accept(socket, amqp.Config{ContainerID: n.Name()})
		if err != nil {
			return err
		} else if peer.IsEngine(conn) {
			return n.peers.Serve(conn, party, func() {})
		}
		return app.Serve(ctx, conn, n.Engine, n.guard, party)
	})
}

// pageOut sends every message to disk, as traffic on other queues would.
func (r *rig) pageOut() {
	for _, n := range r.nodes {
		n.Do(func() {
			n.Lists().SetBudget(0)
			n.Lists().Settle()
			n.Lists().SetBudget(n.Self.MaxMemory)
		})
	}
}

// A disk is a store in memory for many goroutines. Its commits take time, so that steps can fall inside them.
type disk struct {
	mu sync.Mutex
	*storetest.Memory
}

func (d *disk) Commit(ctx context.Context, b *store.Batch) error {
	time.Sleep(commitTime)
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.Memory.Commit(ctx, b)
}

func (d *disk) Get(ctx context.Context, keys [][]byte) ([][]byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.Memory.Get(ctx, keys)
}

func (d *disk) Scan(ctx context.Context, from, to []byte, maxBytes int) ([]store.Pair, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.Memory.Scan(ctx, from, to, maxBytes)
}

func (d *disk) snapshot() *storetest.Memory {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.Clone()
}

// A tap gathers all that comes on a connection, so that the engine never waits to write.
type tap struct {
	net.Conn
	mu     sync.Mutex
	unread []byte
	ended  bool
}

func newTap(conn net.Conn) *tap {
	t := &tap{Conn: conn}
	go func() {
		buffer := make([]byte, 16<<10)
		for ended := false; !ended; {
			n, err := conn.Read(buffer)
			ended = err != nil
			t.mu.Lock()
			t.unread, t.ended = append(t.unread, buffer[:n]...), ended
			t.mu.Unlock()
		}
	}()
	return t
}

// take offers what is unread to use, until that uses none. It reports whether the connection has ended.
func (t *tap) take(use func([]byte) int) (ended bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for n := use(t.unread); n > 0; n = use(t.unread) {
		t.unread = t.unread[n:]
	}
	return t.ended
}

// send writes for as long as the engine reads.
func (t *tap) send(b []byte) {
	if len(b) > 0 {
		_ = t.SetWriteDeadline(time.Now().Add(patience))
		if _, err := t.Write(b); err != nil {
			_ = t.Close()
		}
	}
}
