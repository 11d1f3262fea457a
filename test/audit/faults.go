package audit

import (
	"slices"
	"time"
)

// A fault is one that takes some of the promises away. All others, such as those of the network, take none.
type fault struct {
	engine string
	at     moment

	unsynced        time.Time // a crash: what was confirmed early since then may be lost
	wiped, restored bool
	copied          time.Time // before which a restored store was not copied
}

// Restarted records that an engine which was stopped cleanly is about to start.
func (h *History) Restarted(engine string) {
	h.fault(fault{engine: engine}, "starts after a clean stop")
}

// Crashed records that an engine which crashed is about to start. It may have lost the reliable-persistent messages
// that it confirmed since the given time.
func (h *History) Crashed(engine string, since time.Time) {
	h.fault(fault{engine: engine, unsynced: since}, "starts after a crash")
}

// Wiped records that an engine is about to start with an empty store.
func (h *History) Wiped(engine string) {
	h.fault(fault{engine: engine, wiped: true}, "starts with an empty store")
}

// Restored records that an engine is about to start with a copy of its store that was begun at the given time.
func (h *History) Restored(engine, from string, copied time.Time) {
	h.fault(fault{engine: engine, restored: true, copied: copied}, "starts from "+from)
}

func (h *History) fault(f fault, text string) {
	h.record("", f.engine+" "+text, func(now moment) {
		f.at = now
		h.faults = append(h.faults, f)
	})
}

// Healed records that there will be no more faults, and that subscriptions which were lost have been made again.
func (h *History) Healed() { h.record("", "all is healed", func(now moment) { h.healed = now }) }

func (f *fault) lostHistory() bool { return f.wiped || f.restored }

// mayBeLost reports whether the guarantees allow a confirmed message not to arrive.
func (h *History) mayBeLost(m *sent) bool {
	return m.Level == BestEffort || m.Expires || m.inDoubt || slices.ContainsFunc(h.faults, func(f fault) bool {
		switch {
		case !slices.Contains(m.Keepers, f.engine):
			return false
		case m.at > f.at:
			return f.lostHistory() && m.Published && m.at < h.healed
		case h.copyHolds(&f, m):
			return false
		case f.lostHistory() || m.Level == NonPersistent:
			return true
		}
		return m.Level == ReliablePersistent && m.transaction == nil && f.engine == m.Keepers[0] &&
			!f.unsynced.IsZero() && (m.confirmed == 0 || !h.timeOf(m.confirmed).Before(f.unsynced))
	})
}

// copyHolds reports whether an engine had confirmed a message before its store was copied, and cannot have got it back since.
func (h *History) copyHolds(f *fault, m *sent) bool {
	others := slices.DeleteFunc(slices.Clone(m.Keepers), func(engine string) bool { return engine == f.engine })
	return f.restored && m.Level == AssuredPersistent && m.confirmed != 0 && h.timeOf(m.confirmed).Before(f.copied) &&
		m.Keepers[0] == f.engine && (len(others) == 0 || len(others) == len(m.Keepers)-1)
}

// mayBeReplayed reports whether they allow a message to come twice, or out of turn.
func (h *History) mayBeReplayed(m *sent) bool {
	var restored bool
	var lostStores int
	for _, f := range h.faults {
		if f.lostHistory() && m.at < f.at && slices.Contains(m.Keepers, f.engine) {
			if lostStores++; f.restored && slices.Contains(m.Replayers, f.engine) {
				return true
			} else if f.at < m.repeated {
				return true // the store has lost the key by which it would have dropped the repeat
			}
			restored = restored || f.restored
		}
	}
	// A restored sender relies on its receiver to know what has arrived, and so does a publication's second path.
	return m.inDoubt || restored && lostStores > 1 || m.SeveralPaths && lostStores > 0
}

// mayComeLate reports whether one path may have lost a publication, or not yet have known of a subscription that is not
// durable. A slower path then still brings it.
func (h *History) mayComeLate(m *sent, sink string) bool {
	return m.SeveralPaths && (h.mayBeLost(m) || slices.Contains(m.Maybe, sink))
}

// mayBeUndone reports whether a restored store may have forgotten the commit that consumed a delivery, before the message's
// own engine heard of it.
func (h *History) mayBeUndone(d *Delivery) bool {
	return d.transaction != nil && slices.ContainsFunc(h.faults, func(f fault) bool {
		return f.restored && f.engine == d.transaction.Engine && f.at > d.at && (d.certain == 0 || !h.timeOf(d.certain).Before(f.copied))
	})
}

// mayWaitUnseen reports whether a message may have been set aside for a consumer that had gone unnoticed, behind a large
// one that filled its window. It then comes back late, and unmarked since it was never sent.
func (h *History) mayWaitUnseen(m *sent, d *Delivery) bool {
	return slices.ContainsFunc(h.deliveries, func(other *Delivery) bool {
		return other.Sink == d.Sink && other.Marked && other.Attachment == d.Attachment && h.messages[other.Name] != nil &&
			h.messages[other.Name].Large && h.messages[other.Name].at < m.at
	})
}
