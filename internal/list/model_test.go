package list_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"busway/internal/amqp/wire"
	"busway/internal/list"
	"busway/internal/message"
	"busway/internal/store"
	"busway/internal/store/storetest"
)

// TestListsAgreeWithPlainSlices has a fixed seed, unless -rapid.seed gives another.
func TestListsAgreeWithPlainSlices(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.steps": "120", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			if err := f.Value.Set(value); err != nil {
				t.Fatal(err)
			}
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		m := &machine{t: t, now: 1, disk: new(storetest.Memory), budget: rapid.SampledFrom([]int64{50_000, 120_000, 400_000}).Draw(t, "budget")}
		m.start(make([][]item, len(persistent)))
		actions := map[string]func(*rapid.T){"": m.check}
		for name, action := range map[string]func(){
			"append": m.append, "append large": m.appendLarge, "walk": m.walk, "walk again": m.walk, "new cursor": m.renewCursor,
			"settle held": m.settleHeld, "fetch": m.fetch, "pause": m.pause, "crash": m.crash,
			"publish": m.publish, "inspect": m.renewInspector, "return": m.giveAgain, "pin": m.pin, "expire": m.expire,
			"index": m.index, "sweep out": m.sweepOut,
			"commit step": func() { m.commitStep() }, "page step": func() { m.pageStep() },
			"disk step": func() { m.commitStep(); m.pageStep() }, "catch up": func() { m.catchUp() },
		} {
			actions[name] = func(*rapid.T) {
				action()
				m.settle()
			}
		}
		t.Repeat(actions)
		m.drain()
	})
}

// persistent says which of the machine's lists are.
var persistent = []bool{true, false, true}

// An item is a message in the model.
type item struct {
	seq      uint64
	data     []byte
	tail     message.Tail
	attempts list.Attempts
	commit   store.Commit // it may not leave before this is durable
	left     bool         // it has been taken since the list was last paused
	held     *list.Entry
	key      uint32 // of its correlation ID
	expires  int64
	pin      []byte // if set, it is held across a crash
}

type modelList struct {
	real    *list.List
	quota   list.Quota
	items   []item
	cursors [3]modelCursor // the last inspects
	changed list.Task
}

// A modelCursor must give the first item that it has not passed, and that nobody holds.
type modelCursor struct {
	real   *list.Cursor
	passed map[uint64]bool
	// rewound is the lowest number released behind it. It may offer again what it had passed above that.
	rewound uint64
	// asleep says that it had nothing to give, and the list has not announced a change since.
	asleep bool
	// It may skip the items that do not have its key, if it has one. An inspector may skip those that were ever held.
	key      uint32
	inspects bool
	excused  map[uint64]bool
	last     *list.Entry // the last that it passed
}

// A machine drives lists as an engine does, but stops between the steps of each commit and page read.
type machine struct {
	t       *rapid.T
	budget  int64
	disk    *storetest.Memory
	journal *store.Journal
	set     *list.Set
	lists   []*modelList
	made    int
	now     int64

	sealed         *store.Batch
	written        bool
	sealing, saved [][]item // the model as of the sealed batch, and as of the disk
	page           *list.Page
	pageRead       bool
}

func (m *machine) must(err error) {
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *machine) draw(label string, n int) int { return rapid.IntRange(0, n-1).Draw(m.t, label) }

func (m *machine) pick() (int, *modelList) {
	i := m.draw("list", len(m.lists))
	return i, m.lists[i]
}

func (m *machine) start(saved [][]item) {
	m.journal, m.lists, m.saved, m.sealed, m.page = store.NewJournal(func() {}), nil, saved, nil, nil
	set, found, err := list.Load(context.Background(), m.disk, m.journal, m.budget)
	m.must(err)
	m.set = set
	for i, persists := range persistent {
		l, name := &modelList{items: slices.Clone(saved[i])}, fmt.Sprint(i)
		if at := slices.IndexFunc(found, func(l *list.List) bool { return l.Name() == name }); at >= 0 {
			l.real = found[at]
		} else {
			l.real = set.New(name, persists)
		}
		l.changed.Run = l.wake
		l.real.Own(&l.quota, &l.changed)
		m.recoverPins(l, list.Number(found))
		l.real.Index(false)
		l.real.Flow()
		for c := range l.cursors {
			l.cursors[c] = l.newCursor()
		}
		m.lists = append(m.lists, l)
	}
}

func (l *modelList) wake() {
	for i := range l.cursors {
		l.cursors[i].asleep = false
	}
}

func (l *modelList) newCursor() modelCursor {
	return modelCursor{real: l.real.NewCursor(), passed: map[uint64]bool{}, excused: map[uint64]bool{}, rewound: ^uint64(0)}
}

func (m *machine) crash() {
	if m.draw("really", 3) != 0 {
		return
	}
	old := m.lists
	m.start(m.saved)
	for i, l := range m.lists {
		for _, it := range old[i].items {
			if it.left && l.index(it.seq) >= 0 && it.seq > l.real.Recovered() {
				m.t.Fatalf("%d had left, but only those up to %d are said to have", it.seq, l.real.Recovered())
			}
		}
	}
}

func (l *modelList) index(seq uint64) int {
	return slices.IndexFunc(l.items, func(it item) bool { return it.seq == seq })
}

// newMessage returns a message with a body of that size, and one of a few correlation IDs.
func (m *machine) newMessage(size int, lifetime int64) *message.Message {
	m.made++
	b, mark := wire.BeginList(wire.AppendDescriptor(nil, wire.DescProperties))
	b = append(wire.AppendString(b, fmt.Sprint(m.made)), bytes.Repeat([]byte{wire.CodeNull}, 4)...)
	b = wire.EndList(wire.AppendString(b, fmt.Sprint(m.made%correlations)), mark, 6)
	made := &message.Message{Data: wire.AppendBinary(wire.AppendDescriptor(b, wire.DescData), make([]byte, size)), Level: message.AssuredPersistent, Arrived: 1}
	if lifetime != 0 {
		made.Expires = m.now + lifetime
	}
	return made
}

func (m *machine) drawLifetime() int64 { return []int64{0, 0, 3000, 20_000}[m.draw("lifetime", 4)] }

func (m *machine) add(i int, made *message.Message, durableWork bool) {
	it := item{data: made.Data, tail: made.Tail, expires: made.Expires}
	if _, it.key = made.IDKeys(); persistent[i] || durableWork || it.tail.ID != 0 {
		it.commit = m.journal.Open()
	}
	l := m.lists[i]
	it.seq = l.real.Append(made, durableWork)
	l.items = append(l.items, it)
}

func (m *machine) append() {
	i, _ := m.pick()
	size, durableWork := []int{0, 2000, 9000, 40_000}[m.draw("size", 4)], m.draw("durable work", 4) == 3
	lifetime := m.drawLifetime()
	for range 1 + m.draw("count", 20_000/(size+200)+3) {
		m.add(i, m.newMessage(size, lifetime), durableWork)
	}
}

// appendLarge gives one tail to any number of lists, even none.
func (m *machine) appendLarge() {
	var tail message.Tail
	m.set.StageChunk(&tail, fmt.Append(nil, "tail ", m.set.LastSeq()+1))
	if m.draw("commit between", 2) == 1 {
		m.commitStep()
	}
	for range m.draw("copies", 3) {
		i, _ := m.pick()
		made := m.newMessage(0, m.drawLifetime())
		made.Tail = tail
		m.add(i, made, false)
	}
	m.set.ReleaseTail(tail)
}

// peek checks a cursor against the model, and returns the index of its item, or -1.
func (m *machine) peek(l *modelList, c *modelCursor) (*list.Entry, int) {
	e, pending := c.real.Peek()
	want := slices.IndexFunc(l.items, func(it item) bool {
		return it.held == nil && !c.passed[it.seq] && !c.excused[it.seq] && (c.key == 0 || c.key == it.key)
	})
	if e == nil {
		if want >= 0 && (pending == 0 || pending > l.items[want].seq) {
			m.t.Fatalf("the cursor has skipped %d, and waits at %d", l.items[want].seq, pending)
		}
		c.asleep = true
		return nil, -1
	}
	at := l.index(e.Seq)
	switch {
	case c.asleep && c.key == 0:
		m.t.Fatalf("%d became available unannounced", e.Seq)
	case at < 0 || l.items[at].held != nil:
		m.t.Fatalf("the cursor gives %d, which is removed or held", e.Seq)
	case want >= 0 && at > want:
		m.t.Fatalf("the cursor gives %d before %d", e.Seq, l.items[want].seq)
	case c.passed[e.Seq] && e.Seq < c.rewound:
		m.t.Fatalf("the cursor gives %d again", e.Seq)
	case l.items[at].commit > m.journal.Durable():
		m.t.Fatalf("the cursor gives %d before it is durable", e.Seq)
	}
	m.compare(e, &l.items[at])
	return e, at
}

func (m *machine) compare(e *list.Entry, it *item) {
	if !bytes.Equal(e.Message.Data, it.data) || e.Message.Tail != it.tail || e.Attempts != it.attempts {
		m.t.Fatalf("%d has attempts %v and tail %v, not %v and %v, or other data", e.Seq, e.Attempts, e.Message.Tail, it.attempts, it.tail)
	}
	if it.tail.ID != 0 {
		chunk, err := list.ReadChunk(context.Background(), m.disk, it.tail, 0)
		if m.must(err); string(chunk) != fmt.Sprint("tail ", it.tail.ID) {
			m.t.Fatalf("%d has the tail %q", e.Seq, chunk)
		}
	}
}

func (m *machine) walk() {
	_, l := m.pick()
	c, pattern := &l.cursors[m.draw("cursor", len(l.cursors))], rapid.SliceOfN(rapid.SampledFrom([]string{"take", "remove", "pass"}), 1, 3).Draw(m.t, "pattern")
	for step := range 1 + m.draw("steps", 100) {
		e, at := m.peek(l, c)
		if e == nil {
			return
		}
		switch action := pattern[step%len(pattern)]; {
		case action == "take" && !c.inspects:
			l.real.Take(e)
			l.items[at].held, l.items[at].left = e, true
		case action == "remove":
			l.remove(e)
		default:
			c.real.Pass(e)
			c.passed[e.Seq], c.last = true, e
		}
	}
}

func (l *modelList) remove(e *list.Entry) {
	at := l.index(e.Seq)
	l.real.Remove(e)
	l.items = slices.Delete(l.items, at, at+1)
}

func (l *modelList) release(e *list.Entry) {
	l.real.Release(e)
	it := &l.items[l.index(e.Seq)]
	it.held, it.pin = nil, nil
	for i := range l.cursors {
		c := &l.cursors[i]
		c.excused[e.Seq] = c.inspects
		delete(c.passed, e.Seq)
		c.rewound = min(c.rewound, e.Seq)
	}
}

func (l *modelList) held() (entries []*list.Entry) {
	for _, it := range l.items {
		if it.held != nil {
			entries = append(entries, it.held)
		}
	}
	return entries
}

func (m *machine) settleHeld() {
	_, l := m.pick()
	held := l.held()
	for range min(len(held), 1+m.draw("count", 12)) {
		i := m.draw("held", len(held))
		e := held[i]
		held = slices.Delete(held, i, i+1)
		switch it := &l.items[l.index(e.Seq)]; m.draw("outcome", 3) {
		case 0:
			l.remove(e)
		case 1:
			it.attempts.Deliveries++
			l.real.SetAttempts(e, it.attempts)
			fallthrough
		default:
			l.release(e)
		}
	}
}

func (m *machine) fetch() {
	_, l := m.pick()
	if held := l.held(); len(held) > 0 {
		if e := held[m.draw("held", len(held))]; l.real.Fetch(e) {
			m.compare(e, &l.items[l.index(e.Seq)])
		}
	}
}

func (m *machine) renewCursor() {
	_, l := m.pick()
	c := &l.cursors[m.draw("cursor", 2)]
	c.real.Close()
	*c = l.newCursor()
	m.maySearch(l, c)
}

// pause stops a list as its last consumer does, may append meanwhile, and starts it again.
func (m *machine) pause() {
	i, l := m.pick()
	for _, e := range l.held() {
		l.release(e)
	}
	for at := range l.items {
		l.items[at].left = false
	}
	l.real.Pause(l.real.Recovered())
	for range m.draw("appends", 3) {
		m.add(i, m.newMessage(2000, 0), false)
		m.commitStep()
	}
	l.real.Flow()
}

// commitStep seals, writes or finishes a commit. It reports whether there was anything to do.
func (m *machine) commitStep() bool {
	switch {
	case m.sealed == nil && m.journal.Urgency() == store.Idle:
		return false
	case m.sealed == nil:
		m.sealed, m.written, m.sealing = m.journal.Seal(), false, make([][]item, len(m.lists))
		for i, l := range m.lists {
			for _, it := range l.items {
				if persistent[i] {
					m.sealing[i] = append(m.sealing[i], item{seq: it.seq, data: it.data, tail: it.tail, attempts: it.attempts,
						key: it.key, expires: it.expires, pin: it.pin})
				}
			}
		}
	case !m.written:
		m.must(m.disk.Commit(context.Background(), m.sealed))
		m.written, m.saved = true, m.sealing
	default:
		m.journal.Synced()
		m.sealed = nil
	}
	return true
}

// pageStep takes, reads or fills a page. It reports whether there was anything to do.
func (m *machine) pageStep() bool {
	switch {
	case m.page == nil:
		m.page, m.pageRead = m.set.NextPage(), false
		return m.page != nil
	case !m.pageRead:
		m.must(m.page.Read(context.Background(), m.disk))
		m.pageRead = true
	default:
		m.must(m.set.Fill(m.page))
		m.page = nil
	}
	return true
}

func (m *machine) catchUp() (worked bool) {
	for m.settle(); m.commitStep() || m.pageStep(); m.settle() {
		worked = true
	}
	return worked
}

func (m *machine) check(t *rapid.T) {
	if used := m.set.MemoryUsed(); used > m.budget || used < 0 {
		t.Fatalf("%d bytes are in memory", used)
	}
	for i, l := range m.lists {
		var size int64
		for _, it := range l.items {
			size += int64(len(it.data)) + it.tail.Size
		}
		if depth := int64(len(l.items)); l.real.Depth() != depth || l.quota.Depth != depth || l.quota.Bytes != size {
			t.Fatalf("list %d counts %d messages of %d bytes, not %d of %d", i, l.quota.Depth, l.quota.Bytes, depth, size)
		}
		if len(l.items) > 0 && l.real.First() > l.items[0].seq {
			t.Fatalf("list %d starts at %d, after its message %d", i, l.real.First(), l.items[0].seq)
		}
	}
}

// drain checks that every message can still be had, and that nothing is left of them afterwards.
func (m *machine) drain() {
	for _, l := range m.lists {
		for _, e := range l.held() {
			l.release(e)
		}
		c := &l.cursors[0]
		c.real.Close()
		*c = l.newCursor()
		for waits := 0; len(l.items) > 0; waits++ {
			if e, _ := m.peek(l, c); e != nil {
				l.remove(e)
				waits = 0
			} else if !m.catchUp() && len(l.items) > 0 || waits > 100 {
				m.t.Fatalf("the cursor never reaches %d", l.items[0].seq)
			}
		}
	}
	m.set.Expire(m.now)
	m.catchUp()
	if keys := m.disk.Count(store.Lists, store.Holders, store.Bodies, store.Messages, store.Spill, store.Index, store.SpillIndex); keys != 0 || m.set.MemoryUsed() != 0 {
		m.t.Fatalf("%d keys and %d bytes of memory are left", keys, m.set.MemoryUsed())
	}
}
