//go:build unix

package process

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"busway/test/rig"
)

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
