// Package client is a small pipelining AMQP 1.0 client: senders, receivers, local transactions, and the messages that
// they carry. It works with any broker, and must not know about engines or what an address means.
package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/tlsconn"
	"busway/internal/wake"
)

const (
	// answerTimeout bounds connecting and attaching, and again detaching.
	answerTimeout = 15 * time.Second
	idleTimeout   = time.Minute
	// trickleBytes is the size below which a read is too small to be worth its system calls.
	trickleBytes = 32 << 10
)

// ErrURL is the error for a malformed URL. It leaves the URL out, since that may hold a password.
var ErrURL = errors.New("a URL must look like amqp://[user:password@]host[:port], amqps://… or host:port")

var errNoAnswer = fmt.Errorf("no answer within %s", answerTimeout)

// A ConnectError means that no AMQP connection came about.
type ConnectError struct {
	Address string
	Err     error
}

func (e *ConnectError) Error() string {
	return fmt.Sprintf("cannot connect to %s (%v)", e.Address, e.Err)
}

func (e *ConnectError) Unwrap() error { return e.Err }

var defaultPorts = map[string]string{"amqp": "5672", "amqps": "5671"}

// Connect connects and logs in, for a caller that will serve the connection itself.
func Connect(ctx context.Context, rawURL string, o ConnOptions) (*amqp.Conn, error) {
	ctx, cancel := withAnswerTimeout(ctx)
	defer cancel()
	if !strings.Contains(rawURL, "://") {
		rawURL = "amqp://" + rawURL
	}
	u, err := url.Parse(rawURL)
	if err != nil || defaultPorts[u.Scheme] == "" || u.Hostname() == "" || len(u.Path) > 1 {
		return nil, ErrURL
	}
	address := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme]))
	nc, err := o.dial(ctx, address, u)
	if err != nil {
		if op, ok := errors.AsType[*net.OpError](err); ok {
			err = op.Err
		}
		return nil, &ConnectError{address, err}
	}
	password, _ := u.User.Password()
	config := amqp.Config{
		ContainerID: cmp.Or(o.ClientID, uniqueName()), IdleTimeout: cmp.Or(o.IdleTimeout, idleTimeout),
		Hostname: u.Hostname(), User: u.User.Username(), Password: password, Certified: o.TLS != nil && len(o.TLS.Certificates) > 0,
	}
	if o.ClientID != "" {
		config.DesiredCapabilities = wire.Symbols{"sole-connection-for-container"}
	}
	conn, err := amqp.Connect(ctx, nc, config)
	if err != nil {
		return nil, &ConnectError{address, err}
	}
	return conn, nil
}

func (o *ConnOptions) dial(ctx context.Context, address string, u *url.URL) (nc net.Conn, err error) {
	if o.Dial != nil {
		nc, err = o.Dial(ctx, address)
	} else {
		nc, err = new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	if err != nil || u.Scheme != "amqps" {
		return nc, err
	}
	config := cmp.Or(o.TLS, new(tls.Config)).Clone()
	config.ServerName = u.Hostname()
	return tlsconn.Client(ctx, nc, config)
}

func uniqueName() string { return "busway-" + rand.Text() }

func withAnswerTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, answerTimeout, errNoAnswer)
}

// ConnOptions say who a connection is, how it is made, and how eagerly it reads.
type ConnOptions struct {
	ClientID string        // that no other connection may have, and that scopes subscriptions; "" is none
	Gather   time.Duration // pause after a small read, which trades latency for larger batches and less CPU

	IdleTimeout time.Duration                                               // how long the broker may be silent; 0 is a minute
	TLS         *tls.Config                                                 // for amqps; nil goes by the system's authorities
	Dial        func(ctx context.Context, address string) (net.Conn, error) // nil is TCP
}

// A Conn is a connection with one session, which its links share. Any goroutine may open links on it.
type Conn struct {
	amqp    *amqp.Conn
	options ConnOptions
	session *amqp.Session
	served  chan error
	links   atomic.Int64 // ever named

	full     atomic.Bool // reading is paused until a Receiver is emptied
	emptied  wake.Signal // full may have turned false
	lastRead int         // bytes of messages; only the reading goroutine uses it

	// These need the connection's mutex.
	senders     []*Sender
	touched     []*endpoint // links with news in the current batch
	transaction []byte      // the current one, if the connection is transacted
}

// Dial connects to the broker at url.
func Dial(ctx context.Context, url string, o ConnOptions) (*Conn, error) {
	conn, err := Connect(ctx, url, o)
	if err != nil {
		return nil, err
	}
	c := &Conn{amqp: conn, options: o, served: make(chan error, 1), emptied: wake.New()}
	if conn.Do(func() { c.session, err = conn.Begin() }); err != nil {
		conn.Close(nil)
		return nil, err
	}
	go func() {
		c.served <- conn.Serve(c)
		close(c.served)
	}()
	return c, nil
}

// Close ends every link, rolls back any transaction, and waits for the broker's answer. Durable subscriptions stay.
func (c *Conn) Close() error {
	c.amqp.Close(nil)
	return <-c.served
}

// dialFor opens a link on a connection of its own, which closes with it.
func dialFor[L interface{ own() }](ctx context.Context, url string, o ConnOptions, open func(*Conn) (L, error)) (link L, err error) {
	c, err := Dial(ctx, url, o)
	if err != nil {
		return link, err
	}
	if link, err = open(c); err != nil {
		_ = c.Close() // the link's error says more
		return link, err
	}
	c.amqp.Do(link.own)
	return link, nil
}

// Attach implements amqp.Handler.
func (c *Conn) Attach(l *amqp.Link) {
	l.Refuse(wire.Errorf(wire.CondNotAllowed, "this client accepts no links"))
}

// BatchEnd implements amqp.Handler.
func (c *Conn) BatchEnd() {
	for _, s := range c.senders {
		s.publish()
	}
	for _, e := range c.touched {
		e.touched = false
		e.changed.Raise()
	}
	c.touched = c.touched[:0]
}

// Pump implements amqp.Handler.
func (c *Conn) Pump() {
	for _, s := range c.senders {
		s.pump()
	}
}

// Throttle implements amqp.Throttler.
func (c *Conn) Throttle(done <-chan struct{}) {
	if c.lastRead > 0 && c.lastRead < trickleBytes {
		time.Sleep(c.options.Gather)
	}
	c.lastRead = 0
	for c.full.Load() {
		select {
		case <-c.emptied:
		case <-done:
			return
		}
	}
}

func (c *Conn) resume() {
	if c.full.Swap(false) {
		c.emptied.Raise()
	}
}
