package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"busway/internal/load"
)

const (
	natsBatch   = 2000 // messages asked for ahead, unless they are large
	natsAckStep = 250  // messages that a subscriber acknowledges at once
	natsTimeout = 30 * time.Second
)

// A natsDriver publishes to a subject on one server, and pulls from a stream on another, which may be the same. It
// acknowledges each message, as a work queue demands. Subscribers acknowledge cumulatively, which is faster for them.
type natsDriver struct{ sendTo, subject, receiveFrom, stream string }

func connectNATS(address string, options ...jetstream.JetStreamOpt) (jetstream.JetStream, error) {
	conn, err := nats.Connect("nats://"+address, nats.NoReconnect())
	if err != nil {
		return nil, err
	}
	return jetstream.New(conn, options...)
}

func (d natsDriver) Producer(ctx context.Context, o load.Options) (load.Producer, error) {
	// The load keeps the window. The client's own limit must stay out of its way.
	js, err := connectNATS(d.sendTo, jetstream.WithPublishAsyncMaxPending(2*o.Window))
	if o.Transaction > 0 {
		return &natsBatchProducer{ctx: ctx, js: js, subject: d.subject}, err
	}
	return &natsProducer{ctx: ctx, js: js, subject: d.subject, pending: make([]jetstream.PubAckFuture, o.Window)}, err
}

type natsProducer struct {
	ctx             context.Context
	js              jetstream.JetStream
	subject         string
	pending         []jetstream.PubAckFuture // a ring, of the messages from confirmed to sent
	sent, confirmed int
}

func (p *natsProducer) Send(body []byte) error {
	// Without retries, the client has no use for body after it has buffered it.
	future, err := p.js.PublishAsync(p.subject, body, jetstream.WithRetryAttempts(0))
	if err == nil {
		p.pending[p.sent%len(p.pending)] = future
		p.sent++
	}
	return err
}

func (p *natsProducer) Await(n int) (int, error) {
	for ; p.confirmed < p.sent; p.confirmed++ {
		future := p.pending[p.confirmed%len(p.pending)]
		if len(future.Ok()) > 0 {
			continue
		}
		if p.confirmed >= n {
			break
		}
		select {
		case <-future.Ok():
		case err := <-future.Err():
			return p.confirmed, err
		case <-p.ctx.Done():
			return p.confirmed, context.Cause(p.ctx)
		}
	}
	return p.confirmed, nil
}

func (p *natsProducer) Close() { p.js.Conn().Close() }

func (d natsDriver) Consumer(ctx context.Context, o load.Options, n int) (load.Consumer, error) {
	js, err := connectNATS(d.receiveFrom)
	if err != nil {
		return nil, err
	}
	batch := min(natsBatch, max(32<<20/o.Size, 2))
	policy, ackStep := jetstream.AckExplicitPolicy, 1
	if o.Subscribers > 0 {
		policy, ackStep = jetstream.AckAllPolicy, natsAckStep
	}
	// Each load has its own consumer. A shared one would first serve the last load's pull requests, and then redeliver
	// those messages out of order.
	consumer, err := js.CreateConsumer(ctx, d.stream, jetstream.ConsumerConfig{
		Durable: fmt.Sprintf("load-%d", n), AckPolicy: policy, MaxAckPending: 2 * batch,
	})
	if err != nil {
		js.Conn().Close()
		return nil, err
	}
	return &natsConsumer{js: js, consumer: consumer, limit: o.Limit(), batch: batch, ackStep: ackStep}, nil
}

type natsConsumer struct {
	js           jetstream.JetStream
	consumer     jetstream.Consumer
	limit, batch int
	ackStep      int
	unacked      jetstream.Msg // the latest message handled, which a later one or Close acknowledges
}

func (c *natsConsumer) Receive(ctx context.Context, handle func([]byte) error) error {
	options := []jetstream.PullMessagesOpt{jetstream.PullMaxMessages(c.batch)}
	if c.limit > 0 {
		options = append(options, jetstream.StopAfter(c.limit))
	}
	messages, err := c.consumer.Messages(options...)
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for handled := 0; ; handled++ {
		m, err := messages.Next()
		if errors.Is(err, jetstream.ErrMsgIteratorClosed) && c.js.Conn().IsConnected() {
			return nil
		}
		if err != nil {
			return err
		}
		if err := handle(m.Data()); err != nil {
			return err
		}
		if c.unacked != nil && handled%c.ackStep == 0 {
			if err := c.unacked.Ack(); err != nil {
				return err
			}
		}
		c.unacked = m
	}
}

func (c *natsConsumer) Close() error {
	defer c.js.Conn().Close()
	ctx, cancel := context.WithTimeout(context.Background(), natsTimeout)
	defer cancel()
	// Acknowledgements are handled in order, so the answer to the last covers them all.
	if c.unacked != nil {
		if err := c.unacked.DoubleAck(ctx); err != nil {
			return err
		}
	}
	info := c.consumer.CachedInfo()
	return c.js.DeleteConsumer(ctx, info.Stream, info.Name)
}
