package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"strconv"
	"syscall"
	"time"

	"busway/internal/client"
	"busway/internal/load"
)

const (
	smallDepth   = 1000
	fetchTimeout = time.Minute
)

// A haystack is a queue of messages with random correlation IDs, on an engine of its own.
type haystack struct {
	depth    int
	conn     *client.Conn
	sender   *client.Sender
	idPrefix string

	toMessage, toClose []float64 // milliseconds from the start of each fetch
}

// studyCorrelation fetches from a small queue and a large one in turn.
func studyCorrelation(ctx context.Context, l *lab, p plan) (string, error) {
	stacks := []*haystack{{depth: smallDepth}, {depth: p.depth}}
	for i, h := range stacks {
		log.Printf("correlation: filling a queue of %s", grouped(float64(h.depth)))
		s, err := newSite(ctx, l, fmt.Sprint("correlation", i), false)
		if err != nil {
			return "", err
		}
		defer s.remove()
		if err := s.start(ctx, "A"); err != nil {
			return "", err
		}
		if h.conn, err = client.Dial(ctx, s.address("A"), client.ConnOptions{}); err != nil {
			return "", err
		}
		defer func() { _ = h.conn.Close() }()
		if err := h.fill(ctx); err != nil {
			return "", err
		}
	}
	syscall.Sync()
	for end, over := time.Now().Add(time.Duration(p.rounds)*p.duration), false; !over; over = time.Now().After(end) {
		for _, h := range stacks {
			if err := h.fetch(ctx, rand.IntN(h.depth)); err != nil {
				return "", fmt.Errorf("in the queue of %d: %w", h.depth, err)
			}
		}
	}

	ms := func(v float64) string { return fmt.Sprintf("%.3f ms", v) }
	lines := [][]string{{"messages", "fetches", "open, get, close", "of which open and get", "first", "slowest"}}
	for _, h := range stacks {
		first := h.toClose[0]
		slices.Sort(h.toClose)
		slices.Sort(h.toMessage)
		lines = append(lines, []string{
			grouped(float64(h.depth)), grouped(float64(len(h.toClose))),
			ms(median(h.toClose)), ms(median(h.toMessage)), ms(first), ms(slices.Max(h.toClose)),
		})
	}
	return table(lines) + fmt.Sprintf("\nBusway: the median fetch from the large queue takes %.2f× as long.\n",
		median(stacks[1].toClose)/median(stacks[0].toClose)), nil
}

// needle makes the nth message's body, and returns its correlation ID.
func needle(body []byte, n int) string {
	var seed [32]byte
	binary.BigEndian.PutUint64(seed[:], uint64(n))
	_, _ = rand.NewChaCha8(seed).Read(body) // never fails
	return hex.EncodeToString(body[:16])
}

func (h *haystack) fill(ctx context.Context) (err error) {
	h.idPrefix = load.IDPrefix()
	options := load.Defaults()
	if h.sender, err = h.conn.Sender(ctx, localQueue, client.SenderOptions{Window: options.Window, Timeout: options.Stall}); err != nil {
		return err
	}
	return h.send(ctx, 0, h.depth)
}

// send sends the messages numbered from first up to end, and waits until they are confirmed.
func (h *haystack) send(ctx context.Context, first, end int) error {
	m := client.Outgoing{Durable: true, Body: make([]byte, load.Defaults().Size), Created: time.Now()}
	for n := first; n < end; n++ {
		m.ID, m.CorrelationID = []byte(h.idPrefix+strconv.Itoa(h.sender.Sent())), needle(m.Body, n)
		if err := h.sender.Send(ctx, &m); err != nil {
			return err
		}
	}
	_, err := h.sender.Await(ctx, h.sender.Sent())
	return err
}

// fetch times taking the nth message, checks it, and sends it again so that the depth stays. Like a JMS consumer, it
// gives credit for more than one.
func (h *haystack) fetch(ctx context.Context, n int) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	want := make([]byte, load.Defaults().Size)
	selector := fmt.Sprintf("JMSCorrelationID = '%s'", needle(want, n))

	start := time.Now()
	receiver, err := h.conn.Receiver(ctx, localQueue, client.ReceiverOptions{Selector: selector})
	if err != nil {
		return err
	}
	messages, err := receiver.Fetch(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", selector, err)
	}
	h.toMessage = append(h.toMessage, time.Since(start).Seconds()*1000)
	receiver.Accept(len(messages))
	if err := receiver.Close(); err != nil {
		return err
	}
	h.toClose = append(h.toClose, time.Since(start).Seconds()*1000)

	if body, err := client.DecodeBody(messages[0]); err != nil || len(messages) != 1 || !bytes.Equal(body.Bytes, want) {
		return fmt.Errorf("%s did not bring its message alone and unchanged, but %d messages", selector, len(messages))
	}
	return h.send(ctx, n, n+1)
}
