package engine

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"busway/internal/list"
	"busway/internal/message"
	"busway/internal/stream"
	"busway/internal/topology"
)

// MaxSources is how many engines, of this bus and all others, an engine keeps receivers for.
const MaxSources = 100_000

// A Source is an engine that sends a stream to this one.
type Source struct {
	Engine, Bus string
}

// String returns engine@bus, which also names the source in the store.
func (s Source) String() string { return s.Engine + "@" + s.Bus }

func sourceOf(key string) Source {
	engine, bus, _ := strings.Cut(key, "@")
	return Source{engine, bus}
}

func (e *Engine) receiver(from Source) *stream.Receiver {
	r := e.inbound[from]
	if r == nil {
		r = stream.NewReceiver(e.set, from.String(), e.identity)
		e.inbound[from] = r
	}
	return r
}

// Receive starts a connection from the given run of a source. sameFile says that the source, if it is of this bus,
// routes as this engine does. wake is as for stream.Receiver.Connect.
func (e *Engine) Receive(from Source, run uint64, sameFile bool, wake func()) (*stream.Inlet, error) {
	if len(e.inbound) >= MaxSources && e.inbound[from] == nil {
		return nil, fmt.Errorf("%w: %s already has receivers for %d engines", ErrLimit, e.Self.Name, MaxSources)
	}
	return e.receiver(from).Connect(run, func(lane stream.Lane) stream.Sink { return e.newArrivals(from, lane, sameFile) }, wake), nil
}

// arrivals places the messages of one lane, by the same way as an application's.
type arrivals struct {
	engine     *Engine
	lane       stream.Lane
	to         topology.Address
	route      topology.Route
	err        error  // why there is no route
	exception  string // where they go then
	wait       string // why they must not be placed at all on this connection
	dropIfFull bool
}

func (e *Engine) newArrivals(from Source, lane stream.Lane, sameFile bool) *arrivals {
	a := &arrivals{engine: e, lane: lane, to: topology.Address{Destination: lane.Destination, Bus: lane.Bus}}
	if a.to.Bus == e.Bus.Name {
		a.to.Bus = ""
	}
	a.dropIfFull = lane.Level == message.BestEffort
	a.route, a.err = e.Bus.Resolve(a.to)
	if link := e.Bus.Link(from.Bus); link != nil {
		a.exception = link.Exception
		if a.err == nil && lane.Level > a.route.MaxReliability {
			a.err = fmt.Errorf("%w: the message is %s, but the max-reliability of %q is %s",
				ErrNotAllowed, lane.Level, lane.Destination, a.route.MaxReliability)
		}
	} else if !sameFile && a.route.Owner != e.Self.Name {
		// In a rolling change, this engine may be the one whose file is out of date.
		a.wait = fmt.Sprintf("the bus files of %s and %s differ, and that of %[2]s does not put %[3]q there",
			from.Engine, e.Self.Name, lane.Destination)
	}
	return a
}

// Obstacle implements stream.Sink.
func (a *arrivals) Obstacle(retry *list.Task) string {
	if a.wait != "" || a.dropIfFull {
		return a.wait
	}
	e := a.engine
	switch {
	case e.set.Room(a.quota(), 0, retry) > 0:
		return ""
	case e.set.DiskLow():
		return fmt.Sprintf("the disk of %s is nearly full", e.name)
	case a.route.Owner == e.Self.Name:
		return fmt.Sprintf("queue %s is full on %s", a.route.Destination, e.name)
	case a.route.Link == nil:
		return fmt.Sprintf("the remote queue point for %s is full on %s", a.route.Destination, e.name)
	case a.passesAlone(retry):
		retry.Cancel()
		return ""
	default:
		return fmt.Sprintf("the transmitter queue for %s is full on %s", a.route.Link.Bus, e.name)
	}
}

// passesAlone lets a message into a full transmitter queue if its own lane there is empty. The lanes share that limit,
// so otherwise one that is stuck would stop them all, and a ring of full queues would wait for itself for ever.
func (a *arrivals) passesAlone(retry *list.Task) bool {
	next := a.lane
	next.Hops++
	return a.engine.Outbound(nextHop(&a.route)).Sender.Empty(next, retry)
}

func (a *arrivals) quota() *list.Quota {
	if a.err == nil && !a.route.Temporary {
		if quota, err := a.engine.quota(&a.route); err == nil {
			return quota
		}
	}
	return &a.engine.unlimited
}

// Place implements stream.Sink.
func (a *arrivals) Place(m *message.Message) {
	e, to, err := a.engine, a.to, a.err
	if a.dropIfFull && e.set.Room(a.quota(), 0, nil) == 0 {
		return
	}
	to.Destination = cmp.Or(m.Target, to.Destination)
	if err == nil {
		if a.route.Temporary {
			a.route.Destination = temporaryTarget(m, &a.route)
		}
		err = e.place(&a.route, m, true)
		if a.route.Temporary && errors.Is(err, topology.ErrUnknownDestination) {
			return // whoever waited for this answer has gone
		}
	}
	if err != nil {
		e.Except(m, undeliverable(m, to, err), a.exception)
	}
}

// temporaryTarget returns the queue that a message in a shared lane is for, as long as that is one of the lane's.
func temporaryTarget(m *message.Message, route *topology.Route) string {
	lane := route.Lane()
	if unique, ok := strings.CutPrefix(m.Target, strings.TrimSuffix(lane, "0")); ok && !strings.Contains(unique, "_") {
		return m.Target
	}
	return lane
}
