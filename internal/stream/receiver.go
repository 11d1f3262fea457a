package stream

import (
	"slices"

	"busway/internal/codec"
	"busway/internal/list"
	"busway/internal/store"
)

// A Sink is where a receiver puts the messages of one lane.
type Sink interface {
	// Obstacle says why a message cannot be placed now, and then schedules retry when that may have changed.
	// It returns none if it can.
	Obstacle(item *Item, retry *list.Task) Obstacle
	// Place appends the message somewhere, as part of the open commit.
	Place(*Item)
}

// A Receiver is the receiving end of the stream from one engine.
type Receiver struct {
	set      *list.Set
	source   string // names the sender in the store
	identity uint64 // of this engine's store

	mark   uint64            // counts arrivals; if it falls, the sender knows that history was lost
	mapped map[string]uint64 // how many of them came by mappings, for each topic space here
	floors map[uint64]uint64 // by run
	lanes  map[Lane]*inLane
	inlet  *Inlet // the connection in use

	moved       []*position // since the last commit was sealed
	sealedReply Reply
	sealedFor   *Inlet
	joined      store.Commit
}

// An inLane is a lane at its receiver. It is kept while it has a position, or a connection has a use for it.
type inLane struct {
	name      Lane
	positions []*position // one for each run

	// The rest belongs to the connection in use.
	sink     Sink
	held     Obstacle
	refused  *Item // the message that it is held at, without its data
	dropping bool  // from a hold until the sender restarts the lane
	retry    list.Task
	partial  *partial
}

type position struct {
	Position
	moved, retired bool
}

// NewReceiver returns a receiver that has had nothing yet.
func NewReceiver(set *list.Set, source string, identity uint64) *Receiver {
	return &Receiver{set: set, source: source, identity: identity, mapped: map[string]uint64{}, floors: map[uint64]uint64{}, lanes: map[Lane]*inLane{}}
}

// Received returns how many messages have arrived: by a mapping into each topic space, and under "" all others.
func (r *Receiver) Received() map[string]uint64 {
	received := map[string]uint64{"": r.mark}
	for space, count := range r.mapped {
		received[space] = count
		received[""] -= count
	}
	return received
}

// Connected reports whether the sender has a connection.
func (r *Receiver) Connected() bool { return r.inlet != nil }

// Holds returns why lanes are held, grouped as Received does.
func (r *Receiver) Holds() map[string][]Obstacle {
	holds := map[string][]Obstacle{}
	for _, l := range r.lanes {
		if space := l.name.mappedInto(); l.held.Reason != "" {
			holds[space] = append(holds[space], l.held)
		}
	}
	return holds
}

func (l Lane) mappedInto() string {
	if l.Mapped == "" {
		return ""
	}
	return l.Destination
}

func (r *Receiver) lane(name Lane) *inLane {
	l := r.lanes[name]
	if l == nil {
		l = &inLane{name: name}
		r.lanes[name] = l
	}
	return l
}

func (l *inLane) position(run uint64) *position {
	for _, p := range l.positions {
		if p.Label.Run == run {
			return p
		}
	}
	p := &position{Position: Position{l.name, Label{Run: run}}}
	l.positions = append(l.positions, p)
	return p
}

// advance moves a position up to n, and has it confirmed once that is durable.
func (r *Receiver) advance(p *position, n uint64) {
	p.Label.N = max(p.Label.N, n)
	if !p.moved {
		p.moved = true
		r.moved = append(r.moved, p)
		r.touch(store.Now)
	}
}

// raiseFloor is the receiver's part of rule 5.
func (r *Receiver) raiseFloor(floor Label) {
	if floor.N <= r.floors[floor.Run] {
		return
	}
	r.floors[floor.Run] = floor.N
	r.set.Journal().Batch().Set(codec.AppendUint(r.key(floorRecord), floor.Run), codec.AppendUint(nil, floor.N), nil)
	r.set.Journal().Urge(store.Lazy)
	r.retire(func(p Position) bool { return p.Label.Run == floor.Run && p.Label.N <= floor.N })
}

// retire deletes the positions that done picks, and the lanes that this leaves with no use.
func (r *Receiver) retire(done func(Position) bool) {
	for name, l := range r.lanes {
		l.positions = slices.DeleteFunc(l.positions, func(p *position) bool {
			if p.retired = done(p.Position); p.retired {
				r.set.Journal().Batch().Delete(r.positionKey(p))
			}
			return p.retired
		})
		if len(l.positions) == 0 && !l.dropping && l.partial == nil {
			delete(r.lanes, name)
		}
	}
}

// A receiver's keys are its table, its source, and one of these.
const (
	markRecord     = iota
	floorRecord    // then the run
	positionRecord // then the run and the lane
)

func (r *Receiver) key(record uint64) []byte {
	return codec.AppendUint(codec.AppendBytes(store.Receivers.Key(""), r.source), record)
}

func (r *Receiver) positionKey(p *position) []byte {
	return p.Lane.append(codec.AppendUint(r.key(positionRecord), p.Label.Run))
}

func (r *Receiver) touch(u store.Urgency) { r.set.Journal().Join((*receiverRecord)(r), &r.joined, u) }

// receiverRecord stores the mark and positions in the commit of the messages that moved them, and then confirms
// them (rule 4).
type receiverRecord Receiver

func (record *receiverRecord) Seal(b *store.Batch) {
	r := (*Receiver)(record)
	reply := Reply{Mark: r.mark}
	for _, p := range r.moved {
		if p.moved = false; !p.retired {
			b.Set(r.positionKey(p), codec.AppendUint(nil, p.Label.N), nil)
		}
		reply.Positions = append(reply.Positions, p.Position)
	}
	if len(r.moved) > 0 {
		v := codec.AppendUint(nil, r.mark)
		for space, count := range r.mapped {
			v = codec.AppendUint(codec.AppendBytes(v, space), count)
		}
		b.Set(r.key(markRecord), v, nil)
	}
	r.moved = nil

	if r.sealedFor = r.inlet; r.inlet != nil {
		if !r.inlet.greeted {
			r.inlet.greeted, reply = true, r.state()
		}
		reply.Holds, r.inlet.holds = r.inlet.holds, nil
		r.sealedReply = reply
	}
}

func (record *receiverRecord) Synced() {
	if in := record.sealedFor; in != nil {
		in.replies = append(in.replies, record.sealedReply)
		in.wake()
	}
	record.sealedFor, record.sealedReply = nil, Reply{}
}

func (r *Receiver) state() Reply {
	reply := Reply{Identity: r.identity, Mark: r.mark}
	for run, n := range r.floors {
		reply.Floors = append(reply.Floors, Label{run, n})
	}
	for _, l := range r.lanes {
		for _, p := range l.positions {
			reply.Positions = append(reply.Positions, p.Position)
		}
	}
	return reply
}

// RecoverReceiver reads a pair of the Receivers table into the receiver that it names.
func RecoverReceiver(p store.Pair, receiver func(source string) *Receiver) error {
	key, value := codec.NewReader(p.Key[1:]), codec.NewReader(p.Value)
	r, n := receiver(key.Text()), value.Uint()
	switch key.AtMost(positionRecord) {
	case markRecord:
		for r.mark = n; value.More(); {
			space := value.Text()
			r.mapped[space] = value.Uint()
		}
	case floorRecord:
		r.floors[key.Uint()] = n
	case positionRecord:
		run := key.Uint()
		r.lane(readLane(&key)).position(run).Label.N = n
	}
	if err := key.Err(); err != nil {
		return err
	}
	return value.Err()
}
