package topic

import (
	"slices"
	"strings"
)

// A Tree is a set of (pattern, value) pairs. The zero Tree is empty. It has no lock, but Match writes nothing, so
// calls of Match may overlap.
type Tree[V comparable] struct {
	root    node[V]
	members map[V]*member[V]
}

// A member is a value, shared by all the nodes that hold it.
type member[V comparable] struct {
	value    V
	patterns int
}

// A node stands for the steps that lead to it. Apart from the root, each has members or a child.
type node[V comparable] struct {
	named     map[string]*node[V]
	any, deep *node[V] // after anyLevel and anyLevels

	members []*member[V]       // whose pattern ends here
	places  map[*member[V]]int // in members, once those are too many to search
}

// fewMembers is how many members a node searches. Most have one, and a map for it would cost more than the node.
const fewMembers = 8

// place returns where m is in members, or -1.
func (n *node[V]) place(m *member[V]) int {
	if n.places == nil {
		return slices.Index(n.members, m)
	}
	if place, there := n.places[m]; there {
		return place
	}
	return -1
}

// Empty reports whether the tree holds nothing.
func (t *Tree[V]) Empty() bool { return len(t.members) == 0 }

// Add puts v under p, unless it is there already.
func (t *Tree[V]) Add(p Pattern, v V) {
	n := &t.root
	for _, step := range p.steps {
		child := n.child(step)
		if child == nil {
			child = &node[V]{}
			n.setChild(step, child)
		}
		n = child
	}
	m := t.members[v]
	if m == nil {
		m = &member[V]{value: v}
		put(&t.members, v, m)
	}
	if n.place(m) >= 0 {
		return
	}
	n.members = append(n.members, m)
	m.patterns++
	for i := len(n.places); i < len(n.members) && (n.places != nil || len(n.members) > fewMembers); i++ {
		put(&n.places, n.members[i], i)
	}
}

// Remove takes v from under p, if it is there.
func (t *Tree[V]) Remove(p Pattern, v V) {
	m := t.members[v]
	if m == nil {
		return
	}
	if t.root.remove(p.steps, m); m.patterns == 0 {
		drop(&t.members, v)
	}
}

func (n *node[V]) remove(steps []string, m *member[V]) {
	if len(steps) == 0 {
		n.removeMember(m)
	} else if child := n.child(steps[0]); child != nil {
		if child.remove(steps[1:], m); child.empty() {
			n.setChild(steps[0], nil)
		}
	}
}

func (n *node[V]) removeMember(m *member[V]) {
	place := n.place(m)
	if place < 0 {
		return
	}
	last := len(n.members) - 1
	if n.members[place] = n.members[last]; n.places != nil {
		n.places[n.members[place]] = place
	}
	n.members[last] = nil
	if n.members = n.members[:last]; last == 0 {
		n.members = nil
	}
	drop(&n.places, m)
	m.patterns--
}

func (n *node[V]) empty() bool {
	return len(n.members) == 0 && len(n.named) == 0 && n.any == nil && n.deep == nil
}

func (n *node[V]) child(step string) *node[V] {
	switch step {
	case anyLevel:
		return n.any
	case anyLevels:
		return n.deep
	}
	return n.named[step]
}

func (n *node[V]) setChild(step string, child *node[V]) {
	switch {
	case step == anyLevel:
		n.any = child
	case step == anyLevels:
		n.deep = child
	case child == nil:
		drop(&n.named, step)
	default:
		put(&n.named, step, child)
	}
}

// Match visits, once each, the values under the patterns that a topic matches. The order depends only on the topic
// and on the calls that built the tree. The topic must pass CheckName, and visit must not change the tree.
func (t *Tree[V]) Match(topic string, visit func(V)) {
	var s search[V]
	s.walk(&t.root, trim(topic), visit)
}

// A search is the state of one Match.
type search[V comparable] struct {
	// The first way into a deep node leaves the most levels, so it finds all that a later one would. Entering each
	// only once bounds the work by nodes × levels, and reaches the end of each pattern at most once.
	entered set[*node[V]]
	visited set[*member[V]] // of those under several patterns
}

// walk matches rest, the levels that are left, against what is below n.
func (s *search[V]) walk(n *node[V], rest string, visit func(V)) {
	if n.deep != nil && s.entered.add(n.deep) {
		s.report(n.deep, visit)
		for tail := rest; tail != ""; _, tail, _ = strings.Cut(tail, "/") {
			s.descend(n.deep, tail, visit)
		}
	}
	if rest == "" {
		s.report(n, visit)
	} else {
		s.descend(n, rest, visit)
	}
}

func (s *search[V]) descend(n *node[V], rest string, visit func(V)) {
	level, rest, _ := strings.Cut(rest, "/")
	if child := n.named[level]; child != nil {
		s.walk(child, rest, visit)
	}
	if n.any != nil {
		s.walk(n.any, rest, visit)
	}
}

func (s *search[V]) report(n *node[V], visit func(V)) {
	for _, m := range n.members {
		if m.patterns == 1 || s.visited.add(m) {
			visit(m.value)
		}
	}
}
