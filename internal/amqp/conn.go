package amqp

import (
	"math"
	"net"
	"sync"
	"time"

	"busway/internal/amqp/wire"
	"busway/internal/budget"
	"busway/internal/wake"
)

// A Conn is a connection whose handshake is done.
type Conn struct {
	// These do not change after the handshake.
	nc          net.Conn
	peer        wire.Open
	idleTimeout time.Duration
	frameSize   int // the largest frame that we send

	account *budget.Account
	in      input

	wake     wake.Signal   // the writer has work
	taken    wake.Signal   // the writer took the pending output
	done     chan struct{} // closed when silent turns true
	finished chan struct{} // closed when the socket is, and cause is final

	mu       sync.Mutex
	handler  Handler // nil until Serve
	local    wire.Open
	openOwed bool
	started  bool

	// later holds callbacks that a handler's own call caused, until it has returned.
	later []func()
	// batchOpen means that callbacks were made and BatchEnd has not followed yet.
	batchOpen bool

	sessions  slots[Session]      // by our channel, until both ends are exchanged
	byChannel map[uint16]*Session // by the peer's channel, from its begin to its end
	links     int                 // links that hold one of our handles

	output
	closeState
}

func newConn(nc net.Conn, cfg *Config) *Conn {
	advertised := (cfg.IdleTimeout/2 + time.Millisecond - 1).Milliseconds()
	c := &Conn{
		nc:          nc,
		in:          input{nc: nc},
		idleTimeout: cfg.IdleTimeout,
		frameSize:   wire.MinMaxFrameSize,
		wake:        wake.New(),
		taken:       wake.New(),
		done:        make(chan struct{}),
		finished:    make(chan struct{}),
		byChannel:   map[uint16]*Session{},
		local: wire.Open{
			ContainerID:         cfg.ContainerID,
			Hostname:            cfg.Hostname,
			MaxFrameSize:        MaxFrameSize,
			ChannelMax:          MaxSessions - 1,
			IdleTimeout:         uint32(min(advertised, math.MaxInt32)),
			OfferedCapabilities: cfg.OfferedCapabilities,
			DesiredCapabilities: cfg.DesiredCapabilities,
			Properties:          cfg.Properties,
		},
	}
	c.mu.Lock() // an eviction may come at once
	defer c.mu.Unlock()
	c.account = cfg.Budget.Open(c.evict)
	c.in.charge.Account, c.outputCharge.Account = c.account, c.account
	return c
}

// Peer returns the peer's open frame, which the caller must not change.
func (c *Conn) Peer() *wire.Open { return &c.peer }

// RemoteAddr returns the peer's network address.
func (c *Conn) RemoteAddr() net.Addr { return c.nc.RemoteAddr() }

// Offer sets what our open frame will say. Call it between Accept and Serve.
func (c *Conn) Offer(capabilities wire.Symbols, properties wire.Map) {
	c.Do(func() { c.local.OfferedCapabilities, c.local.Properties = capabilities, properties })
}

// Refuse takes the place of Serve on an accepted connection. It tells the peer
// why, and returns within CloseTimeout with the socket closed.
func (c *Conn) Refuse(err *wire.Error) {
	c.Offer(nil, wire.Map{{Key: establishmentFailed, Value: true}})
	c.Close(err)
}

// Serve runs the connection until it ends, and closes the socket. It returns nil
// if the two sides exchanged close frames with no error. If either gave an
// error, the result wraps that *wire.Error.
func (c *Conn) Serve(h Handler) error {
	if c.start(h) {
		c.run()
	}
	<-c.finished
	return c.cause
}

// start reports whether the caller is the first, and so must run the connection.
func (c *Conn) start(h Handler) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.started {
		return false
	}
	c.started, c.handler = true, h
	if c.openOwed {
		c.out = append(wire.AppendFrame(nil, wire.FrameAMQP, 0, &c.local), c.out...)
	}
	return true
}

func (c *Conn) run() {
	_ = c.nc.SetWriteDeadline(time.Time{})
	var writer sync.WaitGroup
	writer.Go(c.writeLoop)
	if err := c.readLoop(); err != nil {
		c.Do(func() { c.lose(err) })
		_ = c.nc.Close()
	}
	writer.Wait()
	_ = c.nc.Close()
	c.Do(func() {
		c.silence()
		c.dropTimer.Stop()
	})
	c.account.Close()
	close(c.finished)
}

// Do runs f with the mutex held, then wakes the writer. It must not be called
// from a callback. It runs f even before Serve or after the connection has ended.
func (c *Conn) Do(f func()) {
	c.mu.Lock()
	defer c.Wake()
	defer c.mu.Unlock()
	f()
	c.finishCallbacks()
}

// Wake makes the writer call Pump soon. It never blocks and does not take the mutex.
func (c *Conn) Wake() { c.wake.Raise() }

func (c *Conn) schedule(f func()) { c.later = append(c.later, f) }

func (c *Conn) runScheduled() {
	for len(c.later) > 0 {
		batch := c.later
		c.later, c.batchOpen = nil, true
		for _, f := range batch {
			f()
		}
	}
}

// finishCallbacks must come before the mutex is released.
func (c *Conn) finishCallbacks() {
	for c.runScheduled(); c.batchOpen; c.runScheduled() {
		c.batchOpen = false
		if c.handler != nil {
			c.handler.BatchEnd()
		}
	}
}
