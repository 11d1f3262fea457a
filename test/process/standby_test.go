//go:build unix

package process

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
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

func TestALinkUnderLoadCarriesOnOnceAndInOrderWhenAGatewayDiesOrFreezesOrItsDatabaseRestarts(t *testing.T) {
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
		sending.Settle()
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

func startPair(t *testing.T) *rig.Pair {
	t.Helper()
	file := strings.Replace(oneEngine, "127.0.0.1:5672", "[127.0.0.1:5672, 127.0.0.1:5673]", 1)
	return start(t, onPostgres(file, rig.Postgres(t))).StartPair("ME1")
}

func TestAStandbyIsAliveButTurnsClientsAwayUntilTheHolderStops(t *testing.T) {
	t.Parallel()
	p := startPair(t)
	sendLines(t, p.Holder.URL("ME1"), "orders", "first\n")
	wantMentions(t, p.Standby.Probe("ME1", "/healthz"), "200 ok")
	wantFailure(t, []string{"send", "orders", "stray", "--url", p.Standby.URL("ME1")}, p.Standby.Address("ME1"))
	wantFailure(t, []string{"status", "--admin", p.Standby.Admin("ME1")}, "standby")
	wantFailure(t, p.Holder.RunArgs("ME1"), "already in use", "--listen")

	if state := p.Holder.Signal("ME1", syscall.SIGTERM); !state.Success() {
		t.Errorf("the holder ended with %v", state)
	}
	p.Standby.AwaitReadiness("ME1", rig.Serving)
	wantLines(t, p.Standby.URL("ME1"), "orders", "first\n")
}

func TestAStandbyTakesOverWithItsLatestSoundFile(t *testing.T) {
	t.Parallel()
	p := startPair(t)
	addQueue := func(r *rig.Rig, line string) {
		text, err := os.ReadFile(r.File)
		check(t, err)
		check(t, os.WriteFile(r.File, append(text, "  "+line+"\n"...), 0o600))
	}
	handOver := func() {
		p.Holder.Kill("ME1")
		p.Standby.AwaitReadiness("ME1", rig.Serving)
	}
	addQueue(p.Standby, "returns: {}")
	handOver()
	sendLines(t, p.Standby.URL("ME1"), "returns", "read at the takeover\n")
	p.Holder.Start("ME1")
	p.Settle()

	addQueue(p.Standby, "refunds: {}")
	p.Standby.Notify("ME1", syscall.SIGHUP)
	p.Standby.AwaitLog("ME1", "has been read")
	addQueue(p.Standby, "broken: {max-dept: 1}")
	p.Standby.Notify("ME1", syscall.SIGHUP)
	p.Standby.AwaitLog("ME1", "max-dept")
	handOver()
	sendLines(t, p.Standby.URL("ME1"), "refunds", "read at the signal\n")
}
