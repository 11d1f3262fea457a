package cli

import (
	"fmt"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"busway/internal/admin/api"
	"busway/internal/mq"
	"busway/internal/topology"
)

func newMQCommand() *cobra.Command {
	var admin adminClient
	var file string
	script := &cobra.Command{
		Use:   "script BUS",
		Short: "Print the MQSC for the queue manager at the other end of an MQ link",
		Long: `Print the MQSC that the gateway queue manager BUS needs: both channels, the transmission queue, and a queue
manager alias for each queue manager or bus beyond this one. It asks a running engine, or reads --file.`,
		Example: `  busway mq script QM1 | runmqsc QM1
  busway mq script QM1 --file examples/two-mq-networks.yaml`,
		Args: argsBetween(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if file == "" {
				_, err := show(cmd, &admin, api.ScriptPath+"?"+url.Values{"bus": args}.Encode(), nil, func(s api.Script) []byte { return []byte(s.MQSC) })
				return err
			}
			text, err := scriptFromFile(file, args[0])
			if err != nil {
				return err
			} else if admin.asJSON {
				return printJSON(cmd, api.Script{MQSC: text})
			}
			return writeText(cmd.OutOrStdout(), []byte(text))
		},
	}
	script.Flags().StringVar(&file, "file", "", "read this bus `FILE`, and ask no engine")
	admin.addFlags(script)
	offer(script, busFiles, "file")
	return group("mq", "Set up IBM MQ for a link", "  busway mq script QM1 --file examples/two-mq-networks.yaml | runmqsc QM1", script)
}

func scriptFromFile(file, foreignBus string) (string, error) {
	buses, err := topology.Check([]string{file})
	if err != nil {
		return "", err
	}
	linked := slices.DeleteFunc(slices.Clone(buses), func(b *topology.Bus) bool { return b.Link(foreignBus) == nil })
	if len(linked) > 1 {
		return "", fmt.Errorf("several buses in the file have a link to %s; ask an engine of one with --admin", foreignBus)
	}
	return mq.Script(append(linked, buses...)[0], foreignBus)
}
