package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"busway/internal/client"
)

func newReceiveCommand() *cobra.Command {
	p := printer{verb: "receive from", doing: "receiving from"}
	var unsubscribeFrom string
	cmd := &cobra.Command{
		Use:   "receive ADDRESS",
		Short: "Take messages and print them",
		Long: `Take messages and print a body a line, until --count, --timeout or an interrupt.

A message is acknowledged only after it has been printed. The exit code is 0 unless --count was not reached.

On a topic, it gets what is published while it runs. With --subscription, it also gets what was published since it last
ran: the subscription keeps collecting messages until --unsubscribe deletes it.`,
		Example: `  busway receive orders
  busway receive orders --timeout 2s --selector "region = 'eu'" > drained.txt
  busway receive Q1 --url 127.0.0.1:5683 --count 1 --json
  busway receive 'prices/fx/*' --subscription audit
  busway receive --unsubscribe audit`,
		SuggestFor: []string{"get", "consume", "subscribe"},
		RunE: func(cmd *cobra.Command, args []string) error {
			o := &p.options
			if unsubscribeFrom != "" {
				if len(args) > 0 || o.Subscription != "" {
					return errors.New("--unsubscribe takes the subscription's name, and no ADDRESS or --subscription")
				}
				return unsubscribe(cmd, p.url, unsubscribeFrom)
			}
			if err := errors.Join(argsBetween(1, 1)(cmd, args), checkSubscriptionName(o.Subscription)); err != nil {
				return err
			}
			o.Durable, o.Shared = o.Subscription != "", o.Subscription != ""
			return p.run(cmd, args)
		},
	}
	p.addFlags(cmd)
	addTopicFlag(cmd, &p.options.Topic)
	flags := cmd.Flags()
	flags.DurationVar(&p.timeout, "timeout", 0, "stop when no message comes for this long (default: wait)")
	flags.StringVar(&p.options.Subscription, "subscription", "", "make or resume the shared durable subscription `NAME`")
	flags.StringVar(&unsubscribeFrom, "unsubscribe", "", "only delete the subscription `NAME`, with its messages")
	return cmd
}

// checkSubscriptionName refuses a name that a broker would cut short, and so take for another.
func checkSubscriptionName(name string) error {
	if strings.Contains(name, "|") {
		return fmt.Errorf("a subscription's name cannot have a | in it, as %q does", name)
	}
	return nil
}

func unsubscribe(cmd *cobra.Command, url, name string) error {
	if err := checkSubscriptionName(name); err != nil {
		return err
	}
	config, err := tlsOf(cmd.Flags())
	if err != nil {
		return err
	}
	conn, err := client.Dial(cmd.Context(), url, client.ConnOptions{TLS: config})
	if err == nil {
		err = conn.Unsubscribe(cmd.Context(), name)
		_ = conn.Close() // the answer to the detach has said what happened
	}
	if err != nil {
		return withAdvice(fmt.Errorf("cannot unsubscribe %s: %w", name, err))
	}
	return nil
}
