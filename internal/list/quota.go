package list

import "math"

// A Quota totals the lists of one message point, and holds its limits. Lists never refuse a message: whoever
// appends asks Room first.
type Quota struct {
	MaxDepth, MaxBytes int64 // 0: no limit
	Depth, Bytes       int64

	Point string // its ID, for the history
	// These count from the start of the run.
	Found, Retired, Expired int64
	LastRetired             int64 // a time

	onRoom waiters
}

// Full reports whether a limit is reached. The message that reaches MaxBytes may pass it, so none is too big to fit.
func (q *Quota) Full() bool {
	return q.MaxDepth > 0 && q.Depth >= q.MaxDepth || q.MaxBytes > 0 && q.Bytes >= q.MaxBytes
}

// Added returns how many messages have come in this run.
func (q *Quota) Added() int64 { return q.Retired + q.Depth - q.Found }

// Awaited reports whether anyone waits for room in q.
func (q *Quota) Awaited() bool { return q.onRoom.tasks.Len() > 0 }

// Room returns how many more messages of the given size q can take. If none, it schedules t, which may be
// nil, when that changes.
func (s *Set) Room(q *Quota, size int64, t *Task) int64 {
	switch {
	case q.Full():
		q.onRoom.add(t)
		return 0
	case s.DiskLow():
		s.onDisk.add(t)
		return 0
	}
	room := int64(math.MaxInt32)
	if q.MaxDepth > 0 {
		room = min(room, q.MaxDepth-q.Depth)
	}
	if q.MaxBytes > 0 {
		room = min(room, (q.MaxBytes-q.Bytes-1)/max(size, 1)+1)
	}
	return room
}

// Rouse schedules whoever waits for room in q, whose limits or routes may have changed.
func (s *Set) Rouse(q *Quota) { q.onRoom.release(s) }

// Count changes the depth of a quota, for one that counts something other than a list's messages.
func (s *Set) Count(q *Quota, change int64) {
	if q.Depth += change; q.Awaited() && !q.Full() {
		q.onRoom.release(s)
	}
}

// A DiskLevel says how full the disk is.
type DiskLevel uint8

// The levels, in rising order.
const (
	DiskRoomy    DiskLevel = iota
	DiskLow                // it is down to its reserve, so no quota has room
	DiskCritical           // half of that has gone too
)

// SetDisk says how full the disk is.
func (s *Set) SetDisk(level DiskLevel) {
	if level < s.disk {
		s.onDisk.release(s)
	}
	s.disk = level
}

// Disk returns what SetDisk last said.
func (s *Set) Disk() DiskLevel { return s.disk }

// DiskLow reports whether the disk is down to its reserve.
func (s *Set) DiskLow() bool { return s.disk >= DiskLow }
