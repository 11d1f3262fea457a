package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"busway/internal/load"
)

func newBenchCommand() *cobra.Command {
	o := load.Defaults()
	driver := load.AMQP{Address: "bench"}
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "bench [ADDRESS]",
		Short: "Put a checked load through any AMQP 1.0 broker",
		Long: `Send messages to ADDRESS (default: bench) and receive them, checking each for loss, duplication, order and
changed bytes. The rate runs from the first send to the last receipt. A failed check is exit code 1.

Give it a queue of its own: it stops at any message that it did not make.`,
		Example: `  busway bench
  busway bench --producers 64 --window 1 --count 200000
  busway bench --transaction 100
  busway bench prices/bench --subscribers 10 --count 100000
  busway bench Q1@Bus2 --receive-url 127.0.0.1:5683 --receive-address Q1
  busway bench --send-only && busway bench --receive-only`,
		Args: argsBetween(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				driver.Address = args[0]
			}
			driver.ReceiveURL = cmp.Or(driver.ReceiveURL, driver.URL)
			driver.ReceiveAddress = cmp.Or(driver.ReceiveAddress, driver.Address)
			var err error
			if driver.TLS, err = tlsOf(cmd.Flags()); err != nil {
				return err
			}
			result, err := runLoad(cmd, driver, o)
			if err != nil {
				err = withAdvice(fmt.Errorf("bench on %s: %w", driver.Address, err))
			}
			if asJSON {
				return errors.Join(err, writeJSON(cmd.OutOrStdout(), benchJSON(o, result, err)))
			}
			if err != nil {
				return err
			}
			return writeText(cmd.OutOrStdout(), []byte(benchText(o, result)))
		},
	}
	addURLFlag(cmd, &driver.URL)
	flags := cmd.Flags()
	flags.StringVar(&driver.ReceiveURL, "receive-url", "", "receive at this `URL`, as across a link (default: --url)")
	flags.StringVar(&driver.ReceiveAddress, "receive-address", "", "receive from this `ADDRESS` (default: the one sent to)")
	flags.IntVar(&o.Count, "count", o.Count, "messages, of all producers together")
	flags.IntVar(&o.Size, "size", o.Size, "`bytes` in each body")
	flags.IntVar(&o.Producers, "producers", o.Producers, "producers, each with its own connection")
	flags.IntVar(&o.Window, "window", o.Window, "unconfirmed sends allowed to each producer; 1 waits for each")
	flags.IntVar(&o.Transaction, "transaction", 0, "send in transactions of `N` messages, and wait for each commit")
	flags.IntVar(&o.Subscribers, "subscribers", 0, "publish to `N` durable subscribers, with ADDRESS as a topic")
	flags.BoolVar(&o.MessageIDs, "message-ids", false, "give each message an ID and a timestamp, as JMS does")
	flags.BoolVar(&o.NonPersistent, "non-persistent", false, "send messages that are not durable")
	flags.BoolVar(&o.SendOnly, "send-only", false, "only send, to build a backlog")
	flags.BoolVar(&o.ReceiveOnly, "receive-only", false, "only receive, from a backlog that was sent with the same --size")
	flags.DurationVar(&o.Stall, "timeout", o.Stall, "fail when nothing moves for this long")
	flags.BoolVar(&asJSON, "json", false, "print the result as JSON, even if the check fails")
	cmd.MarkFlagsMutuallyExclusive("window", "transaction")
	return cmd
}

func runLoad(cmd *cobra.Command, driver load.Driver, o load.Options) (load.Result, error) {
	if stderr := cmd.ErrOrStderr(); isTerminal(stderr) {
		bar := progressbar.NewOptions(o.Count, progressbar.OptionSetWriter(stderr),
			progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("msg"),
			progressbar.OptionFullWidth(), progressbar.OptionClearOnFinish())
		// A bar that cannot be drawn is no reason to stop.
		defer func() { _ = bar.Clear() }()
		o.Progress = func(done int) { _ = bar.Set(done) }
	}
	return load.Run(cmd.Context(), driver, o)
}

func benchText(o load.Options, r load.Result) string {
	var out strings.Builder
	unit, audience := "msg", ""
	if o.Subscribers > 0 {
		unit, audience = "deliveries", " to "+counted(o.Subscribers, "subscriber")
	}
	fmt.Fprintf(&out, "%s %s/s (%s/s): %s messages of %s%s in %s\n",
		formatRate(r.Rate), unit, humanize.IBytes(uint64(r.Rate*float64(o.Size))),
		humanize.Comma(int64(o.Count)), humanize.IBytes(uint64(o.Size)), audience, r.Elapsed.Round(time.Millisecond))
	if !o.ReceiveOnly {
		fmt.Fprintf(&out, "confirmed after %s (p50), %s (p99)\n", r.P50.Round(time.Microsecond), r.P99.Round(time.Microsecond))
	}
	if !o.SendOnly {
		out.WriteString("checked: none lost, duplicated, out of order or changed\n")
	}
	if r.Leftovers > 0 {
		fmt.Fprintf(&out, "also drained %s of earlier runs, which lowered the rate\n", counted(r.Leftovers, "message"))
	}
	return out.String()
}

func benchJSON(o load.Options, r load.Result, err error) any {
	var failure string
	if err != nil {
		failure = err.Error()
	}
	return struct {
		Rate      float64 `json:"messages_per_second"`
		Seconds   float64 `json:"seconds"`
		P50       float64 `json:"confirm_p50_seconds"`
		P99       float64 `json:"confirm_p99_seconds"`
		Size      int     `json:"size"`
		Confirmed int     `json:"confirmed"`
		Received  int     `json:"received"`
		Leftovers int     `json:"leftovers"`
		load.Faults
		Error string `json:"error,omitempty"`
	}{r.Rate, r.Elapsed.Seconds(), r.P50.Seconds(), r.P99.Seconds(), o.Size, r.Confirmed, r.Received, r.Leftovers, r.Faults, failure}
}

// formatRate keeps the fraction of a rate that is too low to show without it, as that of huge messages is.
func formatRate(rate float64) string {
	if rate < 10 {
		return humanize.FtoaWithDigits(rate, 2)
	}
	return humanize.Comma(int64(rate))
}
