package cli

import (
	"github.com/spf13/cobra"

	"busway/internal/topology"
)

func newSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of a bus file",
		Long: `Print the JSON Schema of a bus file, by which an editor completes keys and marks mistakes.
For editors that use the YAML language server, start the bus file with:

  # yaml-language-server: $schema=bus.schema.json`,
		Example: `  busway schema > bus.schema.json`,
		Args:    argsBetween(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return printJSON(cmd, topology.JSONSchema())
		},
	}
}
