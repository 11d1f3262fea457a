package process

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"busway/internal/admin/api"
	"busway/test/rig"
)

func TestARunningBusIsChangedBackedUpAndRestored(t *testing.T) {
	t.Parallel()
	r := start(t, `bus: Shop
engines:
  ME1: {address: 127.0.0.1:5672, admin: 127.0.0.1:8672}
  ME2: {address: 127.0.0.1:5673, admin: 127.0.0.1:8673}
queues: {orders: {member: ME1}}
`)
	edit := func(from, to string) {
		t.Helper()
		text, err := os.ReadFile(r.File)
		check(t, err)
		wantMentions(t, string(text), from)
		check(t, os.WriteFile(r.File, []byte(strings.Replace(string(text), from, to, 1)), 0o600))
	}
	reload := rig.Command{Args: []string{"reload", "--admin", r.Admin("ME1")}}
	r.AwaitStatus("ME1", "both engines", enginesRunning)
	orders := numbered("order", 100)
	sendLines(t, r.URL("ME1"), "orders", orders)

	edit("queues: {", "queues: {extra: {member: ME2}, ")
	r.Notify("ME2", syscall.SIGHUP)
	r.AwaitStatus("ME1", "a warning that only ME2 has reloaded", func(s api.Status) bool {
		return strings.Contains(strings.Join(s.Engines[1].Warnings, ""), "bus file differs")
	})

	edit("member: ME1", "member: ME3")
	refused := reload.Run(t)
	wantMentions(t, refused.Stdout+refused.Stderr, "ME3", "no engine has changed")
	if refused.Code != 1 {
		t.Errorf("a bad file gives exit code %d", refused.Code)
	}
	edit("member: ME3", "member: ME2")
	wantMentions(t, reload.Output(t), "ME1: queues.extra: added", "ME2: queues.orders.member: changed")
	wantMentions(t, reload.Output(t), "No engine's files have changed")
	r.AwaitDepth("ME1", "queue:orders:ME2", 100)

	backup := t.TempDir()
	rig.Busway(t, "backup", backup, "--admin", r.Admin("ME1"))
	wantLines(t, r.URL("ME1"), "orders", orders)
	sendLines(t, r.URL("ME2"), "orders", "too late\n")
	r.Kill("ME1")
	r.Kill("ME2")
	r.Data = backup
	r.StartAll()
	r.AwaitDepth("ME2", "queue:orders:ME2", 100)
	wantLines(t, r.URL("ME2"), "orders", orders)
}
