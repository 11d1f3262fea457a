// Package clients runs unmodified AMQP 1.0 clients against the two-bus example, with each engine in its own process.
package clients

import (
	"testing"

	"busway/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// startBuses runs the example, with patterns that give each test queues of its own: near.* on ME1 and far.* on ME5.
func startBuses(t *testing.T) *rig.Rig {
	t.Helper()
	file := rig.WithQueues(t, rig.TwoBuses(t), "Bus1", `"near.*": {member: ME1}`)
	r := rig.New(t, rig.WithQueues(t, file, "Bus2", `"far.*": {member: ME5}`))
	r.StartAll()
	return r
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
