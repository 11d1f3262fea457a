package cli

import (
	"bytes"
	"strconv"

	"github.com/spf13/cobra"

	"busway/internal/admin/api"
)

func newSubscriptionCommand() *cobra.Command {
	var admin adminClient
	var deletion api.Deletion
	list := &cobra.Command{
		Use: "list", Short: "List the subscriptions of a bus", Args: argsBetween(0, 0),
		Example: `  busway subscription list --json | jq -r '.subscriptions[] | select(.consumers == 0) | .subscription'`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := show(cmd, &admin, api.SubscriptionsPath, nil, formatSubscriptions)
			return err
		},
	}
	remove := &cobra.Command{
		Use: "delete NAME", Short: "Delete a durable subscription, with its messages", Args: argsBetween(1, 1),
		Long: `Delete a durable subscription, with its messages. It must have no consumer.

NAME is as ` + "`busway subscription list`" + ` shows it, CLIENT-ID##NAME, or the ID of its point. Quote it if it starts with #.`,
		Example: `  busway subscription delete 'shop##prices' --dry-run
  busway subscription delete '##audit'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			deletion.Subscription = args[0]
			return admin.act(cmd, api.DeleteSubscriptionPath, deletion)
		},
	}
	remove.Flags().BoolVar(&deletion.DryRun, "dry-run", false, "say what would be deleted, and change nothing")
	cmd := group("subscription", "List subscriptions, or delete a durable one", `  busway subscription list
  busway subscription delete '##audit'`, list, remove)
	admin.addFlags(cmd)
	return cmd
}

func formatSubscriptions(all api.Subscriptions) []byte {
	var out bytes.Buffer
	var rows [][]string
	for _, p := range all.Subscriptions {
		durable, consumers := "no", ""
		if p.Durable {
			durable = "yes"
		}
		if p.Consumers != nil {
			consumers = strconv.Itoa(*p.Consumers)
		}
		rows = append(rows, []string{
			p.Subscription, p.Destination, p.Topic, p.Engine, durable, consumers, strconv.FormatInt(p.Depth, 10), oldest(p), p.Selector,
		})
	}
	writeTable(&out, "SUBSCRIPTION\tTOPIC SPACE\tTOPIC\tENGINE\tDURABLE\tCONSUMERS\tDEPTH\tOLDEST\tSELECTOR", rows)
	if len(rows) == 0 {
		out.WriteString("No subscriptions were found.\n")
	}
	writeNotices(&out, "PARTIAL ANSWER: ", all.Unreachable)
	return out.Bytes()
}
