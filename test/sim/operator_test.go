package sim_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"busway/internal/admin/api"
	"busway/test/sim"
)

// An operator asks one engine, and follows each answer's next as the commands do.
type operator struct {
	t *testing.T
	e *sim.Engine
}

func (o operator) point(id string) api.Point {
	o.t.Helper()
	points := o.e.Status().Points
	i := slices.IndexFunc(points, func(p api.Point) bool { return p.ID == id })
	if i < 0 {
		o.t.Fatalf("status has no point %s", id)
	}
	return points[i]
}

// find returns the sightings in the order of time.
func (o operator) find(query api.FindQuery) (found api.Findings) {
	o.t.Helper()
	for more := true; more; more = query.After != "" {
		step, err := o.e.Admin().Find(o.t.Context(), query)
		noError(o.t, err)
		found.Sightings, query.After = append(found.Sightings, step.Sightings...), step.Next
		found.Unreachable, found.Notes = append(found.Unreachable, step.Unreachable...), append(found.Notes, step.Notes...)
	}
	slices.SortStableFunc(found.Sightings, func(a, b api.Sighting) int { return a.Time.Compare(b.Time) })
	return found
}

// expectFates checks all that find says of a message, each as "fate at point", and returns the last.
func (o operator) expectFates(id string, want ...string) (last api.Sighting) {
	o.t.Helper()
	var got []string
	for _, last = range o.find(api.FindQuery{ID: id}).Sightings {
		got = append(got, last.Fate+" at "+last.Point)
	}
	slices.Sort(got)
	equal(o.t, "the fates of "+id, strings.Join(got, ", "), strings.Join(slices.Sorted(slices.Values(want)), ", "))
	return last
}

// sighting returns the one sighting of a message that has some fate.
func (o operator) sighting(id, fate string) api.Sighting {
	o.t.Helper()
	all := o.find(api.FindQuery{ID: id}).Sightings
	found := slices.DeleteFunc(slices.Clone(all), func(s api.Sighting) bool { return s.Fate != fate })
	if len(found) != 1 {
		o.t.Fatalf("%s is not %s once: %+v", id, fate, all)
	}
	return found[0]
}

func (o operator) list(query api.MessageQuery) (messages []api.Message) {
	o.t.Helper()
	for more := true; more; more = query.After != "" {
		page, err := o.e.Admin().Messages(o.t.Context(), query)
		noError(o.t, err)
		messages, query.After = append(messages, page.Messages...), page.Next
	}
	return messages
}

// act takes a job to its end, and checks how many messages it did.
func (o operator) act(action api.MessageAction, want int) api.Progress {
	o.t.Helper()
	for start := time.Now(); time.Since(start) < time.Minute; {
		progress, err := o.e.Admin().ActOnMessages(o.t.Context(), action)
		noError(o.t, err)
		if action.After = progress.Next; progress.Next == "" {
			if progress.Done != int64(want) {
				o.t.Fatalf("%s: got %+v, want %d done", action.Action, progress, want)
			}
			return progress
		} else if progress.Waiting != "" {
			time.Sleep(time.Second)
		}
	}
	o.t.Fatalf("%+v does not end", action)
	return api.Progress{}
}

func skipped(p api.Progress) (count int64) {
	for n := range maps.Values(p.Skipped) {
		count += n
	}
	return count
}
