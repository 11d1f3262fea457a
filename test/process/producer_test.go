package process

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Azure/go-amqp"
)

const (
	bodySize       = 1024
	producerWindow = 100 // unconfirmed sends
)

// A producer is an application that sends numbered messages, and reconnects when its engine dies. It
// never sends a number twice, so any duplicate is the bus's.
type producer struct {
	id      int
	url     string
	address string
	group   string        // of all its messages; "" is none
	tickets chan struct{} // one for each message to send; closing it stops the producer

	confirmations *atomic.Int64 // of all producers

	// These are complete once run has returned.
	sent      int
	confirmed []int
	refusal   amqp.DeliveryState // the last outcome that was not `accepted`
}

// body returns the one body that a producer's nth message may have.
func body(producer, n int) []byte {
	label := fmt.Appendf(nil, "%d %d ", producer, n)
	return bytes.Repeat(label, bodySize/len(label)+1)[:bodySize]
}

func (p *producer) run(ctx context.Context) {
	for ctx.Err() == nil && p.connectAndSend(ctx) != nil {
		time.Sleep(10 * time.Millisecond)
	}
}

func (p *producer) connectAndSend(ctx context.Context) error {
	conn, err := amqp.Dial(ctx, p.url, nil)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	session, err := conn.NewSession(ctx, nil)
	if err != nil {
		return err
	}
	sender, err := session.NewSender(ctx, p.address, nil)
	if err != nil {
		return err
	}

	receipts := make(chan amqp.SendReceipt, producerWindow)
	var confirming sync.WaitGroup
	first := p.sent
	confirming.Go(func() { p.confirm(ctx, first, receipts) })
	defer confirming.Wait()
	defer close(receipts)
	for {
		select {
		case <-conn.Done():
			return fmt.Errorf("the connection has ended: %w", conn.Err())
		case <-ctx.Done():
			return ctx.Err()
		case _, more := <-p.tickets:
			if !more {
				return nil
			}
		}
		m := &amqp.Message{Header: &amqp.MessageHeader{Durable: true, Priority: 4}, Data: [][]byte{body(p.id, p.sent)}}
		if p.group != "" {
			m.Properties = &amqp.MessageProperties{GroupID: &p.group}
		}
		p.sent++
		receipt, err := sender.SendWithReceipt(ctx, m, nil)
		if err != nil {
			return err
		}
		receipts <- receipt
	}
}

// confirm records the outcomes of the messages from number n on.
func (p *producer) confirm(ctx context.Context, n int, receipts <-chan amqp.SendReceipt) {
	for receipt := range receipts {
		state, err := receipt.Wait(ctx)
		if _, accepted := state.(*amqp.StateAccepted); accepted {
			p.confirmed = append(p.confirmed, n)
			p.confirmations.Add(1)
		} else if err == nil {
			p.refusal = state
		}
		n++
	}
}
