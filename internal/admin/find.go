package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"busway/internal/admin/api"
	"busway/internal/engine"
	"busway/internal/history"
)

const (
	// maxSightings is how many one engine gives in one answer.
	maxSightings = 100
	// findTimeout is how long another engine has for one step of a search.
	findTimeout = 10 * time.Second
)

var findCall = newCall("find", (*Admin).findHere)

// A findPlace is where an engine's search goes on from. Its points come before its history, which is the way that
// messages go, so none slips between the two.
type findPlace struct {
	Points  engine.Bookmark
	History []byte
	Given   int // how many of the records on that page have been given already
}

// Find does the next step of a search on every engine that has not finished it.
func (a *Admin) Find(ctx context.Context, q api.FindQuery) (api.Findings, error) {
	findings := api.Findings{Sightings: []api.Sighting{}}
	var places map[string]string
	filter, err := newFilter(q.Selector, q.ID)
	if err = cmp.Or(err, decodePlace(q.After, &places)); err != nil {
		return findings, err
	} else if filter.IDs == nil && filter.Selector == nil {
		return findings, errors.New("give a message ID or a selector to look for")
	}
	ctx, cancel := context.WithTimeout(ctx, findTimeout)
	defer cancel()
	next := map[string]string{}
	for _, part := range onEach(a, func(name string) (api.Findings, error) {
		if places != nil && places[name] == "" {
			return api.Findings{}, nil
		}
		return findCall.at(ctx, a, name, api.FindQuery{ID: q.ID, Selector: q.Selector, After: places[name]})
	}) {
		if part.err != nil {
			findings.Unreachable = append(findings.Unreachable, part.err.Error())
		} else if part.out.Next != "" {
			next[part.engine] = part.out.Next
		}
		findings.Sightings, findings.Notes = append(findings.Sightings, part.out.Sightings...), append(findings.Notes, part.out.Notes...)
		findings.Scanned += part.out.Scanned
	}
	slices.SortStableFunc(findings.Sightings, func(a, b api.Sighting) int { return a.Time.Compare(b.Time) })
	if findings.Notes = slices.Compact(findings.Notes); len(next) > 0 {
		findings.Next = encodePlace(next)
	}
	return findings, nil
}

func (a *Admin) findHere(ctx context.Context, q api.FindQuery) (f api.Findings, err error) {
	var place findPlace
	filter, err := newFilter(q.Selector, q.ID)
	if err = cmp.Or(err, decodePlace(q.After, &place)); err != nil {
		return f, err
	}
	filter.Thorough = true
	if before := place.Points.Scanned; !place.Points.End {
		place.Points, err = a.Engine.Survey(ctx, "", filter, place.Points, func(found []engine.Found) int {
			used := min(len(found), maxSightings-len(f.Sightings))
			for i := range used {
				f.Sightings = append(f.Sightings, a.sighted(&found[i]))
			}
			return used
		})
		f.Scanned = place.Points.Scanned - before
	}
	ended := false
	if err == nil && place.Points.End {
		ended, err = a.findInHistory(ctx, &filter, &place, &f)
	}
	if !ended {
		f.Next = encodePlace(place)
	}
	return f, err
}

func (a *Admin) sighted(found *engine.Found) api.Sighting {
	m := summarise(found)
	cause, why := found.Cause()
	s := api.Sighting{Fate: api.FateWaiting, ID: m.ID, Engine: a.Engine.Self.Name, Point: found.Point.ID, Time: m.Arrived, Message: &m,
		Behind: found.Behind, Estimated: found.Estimated, Cause: string(cause), WaitingFor: why}
	place := "first in line"
	switch {
	case s.Estimated && s.Behind == 0:
		place = "at or near the front"
	case s.Estimated:
		place = fmt.Sprintf("behind about %d", s.Behind)
	case s.Behind > 0:
		place = fmt.Sprintf("behind %d", s.Behind)
	}
	switch {
	case found.State == engine.StateInDoubt, found.State == engine.StateSent && cause == engine.InDoubt:
		s.Fate, s.Summary = api.FateInDoubt, fmt.Sprintf("in doubt on %s: %s", s.Point, why)
	case m.Exception != "" && found.Point.Kind == engine.QueuePoint:
		s.Fate, s.Detail, s.Summary = api.FateException, m.Exception, fmt.Sprintf("on the exception destination %s: %s", s.Point, m.Exception)
	default:
		s.Summary = fmt.Sprintf("waiting on %s, %s: %s", s.Point, place, cmp.Or(why, "the point is moving"))
	}
	return s
}

func (a *Admin) findInHistory(ctx context.Context, filter *engine.Filter, place *findPlace, f *api.Findings) (ended bool, err error) {
	e, settings := a.Engine, a.Engine.Bus().History
	if settings.Keep == 0 {
		f.Notes = append(f.Notes, "history is off, so only the messages that are still on a point were searched")
		return true, nil
	} else if filter.Selector != nil && filter.Selector.Beyond(settings.Properties) != "" {
		f.Notes = append(f.Notes, fmt.Sprintf("history was not searched: it does not keep %q; add properties to `history.properties`",
			filter.Selector.Beyond(settings.Properties)))
		return true, nil
	}
	var oldest int64
	if err := e.Durably(ctx, func() { oldest = e.Now() - settings.Keep.Milliseconds() }); err != nil {
		return false, err
	}
	for pace := e.NewPace(); pace.GoesOn(ctx); {
		matched, given := 0, place.Given
		next, err := history.Read(ctx, e.Store, place.History, func(r *history.Record) {
			if f.Scanned++; r.Time < oldest || !filter.PicksID(r.ID()) || filter.Selector != nil && !filter.Selector.Matches(new(r.Message()), 0) {
				return
			}
			if matched++; matched > given && len(f.Sightings) < maxSightings {
				f.Sightings, place.Given = append(f.Sightings, a.recalled(r)), matched
			}
		})
		if err != nil || next == nil || matched > place.Given {
			return next == nil, err
		}
		place.History, place.Given = next, 0
	}
	return false, nil
}

// fateWords says each fate, given the point and then the detail.
var fateWords = map[history.Fate]string{
	history.Consumed:           "consumed from %s by %s",
	history.Expired:            "expired on %s %s",
	history.Duplicate:          "dropped by %s as a duplicate%s",
	history.DroppedByMediation: "dropped by a step of %s%s",
	history.Dropped:            "dropped at %s: %s",
	history.HandedOn:           "handed by %s to %s",
	history.Failed:             "put on an exception destination, from %s: %s",
	history.Moved:              "moved from %s %s",
	history.Deleted:            "deleted from %s %s",
}

func (a *Admin) recalled(r *history.Record) api.Sighting {
	return api.Sighting{Fate: r.Fate.String(), ID: string(r.ID()), Engine: a.Engine.Self.Name, Point: r.Point, Time: timeOf(r.Time),
		Detail: r.Detail, Summary: strings.TrimSpace(fmt.Sprintf(fateWords[r.Fate], r.Point, r.Detail))}
}
