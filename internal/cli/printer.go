package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"busway/internal/client"
)

// A printer prints the messages of one address, for `receive` or `browse`.
type printer struct {
	verb, doing string // for errors

	url     string
	options client.ReceiverOptions
	timeout time.Duration
	asJSON  bool

	received int
	output   bytes.Buffer
}

func (p *printer) addFlags(cmd *cobra.Command) {
	addURLFlag(cmd, &p.url)
	flags := cmd.Flags()
	flags.IntVar(&p.options.Limit, "count", 0, "stop after `N` messages (default: any number)")
	flags.StringVar(&p.options.Selector, "selector", "", "only messages that match this JMS selector `EXPRESSION`")
	flags.BoolVar(&p.asJSON, "json", false, "print each whole message as one line of JSON")
}

func (p *printer) run(cmd *cobra.Command, args []string) error {
	count := p.options.Limit
	if err := checkLimits(cmd, count, p.timeout); err != nil {
		return err
	}
	// Dying of a closed pipe would count as a failed delivery of every message that we hold.
	signal.Ignore(syscall.SIGPIPE)
	ctx, address := cmd.Context(), args[0]
	var err error
	if p.options.Conn.TLS, err = tlsOf(cmd.Flags()); err != nil {
		return err
	}
	receiver, err := client.NewReceiver(ctx, p.url, address, p.options)
	if err != nil {
		return withAdvice(fmt.Errorf("cannot %s %s: %w", p.verb, address, err))
	}
	for err == nil && (count == 0 || p.received < count) {
		err = p.printBatch(ctx, receiver, cmd.OutOrStdout())
	}
	if errors.Is(err, client.ErrEnd) || count == 0 && (errors.Is(err, errQuiet) || ctx.Err() != nil) && !p.options.Browse {
		err = nil
	}
	if closeErr := receiver.Close(); err == nil && closeErr != nil && !p.options.Browse {
		err = fmt.Errorf("%w; the last of them may be delivered again", closeErr)
	}
	if err == nil {
		return nil
	}
	progress := counted(p.received, "message")
	if count > 0 {
		progress = fmt.Sprintf("%d of %s", p.received, counted(count, "message"))
	}
	return fmt.Errorf("%s %s stopped after %s: %w", p.doing, address, progress, err)
}

var errQuiet = errors.New("none came within --timeout")

// printBatch waits for messages, and accepts those that it could print.
func (p *printer) printBatch(ctx context.Context, receiver *client.Receiver, out io.Writer) error {
	if p.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, p.timeout, errQuiet)
		defer cancel()
	}
	messages, err := receiver.Fetch(ctx)
	if err != nil {
		return err
	}
	format := formatBody
	if p.asJSON {
		format = formatMessage
	}
	p.output.Reset()
	printed := 0
	for ; printed < len(messages); printed++ {
		if err = format(&p.output, messages[printed]); err != nil {
			break
		}
	}
	if err := writeText(out, p.output.Bytes()); err != nil {
		return err
	}
	receiver.Accept(printed)
	p.received += printed
	return err
}
