package engine

import (
	"fmt"
	"strings"

	"busway/internal/stream"
)

// MaxSources is how many engines, of this bus and all others, an engine keeps receivers for.
const MaxSources = 100_000

// A Source is an engine that sends a stream to this one.
type Source struct {
	Engine, Bus string
	// For is the foreign bus that the stream is for, if this engine is the gateway of a bridged link to that.
	For string
}

// String returns engine@bus.
func (s Source) String() string { return s.Engine + "@" + s.Bus }

// key names the source in the store.
func (s Source) key() string { return strings.TrimSuffix(s.String()+" "+s.For, " ") }

func sourceOf(key string) (s Source) {
	key, s.For, _ = strings.Cut(key, " ")
	s.Engine, s.Bus, _ = strings.Cut(key, "@")
	return s
}

func (e *Engine) receiver(from Source) *stream.Receiver {
	r := e.inbound[from]
	if r == nil {
		r = stream.NewReceiver(e.set, from.key(), e.identity)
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
	return e.receiver(from).Connect(run, func(lane stream.Lane) stream.Sink {
		if lane.Destination == decisionsLane && from.Bus == e.Bus().Name {
			return decisions{e, from.Engine}
		}
		return e.newArrivals(from, lane, sameFile)
	}, wake), nil
}
