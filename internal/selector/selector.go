// Package selector parses JMS message selectors and tests messages against them.
//
// It sees a message only as the values that package message gives it, and must not know about AMQP, queues or
// consumers.
package selector

import (
	"fmt"
	"slices"
	"unicode/utf8"
	"unsafe"

	"busway/internal/message"
)

// Limits on a selector.
const (
	// MaxLength is the most bytes that a selector may take.
	MaxLength = 256 << 10
	// MaxNesting is how deeply brackets and operators may nest. A run of ANDs or of ORs is one level.
	MaxNesting = 200
	// MaxPatternLength is the most bytes that the pattern of a LIKE may take.
	MaxPatternLength = 1024
)

// A Selector is a parsed selector. It never changes, so it is safe for concurrent use. Nil selects everything.
type Selector struct {
	text     string
	root     *node
	indexKey uint32
}

// An Error is a mistake in a selector.
type Error struct {
	Position int // in characters, from 1
	Problem  string
}

// Error returns the position and the problem.
func (e *Error) Error() string {
	return fmt.Sprintf("invalid selector at position %d: %s", e.Position, e.Problem)
}

func errorAt(text string, offset int, format string, args ...any) *Error {
	return &Error{Position: utf8.RuneCountInString(text[:offset]) + 1, Problem: fmt.Sprintf(format, args...)}
}

// Parse parses a selector. It returns nil for a blank one. Any error is an *Error.
func Parse(text string) (*Selector, error) {
	if len(text) > MaxLength {
		return nil, errorAt(text, MaxLength, "a selector may take at most %d bytes", MaxLength)
	}
	p := parser{scanner: newScanner(text)}
	root := p.selector()
	switch {
	case p.err != nil:
		return nil, p.err
	case root == nil:
		return nil, nil
	}
	return &Selector{text: text, root: root, indexKey: indexKey(root)}, nil
}

// Matches reports whether the selector is true, rather than false or unknown, of a message that has been delivered
// so many times before.
func (s *Selector) Matches(m *message.Message, earlierDeliveries uint32) bool {
	if s == nil {
		return true
	}
	fields := m.Fields(earlierDeliveries)
	return asTruth(s.root.eval(&fields)) == yes
}

// String returns the text as it was given, or "" for nil.
func (s *Selector) String() string {
	if s == nil {
		return ""
	}
	return s.text
}

// nodeSize is about what a node takes, with its place in its parent.
const nodeSize = int(unsafe.Sizeof(node{})) + 24

// MaxSize returns the most bytes of memory that a selector of so many bytes can take.
func MaxSize(length int) int { return length * nodeSize }

// Size returns about how many bytes of memory the selector takes.
func (s *Selector) Size() int {
	if s == nil {
		return 0
	}
	return 2*len(s.text) + s.root.size()
}

func (n *node) size() int {
	size := nodeSize + 48*(len(n.set)+len(n.pattern))
	for _, arg := range n.args {
		size += arg.size()
	}
	return size
}

// IndexKey returns a key that is among the IDKeys of every message that matches, or 0 if the selector does not
// demand one message ID or correlation ID.
func (s *Selector) IndexKey() uint32 {
	if s == nil {
		return 0
	}
	return s.indexKey
}

func indexKey(n *node) uint32 {
	switch n.op {
	case opAnd:
		for _, conjunct := range n.args {
			if key := indexKey(conjunct); key != 0 {
				return key
			}
		}
	case opEqual:
		id, literal := n.args[0], n.args[1]
		if id.op == opLiteral {
			id, literal = literal, id
		}
		if id.isID() && literal.op == opLiteral && literal.literal.Kind == message.KindText {
			return message.IDKey(id.header, literal.literal.Text)
		}
	}
	return 0
}

// Beyond returns a header or property that the selector looks at, other than the two IDs and the given properties, or "".
func (s *Selector) Beyond(properties []string) string { return s.root.beyond(properties) }

func (n *node) beyond(properties []string) string {
	for name, header := range headers {
		if n.op == opHeader && !n.isID() && n.header == header {
			return name
		}
	}
	if n.op == opProperty && !slices.Contains(properties, n.name) {
		return n.name
	}
	for _, arg := range n.args {
		if name := arg.beyond(properties); name != "" {
			return name
		}
	}
	return ""
}
