package main

import (
	"context"
	"crypto/rand"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A natsBatchProducer sends each transaction as an atomic batch. Only the message that commits it waits for an answer.
type natsBatchProducer struct {
	ctx     context.Context
	js      jetstream.JetStream
	subject string

	batchID         string
	held            []byte // the latest body, which must carry the commit if no other follows
	sent, committed int
}

func (p *natsBatchProducer) heldMessage() *nats.Msg {
	return &nats.Msg{Subject: p.subject, Data: p.held, Header: nats.Header{
		"Nats-Batch-Id": {p.batchID}, "Nats-Batch-Sequence": {strconv.Itoa(p.sent - p.committed)},
	}}
}

func (p *natsBatchProducer) Send(body []byte) error {
	if p.sent == p.committed {
		p.batchID = rand.Text()
	} else if err := p.js.Conn().PublishMsg(p.heldMessage()); err != nil {
		return err
	}
	p.held = append(p.held[:0], body...)
	p.sent++
	return nil
}

func (p *natsBatchProducer) Await(n int) (int, error) {
	if n > p.committed {
		last := p.heldMessage()
		last.Header.Set("Nats-Batch-Commit", "1")
		if _, err := p.js.PublishMsg(p.ctx, last, jetstream.WithRetryAttempts(0)); err != nil {
			return p.committed, err
		}
		p.committed = p.sent
	}
	return p.committed, nil
}

func (p *natsBatchProducer) Close() { p.js.Conn().Close() }
