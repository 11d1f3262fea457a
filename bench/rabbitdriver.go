package main

import (
	"context"
	"fmt"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"busway/internal/load"
)

// A rabbitFanout publishes to a fanout exchange, to which each subscriber has a durable queue bound.
type rabbitFanout struct{ load.AMQP }

func fanoutExchange(subscribers int) string { return fmt.Sprintf("%s%d", topicName, subscribers) }

func fanoutQueue(subscribers, n int) string {
	return fmt.Sprintf("%s-%d", fanoutExchange(subscribers), n)
}

func (d rabbitFanout) Producer(ctx context.Context, o load.Options) (load.Producer, error) {
	d.Address, o.Subscribers = "/exchanges/"+fanoutExchange(o.Subscribers), 0
	return d.AMQP.Producer(ctx, o)
}

func (d rabbitFanout) Consumer(ctx context.Context, o load.Options, n int) (load.Consumer, error) {
	d.ReceiveAddress, o.Subscribers = "/queues/"+fanoutQueue(o.Subscribers, n), 0
	return d.AMQP.Consumer(ctx, o, n)
}

// rabbitTransactions sends over AMQP 0-9-1, the only protocol in which RabbitMQ has transactions, and receives as usual.
type rabbitTransactions struct{ load.AMQP }

func (d rabbitTransactions) Producer(ctx context.Context, _ load.Options) (load.Producer, error) {
	conn, err := amqp091.Dial(d.URL)
	if err != nil {
		return nil, err
	}
	p := &rabbitProducer{conn: conn}
	if p.channel, err = conn.Channel(); err == nil {
		err = p.channel.Tx()
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	context.AfterFunc(ctx, p.Close) // a commit takes no context
	return p, nil
}

type rabbitProducer struct {
	conn            *amqp091.Connection
	channel         *amqp091.Channel
	sent, committed int
}

func (p *rabbitProducer) Send(body []byte) error {
	p.sent++
	return p.channel.Publish("", localQueue, false, false, amqp091.Publishing{DeliveryMode: amqp091.Persistent, Body: body})
}

func (p *rabbitProducer) Await(n int) (int, error) {
	if n > p.committed {
		if err := p.channel.TxCommit(); err != nil {
			return p.committed, err
		}
		p.committed = p.sent
	}
	return p.committed, nil
}

// Close has nothing to report: a commit stands, however the connection ends.
func (p *rabbitProducer) Close() { _ = p.conn.CloseDeadline(time.Now().Add(time.Second)) }
