package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"busway/internal/remote"
	"busway/internal/topology"
)

// grace is how long requests wait for an engine that has no connection, as while it or this one starts. After that
// they fail at once, until it is back.
const grace = 2 * time.Second

// A Requester is this engine's end of all that it asks of another: messages for its consumers, pins, and to take note
// of its subscriptions. A door carries its notes to that engine's Provider, on one connection at a time.
type Requester struct {
	// Obstacle is set by the door, and says why there is no connection.
	Obstacle string

	engine *Engine
	owner  string

	wake        func() // nil while there is no connection
	connection  uint64 // counts connections, and the times between them
	unreachable bool

	// A requester for a foreign bus only states interests.
	Gateway  string // there; the door sets it
	mappings map[string]string
	demand   map[uint64]int // how many of this bus's interests each proxy stands for

	out     []remote.Note
	asked   map[uint64]func(remote.Reply, error)
	feeds   map[uint64]*remoteFeed
	numbers uint64 // for requests and consumers
}

// Requester returns the requester for another engine of the bus.
func (e *Engine) Requester(owner string) *Requester { return e.requesters[owner] }

func (e *Engine) newRequester(owner string) *Requester {
	r := &Requester{engine: e, owner: owner, asked: map[uint64]func(remote.Reply, error){}, feeds: map[uint64]*remoteFeed{}}
	r.startGrace()
	return r
}

func (r *Requester) connected(connection uint64) bool {
	return r.wake != nil && r.connection == connection
}

func (r *Requester) down() error {
	return fmt.Errorf("engine %s %w: %s", r.owner, ErrUnreachable, cmp.Or(r.Obstacle, "connecting"))
}

// takenBack dooms a transaction that consumed on a connection which has ended.
func (r *Requester) takenBack() error {
	return fmt.Errorf("%w when the connection to %s broke", errNoLongerHeld, r.owner)
}

// Connect starts a connection. wake is called when Next has something.
func (r *Requester) Connect(wake func()) {
	waiting := r.out
	r.out, r.wake, r.unreachable = nil, wake, false
	r.connection++
	if r.mappings != nil {
		r.stateDemand()
	} else {
		r.stateInterests()
	}
	r.out = append(r.out, waiting...)
	for _, f := range r.sortedFeeds() {
		f.start()
	}
}

// stateInterests states this engine's subscriptions, and the proxies that it keeps for foreign buses.
func (r *Requester) stateInterests() {
	for _, s := range r.engine.subscriptions {
		if !topology.IsTemporary(s.Space) && !s.Withdrawn {
			r.tell(interested(s.interest()))
		}
	}
	for _, known := range r.engine.interests {
		for _, i := range known {
			if i.from.Foreign {
				r.tell(interested(i.Interest))
			}
		}
	}
	r.tell(remote.Note{Kind: remote.AllInterests})
}

// Close ends the connection. The owner takes back what was not settled, so those deliveries no longer count.
func (r *Requester) Close() {
	r.wake = nil
	r.connection++
	r.startGrace()
	for _, f := range r.sortedFeeds() {
		f.stop()
	}
	r.failRequests()
}

func (r *Requester) startGrace() {
	connection := r.connection
	r.engine.After(grace, func() {
		if r.connection != connection {
			return
		}
		r.unreachable = true
		r.failRequests()
		for _, f := range r.sortedFeeds() {
			f.doWithoutOwner()
		}
	})
}

func (r *Requester) sortedFeeds() []*remoteFeed {
	return slices.SortedFunc(maps.Values(r.feeds), func(a, b *remoteFeed) int { return cmp.Compare(a.id, b.id) })
}

func (r *Requester) failRequests() {
	asked := r.asked
	r.out, r.asked = nil, map[uint64]func(remote.Reply, error){}
	for _, request := range slices.Sorted(maps.Keys(asked)) {
		asked[request](remote.Reply{}, r.down())
	}
}

func (r *Requester) tell(n remote.Note) {
	if r.unreachable {
		return
	}
	if r.out = append(r.out, n); len(r.out) == 1 && r.wake != nil {
		r.wake()
	}
}

// ask sends a request. answered is called once, perhaps before ask returns.
func (r *Requester) ask(n remote.Note, answered func(remote.Reply, error)) {
	if r.unreachable {
		answered(remote.Reply{}, r.down())
		return
	}
	r.numbers++
	n.Request, r.asked[r.numbers] = r.numbers, answered
	r.tell(n)
}

// insist is ask for a request that may be repeated. While it is wanted, it outlasts connections that break within the
// grace: an engine is not out of reach for having to be redialled.
func (r *Requester) insist(n remote.Note, wanted func() bool, answered func(remote.Reply, error)) {
	until := r.engine.now.Add(grace)
	var retry func(remote.Reply, error)
	retry = func(reply remote.Reply, err error) {
		if r.wake == nil && !r.unreachable && r.engine.now.Before(until) && wanted() {
			r.ask(n, retry)
		} else {
			answered(reply, err)
		}
	}
	r.ask(n, retry)
}

// Next takes the notes of one transfer, in exchange for an empty slice.
func (r *Requester) Next(spare []remote.Note) ([]remote.Note, error) {
	const maxNotes = 4096
	if len(r.out) <= maxNotes {
		spare, r.out = r.out, spare
		return spare, nil
	}
	spare, r.out = append(spare, r.out[:maxNotes]...), r.out[maxNotes:]
	return spare, nil
}

// Handle takes in the provider's notes. An error ends the connection.
func (r *Requester) Handle(notes []remote.Note) error {
	for i := range notes {
		var err error
		switch n := &notes[i]; n.Kind {
		case remote.Answer:
			err = r.answer(n)
		case remote.Lingering:
			var t remote.Transaction
			if t, err = remote.Parse[remote.Transaction](n.Detail); err == nil && r.mappings == nil && !r.engine.undecided[t] {
				r.engine.sendDecision(r.owner, t, false)
			}
		default:
			if f := r.feeds[n.Consumer]; f != nil {
				err = f.handle(n)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Requester) answer(n *remote.Note) error {
	reply, err := remote.Parse[remote.Reply](n.Detail)
	if answered := r.asked[n.Request]; err == nil && answered != nil {
		delete(r.asked, n.Request)
		answered(reply, errorIn(reply))
	}
	return err
}
