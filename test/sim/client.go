package sim

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/Azure/go-amqp"
)

// quiet is how long a consumer hears nothing before it concludes that there is nothing.
const quiet = 10 * time.Second

// A Client is an application's connection, with one session. Its methods fail the test on any error; for those, use
// the Session.
type Client struct {
	Session *amqp.Session

	world  *World
	conn   *amqp.Conn
	socket net.Conn
}

// Socket opens a bare connection from Apps to the engine, for what the stock client cannot say.
func (e *Engine) Socket(ctx context.Context) (net.Conn, error) {
	return e.world.apps.dial(ctx, e.address)
}

// Dial connects an application to the engine. It may be called from any goroutine.
func (e *Engine) Dial(ctx context.Context) (*Client, error) {
	w := e.world
	socket, err := e.Socket(ctx)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	c := &Client{world: w, socket: socket}
	if c.conn, err = amqp.NewConn(ctx, socket, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()}); err != nil {
		return nil, err
	}
	w.mu.Lock()
	w.clients = append(w.clients, c)
	w.mu.Unlock()
	c.Session, err = c.conn.NewSession(ctx, nil)
	return c, err
}

// Connect is Dial for an engine that is up.
func (e *Engine) Connect() *Client {
	e.world.t.Helper()
	ctx, cancel := patiently()
	defer cancel()
	c, err := e.Dial(ctx)
	e.world.must(err)
	return c
}

// Send sends messages on a connection of its own, and returns once all are confirmed.
func (e *Engine) Send(address string, messages ...*amqp.Message) {
	e.world.t.Helper()
	c := e.Connect()
	c.Producer(address).Send(messages...)
	c.Close()
}

// Take consumes all that is on a queue or soon comes to it, on a connection of its own.
func (e *Engine) Take(address string) []*amqp.Message {
	e.world.t.Helper()
	c := e.Connect()
	defer c.Close()
	r := c.Consumer(address, 1000)
	defer r.Close()
	return r.TakeAll()
}

// Close ends the connection in good order.
func (c *Client) Close() {
	c.world.t.Helper()
	c.world.must(c.conn.Close())
}

// Vanish ends the connection as a process that dies does.
func (c *Client) Vanish() { _ = c.socket.Close() }

// A Producer is a link that sends.
type Producer struct {
	Link  *amqp.Sender
	world *World
}

// Producer attaches to an address, or with "" to none.
func (c *Client) Producer(address string) *Producer {
	c.world.t.Helper()
	ctx, cancel := patiently()
	defer cancel()
	link, err := c.Session.NewSender(ctx, address, nil)
	c.world.must(err)
	return &Producer{link, c.world}
}

// Send sends messages without waiting for each, and returns once all are confirmed.
func (p *Producer) Send(messages ...*amqp.Message) {
	p.world.t.Helper()
	ctx, cancel := patiently()
	defer cancel()
	_, err := Pipeline(ctx, p.Link, messages)
	p.world.must(err)
}

// SendUntilHeld sends messages one by one, until one is neither confirmed nor refused for a while. It returns how many
// were confirmed. The one that was held may yet be accepted.
func (p *Producer) SendUntilHeld(messages ...*amqp.Message) (confirmed int) {
	p.world.t.Helper()
	for _, m := range messages {
		ctx, cancel := context.WithTimeout(context.Background(), quiet)
		err := p.Link.Send(ctx, m, nil)
		held := ctx.Err() != nil
		if cancel(); held {
			break
		}
		p.world.must(err)
		confirmed++
	}
	return confirmed
}

// Pipeline sends messages without waiting for each, and returns how many were confirmed before the first error.
func Pipeline(ctx context.Context, link *amqp.Sender, messages []*amqp.Message) (confirmed int, err error) {
	var receipts []amqp.SendReceipt
	for _, m := range messages {
		var receipt amqp.SendReceipt
		if receipt, err = link.SendWithReceipt(ctx, m, nil); err != nil {
			break
		}
		receipts = append(receipts, receipt)
	}
	for _, receipt := range receipts {
		state, err := receipt.Wait(ctx)
		if err != nil {
			return confirmed, err
		}
		if _, ok := state.(*amqp.StateAccepted); !ok {
			return confirmed, fmt.Errorf("message %d was not accepted: %+v", confirmed, state)
		}
		confirmed++
	}
	return confirmed, err
}

// A Consumer is a link that receives.
type Consumer struct {
	Link  *amqp.Receiver
	world *World
}

// Consumer attaches to an address, and holds up to prefetch messages. With -1 it asks for none until Grant.
func (c *Client) Consumer(address string, prefetch int32) *Consumer {
	c.world.t.Helper()
	return c.ConsumerWith(address, &amqp.ReceiverOptions{Credit: prefetch})
}

// ConsumerWith is Consumer with any options.
func (c *Client) ConsumerWith(address string, o *amqp.ReceiverOptions) *Consumer {
	c.world.t.Helper()
	ctx, cancel := patiently()
	defer cancel()
	link, err := c.Session.NewReceiver(ctx, address, o)
	c.world.must(err)
	return &Consumer{link, c.world}
}

// Grant asks for n more messages.
func (c *Consumer) Grant(n uint32) {
	c.world.t.Helper()
	c.world.must(c.Link.IssueCredit(n))
}

// Poll returns the next message, unsettled, or nil if none comes in the given time.
func (c *Consumer) Poll(d time.Duration) *amqp.Message {
	c.world.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	m, err := c.Link.Receive(ctx, nil)
	if !errors.Is(err, context.DeadlineExceeded) {
		c.world.must(err)
	}
	return m
}

// Next returns the next message, unsettled.
func (c *Consumer) Next() *amqp.Message {
	c.world.t.Helper()
	m := c.Poll(patience)
	if m == nil {
		c.world.t.Fatalf("no message comes from %s", c.Link.Address())
	}
	return m
}

// TakeAll accepts messages until no more come.
func (c *Consumer) TakeAll() (messages []*amqp.Message) {
	c.world.t.Helper()
	for m := c.Poll(quiet); m != nil; m = c.Poll(quiet) {
		c.Accept(m)
		messages = append(messages, m)
	}
	return messages
}

// Accept consumes a message.
func (c *Consumer) Accept(m *amqp.Message) {
	c.world.t.Helper()
	c.world.must(c.Link.AcceptMessage(context.Background(), m))
}

// Release gives a message back, untried.
func (c *Consumer) Release(m *amqp.Message) {
	c.world.t.Helper()
	c.world.must(c.Link.ReleaseMessage(context.Background(), m))
}

// Modify gives a message back, saying why.
func (c *Consumer) Modify(m *amqp.Message, o amqp.ModifyMessageOptions) {
	c.world.t.Helper()
	c.world.must(c.Link.ModifyMessage(context.Background(), m, &o))
}

// Reject says that a message can never be processed.
func (c *Consumer) Reject(m *amqp.Message, why string) {
	c.world.t.Helper()
	c.world.must(c.Link.RejectMessage(context.Background(), m, &amqp.Error{Condition: amqp.ErrCondInvalidField, Description: why}))
}

// Close detaches, and waits for the engine's answer.
func (c *Consumer) Close() {
	c.world.t.Helper()
	ctx, cancel := patiently()
	defer cancel()
	c.world.must(c.Link.Close(ctx))
}
