package main

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"busway/internal/load"
)

const (
	queueCount  = 1000
	queuePrefix = "many"
)

func spreadQueues() []string {
	names := make([]string, queueCount)
	for i := range names {
		names[i] = fmt.Sprint(queuePrefix, i)
	}
	return names
}

// A spread is a driver that gives each producer a queue, with a consumer of its own.
type spread struct {
	queues []load.Driver
	next   int
}

func newSpread(within func(queue string) load.Driver) *spread {
	s := new(spread)
	for _, name := range spreadQueues() {
		s.queues = append(s.queues, within(name))
	}
	return s
}

func (s *spread) Producer(ctx context.Context, o load.Options) (load.Producer, error) {
	s.next++
	return s.queues[s.next%len(s.queues)].Producer(ctx, o)
}

func (s *spread) Consumer(ctx context.Context, o load.Options, n int) (load.Consumer, error) {
	var all consumers
	for _, queue := range s.queues {
		c, err := queue.Consumer(ctx, o, n)
		if err != nil {
			return nil, errors.Join(err, all.Close())
		}
		all = append(all, c)
	}
	return all, nil
}

type consumers []load.Consumer

func (all consumers) Receive(ctx context.Context, handle func([]byte) error) error {
	var handling sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	for _, c := range all {
		group.Go(func() error {
			return c.Receive(ctx, func(body []byte) error {
				handling.Lock()
				defer handling.Unlock()
				return handle(body)
			})
		})
	}
	return group.Wait()
}

func (all consumers) Close() error {
	var group errgroup.Group
	group.SetLimit(50)
	for _, c := range all {
		group.Go(c.Close)
	}
	return group.Wait()
}
