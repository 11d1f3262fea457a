package load

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"strconv"
	"time"

	"busway/internal/client"
)

// gather keeps a broker that delivers in dribs from losing its processor to our reads and acknowledgements.
const gather = time.Millisecond

// AMQP is the Driver for any AMQP 1.0 broker. The receiving side differs from the sending one across a link.
type AMQP struct {
	URL, Address               string
	ReceiveURL, ReceiveAddress string
	TLS                        *tls.Config // for amqps
}

// Producer implements Driver.
func (d AMQP) Producer(ctx context.Context, o Options) (Producer, error) {
	conn, err := client.Dial(ctx, d.URL, client.ConnOptions{TLS: d.TLS})
	if err != nil {
		return nil, err
	}
	p := &amqpProducer{ctx: ctx, conn: conn, message: client.Outgoing{Durable: !o.NonPersistent}}
	if o.MessageIDs {
		p.idPrefix = IDPrefix()
	}
	p.sender, err = conn.Sender(ctx, d.Address, client.SenderOptions{Window: min(o.Window, o.Count), Topic: o.Subscribers > 0})
	if err == nil && o.Transaction > 0 {
		if p.transactions, err = conn.Transact(ctx); err != nil {
			err = fmt.Errorf("cannot start a transaction: %w", err)
		}
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// IDPrefix returns what a new producer's message IDs start with, in the shape and length that Qpid JMS gives them.
func IDPrefix() string { return "ID:" + (rand.Text() + rand.Text())[:36] + ":1:1:1-" }

type amqpProducer struct {
	ctx      context.Context
	conn     *client.Conn
	sender   *client.Sender
	message  client.Outgoing
	idPrefix string

	transactions *client.Transactions
	committed    int
}

func (p *amqpProducer) Send(body []byte) error {
	m := &p.message
	if m.Body = body; p.idPrefix != "" {
		m.ID, m.Created = strconv.AppendInt(append(m.ID[:0], p.idPrefix...), int64(p.sender.Sent()+1), 10), time.Now()
	}
	return p.sender.Send(p.ctx, m)
}

func (p *amqpProducer) Await(n int) (int, error) {
	if p.transactions == nil {
		return p.sender.Await(p.ctx, n)
	}
	if n > p.committed {
		if err := p.transactions.Commit(p.ctx); err != nil {
			return p.committed, err
		}
		p.committed = p.sender.Sent()
	}
	return p.committed, nil
}

func (p *amqpProducer) Close() { _ = p.conn.Close() } // a confirmation stands, however the connection ends

// Consumer implements Driver. Subscriptions have fixed names, so that a load removes any that a killed one left.
func (d AMQP) Consumer(ctx context.Context, o Options, n int) (Consumer, error) {
	options := client.ReceiverOptions{Limit: o.Limit(), Conn: client.ConnOptions{Gather: gather, TLS: d.TLS}}
	if o.Eager {
		options.Conn.Gather = 0
	}
	if o.Subscribers > 0 {
		options.Subscription, options.Durable, options.Shared = fmt.Sprintf("busway-bench-%d", n+1), true, true
	}
	receiver, err := client.NewReceiver(ctx, d.ReceiveURL, d.ReceiveAddress, options)
	if err != nil {
		return nil, err
	}
	return amqpConsumer{receiver, options.Limit}, nil
}

type amqpConsumer struct {
	*client.Receiver
	limit int
}

func (c amqpConsumer) Close() error { return c.Unsubscribe() }

func (c amqpConsumer) Receive(ctx context.Context, handle func(body []byte) error) error {
	for taken := 0; c.limit == 0 || taken < c.limit; {
		messages, err := c.Fetch(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		for i, m := range messages {
			body, err := client.DecodeBody(m)
			if err == nil {
				err = handle(body.Bytes)
			}
			if err != nil {
				c.Accept(i)
				return err
			}
		}
		c.Accept(len(messages))
		taken += len(messages)
	}
	return nil
}
