package load

import (
	"context"
	"time"

	"busway/internal/client"
)

// gather keeps a broker that delivers in dribs from losing its processor to our reads and acknowledgements.
const gather = time.Millisecond

// AMQP is the Driver for any AMQP 1.0 broker. The receiving side differs from the sending one across a link.
type AMQP struct {
	URL, Address               string
	ReceiveURL, ReceiveAddress string
}

// Producer implements Driver.
func (d AMQP) Producer(ctx context.Context, o Options) (Producer, error) {
	sender, err := client.NewSender(ctx, d.URL, d.Address, client.SenderOptions{Window: min(o.Window, o.Count)})
	if err != nil {
		return nil, err
	}
	return &amqpProducer{ctx, sender, client.Outgoing{Durable: !o.NonPersistent}}, nil
}

type amqpProducer struct {
	ctx     context.Context
	sender  *client.Sender
	message client.Outgoing
}

func (p *amqpProducer) Send(body []byte) error {
	p.message.Body = body
	return p.sender.Send(p.ctx, &p.message)
}

func (p *amqpProducer) Await(n int) (int, error) { return p.sender.Await(p.ctx, n) }

func (p *amqpProducer) Close() { p.sender.Close() }

// Consumer implements Driver.
func (d AMQP) Consumer(ctx context.Context, limit int) (Consumer, error) {
	receiver, err := client.NewReceiver(ctx, d.ReceiveURL, d.ReceiveAddress, client.ReceiverOptions{Limit: limit, Conn: client.ConnOptions{Gather: gather}})
	if err != nil {
		return nil, err
	}
	return amqpConsumer{receiver, limit}, nil
}

type amqpConsumer struct {
	*client.Receiver
	limit int
}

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
