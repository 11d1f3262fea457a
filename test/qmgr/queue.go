package qmgr

import (
	"cmp"
	"context"
	"fmt"
)

type queue struct {
	messages     []*envelope
	transmission bool
	trigger      string        // the channel that a message starts
	changed      chan struct{} // nil unless someone waits
}

// A remote is a QREMOTE. Without a queue, it is a queue manager alias.
type remote struct{ queue, manager, via string }

func (q *queue) change() <-chan struct{} {
	if q.changed == nil {
		q.changed = make(chan struct{})
	}
	return q.changed
}

func (q *queue) wake() {
	if q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
}

func (q *queue) remove(n int) {
	clear(q.messages[:n])
	q.messages = q.messages[n:]
	q.wake()
}

// resolve finds the queue for a message as MQ does, and readdresses it if a definition says so.
func (m *Manager) resolve(e *envelope) (*queue, error) {
	var via string
	if alias, ok := m.remotes[e.manager]; ok && alias.queue == "" {
		e.manager, via = alias.manager, alias.via
	}
	if e.manager == "" || e.manager == m.config.Name {
		if q := m.queues[e.queue]; q != nil && !q.transmission {
			return q, nil
		}
		r := m.remotes[e.queue]
		if r.queue == "" {
			return nil, faultf(CodeUnknownQueue, "%s has no queue %q", m.config.Name, e.queue)
		}
		e.queue, e.manager, via = r.queue, r.manager, r.via
	}
	if q := m.queues[cmp.Or(via, e.manager)]; q != nil && q.transmission {
		return q, nil
	}
	return nil, faultf(CodeUnknownQueue, "%s has no way to queue manager %q", m.config.Name, e.manager)
}

func (m *Manager) enqueue(q *queue, e *envelope) {
	q.messages = append(q.messages, e)
	q.wake()
	if ch := m.channels[q.trigger]; ch != nil && !ch.launched && !ch.stopped {
		m.launch(ch)
	}
}

// Put puts messages, all at once, to a queue on any queue manager that this one has a way to.
func (m *Manager) Put(queue, manager string, messages ...Message) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, message := range messages {
		e := &envelope{queue, manager, message}
		if e.ReplyToQueue != "" && e.ReplyToManager == "" {
			e.ReplyToManager = m.config.Name
		}
		q, err := m.resolve(e)
		if err != nil {
			return err
		}
		m.enqueue(q, e)
	}
	return nil
}

// Take removes all that is on a local queue, which must have been defined.
func (m *Manager) Take(queue string) []Message {
	m.mu.Lock()
	defer m.mu.Unlock()
	q := m.queues[queue]
	messages := make([]Message, len(q.messages))
	for i, e := range q.messages {
		messages[i] = e.Message
	}
	q.remove(len(messages))
	return messages
}

// Depth counts the messages on a local queue, which must have been defined.
func (m *Manager) Depth(queue string) (depth int) {
	m.locked(func() { depth = len(m.queues[queue].messages) })
	return depth
}

// AwaitDepth waits until a local queue's depth is a wanted one, and returns it.
func (m *Manager) AwaitDepth(ctx context.Context, queue string, wanted func(depth int) bool) (int, error) {
	for {
		m.mu.Lock()
		depth, changed := len(m.queues[queue].messages), m.queues[queue].change()
		m.mu.Unlock()
		if wanted(depth) {
			return depth, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return depth, fmt.Errorf("%s stays at a depth of %d: %w", queue, depth, ctx.Err())
		}
	}
}
