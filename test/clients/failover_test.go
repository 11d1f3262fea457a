//go:build unix

package clients

import (
	"bytes"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"busway/internal/admin/api"
	"busway/test/rig"
)

func TestQpidJMSFailsOverToAStandby(t *testing.T) {
	t.Parallel()
	needTools(t, "java")
	check(t, compileJava())
	r := rig.New(t, `bus: Shop
engines:
  ME1: {address: [127.0.0.1:5672, 127.0.0.1:5673], admin: 127.0.0.1:8672, store: "`+rig.StoreURL(rig.Postgres(t))+`"}
queues:
  orders: {deduplicate: {}}
  stop: {}
`)
	r.StartAll()
	p := r.StartPair("ME1")

	// The standby comes first, so the client has to move on from the start.
	var output bytes.Buffer
	java := exec.CommandContext(t.Context(), "mvn", "--batch-mode", "--no-transfer-progress", "surefire:test", "-Dtest=FailoverScenario",
		"-DforkCount=0", "-Dbusway.url.first="+p.Standby.URL("ME1"), "-Dbusway.url.second="+p.Holder.URL("ME1"))
	java.Dir, java.Stdout, java.Stderr, java.WaitDelay = "jms", &output, &output, time.Second
	check(t, java.Start())
	wait := sync.OnceValue(java.Wait)
	t.Cleanup(func() { t.Logf("%v\n%s", wait(), &output) })

	awaitOrders := func(at *rig.Rig) {
		at.AwaitReadiness("ME1", rig.Serving)
		had := at.AwaitPoint("ME1", "queue:orders:ME1", "to be there", func(api.Point) bool { return true }).Depth
		at.AwaitPoint("ME1", "queue:orders:ME1", "to get more orders", func(p api.Point) bool { return p.Depth > had+20 })
	}
	awaitOrders(p.Holder)
	p.Holder.Kill("ME1")
	awaitOrders(p.Standby)
	p.Holder.Start("ME1")
	p.Settle()

	p.Holder.Notify("ME1", syscall.SIGSTOP)
	awaitOrders(p.Standby)
	p.Holder.Notify("ME1", syscall.SIGCONT)
	p.Settle()
	rig.Busway(t, "send", "stop", "now", "--url", p.Holder.URL("ME1"))
	check(t, wait())
}
