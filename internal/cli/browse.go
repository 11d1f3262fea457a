package cli

import (
	"github.com/spf13/cobra"

	"busway/internal/client"
)

func newBrowseCommand() *cobra.Command {
	p := printer{verb: "browse", doing: "browsing", options: client.ReceiverOptions{Browse: true}}
	cmd := &cobra.Command{
		Use:   "browse ADDRESS",
		Short: "Print a queue's messages without taking them",
		Long:  "Print a body a line, in the order of delivery, until --count or the end of the queue. The messages stay there.",
		Example: `  busway browse orders --count 10
  busway browse orders --selector "region = 'eu'" --json`,
		Args: argsBetween(1, 1),
		RunE: p.run,
	}
	p.addFlags(cmd)
	return cmd
}
