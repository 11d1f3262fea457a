package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"busway/internal/list"
	"busway/internal/message"
	"busway/internal/point"
	"busway/internal/selector"
	"busway/internal/stream"
	"busway/internal/topology"
	"busway/internal/wake"
)

const (
	// StepTime is about how long one step of an operator's search or job takes.
	StepTime = time.Second
	// surveyedAtOnce is how many messages are looked at for each hold of the lock.
	surveyedAtOnce = 512
	// countedDepth is the depth up to which a search walks a list that has an index, to count the messages ahead.
	countedDepth = 10_000
	// maxCatchUps is how often a delayed message can be renumbered: once for each stage of its delay.
	maxCatchUps = 5
)

// A State is what is happening to a message on a point.
type State string

// The states.
const (
	StateWaiting   State = "waiting"
	StateDelayed   State = "delayed"
	StateDelivered State = "delivered" // a consumer or its transaction holds it
	StateSent      State = "sent"      // it may have arrived
	StatePinned    State = "pinned"    // another engine's transaction has consumed it, and has not said how that ended
	StateInDoubt   State = "in-doubt"
)

// Doubtful reports whether a message may already have been consumed, or have arrived elsewhere.
func (s State) Doubtful() bool { return s == StateSent || s == StatePinned || s == StateInDoubt }

// A Filter picks messages. Every part of it that is set must fit.
type Filter struct {
	IDs      []string
	Numbers  []uint64 // in order
	Selector *selector.Selector
	Doubtful bool
	// Thorough has a survey catch up with delayed messages that are renumbered while it goes on. It may then give one twice.
	Thorough bool
}

// PicksID reports whether a bare message ID fits.
func (f *Filter) PicksID(id []byte) bool {
	return len(f.IDs) == 0 || slices.ContainsFunc(f.IDs, func(text string) bool { return message.SpellsID(text, id) })
}

func (f *Filter) picks(found *Found) bool {
	if _, numbered := slices.BinarySearch(f.Numbers, found.Number); f.Doubtful && !found.State.Doubtful() || f.Numbers != nil && !numbered {
		return false
	}
	if len(f.IDs) > 0 {
		fields := found.Message.Fields(0)
		if id, _ := fields.BareIDs(); !f.PicksID(id) {
			return false
		}
	}
	return f.Selector.Matches(&found.Message, found.Deliveries)
}

// indexKey returns a key that every message which fits has, or 0.
func (f *Filter) indexKey() uint32 {
	if len(f.IDs) == 1 && !message.MayLackTag(f.IDs[0]) {
		return message.IDKey(message.JMSMessageID, []byte(f.IDs[0]))
	}
	return f.Selector.IndexKey()
}

// A Bookmark is where a survey goes on from. The zero Bookmark is its start.
type Bookmark struct {
	Horizon uint64 // it leaves out what has come since it began
	Point   string
	Rank    int64
	List    uint64
	After   uint64 // the last number looked at there
	Ahead   int64  // how many have been looked at there
	Scanned int64  // and in all
	Total   int64  // how many the points had when it began
	Traffic uint64 // the engine's count at the end of a full page, since one page is too short to notice traffic in
	End     bool

	// A thorough survey of delayed messages goes on to catch up: with what has been numbered since, but had arrived before.
	Began    int64 // 0 if there is no need
	CatchUps int
	Floor    uint64 // the last number that earlier passes covered
}

// A Found is a message on a point.
type Found struct {
	Point      *PointStatus
	Number     uint64
	Message    message.Message // its tail is not held
	State      State
	Deliveries uint32
	Behind     int64
	Estimated  bool

	shelf *shelf
	from  Bookmark // from which a survey would find it first
}

// To returns where an outbound message is going, or "".
func (f *Found) To() string {
	if s := f.shelf; s.lane.List != nil {
		return AddressOf(&stream.Item{Lane: s.lane.Lane(), Message: f.Message}).String()
	} else if s.point.Kind == LinkTransmitter {
		return f.Message.Target
	}
	return ""
}

// Cause says why the message waits, where that is not what holds up its point as a whole.
func (f *Found) Cause() (Cause, string) {
	switch s := f.shelf; {
	case f.State == StateInDoubt && s.lane.List != nil:
		return InDoubt, "it was sent to a store that has since been wiped or restored, and may have arrived there"
	case f.State == StateInDoubt:
		return InDoubt, outcomeUnknown
	case f.State == StatePinned:
		return InTransaction, "a transaction on another engine has consumed it, and has not said how that ended"
	case f.State == StateDelayed:
		return Delayed, "its delivery time has not come"
	case f.State == StateDelivered && f.Point.Cause != Blocked && f.Point.Cause != InTransaction:
		return ConsumersBusy, "a consumer has it, and has not acknowledged it"
	case s.held.Reason != "":
		return causeOfHolds(s.held)
	}
	return f.Point.Cause, f.Point.WaitingFor
}

// A shelf is one list of a point.
type shelf struct {
	point   *PointStatus
	list    *list.List
	lane    stream.Shelf // unless it is a queue's
	rank    int64        // orders a point's lists: what is in doubt, then by priority, then what is delayed by its time
	ahead   int64        // the messages of a queue's higher priorities
	held    stream.Obstacle
	delayed bool
}

func (s *shelf) compare(b *Bookmark) int {
	return cmp.Or(strings.Compare(s.point.ID, b.Point), cmp.Compare(s.rank, b.Rank), cmp.Compare(s.list.Number(), b.List))
}

func (s *shelf) start() *Bookmark {
	return &Bookmark{Point: s.point.ID, Rank: s.rank, List: s.list.Number()}
}

func rankOf(priority uint8) int64 { return 1 + message.MaxPriority - int64(priority) }

func (p *PointStatus) shelves() (shelves []*shelf) {
	if p.outbound != nil {
		p.outbound.Sender.Shelves(p.backlog, func(lane stream.Shelf) {
			s := &shelf{point: p, list: lane.List, lane: lane, held: lane.Held()}
			if !lane.SetAside() {
				s.rank = rankOf(lane.Lane().Priority)
			}
			shelves = append(shelves, s)
		})
	}
	if p.queue != nil {
		p.queue.Lists(func(l *list.List, priority uint8, opens int64) {
			shelves = append(shelves, &shelf{point: p, list: l, rank: cmp.Or(opens, rankOf(priority)), delayed: opens != 0})
		})
	}
	slices.SortFunc(shelves, func(a, b *shelf) int { return a.compare(b.start()) })
	for i := 1; i < len(shelves) && p.outbound == nil; i++ {
		if shelves[i].ahead = shelves[i-1].ahead; shelves[i].rank != shelves[i-1].rank {
			shelves[i].ahead += shelves[i-1].list.Depth()
		}
	}
	return slices.DeleteFunc(shelves, func(s *shelf) bool { return s.list.Depth() == 0 })
}

func (e *Engine) stateOf(s *shelf, entry *list.Entry) State {
	switch {
	case s.lane.List != nil && s.lane.InDoubt(entry):
		return StateInDoubt
	case s.lane.List != nil && s.lane.Sent(entry):
		return StateSent
	case s.lane.List != nil:
		return StateWaiting
	case entry.Message.NotBefore > e.Now():
		return StateDelayed
	case !s.point.queue.Delivered(entry):
		return StateWaiting
	}
	return e.stateOfDelivered(entry)
}

// A survey walks the messages of some points, a lot at a time, and looks at them without the lock.
type survey struct {
	engine  *Engine
	filter  *Filter
	at      Bookmark
	shelves []*shelf // from the bookmark's on
	cursor  *list.Cursor
	skips   bool
	lot     []Found
	paged   list.Task
	wake    wake.Signal
}

// Survey is one step of a walk through the messages of a point, or of all points if that is "". It calls visit with
// those that the filter picks, which are valid during the call, and goes on if visit has used them all. It returns
// where to go on from. It must be called outside Do.
func (e *Engine) Survey(ctx context.Context, pointID string, f Filter, from Bookmark, visit func([]Found) (used int)) (Bookmark, error) {
	s := &survey{engine: e, filter: &f, at: from, wake: wake.New()}
	s.paged.Run = s.wake.Raise
	defer e.Do(s.paged.Cancel)
	var err error
	if e.Do(func() { err = s.open(pointID) }); err != nil {
		return from, err
	}
	for pace := e.NewPace(); s.hasMore(pointID); {
		var waits bool
		e.Do(func() { waits = s.collect() })
		picked := slices.DeleteFunc(s.lot, func(found Found) bool { return !f.picks(&found) })
		if len(picked) > 0 {
			if used := visit(picked); used < len(picked) {
				// A full page has yet to be encoded and read, which counts as a slice. Otherwise a list would never rest.
				pace.slice, pace.traffic = pace.slice.Add(-paceSlice), cmp.Or(from.Traffic, pace.traffic)
				pace.GoesOn(ctx)
				picked[used].from.Traffic = pace.traffic
				return picked[used].from, nil
			}
		}
		if waits {
			s.awaitPage(ctx)
		}
		if !pace.GoesOn(ctx) {
			break
		}
	}
	s.at.End = !s.hasMore(pointID)
	return s.at, context.Cause(ctx)
}

// hasMore starts another pass if the last has ended, and may have missed a delayed message.
func (s *survey) hasMore(pointID string) bool {
	for at := &s.at; len(s.shelves) == 0 && at.Began != 0 && at.CatchUps < maxCatchUps; {
		s.engine.Do(func() {
			at.CatchUps, at.Floor, at.Horizon, at.Point = at.CatchUps+1, at.Horizon-1, s.engine.set.LastSeq()+1, ""
			if at.Horizon == at.Floor+1 || s.open(pointID) != nil {
				at.Began = 0 // nothing has been numbered, or the point has gone
			}
		})
	}
	return len(s.shelves) > 0
}

func (s *survey) open(pointID string) error {
	points, found := s.engine.pointsWith(pointID), pointID == ""
	var total int64
	for i := range points {
		if p := &points[i]; p.ID == pointID || pointID == "" {
			if found = true; p.Depth+p.InDoubt > 0 && p.Destination != decisionsLane {
				s.shelves = append(s.shelves, p.shelves()...)
			}
			if p.outbound == nil && p.Depth > p.InDoubt && p.InDoubt > 0 {
				p.Cause, p.WaitingFor = s.engine.queueCause(p) // which is for the other messages
			}
		}
	}
	if !found {
		return fmt.Errorf("%w: %s has no point %q; `busway status` lists them", topology.ErrUnknownDestination, s.engine.Self.Name, pointID)
	}
	for _, shelf := range s.shelves {
		total += shelf.list.Depth()
	}
	if s.at.Horizon == 0 {
		s.at.Horizon, s.at.Total = s.engine.set.LastSeq()+1, total
		if s.filter.Thorough && s.filter.Numbers == nil && slices.ContainsFunc(s.shelves, func(shelf *shelf) bool { return shelf.delayed }) {
			s.at.Began = s.engine.Now()
		}
	}
	s.shelves = slices.DeleteFunc(s.shelves, func(shelf *shelf) bool { return shelf.compare(&s.at) < 0 })
	slices.SortStableFunc(s.shelves, func(a, b *shelf) int { return strings.Compare(a.point.ID, b.point.ID) })
	return nil
}

// collect takes the next lot of one list, and reports whether that ends where the list must be read from disk.
func (s *survey) collect() (waits bool) {
	shelf, at := s.shelves[0], &s.at
	if s.cursor == nil {
		s.startShelf(shelf)
	}
	s.lot = s.lot[:0]
	for range surveyedAtOnce {
		entry, pending := s.next()
		if entry == nil && pending != 0 && pending < at.Horizon {
			s.engine.set.AfterNextPage(&s.paged)
			return true
		} else if entry == nil || entry.Seq >= at.Horizon {
			s.shelves, s.cursor = s.shelves[1:], nil
			if len(s.shelves) > 0 {
				s.startShelf(s.shelves[0])
			}
			return false
		}
		if m := &entry.Message; at.CatchUps > 0 && (m.NotBefore == 0 || m.Arrived >= at.Began) {
			s.cursor.Pass(entry)
			at.After = entry.Seq
			continue
		}
		found := Found{Point: shelf.point, Number: entry.Seq, Message: entry.Message, State: s.engine.stateOf(shelf, entry),
			Behind: shelf.ahead + at.Ahead, Estimated: s.skips, shelf: shelf, from: *at}
		if s.skips {
			found.Behind = shelf.ahead + shelf.list.Before(entry.Seq)
		}
		if shelf.lane.List == nil {
			found.Deliveries = point.Deliveries(entry)
		}
		s.lot = append(s.lot, found)
		s.cursor.Pass(entry)
		at.After, at.Ahead, at.Scanned = entry.Seq, at.Ahead+1, min(at.Scanned+1, at.Total)
	}
	return false
}

func (s *survey) startShelf(shelf *shelf) {
	if at := &s.at; shelf.compare(at) != 0 {
		at.Point, at.Rank, at.List, at.After, at.Ahead = shelf.point.ID, shelf.rank, shelf.list.Number(), at.Floor, 0
	}
	s.cursor, s.skips = shelf.list.Survey(), s.filter.Numbers != nil || s.at.CatchUps > 0
	s.cursor.SkipPast(s.at.After)
	if key := s.filter.indexKey(); key != 0 && shelf.list.Depth() > countedDepth {
		s.skips = s.cursor.Search(key) || s.skips
	}
}

func (s *survey) next() (entry *list.Entry, pending uint64) {
	if numbers := s.filter.Numbers; numbers != nil {
		i, _ := slices.BinarySearch(numbers, s.at.After+1)
		if i == len(numbers) {
			return nil, 0
		}
		s.cursor.SkipPast(numbers[i] - 1)
	}
	return s.cursor.Peek()
}

// awaitPage also looks again after a while, for a message whose appending has yet to be synced.
func (s *survey) awaitPage(ctx context.Context) {
	timer := time.NewTimer(lazyCommit)
	defer timer.Stop()
	select {
	case <-s.wake:
	case <-timer.C:
	case <-ctx.Done():
	}
}
