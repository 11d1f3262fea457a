package process

import (
	"encoding/json"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"busway/internal/admin/api"
	"busway/test/rig"
)

func TestAnOperatorFindsAndMendsWithTheCommands(t *testing.T) {
	t.Parallel()
	const exceptions = "queue:_SYSTEM.Exception.Destination.ME2:ME2"
	r := start(t, `bus: Shop
engines:
  ME1: {address: 127.0.0.1:5672, admin: 127.0.0.1:8672}
  ME2: {address: 127.0.0.1:5673, admin: 127.0.0.1:8673}
queues: {orders: {member: ME2}, parked: {member: ME1}}
topic-spaces: {prices: {}}
mediations: {orders: {member: ME2, steps: [{selector: "kind = 'json'", drop: json.test}]}}
`)
	busway := func(args ...string) string {
		t.Helper()
		return rig.Command{Args: args, Env: []string{"BUSWAY_URL=" + r.URL("ME2"), "BUSWAY_ADMIN=" + r.Admin("ME1")}}.Output(t)
	}
	r.AwaitStatus("ME1", "both engines", enginesRunning)
	sendLines(t, r.URL("ME2"), "orders", numbered("order", 250))
	busway("send", "orders", "\x1b[2Jnot JSON", "--property", "kind=json", "--property", "note=\x1b[31m")
	r.AwaitDepth("ME1", exceptions, 1)

	var failed api.Message
	check(t, json.Unmarshal([]byte(busway("messages", "list", exceptions, "--json")), &failed))
	wantMentions(t, busway("find", failed.ID), "on-exception-destination", exceptions)
	number := strings.Fields(strings.Split(busway("messages", "list", exceptions), "\n")[1])[0]
	wantMentions(t, busway("messages", "show", exceptions, number), `\x1b[2Jnot JSON`, `"\u001b[31m"`, "ME2@Shop", "was going to")
	wantMentions(t, busway("messages", "move", exceptions, "--retry", "--all", "--dry-run"), "would have retried 1 of 1")
	wantMentions(t, busway("messages", "delete", exceptions, "--number", number), "deleted 1 of 1")
	wantMentions(t, busway("find", failed.ID), "failed", "deleted")
	wantMentions(t, busway("find", "ID:never"), "no record")
	wantFailure(t, []string{"messages", "list", "ordres", "--admin", r.Admin("ME1")}, "ordres")

	if listed := strings.Count(busway("messages", "list", "queue:orders:ME2", "--all", "--json"), "\n"); listed != 250 {
		t.Errorf("listed %d messages", listed)
	}
	wantMentions(t, busway("messages", "move", "queue:orders:ME2", "--to", "parked", "--all"), "moved 250 of 250")
	wantLines(t, r.URL("ME1"), "parked", numbered("order", 250))

	busway("receive", "prices/fx", "--subscription", "audit", "--timeout", "1ms")
	wantRows(t, busway("subscription", "list"), `##audit +prices +fx +ME1 +yes +0 +0 .*`)
	busway("subscription", "delete", "##audit")
	wantMentions(t, busway("subscription", "list"), "No subscriptions")
	busway("reload", "--dry-run")
	backup := t.TempDir()
	wantMentions(t, busway("backup", backup), filepath.Join(backup, "Shop", "ME2"))

	for path, want := range map[string]string{
		"/healthz": "ok", "/readyz": "ok", api.OpenAPIPath + ".json": api.FindPath,
		"/metrics": `busway_point_removed_total{bus="Shop",destination="parked",engine="ME1",kind="queue",point="queue:parked:ME1"} 250`,
	} {
		response, err := http.Get("http://" + r.Admin("ME1") + path)
		check(t, err)
		body, err := io.ReadAll(response.Body)
		check(t, err)
		check(t, response.Body.Close())
		wantMentions(t, response.Status+string(body), "200 OK", want)
	}

	r.Kill("ME2")
	wantMentions(t, busway("find", failed.ID), "NOT SEARCHED: ME2")
	wantMentions(t, busway("status"), "PARTIAL ANSWER")
}
