package simulator

import (
	"fmt"

	"busway/internal/admin/api"
	"busway/internal/engine"
	"busway/internal/store"
	"busway/test/sim"
)

// connected says which engine or link is not yet running, after starting those that an operator has stopped.
func (r *run) connected() (obstacle string) {
	for _, b := range r.plan.Buses {
		for _, e := range b.Engines[:max(len(b.Engines)-1, 1)] {
			m := r.machines[e.Name]
			status := m.Status()
			if r.startLinks(status, m.Admin()); status.Partial {
				obstacle = fmt.Sprintf("%s sees %+v", e.Name, status.Engines)
			}
			for _, l := range status.Links {
				if l.State != api.StateRunning {
					obstacle = fmt.Sprintf("%s has the link %+v", e.Name, l)
				}
			}
		}
	}
	return obstacle
}

// drained says what still waits, and does the operator's part for it.
func (r *run) drained() (obstacle string) {
	if !r.apps.Finished() {
		obstacle = "a producer is held back"
	}
	for _, e := range r.plan.Engines {
		m := r.machines[e.Name]
		for _, p := range m.Points() {
			if p.InDoubt > 0 {
				r.decide(r.t.Context(), m.Admin(), p.ID)
			}
			if p.Depth+p.InDoubt > 0 {
				r.moveOn(r.t.Context(), m.Admin(), p.Kind, p.Destination, p.ID)
				obstacle = fmt.Sprintf("%s has %d messages: %s", p.ID, p.Depth+p.InDoubt, p.WaitingFor)
			}
		}
	}
	if r.manager != nil && r.manager.collect() > 0 {
		obstacle = "the queue manager has messages for the bus"
	}
	return obstacle
}

// unused says which point still has a consumer. A mediation is one.
func (r *run) unused() string {
	for _, m := range r.machines {
		for _, p := range m.Points() {
			if p.Consumers > 0 && p.Kind != engine.MediationPoint || len(p.Requests) > 0 {
				return fmt.Sprintf("%+v", p)
			}
		}
	}
	return ""
}

// atBaseline says what an engine still keeps, once the applications have gone with their subscriptions.
func (r *run) atBaseline() string {
	neighbours := map[string]int{}
	for _, p := range r.plan.Paths() {
		neighbours[p[0]]++
		neighbours[p[1]]++
	}
	if r.manager != nil {
		neighbours[r.plan.Manager.Gateway.Name]++ // a channel each way
	}
	for _, e := range r.plan.Engines {
		m := r.machines[e.Name]
		for _, p := range m.Points() {
			if p.Depth+p.InDoubt+p.Bytes != 0 || p.Subscription != "" {
				return fmt.Sprintf("%+v", p)
			}
		}
		if peers := r.Net.Peers(e.Name); len(peers) > neighbours[e.Name] {
			return fmt.Sprintf("%s has connections to %v", e.Name, peers)
		} else if used := m.MemoryUsed(); used != 0 {
			return fmt.Sprintf("%s has %d bytes of messages in memory", e.Name, used)
		} else if pairs := m.Stored(append([]store.Table{store.Subscriptions, store.Interests}, sim.MessageTables...)...); len(pairs) > 0 {
			return fmt.Sprintf("%s still stores %s", e.Name, pairs[0])
		}
	}
	return ""
}
