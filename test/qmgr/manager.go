// Package qmgr is a scripted IBM MQ queue manager, to judge the MQ link. It is written from the public evidence on the
// channel protocol, shares no code with the product, and has never met a real queue manager either.
//
// It keeps its queues and its channels' state through Stop and Start, as a real one does on disk. It routes only by
// the MQSC that it is given, and keeps every fault that it finds in what it receives.
package qmgr

import (
	"cmp"
	"context"
	"net"
	"sync"
)

// Config says how a queue manager behaves. A zero number stands for MQ's default, except where it says otherwise.
type Config struct {
	Name    string
	Coding  Coding
	Address string                                                          // where it listens
	Listen  func(ctx context.Context, address string) (net.Listener, error) // default: TCP
	Dial    func(ctx context.Context, address string) (net.Conn, error)     // default: TCP

	Level                               byte // default: 17, which a partner must talk down
	BatchSize                           uint16
	TransmissionSize, MessageSize, Wrap int32
	Heartbeat                           int32 // seconds; default: 5

	Converts    bool         // its receivers take any coding, rather than counter with their own
	LoneConfirm bool         // its senders ask for confirmation with a status, rather than on the last segment
	SkipResync  bool         // its senders resync only when in doubt
	Resync      ResyncAnswer // default: WithOwnLUWID

	Tamper   func(transmission []byte) []byte // changes what it sends
	Recorder *Recorder
}

// A Manager is one queue manager. Start and Stop are for one goroutine; the rest is safe in any.
type Manager struct {
	mu       sync.Mutex // guards the manager, its queues and its channels
	config   Config
	queues   map[string]*queue
	remotes  map[string]remote
	channels map[string]*channel
	pauses   map[Step]*Pause
	faults   []Fault
	batches  uint64 // begun by any sender

	ctx     context.Context // nil while it is stopped
	stop    context.CancelFunc
	running sync.WaitGroup
}

// New returns a queue manager that is stopped, and has no definitions.
func New(c Config) *Manager {
	c.Level, c.BatchSize, c.Heartbeat = cmp.Or(c.Level, 17), cmp.Or(c.BatchSize, 50), cmp.Or(c.Heartbeat, 5)
	c.TransmissionSize, c.MessageSize = cmp.Or(c.TransmissionSize, 32748), cmp.Or(c.MessageSize, 4<<20)
	c.Wrap = cmp.Or(c.Wrap, 999_999_999)
	if c.Resync == nil {
		c.Resync = WithOwnLUWID
	}
	if c.Listen == nil {
		c.Listen = func(ctx context.Context, at string) (net.Listener, error) {
			return new(net.ListenConfig).Listen(ctx, "tcp", at)
		}
	}
	if c.Dial == nil {
		c.Dial = func(ctx context.Context, to string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", to)
		}
	}
	return &Manager{
		config: c, queues: map[string]*queue{}, remotes: map[string]remote{}, channels: map[string]*channel{},
		pauses: map[Step]*Pause{},
	}
}

func (m *Manager) locked(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}

// Change edits the configuration, for connections that begin from now on.
func (m *Manager) Change(edit func(*Config)) { m.locked(func() { edit(&m.config) }) }

// Start listens, and runs the sender channels that are not stopped.
func (m *Manager) Start() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	ctx, stop := context.WithCancel(context.Background())
	listener, err := m.config.Listen(ctx, m.config.Address)
	if err != nil {
		stop()
		return err
	}
	m.ctx, m.stop = ctx, stop
	m.running.Go(func() {
		<-ctx.Done()
		_ = listener.Close()
	})
	m.running.Go(func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			m.running.Go(func() { m.serve(m.adopt(ctx, socket, false)) })
		}
	})
	for _, ch := range m.channels {
		m.launch(ch)
	}
	return nil
}

// Stop drops every connection without a word, as a crash does.
func (m *Manager) Stop() {
	m.locked(func() {
		if m.ctx != nil {
			m.ctx = nil
			m.stop()
		}
	})
	m.running.Wait()
}

// TakeFaults returns what partners have done wrong since the last call.
func (m *Manager) TakeFaults() (faults []Fault) {
	m.locked(func() { faults, m.faults = m.faults, nil })
	return faults
}
