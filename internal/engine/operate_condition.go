package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"
)

// maxLeft is how many things a draining engine lists as left.
const maxLeft = 20

// A Condition is an engine as a whole, for an operator.
type Condition struct {
	Started      time.Time
	Connections  int
	Memory       int64
	DiskFree     uint64
	ClientMemory int64 // bytes of max-client-memory
	DiskLow      bool
	Draining     bool
	Left         []string // what it has still to hand on, if it is draining
}

// Condition describes the engine, given what Points has just returned.
func (e *Engine) Condition(points []PointStatus) Condition {
	c := Condition{Started: e.started, Memory: e.set.MemoryUsed(), DiskFree: e.diskFree, DiskLow: e.set.DiskLow(), Draining: e.Draining(),
		ClientMemory: e.Budget.Used()}
	if c.Connections = len(e.connected); !c.Draining {
		return c
	}
	if c.Left = e.Bus().Duties(e.Self.Name); c.Connections > 0 {
		c.Left = append(c.Left, english.Plural(c.Connections, "application is", "applications are")+" connected")
	}
	for _, s := range e.subscriptions {
		if s.Subscription.Name != "" && !s.left {
			c.Left = append(c.Left, "the subscription "+s.label()+" has yet to move")
		}
	}
	for i := range points {
		if p := &points[i]; p.Depth+p.InDoubt > 0 {
			c.Left = append(c.Left, p.ID+" has "+english.Plural(int(max(p.Depth, p.InDoubt)), "message", ""))
		}
	}
	if slices.Sort(c.Left); len(c.Left) > maxLeft {
		c.Left = append(c.Left[:maxLeft], fmt.Sprintf("and %d more", len(c.Left)-maxLeft))
	}
	return c
}
