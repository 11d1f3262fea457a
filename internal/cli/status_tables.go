package cli

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"busway/internal/admin/api"
)

// maxIdlePoints is how many idle points are shown. More would bury those that matter.
const maxIdlePoints = 100

func formatStatus(s api.Status, admin *adminClient, all bool) []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, "Bus %s\n", printable(s.Bus))
	writeEngines(&out, s)
	writeLinks(&out, s)

	shown := slices.DeleteFunc(slices.Clone(s.Points), isIdle)
	idle := len(s.Points) - len(shown)
	if all || idle <= maxIdlePoints {
		shown, idle = s.Points, 0
	}
	writePoints(&out, shown, s.Time)
	if idle > 0 {
		fmt.Fprintf(&out, "\n%d idle points are not shown; --all shows them.\n", idle)
	}
	writeInDoubt(&out, s, admin)
	writePartial(&out, s)
	return out.Bytes()
}

func isIdle(p api.Point) bool { return p.Depth == 0 && p.InDoubt == 0 && p.WaitingFor == "" }

func writeEngines(out *bytes.Buffer, s api.Status) {
	var rows [][]string
	var left, warnings []string
	for _, e := range s.Engines {
		if e.State == api.StateDrained && e.Reason == "" {
			e.Reason = "it is safe to remove"
		}
		rows = append(rows, []string{e.Name, withReason(e.State, e.Reason)})
		for _, what := range e.Left {
			left = append(left, e.Name+": "+what)
		}
		for _, warning := range e.Warnings {
			warnings = append(warnings, e.Name+": "+warning)
		}
	}
	writeTable(out, "ENGINE\tSTATE", rows)
	writeNotices(out, "LEFT TO DRAIN on ", left)
	writeNotices(out, "WARNING on ", warnings)
}

func writeLinks(out *bytes.Buffer, s api.Status) {
	var links, channels [][]string
	var warnings []string
	for _, l := range s.Links {
		links = append(links, []string{l.Bus, l.Gateway, withReason(l.State, l.Reason)})
		for _, warning := range l.Warnings {
			warnings = append(warnings, l.Bus+": "+warning)
		}
		for _, c := range l.Channels {
			channels = append(channels, []string{c.Name, c.Role, fmt.Sprint(c.NextSequence), c.LastLUWID, withReason(c.State, c.Reason)})
		}
	}
	writeTable(out, "LINK TO\tGATEWAY\tSTATE", links)
	writeNotices(out, "WARNING on the link to ", warnings)
	writeTable(out, "MQ CHANNEL\tROLE\tNEXT\tLAST BATCH\tSTATE", channels)
}

func writePoints(out *bytes.Buffer, all []api.Point, now time.Time) {
	var points, subscriptions, requests [][]string
	for _, p := range all {
		depth := strconv.FormatInt(p.Depth, 10)
		if p.Subscription == "" {
			points = append(points, []string{p.ID, depth, oldest(p), pointNotes(p, now)})
		} else {
			subscriptions = append(subscriptions, []string{p.ID, p.Topic, depth, oldest(p), pointNotes(p, now)})
		}
		for _, r := range p.Requests {
			requests = append(requests, []string{p.ID, r.Consumer, strconv.Itoa(r.Credit), age(r.AgeSeconds), r.Selector})
		}
	}
	writeTable(out, "POINT\tDEPTH\tOLDEST\tNOTES", points)
	writeTable(out, "SUBSCRIPTION\tTOPIC\tDEPTH\tOLDEST\tNOTES", subscriptions)
	writeTable(out, "REQUEST AT\tCONSUMER\tCREDIT\tAGE\tSELECTOR", requests)
}

func writeInDoubt(out *bytes.Buffer, s api.Status, admin *adminClient) {
	var total int64
	var next string
	for _, p := range s.Points {
		if total += p.InDoubt; p.InDoubt > 0 {
			next += "Next: " + admin.suggest("messages", "list", p.ID, "--in-doubt") + "\n"
		}
	}
	if total > 0 {
		fmt.Fprintf(out, "\nIN DOUBT: %s, sent but perhaps not received, and kept for an operator to decide.\n%s", counted(total, "message"), next)
	}
}

func writePartial(out *bytes.Buffer, s api.Status) {
	var silent []string
	for _, e := range s.Engines {
		if e.State == api.StateUnreachable {
			silent = append(silent, e.Name)
		}
	}
	if s.Partial {
		fmt.Fprintf(out, "\nPARTIAL ANSWER: the points and messages on %s are missing from it.\n", printable(strings.Join(silent, ", ")))
	}
}

func withReason(state, reason string) string {
	if reason == "" {
		return state
	} else if strings.HasPrefix(reason, state+" ") {
		return reason
	}
	return state + ": " + reason
}

func oldest(p api.Point) string {
	if p.Depth == 0 {
		return ""
	}
	return age(p.OldestSeconds)
}

// pointNotes says what is particular to a point, the most urgent first.
func pointNotes(p api.Point, now time.Time) string {
	var notes []string
	if p.InDoubt > 0 {
		notes = append(notes, fmt.Sprintf("%d IN DOUBT", p.InDoubt))
	}
	if p.WaitingFor != "" {
		notes = append(notes, withReason("waiting", p.WaitingFor))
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
	if p.WaitingFor != "" && !p.WaitingSince.IsZero() {
		notes = append(notes, "nothing has left for "+age(max(now.Sub(p.WaitingSince), 0).Seconds()))
	}
	return strings.Join(notes, "; ")
}
