package cli

import (
	"github.com/spf13/cobra"

	"busway/internal/admin/api"
)

func newStatusCommand() *cobra.Command {
	var admin adminClient
	var all bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the engines, links and message points of a bus",
		Long: `Show the engines, links, message points and subscriptions of a whole bus, why messages wait, and the open
requests of consumers whose messages are on another engine.

Any engine's admin address answers for its bus. The exit code is 0 whenever it answers, however unhealthy the bus.`,
		Example: `  busway status
  busway status --admin 127.0.0.1:8682 --json | jq '.points[] | select(.depth > 0)'`,
		Args: argsBetween(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := show(cmd, &admin, api.StatusPath, nil, func(s api.Status) []byte { return formatStatus(s, &admin, all) })
			return err
		},
	}
	admin.addFlags(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "show the idle points, however many there are; --json always does")
	return cmd
}
