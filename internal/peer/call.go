package peer

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"busway/internal/amqp/wire"
	"busway/internal/engine"
)

var errAnswered = errors.New("the call has been answered")

// Call sends a request to another engine of the bus, and returns its answer.
func (d *Door) Call(ctx context.Context, engineName string, request []byte) ([]byte, error) {
	n, err := d.neighbour(engine.Peer{Name: engineName})
	if err != nil {
		return nil, err
	}
	s := n.state()
	if s.down == connecting {
		select {
		case <-s.changed:
			s = n.state()
		case <-ctx.Done():
		}
	}
	if s.conn == nil {
		return nil, s.down
	}
	return s.conn.call(ctx, callPurpose, request)
}

// call opens a channel for one request, and returns the answer.
func (c *connection) call(ctx context.Context, purpose string, request []byte) ([]byte, error) {
	end := &caller{request: request}
	ch := c.open(wire.Map{{Key: purposeKey, Value: purpose}}, func(ch *channel) endpoint {
		end.channel = ch
		return end
	})
	select {
	case <-ch.done:
	case <-ctx.Done():
		c.Do(func() { ch.close(fmt.Errorf("it is connected, but did not answer in time")) })
	}
	if errors.Is(ch.err, errAnswered) {
		return end.answer, nil
	}
	return nil, ch.err
}

// A caller is the end of a channel that sends one request, and ends it with the answer.
type caller struct {
	*channel
	request, answer []byte
	sent            bool
}

func (c *caller) receive(transfer []byte) error {
	data, _, err := unwrap(transfer)
	if err != nil {
		return err
	}
	c.answer = bytes.Clone(data)
	return errAnswered
}

func (c *caller) flush() error {
	c.grant(1)
	return nil
}

func (c *caller) pump() error {
	if !c.sent && c.canSend() {
		c.sent = true
		c.sendData(c.request)
	}
	return nil
}

func (c *caller) closed() {}

// A callee is the end of a channel that answers one request.
type callee struct {
	*channel
	asked  bool
	answer []byte
}

func (c *callee) receive(transfer []byte) error {
	data, _, err := unwrap(transfer)
	if err != nil {
		return err
	}
	c.asked, data = true, bytes.Clone(data)
	c.conn.door.tasks.Go(func() {
		answer := c.conn.door.Answer(c.conn.door.ctx, data)
		c.conn.Do(func() { c.answer = answer })
		c.wake()
	})
	return nil
}

func (c *callee) flush() error {
	if !c.asked {
		c.grant(1)
	}
	return nil
}

func (c *callee) pump() error {
	if c.answer != nil && c.canSend() {
		c.sendData(c.answer)
		c.answer = nil
	}
	return nil
}

func (c *callee) closed() {}
