package process

import (
	"flag"
	"math/rand/v2"
	"testing"

	"github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/test/rig"
)

var chainRounds = flag.Int("chain-rounds", 3, "how many times to kill every engine of the four-bus chain")

// leastSent is how much of a producer's burst must cross the links: one whose engine was killed may find its old
// connection dead only by sending a window of messages into it.
const leastSent = burst - producerWindow

// The two clusters overlap, so a mediated message may stay on its engine or cross to another.
const fourBuses = `bus: Bus1
engines:
  A1: {address: 127.0.0.1:5672, admin: 127.0.0.1:8672}
  A2: {address: 127.0.0.1:5673}
foreign-buses:
  Bus2: {link: {gateway: A2, remote: 127.0.0.1:5682}}
  Bus4: {via: Bus2}
---
bus: Bus2
engines:
  B: {address: 127.0.0.1:5682, admin: 127.0.0.1:8682}
foreign-buses:
  Bus1: {link: {gateway: B}}
  Bus3: {link: {gateway: B, remote: 127.0.0.1:5692}}
  Bus4: {via: Bus3}
---
bus: Bus3
engines:
  C: {address: 127.0.0.1:5692, admin: 127.0.0.1:8692}
foreign-buses:
  Bus2: {link: {gateway: C}}
  Bus4: {link: {gateway: C, remote: 127.0.0.1:5702}}
---
bus: Bus4
engines:
  D1: {address: 127.0.0.1:5702, admin: 127.0.0.1:8702}
  D2: {address: 127.0.0.1:5703}
  D3: {address: 127.0.0.1:5704}
clusters:
  mediators: [D1, D2]
  workers: [D3, D2]
queues:
  Q1: {member: workers}
mediations:
  Q1:
    member: mediators
    steps:
      - set: {passes: "has(properties.passes) ? properties.passes + 1 : 1"}
foreign-buses:
  Bus3: {link: {gateway: D1}}
`

func TestAFourBusChainToAMediatedPartitionedQueueIsExactlyOnceAndInGroupOrderThroughKills(t *testing.T) {
	r, links := rig.NewProxied(t, fourBuses)
	r.StartAll()
	load := startLoad(t, r, course{
		address: "Q1@Bus4", grouped: true,
		from: []string{"A1", "A1", "A1", "A2", "A2", "A2"}, admins: []string{"A1", "B", "C", "D1"},
	})

	engines, kills := r.Engines(), 0
	for range *chainRounds {
		for _, i := range rand.Perm(len(engines)) {
			victims := []string{engines[i]}
			if other := rand.IntN(len(engines)); other != i && rand.IntN(2) == 0 {
				victims = append(victims, engines[other])
			}
			// A burst crosses three links, so this finds it at any of them, or partly in the last bus.
			load.burstUntil(links.After(rand.IntN(3 * len(load.producers) * leastSent * bodySize)))
			for _, engine := range victims {
				r.Kill(engine)
			}
			r.Start(victims...)
			load.awaitRecovery()
			kills += len(victims)
		}
	}
	load.stop()

	for _, point := range []string{"queue:Q1:D2", "queue:Q1:D3"} {
		r.AwaitPoint("D1", point, "to have some of the groups", func(p api.Point) bool { return p.Depth > 0 })
	}
	t.Logf("%d kills; %s", kills, load.verify(func(m *amqp.Message) {
		if passes := m.ApplicationProperties["passes"]; passes != int64(1) {
			t.Fatalf("a message was mediated %v times: %.20q", passes, m.GetData())
		}
	}))
}
