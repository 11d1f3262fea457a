package cli

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"busway/internal/admin/api"
)

func newShowCommand(admin *adminClient) *cobra.Command {
	return &cobra.Command{
		Use:     "show POINT NUMBER",
		Short:   "Show one message's properties, path and body",
		Long:    "Show one message's properties, path and body, and leave it where it is. `busway messages list` gives the numbers.",
		Example: `  busway messages show orders 1042`,
		Args:    argsBetween(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := strconv.ParseUint(args[1], 10, 64); err != nil {
				return fmt.Errorf("%q is not a message's number; `%s` gives it", args[1], admin.suggest("messages", "list", args[0], "--id", args[1]))
			}
			_, err := show(cmd, admin, api.MessagePath+"?"+url.Values{"point": {args[0]}, "number": {args[1]}}.Encode(), nil, formatDetail)
			return err
		},
	}
}

func formatDetail(m api.MessageDetail) []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, "Message %s\n", printable(messageName(m.ID)))
	writeTable(&out, "FACT\tVALUE", append([][]string{
		{"number", fmt.Sprint(m.Number)}, {"state", m.State}, {"arrived", moment(m.Arrived)}, {"priority", fmt.Sprint(m.Priority)},
		{"reliability", m.Reliability}, {"bytes", fmt.Sprint(m.Bytes)},
	}, particulars(m.Message)...))
	writeTable(&out, "HEADER\tVALUE", valueRows(m.Headers))
	writeTable(&out, "PROPERTY\tVALUE", valueRows(m.Properties))
	var path [][]string
	for _, hop := range m.Path {
		path = append(path, []string{hop.Engine, moment(hop.Arrived)})
	}
	writeTable(&out, "PATH\tARRIVED", path)

	kind, body := m.BodyType, printableLines(m.Body)
	if m.Truncated {
		kind += ", only its start"
	}
	if len(m.BodyBase64) > 0 {
		body = hex.Dump(m.BodyBase64)
	}
	fmt.Fprintf(&out, "\nBODY (%s)\n", printable(kind))
	if body != "" {
		fmt.Fprintln(&out, strings.TrimSuffix(body, "\n"))
	}
	return out.Bytes()
}

// valueRows gives values as JSON, which tells a string from a number, as a selector must.
func valueRows(values map[string]any) (rows [][]string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		var text strings.Builder
		_ = writeJSON(&text, values[name]) // it was decoded from JSON
		rows = append(rows, []string{name, strings.TrimSpace(text.String())})
	}
	return rows
}
