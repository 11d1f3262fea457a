// Package client is a small pipelining AMQP 1.0 client: a Sender or a Receiver, each on a connection of its own, and
// the messages that they carry. It works with any broker, and must not know about engines or what an address means.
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
	"time"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
)

const (
	// answerTimeout bounds connecting and attaching, and again detaching.
	answerTimeout = 15 * time.Second
	idleTimeout   = time.Minute
)

// ErrURL is the error for a malformed URL. It leaves the URL out, since that may hold a password.
var ErrURL = errors.New("a URL must look like amqp://[user:password@]host[:port], amqps://… or host:port")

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

func connect(ctx context.Context, rawURL string) (*amqp.Conn, error) {
	if !strings.Contains(rawURL, "://") {
		rawURL = "amqp://" + rawURL
	}
	u, err := url.Parse(rawURL)
	if err != nil || defaultPorts[u.Scheme] == "" || u.Hostname() == "" || len(u.Path) > 1 {
		return nil, ErrURL
	}
	address := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme]))
	dial := new(net.Dialer).DialContext
	if u.Scheme == "amqps" {
		dial = new(tls.Dialer).DialContext
	}
	nc, err := dial(ctx, "tcp", address)
	if err != nil {
		if op, ok := errors.AsType[*net.OpError](err); ok {
			err = op.Err
		}
		return nil, &ConnectError{address, err}
	}
	password, _ := u.User.Password()
	conn, err := amqp.Connect(ctx, nc, amqp.Config{
		ContainerID: "busway-" + rand.Text(), IdleTimeout: idleTimeout,
		Hostname: u.Hostname(), User: u.User.Username(), Password: password,
	})
	if err != nil {
		return nil, &ConnectError{address, err}
	}
	return conn, nil
}

// An endpoint is a connection with one link. It answers the callbacks that a sender or a receiver has no use for.
type endpoint struct {
	conn *amqp.Conn
	link *amqp.Link

	changed  chan struct{} // there may be news for the goroutine that uses the endpoint
	attached chan struct{}
	ended    chan struct{} // closed once ending is set
	ending   amqp.Ending
	served   chan error
}

type handler interface {
	amqp.Handler
	amqp.LinkHandler
}

// open connects and attaches. Callbacks go to h, which embeds e.
func (e *endpoint) open(ctx context.Context, rawURL string, attach wire.Attach, h handler) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, answerTimeout, fmt.Errorf("no answer within %s", answerTimeout))
	defer cancel()
	if e.conn, err = connect(ctx, rawURL); err != nil {
		return err
	}
	e.changed, e.served = make(chan struct{}, 1), make(chan error, 1)
	e.attached, e.ended = make(chan struct{}), make(chan struct{})
	attach.Name = "busway-" + rand.Text()
	e.conn.Do(func() {
		var session *amqp.Session
		if session, err = e.conn.Begin(); err == nil {
			e.link, err = session.Attach(attach, h)
		}
	})
	if err == nil {
		go func() { e.served <- e.conn.Serve(h) }()
		select {
		case <-e.attached:
			return nil
		case <-e.ended:
			err = e.Err()
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	e.conn.Close(nil)
	return err
}

// Done is closed when the link has ended.
func (e *endpoint) Done() <-chan struct{} { return e.ended }

// Err says why the link ended. Call it only once Done is closed.
func (e *endpoint) Err() error {
	if e.ending.Err != nil {
		return e.ending.Err
	}
	return errors.New("the broker ended the link, and gave no reason")
}

// close detaches, then closes, and waits for the broker's answer to each: only then has it seen all that came before.
func (e *endpoint) close() error {
	e.conn.Do(func() { e.link.Detach(true, nil) })
	var err error
	select {
	case <-e.ended:
		if !e.ending.Local || e.ending.Err != nil {
			err = e.Err()
		}
	case <-time.After(answerTimeout):
		err = fmt.Errorf("the broker did not answer our detach within %s", answerTimeout)
	}
	e.conn.Close(nil)
	return cmp.Or(err, <-e.served)
}

func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// Attach implements amqp.Handler.
func (e *endpoint) Attach(l *amqp.Link) {
	l.Refuse(wire.Errorf(wire.CondNotAllowed, "this client accepts no links"))
}

// BatchEnd implements amqp.Handler.
func (e *endpoint) BatchEnd() { signal(e.changed) }

// Pump implements amqp.Handler.
func (e *endpoint) Pump() {}

// Attached implements amqp.LinkHandler.
func (e *endpoint) Attached(*amqp.Link) { close(e.attached) }

// Flow implements amqp.LinkHandler.
func (e *endpoint) Flow(*amqp.Link) {}

// Transfer implements amqp.LinkHandler.
func (e *endpoint) Transfer(*amqp.Link, amqp.Fragment) {}

// Outcome implements amqp.LinkHandler.
func (e *endpoint) Outcome(*amqp.Link, amqp.Outcome) {}

// Ended implements amqp.LinkHandler.
func (e *endpoint) Ended(_ *amqp.Link, ending amqp.Ending) {
	e.ending = ending
	close(e.ended)
}
