package cli

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"busway/internal/admin/api"
)

func newFindCommand() *cobra.Command {
	var admin adminClient
	var query api.FindQuery
	var limit int
	cmd := &cobra.Command{
		Use:   "find [MESSAGE-ID]",
		Short: "Show where a message waits and why, or what became of it",
		Long: `Look for messages on every point of a bus and in its history, and show what is found in the order of time.

History knows a message's ID, and the properties that the bus file lists under history.properties. A message that was
handed to another bus is followed by asking an engine of that bus. The exit code is 0 whenever there is an answer.`,
		Example: `  busway find ID:7f3a9c-1
  busway find --selector "order_id = 'A-1042'" --json`,
		Args: argsBetween(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if query.ID = strings.Join(args, ""); (query.ID == "") == (query.Selector == "") {
				return usageError(cmd, errors.New("give either a message ID or --selector"))
			} else if limit < 1 {
				return errors.New("--limit must be at least 1")
			}
			found, err := find(cmd, &admin, query, limit)
			if err != nil && found.Next == "" {
				return err
			} else if admin.asJSON {
				return errors.Join(err, printJSON(cmd, found))
			}
			return errors.Join(err, writeText(cmd.OutOrStdout(), formatFindings(found)))
		},
	}
	admin.addFlags(cmd)
	cmd.Flags().StringVar(&query.Selector, "selector", "", "find the messages that match this JMS selector `EXPRESSION`")
	cmd.Flags().IntVar(&limit, "limit", 100, "stop after `N` sightings")
	return cmd
}

// find puts the answers to a search together. If it fails part of the way, what it has found so far has a Next.
func find(cmd *cobra.Command, admin *adminClient, query api.FindQuery, limit int) (found api.Findings, err error) {
	progress := newProgress(cmd)
	defer progress.clear()
	found.Sightings = []api.Sighting{}
	for more := true; more; more = found.Next != "" && len(found.Sightings) < limit {
		var step api.Findings
		values := url.Values{"id": {query.ID}, "selector": {query.Selector}, "after": {found.Next}}
		if _, err = admin.request(cmd.Context(), api.FindPath+"?"+values.Encode(), nil, &step); err != nil {
			break
		}
		found.Sightings = append(found.Sightings, step.Sightings...)
		found.Unreachable, found.Notes = appendNew(found.Unreachable, step.Unreachable...), appendNew(found.Notes, step.Notes...)
		found.Scanned, found.Next = found.Scanned+step.Scanned, step.Next
		progress.update("searched %d, found %d", found.Scanned, len(found.Sightings))
	}
	slices.SortStableFunc(found.Sightings, func(a, b api.Sighting) int { return a.Time.Compare(b.Time) })
	if err != nil {
		found.Notes = append(found.Notes, "the search did not reach its end")
	} else if found.Next != "" || len(found.Sightings) > limit {
		found.Notes = append(found.Notes, fmt.Sprintf("the search stopped at %s; a higher --limit goes further", counted(limit, "sighting")))
	}
	if len(found.Sightings) > limit {
		// Going on from Next would miss those that are cut off.
		found.Sightings, found.Next = found.Sightings[:limit], ""
	}
	return found, err
}

// journey orders one message's sightings, which come in the order of time. A hand-over is recorded when it is confirmed,
// by which time the next engine has the message, and may have delivered it.
func journey(sightings []api.Sighting) (rows [][]string) {
	for i, s := range sightings {
		for ; s.Fate == "handed-on" && i > 0 && sightings[i-1].Fate != s.Fate && s.Detail == "engine "+sightings[i-1].Engine; i-- {
			sightings[i-1], sightings[i] = s, sightings[i-1]
		}
	}
	var present [][]string
	for _, s := range sightings {
		if row := []string{moment(s.Time), s.Fate, s.Summary}; s.Message == nil {
			rows = append(rows, row)
		} else {
			present = append(present, row)
		}
	}
	return append(rows, present...)
}

func formatFindings(found api.Findings) []byte {
	var out bytes.Buffer
	var ids []string
	byID := map[string][]api.Sighting{}
	for _, s := range found.Sightings {
		if byID[s.ID] == nil {
			ids = append(ids, s.ID)
		}
		byID[s.ID] = append(byID[s.ID], s)
	}
	for _, id := range ids {
		writeNotices(&out, "Message ", []string{messageName(id)})
		(&table{heading: "TIME\tFATE\tWHAT"}).write(&out, journey(byID[id]))
	}
	if len(ids) == 0 && len(found.Unreachable)+len(found.Notes) > 0 {
		out.WriteString("There is no record in what could be searched.\n")
	} else if len(ids) == 0 {
		out.WriteString("There is no record: no such message is on this bus, or in its history.\n")
	}
	writeNotices(&out, "NOT SEARCHED: ", found.Unreachable)
	writeNotices(&out, "Note: ", found.Notes)
	return out.Bytes()
}
