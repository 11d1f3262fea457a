package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"busway/internal/admin/api"
	"busway/internal/engine"
	"busway/internal/peer"
)

const (
	// answerTimeout is how long another engine has to give its part of the status.
	answerTimeout = 3 * time.Second
	// activeFor is how long, in milliseconds, an empty point counts as active after a message has left it.
	activeFor = 60_000
)

var statusCall = newCall("status", func(a *Admin, _ context.Context, q api.StatusQuery) (statusPart, error) { return a.ownPart(q), nil })

// A statusPart is one engine's part of the status. Its points are described by the engine that asked.
type statusPart struct {
	Status api.Status
	Points packedPoints
}

// Status asks every engine of the bus for its part. One that does not answer is shown as unreachable.
func (a *Admin) Status(ctx context.Context) api.Status { return a.statusFor(ctx, api.StatusQuery{}) }

func (a *Admin) statusFor(ctx context.Context, q api.StatusQuery) api.Status {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	bus := a.Engine.Bus()
	status := api.Status{Bus: bus.Name, Time: a.Engine.Clock().UTC()}
	links := map[string]api.Link{}
	var answers []*statusPart
	parts := statusCall.everywhere(ctx, a, q)
	clocks := a.Peers.Clocks()
	for _, part := range parts {
		own := &part.out.Status
		if part.err == nil && len(own.Engines) == 0 {
			part.err = errors.New("its answer does not describe it")
		}
		if part.err != nil {
			if u, ok := errors.AsType[unreachable](part.err); ok {
				part.err = u.cause
			}
			status.Partial, own.Engines = true, []api.Engine{{Name: part.engine, State: api.StateUnreachable, Reason: part.err.Error()}}
		} else {
			a.compare(&own.Engines[0], clocks[engine.Peer{Name: part.engine}], bus.Digest)
			answers = append(answers, &part.out)
		}
		if e := bus.Engine(part.engine); e != nil {
			own.Engines[0].Address = e.Address
		}
		status.Engines = append(status.Engines, own.Engines[0])
		for _, link := range own.Links {
			links[link.Bus] = link
		}
	}
	status.Links, status.Points = a.allLinks(links), describeAll(answers...)
	via := bus.IndirectBuses()
	for _, name := range slices.Sorted(maps.Keys(via)) {
		status.Indirect = append(status.Indirect, api.IndirectBus{Bus: name, Via: via[name]})
	}
	judgeDraining(&status)
	if q.Point != "" {
		status.Points = slices.DeleteFunc(status.Points, func(p api.Point) bool { return p.ID != q.Point })
	}
	return status
}

// compare warns of how another engine differs from this one.
func (a *Admin) compare(e *api.Engine, clock peer.Clock, digest string) {
	e.Warnings = append(e.Warnings, a.clockWarnings(clock)...)
	if e.Digest != digest {
		e.Warnings = append(e.Warnings, fmt.Sprintf("its bus file differs from that of %s; run `busway reload`", a.Engine.Self.Name))
	}
}

func (a *Admin) clockWarnings(clock peer.Clock) []string {
	if !clock.Skewed {
		return nil
	}
	return []string{fmt.Sprintf("its clock is %s that of %s", clock, a.Engine.Self.Name)}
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

// ownStatus describes this engine alone. It asks the others only once it has drained its own points, since only they can
// say whether more is to come.
func (a *Admin) ownStatus() api.Status {
	part := a.ownPart(api.StatusQuery{})
	part.Status.Points = describeAll(&part)
	if self := &part.Status.Engines[0]; self.State == api.StateDraining && len(self.Left) == 0 {
		for _, e := range a.statusFor(context.Background(), api.StatusQuery{Active: true}).Engines {
			if e.Name == self.Name {
				self.State = e.State
			}
		}
	}
	return part.Status
}

func (a *Admin) ownPart(q api.StatusQuery) statusPart {
	e := a.Engine
	var points []engine.PointStatus
	var self engine.Condition
	var now int64
	e.Do(func() {
		points, now = e.Points(), e.Now()
		self = e.Condition(points)
	})
	row := api.Engine{Name: e.Self.Name, State: api.StateRunning, Left: self.Left, Started: self.Started.UTC(), Connections: self.Connections,
		MemoryBytes: self.Memory, ClientMemoryBytes: self.ClientMemory, DiskFree: self.DiskFree, DiskLow: self.DiskLow, Digest: e.Bus().Digest,
		ClockOffsets: map[string]float64{}}
	if self.Draining {
		row.State = api.StateDraining
	}
	if self.DiskLow {
		row.Warnings = []string{"its disk is nearly full, so producers and links are held back"}
	}
	clocks := a.Peers.Clocks()
	for other, clock := range clocks {
		if !other.Foreign {
			row.ClockOffsets[other.Name] = clock.Offset.Seconds()
		}
	}
	status := api.Status{Bus: e.Bus().Name, Time: e.Clock().UTC(), Engines: []api.Engine{row}, Links: a.ownLinks(clocks)}
	return statusPart{status, slices.DeleteFunc(points, func(p engine.PointStatus) bool {
		idle := p.Depth+p.InDoubt == 0 && now-p.LastRemoved > activeFor && (p.Kind == engine.QueuePoint || p.Kind == engine.Subscription)
		// The remote points that have messages are needed to judge whether their owners are drained.
		wanted := q.Point == p.ID || q.Point == "" && (!q.Active || !idle) || p.Owner != "" && p.Depth+p.InDoubt > 0
		return !wanted
	})}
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
