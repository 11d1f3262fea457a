package rig

import (
	"encoding/json"
	"fmt"
	"slices"

	"busway/internal/admin/api"
)

// Status returns what `busway status --json` says, when it asks the given engine.
func (r *Rig) Status(engine string) (status api.Status) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(Busway(r.t, "status", "--json", "--admin", r.Admin(engine))), &status); err != nil {
		r.t.Fatalf("status from %s: %v", engine, err)
	}
	return status
}

// StatusTable returns what `busway status` prints, when it asks the given engine.
func (r *Rig) StatusTable(engine string) string {
	r.t.Helper()
	return Busway(r.t, "status", "--admin", r.Admin(engine))
}

// AwaitStatus asks an engine for the status until a condition holds, and returns that status.
func (r *Rig) AwaitStatus(engine, what string, holds func(api.Status) bool) (status api.Status) {
	r.t.Helper()
	if !eventually(func() bool { status = r.Status(engine); return holds(status) }) {
		r.t.Fatalf("gave up waiting for %s\n%s", what, r.StatusTable(engine))
	}
	return status
}

// AwaitPoint is AwaitStatus, for a condition on the point with the given ID.
func (r *Rig) AwaitPoint(engine, id, what string, holds func(api.Point) bool) (point api.Point) {
	r.t.Helper()
	r.AwaitStatus(engine, id+" "+what, func(s api.Status) bool {
		i := slices.IndexFunc(s.Points, func(p api.Point) bool { return p.ID == id })
		if i >= 0 {
			point = s.Points[i]
		}
		return i >= 0 && holds(point)
	})
	return point
}

// AwaitDepth waits until a point holds exactly so many messages.
func (r *Rig) AwaitDepth(engine, id string, depth int64) api.Point {
	r.t.Helper()
	return r.AwaitPoint(engine, id, fmt.Sprint("to have a depth of ", depth), func(p api.Point) bool { return p.Depth == depth })
}
