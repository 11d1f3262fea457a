package netns

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"busway/internal/admin/api"
)

// connected says which engine or link is not yet running, after starting a link that was left stopped.
func (r *round) connected() error {
	var down []error
	for _, e := range r.plan.Engines {
		status, err := r.operator.status(r.Admin(e.Name))
		if err != nil {
			return err
		}
		for _, l := range status.Links {
			if l.State == api.StateStopped && strings.Contains(l.Reason, "operator") {
				r.actOnLink(l.Gateway, l.Bus, api.LinkStart)
			}
			if l.State != api.StateRunning {
				down = append(down, fmt.Errorf("%s has the link %+v", e.Name, l))
			}
		}
	}
	return errors.Join(down...)
}

// drained says what still waits. Engines answer at different times, and a message could slip between their answers, so
// every point must be empty twice with nothing added meanwhile.
func (r *round) drained() error {
	if !r.apps.Finished() || r.jms != nil && !r.jms.finished() {
		return errors.New("a producer is held back")
	}
	before, err := r.emptyPoints()
	if err != nil {
		return err
	}
	if sockets := r.appsMachine.lingering(); sockets != "" {
		return fmt.Errorf("messages may still come from connections that were given up:\n%s", sockets)
	}
	after, err := r.emptyPoints()
	if err == nil && !maps.Equal(before, after) {
		err = errors.New("messages are still moving")
	}
	return err
}

// emptyPoints returns how many messages have come to each point, or says which are not empty.
func (r *round) emptyPoints() (map[string]uint64, error) {
	added := map[string]uint64{}
	var waiting []error
	for _, b := range r.plan.Buses {
		status, err := r.operator.status(r.Admin(b.Engines[0].Name))
		waiting = append(waiting, err)
		for _, p := range status.Points {
			if added[p.ID] = p.Added; p.Depth+p.InDoubt > 0 {
				waiting = append(waiting, fmt.Errorf("%s has %d messages, and %d in doubt: %s", p.ID, p.Depth, p.InDoubt, p.WaitingFor))
			}
		}
	}
	return added, errors.Join(waiting...)
}

func (r *round) takeBaseline() {
	for _, e := range r.engines {
		var err error
		e.goroutines, err = r.operator.goroutines(r.Admin(e.name))
		must(r.t, err)
	}
}

// atBaseline says what an engine still keeps, once the applications have gone with their subscriptions.
func (r *round) atBaseline() error {
	for _, b := range r.plan.Buses {
		status, err := r.operator.status(r.Admin(b.Engines[0].Name))
		if err != nil {
			return err
		}
		for _, p := range status.Points {
			consumed := p.Consumers != nil && *p.Consumers > 0 && p.Kind != "mediation"
			if p.Depth+p.InDoubt+p.Bytes != 0 || consumed || len(p.Requests) > 0 || p.Subscription != "" {
				return fmt.Errorf("there is still %+v", p)
			}
		}
		for _, e := range status.Engines {
			if e.Connections != 0 || e.MemoryBytes != 0 {
				return fmt.Errorf("%s has %d connections, and %d bytes of messages in memory", e.Name, e.Connections, e.MemoryBytes)
			}
			if err := r.processAtBaseline(r.engines[e.Name]); err != nil {
				return err
			}
		}
	}
	return nil
}

// spareGoroutines allows for those that come and go, in the baseline too. A leak for each connection would pass it.
const spareGoroutines = 8

func (r *round) processAtBaseline(e *engine) error {
	needed := 2 // listeners
	for _, path := range r.plan.Paths() {
		if path[0] == e.name || path[1] == e.name {
			needed++
		}
	}
	if open := r.sockets(e); open != needed {
		return fmt.Errorf("%s has %d sockets, and needs %d:\n%s", e.name, open, needed, e.output("", "ss", "-tanp"))
	}
	goroutines, err := r.operator.goroutines(r.Admin(e.name))
	if goroutines > e.goroutines+spareGoroutines {
		return fmt.Errorf("%s has %d goroutines, and began with %d", e.name, goroutines, e.goroutines)
	}
	return err
}

// sockets counts those that a process holds, which includes any that the kernel has finished with.
func (r *round) sockets(e *engine) (count int) {
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", r.PID(e.name)))
	must(r.t, err)
	for _, d := range descriptors {
		if target, _ := os.Readlink(d); strings.HasPrefix(target, "socket:") { // one that has closed since has none
			count++
		}
	}
	return count
}
