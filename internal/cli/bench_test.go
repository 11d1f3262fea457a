package cli

import (
	"strings"
	"testing"
)

func TestBenchChecksALoad(t *testing.T) {
	got, err := startBroker(t).run(t, "", "bench", "--count", "5000", "--producers", "3", "--window", "7", "--json")
	const want = `"confirmed":5000,"received":5000,"leftovers":0,"lost":0,"duplicated":0,"out_of_order":0,"changed":0}`
	if err != nil || !strings.Contains(got, want) {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestBenchFailsWhenMessagesNeverArrive(t *testing.T) {
	_, err := startBroker(t).run(t, "", "bench", "--receive-only", "--count", "10", "--timeout", "10ms")
	wantError(t, err, "stalled", "10 lost")
}

func TestBenchLeavesAnApplicationsMessageAlone(t *testing.T) {
	b := startBroker(t)
	if _, err := b.run(t, "", "send", "orders", "a real order"); err != nil {
		t.Fatal(err)
	}
	_, err := b.run(t, "", "bench", "orders", "--count", "10")
	wantError(t, err, "a queue of its own")
	if _, accepted := b.counts(); accepted != 0 {
		t.Errorf("%d messages were consumed", accepted)
	}
}
