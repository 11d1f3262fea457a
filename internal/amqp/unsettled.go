package amqp

import (
	"slices"
	"sort"
)

// unsettled numbers a session's outgoing deliveries and remembers those that await an outcome.
type unsettled struct {
	issued int64
	// entries is in order of serial. Removal leaves a hole, and holes are squeezed out
	// once they outnumber the rest, so one old delivery keeps nothing else alive.
	entries []unsettledEntry
	holes   int
}

type unsettledEntry struct {
	serial int64 // the delivery ID, without wrapping
	link   *Link // nil in a hole
	token  any
}

// minHoles spares a small table from being squeezed at every removal.
const minHoles = 32

// issue returns the ID for a new delivery.
func (u *unsettled) issue(l *Link, o *SendOptions) uint32 {
	serial := u.issued
	u.issued++
	if !o.Settled {
		u.entries = append(u.entries, unsettledEntry{serial, l, o.Token})
		l.unsettled++
	}
	return uint32(serial)
}

// serial returns the latest serial that had this ID. It is negative if there was none.
func (u *unsettled) serial(id uint32) int64 {
	latest := u.issued - 1
	return latest - int64(uint32(latest)-id)
}

// from returns the first entry at or after serial, or nil. It is valid until the table changes.
func (u *unsettled) from(serial int64) *unsettledEntry {
	for i := u.search(serial); i < len(u.entries); i++ {
		if e := &u.entries[i]; e.link != nil {
			return e
		}
	}
	return nil
}

func (u *unsettled) search(serial int64) int {
	// Recent entries are usually consecutive, which gives the position at once.
	if i := int64(len(u.entries)) - (u.issued - serial); i >= 0 && i < int64(len(u.entries)) && u.entries[i].serial == serial {
		return int(i)
	}
	return sort.Search(len(u.entries), func(i int) bool { return u.entries[i].serial >= serial })
}

func (u *unsettled) remove(e *unsettledEntry) {
	u.makeHole(e)
	if u.holes >= minHoles && u.holes > len(u.entries)/2 {
		u.squeeze()
	}
}

func (u *unsettled) removeID(id uint32) {
	serial := u.serial(id)
	if e := u.from(serial); e != nil && e.serial == serial {
		u.remove(e)
	}
}

func (u *unsettled) removeLink(l *Link) {
	if l.unsettled == 0 {
		return
	}
	for i := range u.entries {
		if e := &u.entries[i]; e.link == l {
			u.makeHole(e)
		}
	}
	u.squeeze()
}

func (u *unsettled) makeHole(e *unsettledEntry) {
	e.link.unsettled--
	e.link, e.token = nil, nil
	u.holes++
}

func (u *unsettled) squeeze() {
	u.entries = slices.DeleteFunc(u.entries, func(e unsettledEntry) bool { return e.link == nil })
	u.holes = 0
}

// trim gives back the capacity that a burst left behind.
func (u *unsettled) trim() {
	u.squeeze()
	u.entries = append([]unsettledEntry(nil), u.entries...)
}
