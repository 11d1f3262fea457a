package store

// A Commit numbers a batch. The first is 1, so the zero Commit is always durable.
type Commit uint64

// An Urgency says how soon the open batch should be committed.
type Urgency uint8

// The urgencies, in rising order.
const (
	Idle Urgency = iota // nothing has changed
	Lazy                // nobody waits: the changes may ride a later sync
	Now
)

// A Participant is state in memory that follows the commits which it joined.
type Participant interface {
	// Seal is called as the batch closes. It writes the participant's records, once however often they changed.
	Seal(*Batch)
	// Synced is called once what Seal saw is durable, and before the next Seal.
	Synced()
}

// A Journal gathers changes into the open batch while the batch before it is being committed. It does no I/O, and
// its owner's lock guards it. Whatever changes during one hold of that lock is in one batch, and so is atomic.
type Journal struct {
	open, spare      *Batch
	joined, syncing  []Participant
	number, durable  Commit // durable < number, and at most one commit lies between them
	urgency          Urgency
	urgencyIncreased func()
}

// NewJournal returns a journal that calls urgencyIncreased whenever the committer has a new reason to look at it.
func NewJournal(urgencyIncreased func()) *Journal {
	return &Journal{open: new(Batch), spare: new(Batch), number: 1, urgencyIncreased: urgencyIncreased}
}

// Batch returns the open batch. Whoever writes to it also calls Urge or Join.
func (j *Journal) Batch() *Batch { return j.open }

// Open returns the number of the open batch.
func (j *Journal) Open() Commit { return j.number }

// Durable returns the number of the last batch that is on disk.
func (j *Journal) Durable() Commit { return j.durable }

// Urgency returns how soon the open batch is wanted.
func (j *Journal) Urgency() Urgency { return j.urgency }

// Urge asks for the open batch to be committed.
func (j *Journal) Urge(u Urgency) {
	if u > j.urgency {
		j.urgency = u
		j.urgencyIncreased()
	}
}

// Join makes p take part in the open batch. last is where p keeps the last commit that it joined.
func (j *Journal) Join(p Participant, last *Commit, u Urgency) {
	if *last != j.number {
		*last = j.number
		j.joined = append(j.joined, p)
	}
	j.Urge(u)
}

// WhenDurable hurries the open batch, and calls f once it is durable.
func (j *Journal) WhenDurable(f func()) {
	j.joined = append(j.joined, afterSync(f))
	j.Urge(Now)
}

type afterSync func()

func (f afterSync) Seal(*Batch) {}
func (f afterSync) Synced()     { f() }

// Seal closes the open batch and returns it. Synced must follow before the next Seal.
func (j *Journal) Seal() *Batch {
	sealed := j.open
	for _, p := range j.joined {
		p.Seal(sealed)
	}
	j.open, j.spare = j.spare, sealed
	j.joined, j.syncing = j.syncing, j.joined
	j.number++
	j.urgency = Idle
	return sealed
}

// Synced records that the sealed batch is durable.
func (j *Journal) Synced() {
	j.durable++
	j.spare.Reset()
	for _, p := range j.syncing {
		p.Synced()
	}
	clear(j.syncing)
	j.syncing = j.syncing[:0]
}
