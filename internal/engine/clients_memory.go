package engine

import (
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/dustin/go-humanize"

	"busway/internal/selector"
	"busway/internal/topology"
)

// About how many bytes of memory each of these takes, apart from its messages.
const (
	// QueueCost is for a queue that has had messages of one priority and level.
	QueueCost        = 1024
	subscriptionCost = QueueCost + 768
	topicLevelCost   = 256
)

// Size returns about how many bytes of memory the request's selector and subscription take.
func (r *Request) Size() int {
	if r.Route.Publish {
		return subscriptionSize(r.Route.Topic, r.selector)
	}
	return r.selector.Size()
}

func subscriptionSize(topic string, s *selector.Selector) int {
	return subscriptionCost + 2*len(topic) + topicLevelCost*strings.Count(topic, "/") + s.Size()
}

// keptSize is 0 for a subscription that ends with its consumers, whose connections are charged for it.
func (s *subscription) keptSize() int64 {
	if !s.Subscription.Durable {
		return 0
	}
	return int64(subscriptionSize(s.Topic, s.selector) + len(s.Subscription.Name) + len(s.Subscription.Client))
}

// kept returns the bytes of what clients have made that outlasts their connections.
func (e *Engine) kept() int64 { return int64(max(e.patternQueues(), 0))*QueueCost + e.durableSize }

// mayKeep returns an error if there is no room for so many more.
func (e *Engine) mayKeep(bytes int) error {
	if limit := e.Budget.MaxKept(); e.kept()+int64(bytes) > limit {
		return fmt.Errorf("%w: the durable subscriptions of %s, and its queues from patterns, take %s, which is half of its max-client-memory",
			ErrLimit, e.Self.Name, humanize.IBytes(uint64(limit)))
	}
	e.Budget.SetKept(e.kept() + int64(bytes))
	return nil
}

// storeMemory is about how many bytes the embedded store takes under load.
const storeMemory = 80 << 20

// limitClients gives connections their max-client-memory, or under a memory cap as much of it as fits.
func (e *Engine) limitClients(self *topology.Engine) {
	heap := debug.SetMemoryLimit(-1)
	limit := min(self.MaxClientMemory, max(heap-self.MaxMemory-storeMemory, heap/4))
	if e.Budget.SetLimit(limit); limit < self.MaxClientMemory {
		e.Log.Info("max-client-memory is lowered to fit the memory cap", "to", humanize.IBytes(uint64(limit)))
	}
}
