package sim_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/test/sim"
)

// fourBuses leads from A through B and C to the gateway G. Behind it, q and its mediation are on the cluster of P and Q.
const fourBuses = `
bus: One
idle-timeout: 1s
engines: {A: {address: "127.0.0.1:1", max-memory: 1MiB}}
foreign-buses: {Two: {link: {gateway: A, remote: "127.0.0.1:2"}}, Four: {via: Two}}
---
bus: Two
idle-timeout: 1s
engines: {B: {address: "127.0.0.1:2", max-memory: 1MiB}}
foreign-buses: {One: {link: {gateway: B}}, Three: {link: {gateway: B, remote: "127.0.0.1:3"}}, Four: {via: Three}}
---
bus: Three
idle-timeout: 1s
engines: {C: {address: "127.0.0.1:3", max-memory: 1MiB}}
foreign-buses: {Two: {link: {gateway: C}}, Four: {link: {gateway: C, remote: "127.0.0.1:4"}}}
---
bus: Four
idle-timeout: 1s
engines:
  G: {address: "127.0.0.1:4", max-memory: 1MiB}
  P: {address: "127.0.0.1:5", max-memory: 1MiB}
  Q: {address: "127.0.0.1:6", max-memory: 1MiB}
clusters: {pair: [P, Q], reversed: [Q, P]}
queues: {q: {member: pair}}
mediations: {q: {member: reversed, steps: [` + stamp + `]}}
foreign-buses: {Three: {link: {gateway: G}}}
`

func TestAChainOfBusesEndingInAMediatedClusterDeliversOnceAndInGroupOrderWhateverFails(t *testing.T) {
	eachSeed(t, fourBuses, func(t *testing.T, w *sim.World, random *rand.Rand) {
		book := &ledger{t: t, confirmed: map[string]int{}, seen: map[string]bool{}, last: map[string]int{}}
		var producers []func(context.Context)
		for _, name := range []string{"A", "P"} {
			e, own := w.Engine(name), rand.New(rand.NewPCG(random.Uint64(), 0))
			producers = append(producers, func(ctx context.Context) { book.produceGroups(ctx, e, own) })
		}
		stop := inBackground(t, producers...)
		defer stop()
		injectFaults(w, random, [][2]string{{"A", "B"}, {"B", "C"}, {"C", "G"}, {"G", "P"}, {"G", "Q"}, {"P", "Q"}})
		stop()

		w.Settle()
		for _, m := range expectStamped(t, w.Engine("G").Take("q")) {
			book.record(m, false)
		}
		book.balance()
		w.AwaitEmpty()
	})
}

// produceGroups is like produce. A message without a group is a source of its own, since it may take any point.
func (l *ledger) produceGroups(ctx context.Context, e *sim.Engine, random *rand.Rand) {
	l.produceWith(ctx, e, random, "q@Four", func(number, size int) *amqp.Message {
		time.Sleep(25 * time.Millisecond) // six engines handle each one, so fewer will do
		if group := fmt.Sprint(e.Name, "/", random.IntN(8)); number%4 != 0 {
			return sim.Message(fmt.Sprint(group, " ", number), inGroup(group), sim.Size(size))
		}
		return sim.Message(fmt.Sprintf("%s-%d %[2]d", e.Name, number), sim.Size(size))
	})
}
