package main

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"busway/internal/load"
)

// An echo is a driver whose messages are requests. A responder sends each back, and only that reply confirms it.
type echo struct {
	there, back load.Driver
	replies     chan struct{} // of the load under way, which opens its consumer first
}

func (e *echo) Consumer(ctx context.Context, o load.Options, n int) (_ load.Consumer, err error) {
	e.replies = make(chan struct{}, o.Window)
	c := &echoConsumer{replied: e.replies}
	if c.responder, err = e.back.Producer(ctx, o); err != nil {
		return nil, err
	}
	if c.requests, err = e.there.Consumer(ctx, o, n); err == nil {
		c.replies, err = e.back.Consumer(ctx, o, n)
	}
	return c, err
}

type echoConsumer struct {
	requests, replies load.Consumer
	responder         load.Producer
	replied           chan<- struct{}
}

func (c *echoConsumer) Receive(ctx context.Context, handle func([]byte) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		var answered int
		return c.requests.Receive(ctx, func(body []byte) error {
			answered++
			err := c.responder.Send(body)
			if err == nil {
				_, err = c.responder.Await(answered)
			}
			return err
		})
	})
	group.Go(func() error {
		return c.replies.Receive(ctx, func(body []byte) error {
			select {
			case c.replied <- struct{}{}:
			default: // a duplicate, which the check reports
			}
			return handle(body)
		})
	})
	return group.Wait()
}

func (c *echoConsumer) Close() error {
	c.responder.Close()
	return errors.Join(c.requests.Close(), c.replies.Close())
}

func (e *echo) Producer(ctx context.Context, o load.Options) (load.Producer, error) {
	p, err := e.there.Producer(ctx, o)
	return &echoProducer{Producer: p, ctx: ctx, replies: e.replies}, err
}

type echoProducer struct {
	load.Producer
	ctx      context.Context
	replies  <-chan struct{}
	answered int
}

func (p *echoProducer) Await(n int) (int, error) {
	if _, err := p.Producer.Await(n); err != nil {
		return p.answered, err
	}
	for ; p.answered < n; p.answered++ {
		select {
		case <-p.replies:
		case <-p.ctx.Done():
			return p.answered, context.Cause(p.ctx)
		}
	}
	return p.answered, nil
}
