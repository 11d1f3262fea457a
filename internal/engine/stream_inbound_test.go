package engine_test

import (
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"busway/internal/engine"
	"busway/internal/message"
	"busway/internal/store/storetest"
	"busway/internal/stream"
	"busway/internal/topology"
)

func open(t *testing.T, disk *storetest.Memory, name string) (*engine.Engine, error) {
	buses, err := topology.Parse("bus.yaml", []byte(`
bus: Y
engines: {A: {address: "127.0.0.1:1"}, B: {address: "127.0.0.1:2"}}
foreign-buses: {X: {link: {gateway: A}}}
`))
	if err != nil {
		t.Fatal(err)
	}
	return engine.Open(t.Context(), engine.Config{Bus: buses[0], Self: buses[0].Engine(name), Store: disk,
		Clock: time.Now, Random: rand.Uint64, Log: slog.New(slog.DiscardHandler)})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestATargetCannotTakeAnArrivalOutOfItsLane(t *testing.T) {
	disk := new(storetest.Memory)
	e, err := open(t, disk, "A")
	must(t, err)
	lane := stream.Lane{Bus: "Y", Destination: "_QB_0", Level: message.AssuredPersistent}
	var items []stream.Item
	for i, target := range []string{"_QB_" + strings.Repeat("x", 5000) + "_1", "_QB_other_1", "q", "_QB_1"} {
		items = append(items, stream.Item{Kind: stream.MessageItem, Lane: lane, Label: stream.Label{Run: 1, N: uint64(i + 1)},
			Message: message.Message{Data: []byte("m"), Level: lane.Level, Target: target}})
	}
	e.Do(func() {
		inlet, err := e.Receive(engine.Source{Engine: "S", Bus: "X"}, 1, false, func() {})
		must(t, err)
		must(t, inlet.Handle(items))
	})
	must(t, e.CommitOnce(t.Context()))

	e, err = open(t, disk, "A")
	must(t, err)
	e.Do(func() {
		e.Outbound(engine.Peer{Name: "B"}).Sender.Lanes(func(l stream.LaneStatus) {
			if l.Lane != lane || l.Backlog.Waiting.Depth != 4 {
				t.Errorf("%d messages are in %+v", l.Backlog.Waiting.Depth, l.Lane)
			}
		})
	})
}
