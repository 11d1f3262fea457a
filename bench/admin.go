package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"busway/internal/admin/api"
	"busway/internal/client"
)

const statusQueues = 10_000

// studyStatus times status on a bus whose queues are all on A, and all have a message.
func studyStatus(ctx context.Context, l *lab, p plan) (string, error) {
	var file strings.Builder
	file.WriteString("bus: Many\nengines:\n  A: {address: '$A', admin: '$adminA'}\n  B: {address: '$B', admin: '$adminB'}\nqueues:\n")
	for n := range statusQueues {
		fmt.Fprintf(&file, "  queue.%d: {member: A}\n", n)
	}
	s, err := siteOf(ctx, l, "status", file.String())
	if err != nil {
		return "", err
	}
	defer s.remove()
	if err := s.start(ctx, "A", "B"); err != nil {
		return "", err
	}
	if err := s.sendToEachQueue(ctx); err != nil {
		return "", err
	}

	lines := [][]string{{"asking, until the answer is decoded", "calls", "median", "slowest"}}
	for _, asked := range [][2]string{{"adminA", "the queues' engine"}, {"adminB", "another engine"}} {
		var times []float64
		for end := time.Now().Add(time.Duration(p.rounds) * p.duration); len(times) == 0 || time.Now().Before(end); {
			var status api.Status
			start := time.Now()
			if err := s.ask(ctx, asked[0], api.StatusPath, nil, &status); err != nil {
				return "", err
			}
			times = append(times, time.Since(start).Seconds()*1000)
			if filled := len(slices.DeleteFunc(status.Points, func(p api.Point) bool { return p.Depth != 1 })); filled != statusQueues {
				return "", fmt.Errorf("status from %s has %d queues with a message", asked[1], filled)
			}
		}
		slices.Sort(times)
		lines = append(lines, []string{asked[1], fmt.Sprint(len(times)), fmt.Sprintf("%.0f ms", median(times)), fmt.Sprintf("%.0f ms", slices.Max(times))})
	}
	return table(lines), nil
}

func (s *site) sendToEachQueue(ctx context.Context) error {
	const perConnection = 500
	for first := 0; first < statusQueues; first += perConnection {
		if err := s.sendToQueues(ctx, first, first+perConnection); err != nil {
			return err
		}
	}
	return nil
}

func (s *site) sendToQueues(ctx context.Context, first, end int) error {
	conn, err := client.Dial(ctx, s.address("A"), client.ConnOptions{})
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	for n := first; n < end; n++ {
		sender, err := conn.Sender(ctx, fmt.Sprint("queue.", n), client.SenderOptions{Window: 1})
		if err != nil {
			return err
		}
		if err := sender.Send(ctx, &client.Outgoing{Body: []byte("waiting")}); err != nil {
			return err
		}
		if _, err := sender.Await(ctx, 1); err != nil {
			return err
		}
	}
	return nil
}

// ask gets a path from the admin address that is $admin in the site's file.
func (s *site) ask(ctx context.Context, admin, path string, query url.Values, answer any) error {
	return getJSON(ctx, "http://"+s.address(admin)+path+"?"+query.Encode(), answer)
}

func getJSON(ctx context.Context, address string, answer any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	} else if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s: %s", request.URL.Path, response.Status, body)
	}
	return json.Unmarshal(body, answer)
}
