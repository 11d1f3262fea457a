package main

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"busway/internal/client"
)

const crowdSize = 10_000

// nearMisses are topic expressions that buswayTopic does not match, with each kind of wildcard.
var nearMisses = []string{"/bench/t%d", "/bench/load/t%d", "/t%d/*", "/*/t%d", "/t%d//.", "/bench//t%d"}

// crowd gives an engine crowdSize subscriptions in a topic space. Durable ones are all kept on the bus's subscription
// home, so another engine can only be given plain ones, which stay attached.
func (s *site) crowd(ctx context.Context, engine, space string, durable bool) error {
	conn, err := client.Dial(ctx, s.address(engine), client.ConnOptions{})
	if err != nil {
		return err
	}
	s.lab.stops = append(s.lab.stops, func() { _ = conn.Close() })
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(100)
	for n := range crowdSize {
		address := space + fmt.Sprintf(nearMisses[n%len(nearMisses)], n)
		group.Go(func() error {
			if durable {
				return conn.Subscribe(ctx, address, client.ReceiverOptions{Subscription: fmt.Sprint("crowd-", n), Durable: true, Shared: true})
			}
			_, err := conn.Receiver(ctx, address, client.ReceiverOptions{})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("subscribing on %s: %w", engine, err)
	}
	return nil
}
