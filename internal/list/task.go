package list

import "container/list"

// A Task is a reaction to a change in the lists. It runs in Settle, once however often it was scheduled, so lists
// never call back into code that is in the middle of changing them.
type Task struct {
	Run func()

	scheduled bool
	line      *waiters
	place     *list.Element
}

// Schedule makes the next Settle run t.
func (s *Set) Schedule(t *Task) {
	if t != nil && !t.scheduled {
		t.scheduled = true
		s.tasks = append(s.tasks, t)
	}
}

// Cancel takes t out of the line that it waits in, if any.
func (t *Task) Cancel() {
	if t.line != nil {
		t.line.tasks.Remove(t.place)
		t.line, t.place = nil, nil
	}
}

// waiters is a line of tasks that wait for the same thing.
type waiters struct{ tasks list.List }

func (w *waiters) add(t *Task) {
	if t != nil && t.line != w {
		t.Cancel()
		t.line, t.place = w, w.tasks.PushBack(t)
	}
}

func (w *waiters) release(s *Set) {
	for w.tasks.Len() > 0 {
		t := w.tasks.Front().Value.(*Task)
		t.Cancel()
		s.Schedule(t)
	}
}
