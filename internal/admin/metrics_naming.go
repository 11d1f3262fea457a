package admin

import (
	"maps"
	"time"

	"busway/internal/admin/api"
	"busway/internal/engine"
	"busway/internal/topology"
)

// The bounds on the points and links that have series of their own.
const (
	maxNamedPoints = 500
	maxStuckPoints = 100 // beside those
	maxNamedLinks  = 500

	stuckAfter = time.Minute
	// placeKept is how long a place stays taken after its holder has stopped needing it. So however fast names come
	// and go, a roster takes in no more than its size in this time.
	placeKept = time.Hour
)

// A naming decides which points and links have series of their own.
type naming struct{ usual, stuck, foreignBuses roster }

func newNaming() *naming {
	return &naming{newRoster(maxNamedPoints), newRoster(maxStuckPoints), newRoster(maxNamedLinks)}
}

// points gives the usual places to the points that first have messages, or to all if there is room for all.
func (n *naming) points(all []api.Point, now time.Time) (named []*api.Point) {
	n.usual.expire(now)
	n.stuck.expire(now)
	for i := range all {
		p := &all[i]
		if isTransient(p) {
			continue
		}
		wanted := len(all) <= maxNamedPoints || p.Added > 0 || p.Depth+p.InDoubt > 0
		stuck := p.InDoubt > 0 || p.Cause != "" && waited(p, now) >= stuckAfter
		if n.usual.admit(p.ID, wanted, now) || n.stuck.admit(p.ID, stuck, now) {
			named = append(named, p)
		}
	}
	return named
}

func (n *naming) links(all []api.Link, now time.Time) (named []api.Link) {
	n.foreignBuses.expire(now)
	for _, l := range all {
		if n.foreignBuses.admit(l.Bus, true, now) {
			named = append(named, l)
		}
	}
	return named
}

// isTransient reports whether a point ends with an application's connection.
func isTransient(p *api.Point) bool {
	return topology.IsTemporary(p.Destination) || p.Kind == string(engine.RemoteSubscription) || p.Kind == string(engine.Subscription) && !p.Durable
}

func waited(p *api.Point, now time.Time) time.Duration {
	if p.WaitingSince.IsZero() {
		return 0
	}
	return max(now.Sub(p.WaitingSince), 0)
}

// A roster has a fixed number of places.
type roster struct {
	size   int
	wanted map[string]time.Time // when each holder last wanted its place
}

func newRoster(size int) roster { return roster{size, map[string]time.Time{}} }

// admit reports whether a name has a place, and gives it one if it is wanted and there is room.
func (r roster) admit(name string, wanted bool, now time.Time) bool {
	_, held := r.wanted[name]
	if wanted && (held || len(r.wanted) < r.size) {
		r.wanted[name], held = now, true
	}
	return held
}

func (r roster) expire(now time.Time) {
	maps.DeleteFunc(r.wanted, func(_ string, at time.Time) bool { return now.Sub(at) > placeKept })
}
