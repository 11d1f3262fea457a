package peer

import (
	"bytes"
	"context"
	"errors"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/engine"
	"busway/internal/redial"
	"busway/internal/stream"
	"busway/internal/wake"
)

var errAnswered = errors.New("the call has been answered")

// Call sends a request to another engine of the bus, and returns its answer. The engine gets the request at most once.
func (d *Door) Call(ctx context.Context, engineName string, request []byte) ([]byte, error) {
	n, err := d.neighbour(engine.Peer{Name: engineName})
	if err != nil {
		return nil, err
	}
	for {
		s := n.state()
		if err = s.down; s.conn != nil {
			var answer []byte
			var sent bool
			answer, sent, err = s.conn.call(ctx, callPurpose, request)
			if sent || !errors.Is(err, amqp.ErrEnded) && stream.ObstacleOf(err).Cause != bothDialled.Cause {
				return answer, err
			}
		} else if s.down != connecting {
			return nil, err
		}
		if wake.Wait(ctx, s.changed) != nil {
			return nil, err
		}
	}
}

// call opens a channel for one request, and returns the answer. Unless it was sent, the request has had no effect.
func (c *connection) call(ctx context.Context, purpose string, request []byte) (answer []byte, sent bool, err error) {
	end := &caller{request: request}
	ch := c.open(wire.Map{{Key: purposeKey, Value: purpose}}, func(ch *channel) endpoint {
		end.channel = ch
		return end
	})
	if wake.Wait(ctx, ch.done) != nil {
		c.Do(func() { ch.close(errors.New("it is connected, but did not answer in time")) })
	}
	if errors.Is(ch.err, errAnswered) {
		return end.answer, true, nil
	}
	return nil, end.sent, ch.err
}

// closeAfterCalls closes the connection, but first waits a while for the calls under way, which must not be repeated.
// Its other channels end at once, and no more may open.
func (c *connection) closeAfterCalls(condition wire.Symbol, why error) {
	var calls []*channel
	c.Do(func() {
		c.closing = why
		for _, ch := range c.channels {
			if ch.purpose == callPurpose && ch.err == nil {
				calls = append(calls, ch)
			} else {
				ch.close(why)
			}
		}
	})
	ctx, cancel := context.WithTimeout(c.door.ctx, redial.Timeout)
	defer cancel()
	for _, ch := range calls {
		_ = wake.Wait(ctx, ch.done) // the connection closes either way
	}
	c.Close(errorFor(condition, why))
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
