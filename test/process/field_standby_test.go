//go:build unix

package process

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/test/rig"
)

var backlog = flag.Int("backlog", 40_000, "messages of each kind, persistent and not, that a gateway holds as it fails over")

// Only Bus1 dials the link. No connection is ever given up for its silence, so only a takeover gets past a frozen gateway.
const gatewaysWithStandbys = `bus: Bus1
idle-timeout: 1h
engines:
  ME1: {address: 127.0.0.1:5672, admin: 127.0.0.1:8672}
  G1: {address: [127.0.0.1:5673, 127.0.0.1:5674], admin: 127.0.0.1:8673, store: "STORE"}
foreign-buses:
  Bus2: {link: {gateway: G1, remote: [127.0.0.1:5683, 127.0.0.1:5684]}}
---
bus: Bus2
idle-timeout: 1h
engines:
  ME5: {address: 127.0.0.1:5682, admin: 127.0.0.1:8682}
  G2: {address: [127.0.0.1:5683, 127.0.0.1:5684], admin: 127.0.0.1:8683, store: "STORE"}
queues:
  Q1: {member: ME5}
  probe: {member: ME5}
  backlog: {member: G2}
  spilt: {member: G2}
foreign-buses:
  Bus1: {link: {gateway: G2}}
`

func TestFieldALinkUnderLoadHasOneSenderWhenAGatewayDiesOrFreezesOrItsDatabaseRestarts(t *testing.T) {
	t.Parallel()
	server := rig.Postgres(t)
	r, link := rig.NewProxied(t, strings.ReplaceAll(gatewaysWithStandbys, "STORE", rig.StoreURL(server)))
	r.StartAll()
	sending, receiving := r.StartPair("G1"), r.StartPair("G2")
	bench := func(queue string, flags ...string) {
		rig.Busway(t, append([]string{"bench", queue, "--url", receiving.Holder.URL("G2"), "--count", fmt.Sprint(*backlog)}, flags...)...)
	}
	bench("backlog", "--send-only")
	bench("spilt", "--send-only", "--non-persistent")

	load := startLoad(t, r, course{address: "Q1@Bus2", from: []string{"ME1", "ME1", "ME1", "ME1"}, admins: []string{"ME1", "ME5"}})
	strike := func(what string, fault, mend func()) {
		load.burstUntil(link.After(rand.IntN(len(load.producers) * burst * bodySize / 2)))
		fault()
		start := time.Now()
		sendLines(t, r.URL("ME1"), "probe@Bus2", what+"\n")
		wantLines(t, r.URL("ME5"), "probe", what+"\n")
		t.Logf("%s: a new message had crossed the link after %s", what, time.Since(start).Round(10*time.Millisecond))
		load.awaitRecovery()
		// What a deposed process does as it wakes must be harmless too.
		load.burstUntil(link.After(1))
		mend()
		sending.Settle() // one process serves, and the other stands by
		receiving.Settle()
		load.awaitRecovery()
	}
	for _, p := range []*rig.Pair{receiving, sending} {
		strike(p.Engine+" frozen", func() { p.Holder.Notify(p.Engine, syscall.SIGSTOP) }, func() {
			p.Holder, p.Standby = p.Standby, p.Holder
			p.Standby.Notify(p.Engine, syscall.SIGCONT)
		})
		strike(p.Engine+" killed", func() { p.Holder.Kill(p.Engine) }, func() { p.Holder.Start(p.Engine) })
	}
	strike("PostgreSQL restarted", func() {
		server.Stop()
		check(t, server.Start(t.Context()))
	}, func() {})
	load.stop()

	r.AwaitDepth("ME5", "queue:backlog:G2", int64(*backlog))
	bench("backlog", "--receive-only")
	t.Log(load.verify(func(*amqp.Message) {}))
}
