package load

import (
	"errors"
	"fmt"
	"time"
)

// Faults counts the messages that failed the check. It is the error of a load that has any.
type Faults struct {
	Lost       int `json:"lost"`
	Duplicated int `json:"duplicated"`
	OutOfOrder int `json:"out_of_order"` // arrived after a later message of the same producer
	Changed    int `json:"changed"`
}

func (f Faults) Error() string {
	return fmt.Sprintf("the check failed: %d lost, %d duplicated, %d out of order, %d changed",
		f.Lost, f.Duplicated, f.OutOfOrder, f.Changed)
}

func (f *Faults) add(more Faults) {
	f.Lost += more.Lost
	f.Duplicated += more.Duplicated
	f.OutOfOrder += more.OutOfOrder
	f.Changed += more.Changed
}

// ErrNotOurs stops a load before it consumes an application's messages.
var ErrNotOurs = errors.New("the queue holds a message that no load sent, which was left there: use a queue of its own")

// A checker judges one consumer's arrivals. When only receiving, it takes messages of any run, from wherever each
// producer's begin.
type checker struct {
	run       *run
	trails    map[source]*trail
	received  int
	leftovers int
	faults    Faults
	completed time.Time // when the last message arrived
}

// A trail is what has arrived from one source.
type trail struct {
	seen        []uint64 // a bit for each number
	count       int      // of bits set
	first, last uint32   // the lowest and highest of them
}

func newChecker(r *run) *checker { return &checker{run: r, trails: map[source]*trail{}} }

func (c *checker) add(body []byte) error {
	l, ok := readLabel(body)
	if !ok {
		return ErrNotOurs
	}
	if !c.run.ReceiveOnly {
		if l.run != c.run.id {
			c.leftovers++
			return nil
		}
		if l.producer >= uint32(c.run.Producers) || l.number >= uint32(c.run.share(int(l.producer))) {
			c.faults.Changed++
			return nil
		}
	}
	if !c.run.bodies.intact(body, l) {
		c.faults.Changed++
	}

	t := c.trails[l.source]
	if t == nil {
		t = &trail{first: l.number}
		c.trails[l.source] = t
	}
	word, bit := int(l.number/64), uint64(1)<<(l.number%64)
	if word >= len(t.seen) {
		t.seen = append(t.seen, make([]uint64, word+1-len(t.seen))...)
	}
	if t.seen[word]&bit != 0 {
		c.faults.Duplicated++
		return nil
	}
	if l.number < t.last {
		c.faults.OutOfOrder++
	}
	t.seen[word] |= bit
	t.first, t.last = min(t.first, l.number), max(t.last, l.number)
	t.count++
	c.received++
	return nil
}

// verdict assumes that nothing more will arrive.
func (c *checker) verdict() Faults {
	gaps := 0
	for _, t := range c.trails {
		gaps += int(t.last-t.first) + 1 - t.count
	}
	owed := int(c.run.confirmed.Load()) - c.received
	if c.run.ReceiveOnly {
		owed = c.run.Count - c.received - c.faults.Duplicated
	}
	faults := c.faults
	faults.Lost = max(gaps, owed)
	return faults
}
