package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"busway/internal/admin/api"
)

func formatStatus(s api.Status) []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, "Bus %s\n", printable(s.Bus))

	var engines, links, channels, points, subscriptions, requests [][]string
	for _, e := range s.Engines {
		engines = append(engines, []string{e.Name, withReason(e.State, e.Reason)})
	}
	for _, l := range s.Links {
		links = append(links, []string{l.Bus, l.Gateway, withReason(l.State, l.Reason)})
		for _, c := range l.Channels {
			channels = append(channels, []string{c.Name, c.Role, fmt.Sprint(c.NextSequence), c.LastLUWID, withReason(c.State, c.Reason)})
		}
	}
	var inDoubt int64
	for _, p := range s.Points {
		inDoubt += p.InDoubt
		depth := strconv.FormatInt(p.Depth, 10)
		if p.Subscription == "" {
			points = append(points, []string{p.ID, depth, oldest(p), pointNotes(p)})
		} else {
			subscriptions = append(subscriptions, []string{p.ID, p.Topic, depth, oldest(p), pointNotes(p)})
		}
		for _, r := range p.Requests {
			requests = append(requests, []string{p.ID, r.Consumer, strconv.Itoa(r.Credit), age(r.AgeSeconds), r.Selector})
		}
	}
	writeTable(&out, "ENGINE\tSTATE", engines)
	writeTable(&out, "LINK TO\tGATEWAY\tSTATE", links)
	writeTable(&out, "MQ CHANNEL\tROLE\tNEXT\tLAST BATCH\tSTATE", channels)
	writeTable(&out, "POINT\tDEPTH\tOLDEST\tNOTES", points)
	writeTable(&out, "SUBSCRIPTION\tTOPIC\tDEPTH\tOLDEST\tNOTES", subscriptions)
	writeTable(&out, "REQUEST AT\tCONSUMER\tCREDIT\tAGE\tSELECTOR", requests)
	if inDoubt > 0 {
		fmt.Fprintf(&out, "\nIN DOUBT: %s, sent but perhaps not received, and kept for an operator to decide.\n",
			counted(inDoubt, "message"))
	}
	return out.Bytes()
}

func writeTable(out *bytes.Buffer, heading string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	lines := []string{"", heading}
	for _, row := range rows {
		for i, cell := range row {
			row[i] = cmp.Or(printable(cell), "-")
		}
		lines = append(lines, strings.Join(row, "\t"))
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, strings.Join(lines, "\n")) // writes to a bytes.Buffer cannot fail
	_ = table.Flush()
}

func withReason(state, reason string) string {
	if reason == "" {
		return state
	}
	return state + ": " + reason
}

func oldest(p api.Point) string {
	if p.Depth == 0 {
		return ""
	}
	return age(p.OldestSeconds)
}

func age(seconds float64) string {
	return time.Duration(seconds * float64(time.Second)).Round(time.Second).String()
}

// pointNotes says what is particular to a point, the most urgent first.
func pointNotes(p api.Point) string {
	var notes []string
	if p.InDoubt > 0 {
		notes = append(notes, fmt.Sprintf("%d IN DOUBT", p.InDoubt))
	}
	if p.WaitingFor != "" {
		notes = append(notes, "waiting: "+p.WaitingFor)
	}
	if p.Consumers != nil && !strings.Contains(p.WaitingFor, "no consumer") {
		notes = append(notes, counted(*p.Consumers, "consumer"))
	}
	if p.Owner != "" {
		notes = append(notes, "for "+p.Owner)
	}
	if len(p.Requests) > 0 {
		notes = append(notes, counted(len(p.Requests), "open request"))
	}
	if p.Selector != "" {
		notes = append(notes, "selector: "+p.Selector)
	}
	if p.Received != nil {
		notes = append(notes, fmt.Sprintf("%d received from %s", *p.Received, p.SourceEngine))
	}
	return strings.Join(notes, "; ")
}

func counted[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
