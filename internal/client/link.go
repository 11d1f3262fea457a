package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/wake"
)

// An endpoint is our end of a link. It answers the callbacks that its owner has no use for.
type endpoint struct {
	conn    *Conn
	link    *amqp.Link
	alone   bool // the connection is this link's own
	touched bool // it is in conn.touched

	changed  wake.Signal // there may be news for the goroutine that uses the endpoint
	attached chan struct{}
	ended    chan struct{} // closed once ending is set
	ending   amqp.Ending
}

// open attaches. Callbacks go to h, which embeds e.
func (e *endpoint) open(ctx context.Context, c *Conn, attach wire.Attach, h amqp.LinkHandler) (err error) {
	ctx, cancel := withAnswerTimeout(ctx)
	defer cancel()
	e.conn, e.changed = c, wake.New()
	e.attached, e.ended = make(chan struct{}), make(chan struct{})
	attach.Name = cmp.Or(attach.Name, uniqueName())
	if c.amqp.Do(func() { e.link, err = c.session.Attach(attach, h) }); err != nil {
		return err
	}
	select {
	case <-e.attached:
		return nil
	case <-e.ended:
		return e.Err()
	case <-ctx.Done():
		c.amqp.Do(func() { e.link.Detach(false, nil) })
		return context.Cause(ctx)
	}
}

func (e *endpoint) own() { e.alone = true }

// touch wakes the endpoint's goroutine at the end of the batch.
func (e *endpoint) touch() {
	if !e.touched {
		e.touched, e.conn.touched = true, append(e.conn.touched, e)
	}
}

// Done is closed when the link has ended.
func (e *endpoint) Done() <-chan struct{} { return e.ended }

func (e *endpoint) hasEnded() bool {
	select {
	case <-e.ended:
		return true
	default:
		return false
	}
}

// Err says why the link ended. Call it only once Done is closed.
func (e *endpoint) Err() error {
	if e.ending.Err != nil {
		return e.ending.Err
	}
	return errors.New("the broker ended the link, and gave no reason")
}

// close detaches, and waits for the broker's answer: only then has it seen all that came before. With closed set, a
// durable subscription ends too.
func (e *endpoint) close(closed bool) (err error) {
	e.conn.amqp.Do(func() { e.link.Detach(closed, nil) })
	select {
	case <-e.ended:
		if !e.ending.Local || e.ending.Err != nil {
			err = e.Err()
		}
	case <-time.After(answerTimeout):
		err = fmt.Errorf("the broker did not answer our detach within %s", answerTimeout)
	}
	if e.alone {
		return cmp.Or(err, e.conn.Close())
	}
	return err
}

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
