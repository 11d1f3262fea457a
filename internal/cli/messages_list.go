package cli

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"busway/internal/admin/api"
)

// maxPage is the most that the API gives for one call.
const maxPage = 1000

func newListCommand(admin *adminClient) *cobra.Command {
	var query api.MessageQuery
	var all bool
	cmd := &cobra.Command{
		Use:   "list POINT",
		Short: "List the messages on a point",
		Long: `List the messages on a point, and leave them there. Each page is printed as it comes, so a point may have millions.
With --json, each message is one line.`,
		Example: `  busway messages list orders --selector "region = 'eu'"
  busway messages list link-transmitter:Bus2:ME1 --in-doubt
  busway messages list queue:orders:ME1 --all --json | jq -r .message_id`,
		Args: argsBetween(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if query.Point = args[0]; query.Limit < 1 {
				return errors.New("--limit must be at least 1; --all lists every message")
			}
			return listMessages(cmd, admin, query, all)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&query.ID, "id", "", "only the messages with this message `ID`")
	flags.StringVar(&query.Selector, "selector", "", "only those that match this JMS selector `EXPRESSION`")
	flags.BoolVar(&query.InDoubt, "in-doubt", false, "only those that are in doubt or pinned")
	flags.IntVar(&query.Limit, "limit", 100, "stop after `N` messages")
	flags.BoolVar(&all, "all", false, "go on to the end, whatever --limit is")
	return cmd
}

func listMessages(cmd *cobra.Command, admin *adminClient, query api.MessageQuery, all bool) error {
	progress := newProgress(cmd)
	defer progress.clear()
	rows := table{heading: "NUMBER\tMESSAGE ID\tSTATE\tPRIORITY\tBYTES\tARRIVED\tNOTES"}
	page, listed := api.MessagePage{Point: query.Point}, 0
	for more := true; more; more = page.Next != "" && (all || listed < query.Limit) {
		limit := maxPage
		if !all {
			limit = min(limit, query.Limit-listed)
		}
		values := url.Values{
			"point": {page.Point}, "id": {query.ID}, "selector": {query.Selector}, "after": {page.Next},
			"in_doubt": {strconv.FormatBool(query.InDoubt)}, "limit": {strconv.Itoa(limit)},
		}
		page = api.MessagePage{}
		if _, err := admin.request(cmd.Context(), api.MessagesPath+"?"+values.Encode(), nil, &page); err != nil && listed > 0 {
			return fmt.Errorf("the list stops after %s: %w", counted(listed, "message"), err)
		} else if err != nil {
			return err
		}
		if len(page.Messages) > 0 {
			progress.clear()
			if err := writeText(cmd.OutOrStdout(), formatMessages(page.Messages, &rows, admin.asJSON)); err != nil {
				return err
			}
		}
		listed += len(page.Messages)
		progress.update("searched %d of %d, listed %d", page.Scanned, page.Total, listed)
	}
	// On standard error, so that the output has nothing but a line for each message.
	switch {
	case page.Next != "":
		progress.say("Listed %d of the %s on %s; --all goes on to the end.", listed, counted(page.Total, "message"), page.Point)
	case listed == 0 && page.Total == 0:
		progress.say("%s is empty.", page.Point)
	case listed == 0:
		progress.say("Nothing matches, of the %s on %s.", counted(page.Total, "message"), page.Point)
	}
	return nil
}

func formatMessages(messages []api.Message, t *table, asJSON bool) []byte {
	var out bytes.Buffer
	var rows [][]string
	for _, m := range messages {
		if asJSON {
			_ = writeJSON(&out, m) // it was decoded from JSON
		} else {
			rows = append(rows, []string{
				strconv.FormatUint(m.Number, 10), m.ID, m.State, strconv.Itoa(int(m.Priority)), strconv.FormatInt(m.Bytes, 10),
				moment(m.Arrived), messageNotes(m),
			})
		}
	}
	t.write(&out, rows)
	return out.Bytes()
}

func messageNotes(m api.Message) string {
	var notes []string
	for _, fact := range particulars(m) {
		notes = append(notes, fact[0]+": "+fact[1])
	}
	return strings.Join(notes, "; ")
}

// particulars returns the name and value of each fact that only some messages have.
func particulars(m api.Message) (facts [][]string) {
	deliveries := ""
	if m.Deliveries > 0 {
		deliveries = fmt.Sprint(m.Deliveries)
	}
	for _, fact := range [][]string{
		{"to", m.To}, {"exception", m.Exception}, {"was going to", m.RetryTo}, {"failed deliveries", deliveries},
		{"due", moment(m.Due)}, {"expires", moment(m.Expires)},
	} {
		if fact[1] != "" {
			facts = append(facts, fact)
		}
	}
	return facts
}
