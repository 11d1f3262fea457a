package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"busway/internal/admin/api"
	"busway/internal/engine"
)

const (
	// answerTimeout is how long another engine has to give its part of the status.
	answerTimeout = 3 * time.Second
	// activeFor is how long, in milliseconds, an empty point counts as active after a message has left it.
	activeFor = 60_000
	// maxSkew is how far two engines' clocks may differ before the status says so.
	maxSkew = 5 * time.Second
)

var statusCall = newCall("status", func(a *Admin, _ context.Context, q api.StatusQuery) (api.Status, error) { return a.ownPart(q), nil })

// Status asks every engine of the bus for its part. One that does not answer is shown as unreachable.
func (a *Admin) Status(ctx context.Context) api.Status { return a.statusFor(ctx, api.StatusQuery{}) }

func (a *Admin) statusFor(ctx context.Context, q api.StatusQuery) api.Status {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	bus := a.Engine.Bus()
	status := api.Status{Bus: bus.Name, Time: a.Engine.Clock().UTC(), Links: []api.Link{}, Points: []api.Point{}}
	links := map[string]api.Link{}
	for _, part := range statusCall.everywhere(ctx, a, q) {
		if part.err != nil {
			if u, ok := errors.AsType[unreachable](part.err); ok {
				part.err = u.cause
			}
			status.Partial, part.out.Engines = true, []api.Engine{{Name: part.engine, State: api.StateUnreachable, Reason: part.err.Error()}}
		} else {
			a.compare(&part.out, status.Time, bus.Digest)
		}
		if e := bus.Engine(part.engine); e != nil {
			part.out.Engines[0].Address = e.Address
		}
		status.Engines, status.Points = append(status.Engines, part.out.Engines[0]), append(status.Points, part.out.Points...)
		for _, link := range part.out.Links {
			links[link.Bus] = link
		}
	}
	status.Links = a.allLinks(links)
	via := bus.IndirectBuses()
	for _, name := range slices.Sorted(maps.Keys(via)) {
		status.Indirect = append(status.Indirect, api.IndirectBus{Bus: name, Via: via[name]})
	}
	slices.SortFunc(status.Points, func(a, b api.Point) int { return strings.Compare(a.ID, b.ID) })
	judgeDraining(&status)
	if q.Point != "" {
		status.Points = slices.DeleteFunc(status.Points, func(p api.Point) bool { return p.ID != q.Point })
	}
	return status
}

// compare warns of how another engine differs from this one.
func (a *Admin) compare(part *api.Status, asked time.Time, digest string) {
	e, self := &part.Engines[0], a.Engine.Self.Name
	if ahead, behind := part.Time.Sub(a.Engine.Clock()), asked.Sub(part.Time); ahead > maxSkew {
		e.Warnings = append(e.Warnings, fmt.Sprintf("its clock is %s ahead of that of %s", ahead.Round(time.Second), self))
	} else if behind > maxSkew {
		e.Warnings = append(e.Warnings, fmt.Sprintf("its clock is %s behind that of %s", behind.Round(time.Second), self))
	}
	if e.Digest != digest {
		e.Warnings = append(e.Warnings, fmt.Sprintf("its bus file differs from that of %s; run `busway reload`", self))
	}
}

// allLinks lists the declared links in their order, and then the buses that have matched patterns.
func (a *Admin) allLinks(known map[string]api.Link) []api.Link {
	bus, links := a.Engine.Bus(), []api.Link{}
	for _, link := range bus.Links() {
		if link.Pattern {
			continue
		}
		state, ok := known[link.Bus]
		if !ok {
			state = api.Link{Bus: link.Bus, Gateway: link.Gateway, State: api.StateUnknown, Reason: "its gateway " + link.Gateway + " cannot be reached"}
		}
		links = append(links, state)
		delete(known, link.Bus)
	}
	for _, matched := range slices.Sorted(maps.Keys(known)) {
		links = append(links, known[matched])
	}
	for i := range links {
		links[i].Kind = bus.Link(links[i].Bus).Kind()
	}
	return links
}

// judgeDraining calls an engine drained only if no other has, or may have, anything more for it.
func judgeDraining(status *api.Status) {
	for i := range status.Engines {
		e := &status.Engines[i]
		if e.State != api.StateDraining {
			continue
		}
		for _, other := range status.Engines {
			if other.State == api.StateUnreachable {
				e.Left = append(e.Left, other.Name+" cannot be reached, and may have messages for it")
			} else if other.Digest != e.Digest {
				e.Left = append(e.Left, other.Name+" has another bus file, and may still send to it")
			}
		}
		for _, p := range status.Points {
			if p.Owner == e.Name && p.Depth+p.InDoubt > 0 {
				e.Left = append(e.Left, p.ID+" has "+english.Plural(int(p.Depth+p.InDoubt), "message", "")+" for it")
			}
		}
		if len(e.Left) == 0 {
			e.State = api.StateDrained
		}
	}
}

func (a *Admin) ownStatus() api.Status { return a.ownPart(api.StatusQuery{}) }

func (a *Admin) ownPart(q api.StatusQuery) api.Status {
	e := a.Engine
	var points []engine.PointStatus
	var self engine.Condition
	var now int64
	e.Do(func() {
		points, now = e.Points(), e.Now()
		self = e.Condition(points)
	})
	row := api.Engine{Name: e.Self.Name, State: api.StateRunning, Left: self.Left, Started: self.Started.UTC(), Connections: self.Connections,
		MemoryBytes: self.Memory, DiskFree: self.DiskFree, DiskLow: self.DiskLow, Digest: e.Bus().Digest}
	if self.Draining {
		row.State = api.StateDraining
	}
	if self.DiskLow {
		row.Warnings = []string{"its disk is nearly full, so producers and links are held back"}
	}
	status := api.Status{Bus: e.Bus().Name, Time: e.Clock().UTC(), Engines: []api.Engine{row}, Links: a.ownLinks()}
	status.Points = make([]api.Point, 0, len(points))
	for i := range points {
		p := &points[i]
		idle := p.Depth+p.InDoubt == 0 && now-p.LastRemoved > activeFor && (p.Kind == engine.QueuePoint || p.Kind == engine.Subscription)
		// The remote points that have messages are needed to judge whether their owners are drained.
		if q.Point == p.ID || q.Point == "" && (!q.Active || !idle) || p.Owner != "" && p.Depth+p.InDoubt > 0 {
			status.Points = append(status.Points, describe(p, e.Self.Name, now))
		}
	}
	return status
}

// timeOf returns the zero Time for 0.
func timeOf(milliseconds int64) time.Time {
	if milliseconds == 0 {
		return time.Time{}
	}
	return time.UnixMilli(min(milliseconds, lastTime)).UTC()
}

// lastTime is the end of the year 9999, past which JSON has no spelling.
const lastTime = 253402300799999

func describe(p *engine.PointStatus, engineName string, now int64) api.Point {
	point := api.Point{
		ID: p.ID, Kind: string(p.Kind), Destination: p.Destination, Engine: engineName, Depth: p.Depth, Bytes: p.Bytes, InDoubt: p.InDoubt,
		Cause: string(p.Cause), WaitingFor: p.WaitingFor, Full: p.Full, MaxDepth: p.MaxDepth,
		Added: uint64(p.Added), Removed: uint64(p.Removed), Expired: uint64(p.Expired), Owner: p.Owner, SourceEngine: p.SourceEngine,
		Subscription: p.Subscription, Durable: p.Durable, Topic: p.Topic, Selector: p.Selector, TopicSpace: p.TopicSpace,
	}
	age := func(since int64) float64 { return float64(max(now-cmp.Or(since, now), 0)) / 1000 }
	if point.OldestSeconds = age(p.Oldest); p.Cause != "" {
		point.WaitingSince = timeOf(p.StillSince())
	}
	if p.Owner != "" {
		point.Requests = []api.Request{}
	}
	for _, r := range p.Requests {
		point.Requests = append(point.Requests, api.Request{Consumer: r.Consumer, Selector: r.Selector, Credit: r.Credit, AgeSeconds: age(r.Since)})
	}
	switch p.Kind {
	case engine.QueuePoint, engine.MediationPoint, engine.Subscription:
		point.Consumers = &p.Consumers
	case engine.LinkReceiver:
		point.Received = &p.Received
	default:
	}
	return point
}
