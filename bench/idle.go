package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"busway/internal/client"
)

const (
	idleConnections = 10_000
	idleQueues      = 100_000
	idleFile        = "bus: Idle\nengines: {A: {address: '$A', admin: '$admin'}}\nqueues:\n  " + localQueue + ": {}\n"
)

// studyIdle gives an engine something to keep, and looks at its memory after a rest.
func studyIdle(ctx context.Context, l *lab, p plan) (string, error) {
	var queues strings.Builder
	for n := range idleQueues {
		fmt.Fprintf(&queues, "  queue.%d: {}\n", n)
	}
	lines := [][]string{{"an engine with", "resident", "at the peak", "ready after", "share of a core"}}
	for i, c := range []struct {
		title, queues string
		connections   int
	}{
		{title: "nothing"},
		{title: grouped(idleConnections) + " connections, each with a consumer", connections: idleConnections},
		{title: grouped(idleQueues) + " empty queues in its bus file", queues: queues.String()},
	} {
		s, err := siteOf(ctx, l, fmt.Sprint("idle", i), idleFile+c.queues)
		if err != nil {
			return "", err
		}
		began := time.Now()
		if err := s.start(ctx, "A"); err != nil {
			return "", err
		}
		ready := time.Since(began).Round(10 * time.Millisecond)
		for range c.connections { // they end with the engine
			if _, err := client.NewReceiver(ctx, s.address("A"), localQueue, client.ReceiverOptions{Prefetch: 10}); err != nil {
				return "", err
			}
		}
		used, err := s.cpuDuring([]string{"A"}, func() error { return pause(ctx, p.idle) })
		lines = append(lines, []string{c.title, s.running["A"].memory(), s.running["A"].peakMemory(), ready.String(),
			fmt.Sprintf("%.1f%%", 100*used.Seconds()/p.idle.Seconds())})
		if s.remove(); err != nil {
			return "", err
		}
	}
	return table(lines), nil
}
