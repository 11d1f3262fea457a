package amqp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"busway/internal/amqp/wire"
	"busway/internal/budget"
)

// Config is what one side brings to a connection.
type Config struct {
	ContainerID string
	// IdleTimeout is how long the peer may be silent; half of it is advertised. Zero is no limit.
	IdleTimeout time.Duration
	// Budget is what the connection's memory comes from; nil is no limit.
	Budget *budget.Pool
	// These go in our open frame. On an accepted connection, Conn.Offer can replace them.
	OfferedCapabilities wire.Symbols
	DesiredCapabilities wire.Symbols
	Properties          wire.Map

	// Authenticate is called by Accept for a peer that gives a password; nil takes any. Whether another may stay is
	// for the caller to judge, since Conn.Refuse can say why, and SASL cannot.
	Authenticate func(user, password string) error
	// Admit is called by Accept after Authenticate, with an error if Budget has no room for one more connection. Only a
	// peer that it admits may put off its open. Nil admits everyone.
	Admit func(noRoom error) bool
	// NoPasswords keeps Accept from offering PLAIN.
	NoPasswords bool
	// Certified says that the client has shown a certificate, so that EXTERNAL is offered, or chosen. Whose it is, and
	// whether it is good, is for the caller to judge.
	Certified bool

	// These are used by Connect. An empty User means EXTERNAL, or else ANONYMOUS.
	Hostname, User, Password string
}

// ErrNotAMQP is wrapped by the error for a peer that does not speak AMQP 1.0.
var ErrNotAMQP = errors.New("the peer does not speak AMQP 1.0")

// ErrTLSOnly is wrapped by the error for a peer that asks for TLS.
var ErrTLSOnly = errors.New("it takes only TLS")

// ErrTryLater is for Authenticate to return. It tells the client that its password has not been looked at.
var ErrTryLater = errors.New("try again later")

// establishmentFailed in an open's properties means that a close follows at once.
const establishmentFailed wire.Symbol = "amqp:connection-establishment-failed"

// Accept does the server's side of the handshake, up to reading the peer's open.
// The caller answers that with Serve or Refuse. On an error, nc is closed.
func Accept(nc net.Conn, cfg Config) (*Conn, error) {
	c := newConn(nc, &cfg)
	c.openOwed = true
	if err := c.accept(&cfg); err != nil {
		return nil, c.abandon(err)
	}
	return c, nil
}

func (c *Conn) accept(cfg *Config) error {
	deadline := time.Now().Add(HandshakeTimeout)
	// A TLS connection writes during its first read.
	_ = c.nc.SetWriteDeadline(deadline)
	header, err := c.in.header(deadline)
	if err != nil {
		return err
	}
	switch header {
	case wire.HeaderSASL:
		if err := c.serveSASL(cfg, deadline); err != nil {
			return err
		}
		deadline = c.openDeadline(cfg, deadline)
		if header, err = c.in.header(deadline); err != nil {
			return err
		}
	case wire.HeaderAMQP:
		deadline = c.openDeadline(cfg, deadline)
	}
	err = c.writeNow([]byte(wire.HeaderAMQP))
	if header != wire.HeaderAMQP {
		return notAMQP(header)
	}
	if err != nil {
		return err
	}
	err = c.readOpen(deadline)
	if bad, ok := errors.AsType[*wire.Error](err); ok {
		c.Refuse(bad)
	}
	return err
}

func (c *Conn) openDeadline(cfg *Config, strangers time.Time) time.Time {
	if cfg.Admit != nil && !cfg.Admit(c.account.Welcome()) {
		return strangers
	}
	return time.Now().Add(OpenTimeout)
}

// Connect does the client's side of the handshake, up to the peer's open. If the
// peer refuses, the error wraps a *wire.Error. On an error, nc is closed.
func Connect(ctx context.Context, nc net.Conn, cfg Config) (*Conn, error) {
	c := newConn(nc, &cfg)
	stop := context.AfterFunc(ctx, func() { _ = nc.Close() })
	err := c.connect(&cfg)
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		return nil, c.abandon(err)
	}
	return c, nil
}

// abandon ends a connection whose handshake has failed.
func (c *Conn) abandon(err error) error {
	_ = c.nc.Close()
	c.account.Close()
	return fmt.Errorf("AMQP handshake: %w", err)
}

func (c *Conn) connect(cfg *Config) error {
	deadline := time.Now().Add(HandshakeTimeout)
	// A TLS connection reads during its first write.
	_ = c.nc.SetReadDeadline(deadline)
	if err := c.exchangeHeader(wire.HeaderSASL, deadline); err != nil {
		return err
	}
	if err := c.logIn(cfg, deadline); err != nil {
		return err
	}
	if err := c.exchangeHeader(wire.HeaderAMQP, deadline); err != nil {
		return err
	}
	if err := c.writeNow(wire.AppendFrame(nil, wire.FrameAMQP, 0, &c.local)); err != nil {
		return err
	}
	if err := c.readOpen(deadline); err != nil {
		return err
	}
	if c.peer.Properties.Get(establishmentFailed) != true {
		return nil
	}
	var refusal wire.Close
	if err := c.in.expect(wire.FrameAMQP, wire.DescClose, &refusal, deadline); err != nil {
		return err
	}
	if refusal.Error == nil {
		return wire.Errorf(wire.CondConnectionForced, "the peer refused the connection and gave no reason")
	}
	return refusal.Error
}

func (c *Conn) exchangeHeader(header string, deadline time.Time) error {
	if err := c.writeNow([]byte(header)); err != nil {
		return err
	}
	got, err := c.in.header(deadline)
	switch {
	case err != nil || got == header:
		return err
	case got == wire.HeaderTLS:
		return ErrTLSOnly
	case got == wire.HeaderAMQP:
		return errors.New("the peer does not offer SASL")
	}
	return notAMQP(got)
}

func (c *Conn) readOpen(deadline time.Time) error {
	if err := c.in.expect(wire.FrameAMQP, wire.DescOpen, &c.peer, deadline); err != nil {
		return err
	}
	if c.peer.MaxFrameSize < wire.MinMaxFrameSize {
		return wire.Errorf(wire.CondInvalidField, "max-frame-size %d is below the minimum of %d", c.peer.MaxFrameSize, wire.MinMaxFrameSize)
	}
	c.frameSize = int(min(c.peer.MaxFrameSize, MaxFrameSize))
	return nil
}

// writeNow writes during the handshake, when there is no writer yet.
func (c *Conn) writeNow(b []byte) error {
	_ = c.nc.SetWriteDeadline(time.Now().Add(HandshakeTimeout))
	_, err := c.nc.Write(b)
	return err
}

func notAMQP(header string) error {
	guess := ""
	switch word, _, _ := strings.Cut(header, " "); {
	case header[0] >= 0x15 && header[0] <= 0x16 && header[1] == 3:
		guess = ", which looks like TLS"
	case header == "AMQP\x00\x00\x09\x01":
		guess = ", which is AMQP 0-9-1"
	case word == "GET", word == "HEAD", word == "POST", word == "PUT", word == "PRI", strings.HasPrefix(word, "HTTP/"):
		guess = ", which looks like HTTP"
	}
	return fmt.Errorf("%w: it sent %q%s", ErrNotAMQP, header, guess)
}
