package point

import (
	ring "container/list"
	"slices"

	"busway/internal/history"
	"busway/internal/list"
	"busway/internal/message"
	"busway/internal/selector"
)

// judgedAtOnce is how many messages a selector is given in one go.
const judgedAtOnce = 256

// A view is one walk through a queue, shared by consumers that want the same messages. So a selector looks at each
// message once, however many consumers have it.
type view struct {
	selector *selector.Selector
	browses  bool
	refused  map[uint64]bool // makes the view its one consumer's own

	walks    []*walk   // one for each shelf
	members  int       // its consumers
	hungry   ring.List // those that could take a message now; they take turns
	draining int       // how many of those wait for the end of a drain
	groups   map[uint16]binding
}

// A walk is a view's way through one list.
type walk struct {
	cursor   *list.Cursor
	judging  uint64          // the first of the messages that the selector is looking at, or 0
	selected map[uint64]bool // those of the last lot that it chose
}

func (v *view) open(q *Queue) {
	for i, s := range q.shelves {
		v.insert(i, s.list)
	}
}

func (v *view) insert(at int, l *list.List) {
	w := new(walk)
	if v.browses {
		w.cursor = l.Inspect()
	} else {
		w.cursor = l.NewCursor()
	}
	w.cursor.Search(v.selector.IndexKey())
	v.walks = slices.Insert(v.walks, at, w)
}

// join adds a consumer to a view like the given one, which is used if there is none to share.
func (q *Queue) join(v *view) *view {
	shareable := !v.browses && v.refused == nil
	if existing := q.shared[v.selector.String()]; shareable && existing != nil {
		existing.members++
		return existing
	}
	if shareable {
		if q.shared == nil {
			q.shared = map[string]*view{}
		}
		q.shared[v.selector.String()] = v
	}
	v.members = 1
	v.open(q)
	at := len(q.views)
	if plain := q.shared[""]; plain != nil && plain != v {
		at--
	}
	q.views = slices.Insert(q.views, at, v)
	return v
}

func (q *Queue) leave(v *view) {
	if v.members--; v.members > 0 {
		return
	}
	for _, w := range v.walks {
		w.cursor.Close()
	}
	if q.shared[v.selector.String()] == v {
		delete(q.shared, v.selector.String())
	}
	at := slices.Index(q.views, v)
	if q.views = slices.Delete(q.views, at, at+1); len(q.views) == 0 {
		q.views, q.shared = nil, nil // an idle queue should cost little: there may be very many
	}
}

// next returns the first message of the highest priority that a view wants. If there is none, pending is the lowest
// number that waits for the disk or the selector, or 0.
func (q *Queue) next(v *view) (best *list.Entry, in *walk, pending uint64) {
	awaited := false
	for i, w := range v.walks {
		if (best != nil || awaited) && q.shelves[i].priority != q.shelves[i-1].priority {
			return best, in, 1 // the lists that were not looked at may have anything
		}
		e, at := q.peek(v, w)
		if e != nil && (best == nil || e.Seq < best.Seq) {
			best, in = e, w
		}
		if at != 0 && (pending == 0 || at < pending) {
			pending = at
		}
		// A message that is on disk already keeps its place ahead of lower priorities. One on its way there has none yet.
		awaited = awaited || at != 0 && at <= w.cursor.List().Durable()
	}
	return best, in, pending
}

func (q *Queue) peek(v *view, w *walk) (*list.Entry, uint64) {
	for w.judging == 0 {
		switch e, pending := w.cursor.Peek(); {
		case e == nil:
			return nil, pending
		case e.Message.Expired(q.host.Now()):
			e.List().Retire(e, history.Expired, "")
		case v.refused != nil && v.refused[e.Seq]:
			w.cursor.Pass(e)
		case v.selector != nil && !w.selected[e.Seq]:
			q.judge(v.selector, w)
		default:
			return e, 0
		}
	}
	return nil, w.judging
}

// judge shows a selector the next messages of a walk, without the engine's lock, and then returns to those it chose.
func (q *Queue) judge(s *selector.Selector, w *walk) {
	type candidate struct {
		entry   *list.Entry
		message message.Message
		earlier uint32
	}
	var candidates []candidate
	for e, _ := w.cursor.Peek(); e != nil && len(candidates) < judgedAtOnce; e, _ = w.cursor.Peek() {
		candidates = append(candidates, candidate{e, e.Message, earlierDeliveries(e)})
		w.cursor.Pass(e)
	}
	w.judging = candidates[0].entry.Seq
	q.host.Aside(func() {
		candidates = slices.DeleteFunc(candidates, func(c candidate) bool { return !s.Matches(&c.message, c.earlier) })
	}, func() {
		w.judging, w.selected = 0, make(map[uint64]bool, len(candidates))
		for _, c := range candidates {
			w.selected[c.entry.Seq] = true
			w.cursor.Return(c.entry)
		}
		q.set.Schedule(&q.changed)
	})
}
