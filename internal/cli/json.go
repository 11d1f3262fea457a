package cli

import (
	"bytes"
	"encoding/json"
	"io"

	"github.com/spf13/cobra"
)

// writeJSON writes a value as one line.
func writeJSON(out io.Writer, v any) error { return newEncoder(out).Encode(v) }

// printJSON prints a value indented, for a person as well as a script.
func printJSON(cmd *cobra.Command, v any) error {
	var out bytes.Buffer
	encoder := newEncoder(&out)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(v); err != nil {
		return err
	}
	return writeText(cmd.OutOrStdout(), out.Bytes())
}

func newEncoder(out io.Writer) *json.Encoder {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder
}
