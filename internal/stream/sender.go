package stream

import (
	"fmt"

	"busway/internal/codec"
	"busway/internal/list"
	"busway/internal/message"
	"busway/internal/store"
)

// MaxLanes is how many lanes one sender may have in use.
const MaxLanes = 50_000

// A Backlog totals the lanes that an operator sees as one point.
type Backlog struct {
	Waiting list.Quota
	InDoubt list.Quota
}

// SenderConfig is what a Sender needs from its engine.
type SenderConfig struct {
	Peer    string // names the receiver in the store
	Name    string // and in the history
	Set     *list.Set
	Runs    *Runs
	Backlog func(Lane) *Backlog
	// Repeatable names the destination whose messages do no harm if they arrive twice, and so are never in doubt.
	Repeatable string
	// LostHistory is called when the receiver no longer knows what it once confirmed.
	LostHistory func(what string)
}

// A Sender is the sending end of the stream to one engine or foreign bus.
type Sender struct {
	SenderConfig
	lanes  map[Lane]*outLane
	outlet *Outlet // the connection in use

	// What the receiver last said of itself. The identity is 0 until it has spoken, and until then nothing was sent.
	identity, mark uint64

	last uint64 // no lane has had a higher number
	// floor is from synced state, and no lane has a message at or below it (rule 5). Announcing it earlier would let a
	// crash bring back a message that the receiver then drops.
	floor, sealedFloor uint64
	wantFloor          bool

	deferring bool
	doubtful  map[*outLane]bool // lanes that may still have messages to set aside
	joined    store.Commit
}

// NewSender returns a sender with no lanes.
func NewSender(cfg SenderConfig) *Sender {
	return &Sender{SenderConfig: cfg, lanes: map[Lane]*outLane{}, doubtful: map[*outLane]bool{}, last: cfg.Set.LastSeq()}
}

// Admits returns an error if the lane would be one too many.
func (s *Sender) Admits(lane Lane) error {
	if len(s.lanes) >= MaxLanes && s.lanes[lane] == nil {
		return fmt.Errorf("messages for %d different destinations, priorities and levels are on their way there, which is the limit", MaxLanes)
	}
	return nil
}

// Empty reports whether a lane has no message. If it has, retry is scheduled once they are confirmed, or by the next Tick.
func (s *Sender) Empty(lane Lane, retry *list.Task) bool {
	l := s.lanes[lane]
	if l == nil || l.empty() {
		return true
	}
	if l.onEmpty == nil {
		l.onEmpty = map[*list.Task]bool{}
	}
	l.onEmpty[retry] = true
	return false
}

// Append adds a message to a lane, which labels it (rule 1). durableWork is as for list.Append.
func (s *Sender) Append(lane Lane, m *message.Message, durableWork bool) {
	l := s.lane(lane)
	if l.list == nil {
		l.adopt(s.Set.New(l.listName(LaneKind), lane.Level.Persistent()))
	}
	s.last = l.list.Append(m, durableWork)
	l.last = s.last
}

func (s *Sender) lane(lane Lane) *outLane {
	l := s.lanes[lane]
	if l == nil {
		l = &outLane{sender: s, name: lane, backlog: s.Backlog(lane)}
		l.changed.Run = func() {
			l.discard()
			l.divert()
			l.offer()
		}
		s.lanes[lane] = l
	}
	return l
}

// Tick lets the floor rise, and forgets the lanes below it. Once a second is often enough.
func (s *Sender) Tick() {
	for name, l := range s.lanes {
		l.wakeWaiters()
		if l.empty() && l.last <= s.floor && l.held.Reason == "" && !l.restart && (l.inDoubt == nil || l.inDoubt.Depth() == 0) {
			delete(s.lanes, name)
		}
	}
	if s.outlet != nil && s.lowest() > s.floor {
		s.wantFloor = true
		s.touch(store.Lazy)
	}
}

// lowest returns the number below the first message of any lane.
func (s *Sender) lowest() uint64 {
	floor := s.last
	for _, l := range s.lanes {
		if !l.empty() {
			floor = min(floor, l.list.First()-1)
		}
	}
	return floor
}

// A LaneStatus is one lane, for an operator.
type LaneStatus struct {
	Lane    Lane
	Backlog *Backlog
	Oldest  int64    // when its first message arrived; 0 if it has none
	Held    Obstacle // why the receiver does not take it
}

// Lanes calls visit for each lane.
func (s *Sender) Lanes(visit func(LaneStatus)) {
	for _, l := range s.lanes {
		status := LaneStatus{Lane: l.name, Backlog: l.backlog, Held: l.held}
		if l.list != nil {
			status.Oldest = l.list.Older(0)
		}
		if l.inDoubt != nil {
			status.Oldest = l.inDoubt.Older(status.Oldest)
		}
		visit(status)
	}
}

// Connected reports whether the receiver has answered on the connection in use.
func (s *Sender) Connected() bool { return s.outlet != nil && s.outlet.greeted }

func (s *Sender) touch(u store.Urgency) { s.Set.Journal().Join((*senderRecord)(s), &s.joined, u) }

// senderRecord stores a sender's own part of rule 2. Its lanes, with their sent limits, are stored as lists.
type senderRecord Sender

func (r *senderRecord) Seal(b *store.Batch) {
	s := (*Sender)(r)
	if s.wantFloor {
		s.sealedFloor, s.wantFloor = s.lowest(), false
	}
	v := codec.AppendUint(nil, s.identity, s.mark)
	for l := range s.doubtful {
		if l.empty() || l.list.First() > l.doubt {
			delete(s.doubtful, l)
		} else {
			v = codec.AppendUint(l.name.append(v), l.doubt)
		}
	}
	b.Set(store.Senders.Key(s.Peer), v, nil)
}

func (r *senderRecord) Synced() {
	s := (*Sender)(r)
	rose := s.sealedFloor > s.floor
	s.floor = max(s.floor, s.sealedFloor)
	if o := s.outlet; o != nil && o.greeted && (rose || !o.open) && o.resync <= s.Set.Journal().Durable() {
		o.open = true
		o.wake()
	}
}

// RecoverSender reads a pair of the Senders table into the sender that it names.
func RecoverSender(p store.Pair, sender func(peer string) *Sender) error {
	s, r := sender(string(p.Key[1:])), codec.NewReader(p.Value)
	s.identity, s.mark = r.Uint(), r.Uint()
	for r.More() {
		if lane, doubt := readLane(&r), r.Uint(); r.Err() == nil {
			s.lane(lane).setDoubt(doubt)
		}
	}
	return r.Err()
}

// The first bytes of the names of a sender's lists.
const (
	LaneKind    = 'l'
	InDoubtKind = 'd'
)

// RecoverList gives a list that was found at start to the sender that it names.
func RecoverList(found *list.List, sender func(peer string) *Sender) error {
	r := codec.NewReader([]byte(found.Name()[1:]))
	peer, lane := r.Text(), readLane(&r)
	if r.Err() != nil {
		return r.Err()
	}
	l := sender(peer).lane(lane)
	if found.Name()[0] == InDoubtKind {
		l.adoptInDoubt(found)
	} else {
		l.adopt(found)
		l.last = found.Durable()
	}
	return nil
}
