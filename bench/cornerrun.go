package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"busway/internal/client"
	"busway/internal/load"
)

const cornerSize = 200

// A cornerRun is one corner at one size. Its connections end with its engine.
type cornerRun struct {
	*site
	ctx   context.Context
	count int
	began time.Time // of what is timed
}

// send sends the run's messages, each as shape leaves it.
func (r *cornerRun) send(shape func(m *client.Outgoing, n int)) error {
	sender, err := client.NewSender(r.ctx, r.address("A"), localQueue, client.SenderOptions{Window: 1000, Timeout: time.Minute})
	if err != nil {
		return err
	}
	defer sender.Close()
	m, prefix := client.Outgoing{Durable: true, Body: make([]byte, cornerSize)}, load.IDPrefix()
	for n := range r.count {
		if m.ID = strconv.AppendInt(append(m.ID[:0], prefix...), int64(n), 10); shape != nil {
			shape(&m, n)
		}
		if err := sender.Send(r.ctx, &m); err != nil {
			return err
		}
	}
	_, err = sender.Await(r.ctx, r.count)
	return err
}

// take consumes so many messages, and fails if they do not come.
func (r *cornerRun) take(selector string, count int) error {
	ctx, cancel := context.WithTimeout(r.ctx, 5*time.Minute)
	defer cancel()
	receiver, err := client.NewReceiver(ctx, r.address("A"), localQueue, client.ReceiverOptions{Selector: selector, Limit: count})
	if err != nil {
		return err
	}
	for count > 0 {
		messages, err := receiver.Fetch(ctx)
		if err != nil {
			return fmt.Errorf("with %d messages to come: %w", count, err)
		}
		receiver.Accept(len(messages))
		count -= len(messages)
	}
	return receiver.Close()
}

func (r *cornerRun) load(address string, count, subscribers int) error {
	o := load.Defaults()
	o.Count, o.Size, o.Subscribers, o.MessageIDs = count, cornerSize, subscribers, true
	result, err := load.Run(r.ctx, r.between("A", address, "A", address), o)
	r.began = time.Now().Add(-result.Elapsed)
	return err
}

func (r *cornerRun) lines() io.Reader {
	return strings.NewReader(strings.Repeat(strings.Repeat("x", cornerSize)+"\n", r.count))
}

func (r *cornerRun) command(input io.Reader, args ...string) error {
	cmd := exec.CommandContext(r.ctx, r.program(), append(args, "--url", r.address("A"))...)
	cmd.Stdin, cmd.Stderr = input, os.Stderr
	return cmd.Run()
}
