package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"busway/internal/amqp/wire"
	"busway/internal/client"
	"busway/internal/message"
)

// sendWindow is how many messages `send` keeps unconfirmed, and so how many a failure can leave in doubt.
const sendWindow = 4096

// A sendCommand is one use of `busway send`.
type sendCommand struct {
	url, file  string
	count      int
	timeout    time.Duration
	delay      time.Duration
	topic      bool
	asJSON     bool
	priority   uint8
	properties []string

	message  client.Outgoing
	idPrefix string
	sender   *client.Sender
}

func newSendCommand() *cobra.Command {
	var s sendCommand
	cmd := &cobra.Command{
		Use:   "send ADDRESS [BODY]",
		Short: "Send messages",
		Long: `Send BODY, or a whole --file, or else each line of standard input, and wait until all is confirmed.

Messages are durable, and each has its own message ID. Text goes as a string, which JMS sees as a TextMessage.
A file, or anything that is not UTF-8, goes as bytes.`,
		Example: `  busway send orders 'first order'
  busway send Q1@Bus2 --reply-to replies --property region=eu 'across the link'
  busway send scans --file scan.pdf
  seq 1000000 | busway send numbers`,
		SuggestFor: []string{"put", "publish", "produce"},
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 2 {
				return fmt.Errorf("unexpected argument %q; put a BODY of several words in quotes", args[2])
			}
			return argsBetween(1, 2)(cmd, args)
		},
		RunE: s.run,
	}
	addURLFlag(cmd, &s.url)
	addTopicFlag(cmd, &s.topic)
	flags := cmd.Flags()
	flags.StringVar(&s.file, "file", "", "send the file at `PATH` as one message")
	flags.IntVar(&s.count, "count", 0, "send BODY or the file `N` times, or only the first N lines")
	flags.DurationVar(&s.timeout, "timeout", 0, "give up when the engine takes nothing for this long (default: wait)")
	flags.BoolVar(&s.asJSON, "json", false, "print the counts and the first and last message ID as JSON")
	flags.Uint8Var(&s.priority, "priority", 0, "`0-9`; 9 goes first (default: the destination's)")
	flags.DurationVar(&s.message.TTL, "ttl", 0, "let the messages expire after this long (default: never)")
	flags.DurationVar(&s.delay, "delay", 0, "deliver each message no sooner than this long after it is sent")
	flags.StringVar(&s.message.GroupID, "group", "", "the `ID` of the message group (JMSXGroupID)")
	flags.StringVar(&s.message.ReplyTo, "reply-to", "", "the `ADDRESS` for answers")
	flags.StringVar(&s.message.CorrelationID, "correlation-id", "", "the `ID` of the message that this one answers")
	flags.StringArrayVar(&s.properties, "property", nil, "a string property, as `NAME=VALUE`; may be repeated")
	offer(cmd, anyFile, "file")
	offer(cmd, choices(strings.Split("0123456789", "")...), "priority")
	return cmd
}

func (s *sendCommand) run(cmd *cobra.Command, args []string) error {
	if err := s.prepare(cmd); err != nil {
		return err
	}
	body, fromStdin, err := s.singleBody(args[1:])
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	address := args[0]
	config, err := tlsOf(cmd.Flags())
	if err != nil {
		return err
	}
	var warned time.Time
	s.sender, err = client.NewSender(ctx, s.url, address, client.SenderOptions{
		Window: sendWindow, Timeout: s.timeout, Topic: s.topic, Conn: client.ConnOptions{TLS: config},
		Held: func() {
			if time.Since(warned) > time.Minute {
				warned = time.Now()
				cmd.PrintErrf("busway: %s is holding messages back, and may be full; still waiting. `busway status` shows why.\n", address)
			}
		},
	})
	if err != nil {
		return withAdvice(fmt.Errorf("cannot send to %s: %w", address, err))
	}

	if fromStdin {
		err = s.sendLines(ctx, cmd.InOrStdin())
	}
	for !fromStdin && err == nil && s.sender.Sent() < max(s.count, 1) {
		err = s.send(ctx, body)
	}
	if err == nil {
		err = s.awaitAll(ctx)
	}
	return s.finish(cmd, address, err)
}

// prepare checks the flags, and fills in what all the messages share.
func (s *sendCommand) prepare(cmd *cobra.Command) error {
	const maxTTL = math.MaxUint32 * time.Millisecond
	if ttl := s.message.TTL; cmd.Flags().Changed("ttl") && (ttl < time.Millisecond || ttl > maxTTL) {
		return fmt.Errorf("--ttl is %s, and must be from 1ms to %s", ttl, maxTTL.Truncate(time.Hour))
	}
	if s.delay < 0 {
		return fmt.Errorf("--delay is %s, and cannot be negative", s.delay)
	}
	if ttl := s.message.TTL; ttl > 0 && ttl <= s.delay {
		return fmt.Errorf("--ttl is %s, so the messages would expire during their --delay of %s", ttl, s.delay)
	}
	if s.priority > message.MaxPriority {
		return fmt.Errorf("--priority is %d, and must be from 0 to %d", s.priority, message.MaxPriority)
	}
	if cmd.Flags().Changed("priority") {
		s.message.Priority = &s.priority
	}
	for _, property := range s.properties {
		name, value, ok := strings.Cut(property, "=")
		if !ok || name == "" {
			return fmt.Errorf("--property is %q, and must look like region=eu", property)
		}
		if s.message.Properties.Get(wire.Symbol(name)) != nil {
			return fmt.Errorf("--property sets %q twice", name)
		}
		s.message.Properties = append(s.message.Properties, wire.Pair{Key: name, Value: value})
	}
	s.message.Durable = true
	s.idPrefix = "ID:" + rand.Text() + "-" // JMS shows an ID that starts this way unchanged
	return checkLimits(cmd, s.count, s.timeout)
}

// singleBody returns the argument or the file, if there is either.
func (s *sendCommand) singleBody(args []string) (body []byte, fromStdin bool, err error) {
	switch {
	case len(args) > 0 && s.file != "":
		return nil, false, errors.New("there is both a BODY and a --file: give only one")
	case len(args) > 0:
		return []byte(args[0]), false, nil
	case s.file == "":
		return nil, true, nil
	}
	f, err := os.Open(s.file)
	if err != nil {
		return nil, false, fmt.Errorf("--file: %w", err)
	}
	defer func() { _ = f.Close() }()
	if body, err = io.ReadAll(io.LimitReader(f, maxBody+1)); len(body) > maxBody {
		err = fmt.Errorf("%s: %w", s.file, errTooLarge)
	} else if err != nil {
		err = fmt.Errorf("--file: %w", err)
	}
	return body, false, err
}

func (s *sendCommand) appendID(b []byte, n int) []byte {
	return strconv.AppendInt(append(b, s.idPrefix...), int64(n), 10)
}

func (s *sendCommand) send(ctx context.Context, body []byte) error {
	m := &s.message
	m.ID, m.Created = s.appendID(m.ID[:0], s.sender.Sent()+1), time.Now()
	m.Body, m.Text = body, s.file == "" && utf8.Valid(body)
	if s.delay > 0 {
		m.Due = m.Created.Add(s.delay)
	}
	return s.sender.Send(ctx, m)
}

// awaitAll waits for one confirmation at a time, so that --timeout measures silence and not the whole wait.
func (s *sendCommand) awaitAll(ctx context.Context) (err error) {
	for confirmed := 0; err == nil && confirmed < s.sender.Sent(); {
		confirmed, err = s.sender.Await(ctx, confirmed+1)
	}
	return err
}

func (s *sendCommand) sendLines(ctx context.Context, input io.Reader) error {
	chunks := readChunks(ctx, input)
	for {
		// Nothing stays in a buffer, and no refusal goes unreported, while the input is slow.
		if len(chunks) == 0 {
			if err := s.awaitAll(ctx); err != nil {
				return err
			}
		}
		var next chunk
		var open bool
		select {
		case next, open = <-chunks:
			if !open {
				return nil
			}
		case <-s.sender.Done():
			return s.sender.Err()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		for line := range bytes.Lines(next.lines) {
			if line = trimLineEnd(line); len(line) > maxBody {
				next.err = errTooLarge
				break
			}
			if err := s.send(ctx, line); err != nil || s.sender.Sent() == s.count {
				return err
			}
		}
		if next.err != nil {
			return cmp.Or(s.awaitAll(ctx), fmt.Errorf("line %d: %w", s.sender.Sent()+1, next.err))
		}
	}
}

// finish disconnects, and says what became of the messages.
func (s *sendCommand) finish(cmd *cobra.Command, address string, err error) error {
	sent, confirmed := s.sender.Sent(), s.sender.Close()
	if err != nil {
		err = fmt.Errorf("sending to %s stopped with %d of %s confirmed: %w", address, confirmed, counted(sent, "message"), err)
	}
	if !s.asJSON {
		return err
	}
	summary := struct {
		Sent      int    `json:"sent"`
		Confirmed int    `json:"confirmed"`
		FirstID   string `json:"first_message_id,omitempty"`
		LastID    string `json:"last_message_id,omitempty"`
	}{Sent: sent, Confirmed: confirmed}
	if sent > 0 {
		summary.FirstID, summary.LastID = string(s.appendID(nil, 1)), string(s.appendID(nil, sent))
	}
	return errors.Join(err, writeJSON(cmd.OutOrStdout(), summary))
}
