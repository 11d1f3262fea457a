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

// A receiveCommand is one use of `busway receive`.
type receiveCommand struct {
	url     string
	count   int
	timeout time.Duration
	asJSON  bool

	received int
	output   bytes.Buffer
}

func newReceiveCommand() *cobra.Command {
	var r receiveCommand
	cmd := &cobra.Command{
		Use:   "receive ADDRESS",
		Short: "Take messages and print them",
		Long: `Take messages and print a body a line, until --count, --timeout or an interrupt.

A message is acknowledged only after it has been printed. The exit code is 0 unless --count was not reached.`,
		Example: `  busway receive orders
  busway receive orders --timeout 2s > drained.txt
  busway receive Q1 --url 127.0.0.1:5683 --count 1 --json`,
		Args: argsBetween(1, 1),
		RunE: r.run,
	}
	addURLFlag(cmd, &r.url)
	flags := cmd.Flags()
	flags.IntVar(&r.count, "count", 0, "take `N` messages and no more (default: any number)")
	flags.DurationVar(&r.timeout, "timeout", 0, "stop when no message comes for this long (default: wait)")
	flags.BoolVar(&r.asJSON, "json", false, "print each whole message as one line of JSON")
	return cmd
}

func (r *receiveCommand) run(cmd *cobra.Command, args []string) error {
	if err := checkLimits(cmd, r.count, r.timeout); err != nil {
		return err
	}
	// Dying of a closed pipe would count as a failed delivery of every message that we hold.
	signal.Ignore(syscall.SIGPIPE)
	ctx, address := cmd.Context(), args[0]
	receiver, err := client.NewReceiver(ctx, r.url, address, client.ReceiverOptions{Limit: r.count})
	if err != nil {
		return withAdvice(fmt.Errorf("cannot receive from %s: %w", address, err))
	}
	for err == nil && (r.count == 0 || r.received < r.count) {
		err = r.printBatch(ctx, receiver, cmd.OutOrStdout())
	}
	if r.count == 0 && (errors.Is(err, errQuiet) || ctx.Err() != nil) {
		err = nil
	}
	if closeErr := receiver.Close(); err == nil && closeErr != nil {
		err = fmt.Errorf("%w; the last of them may be delivered again", closeErr)
	}
	if err == nil {
		return nil
	}
	progress := counted(r.received, "message")
	if r.count > 0 {
		progress = fmt.Sprintf("%d of %s", r.received, counted(r.count, "message"))
	}
	return fmt.Errorf("receiving from %s stopped after %s: %w", address, progress, err)
}

var errQuiet = errors.New("none came within --timeout")

// printBatch waits for messages, and accepts those that it could print.
func (r *receiveCommand) printBatch(ctx context.Context, receiver *client.Receiver, out io.Writer) error {
	if r.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, r.timeout, errQuiet)
		defer cancel()
	}
	messages, err := receiver.Fetch(ctx)
	if err != nil {
		return err
	}
	format := formatBody
	if r.asJSON {
		format = formatMessage
	}
	r.output.Reset()
	printed := 0
	for ; printed < len(messages); printed++ {
		if err = format(&r.output, messages[printed]); err != nil {
			break
		}
	}
	if err := writeText(out, r.output.Bytes()); err != nil {
		return err
	}
	receiver.Accept(printed)
	r.received += printed
	return err
}
