package list_test

import (
	"slices"
	"testing"

	"busway/internal/list"
	"busway/internal/message"
	"busway/internal/store"
	"busway/internal/store/storetest"
)

func TestMoreReleasesThanACursorRemembersStillComeBackInOrder(t *testing.T) {
	set, _, err := list.Load(t.Context(), new(storetest.Memory), store.NewJournal(func() {}), 1<<30)
	if err != nil {
		t.Fatal(err)
	}
	l := set.New("l", false)
	l.Own(new(list.Quota), nil)
	for range 3000 {
		l.Append(&message.Message{Data: []byte("m")}, false)
	}
	cursor := l.NewCursor()
	takeAll := func() (taken []*list.Entry) {
		for e, _ := cursor.Peek(); e != nil; e, _ = cursor.Peek() {
			l.Take(e)
			taken = append(taken, e)
		}
		return taken
	}
	first := takeAll()
	for i := range first {
		l.Release(first[i*7%len(first)])
	}
	if again := takeAll(); len(first) != 3000 || !slices.Equal(again, first) {
		t.Errorf("%d were taken, and %d came back or not in order", len(first), len(again))
	}
}
