package clients

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"busway/internal/admin/api"
	"busway/test/rig"
)

func TestTheJavaExampleMediatesEachMessageOnceThroughAKill(t *testing.T) {
	t.Parallel()
	needTools(t, "java")
	const payments = 1000
	project := rig.Path("examples/external-mediation")
	busFile, err := os.ReadFile(project + "/bus.yaml")
	check(t, err)
	r := rig.New(t, string(busFile))
	r.StartAll()
	var plain, masked strings.Builder
	for n := range payments {
		fmt.Fprintf(&plain, "card 411111111111%04d, 20 euros\n", n)
		fmt.Fprintf(&masked, "card ************%04d, 20 euros\n", n)
	}
	rig.Command{Args: []string{"send", "payments", "--url", r.URL("ME1")}, Stdin: plain.String()}.Output(t)
	r.AwaitDepth("ME1", "mediation:payments:ME1", payments)

	// Maven may first have to fetch its plugins, which the waits below do not allow for.
	maven := []string{"--batch-mode", "--quiet", "--file", project, "compile", "exec:java"}
	if out, err := exec.CommandContext(t.Context(), "mvn", append(maven, "-Dexec.skip")...).CombinedOutput(); err != nil {
		t.Fatalf("cannot build the example: %v\n%s", err, out)
	}
	var log bytes.Buffer
	masker := exec.CommandContext(t.Context(), "mvn", append(maven, "-Dexec.args="+r.URL("ME1")+" payments")...)
	masker.Stdout, masker.Stderr = &log, &log
	check(t, masker.Start())
	t.Cleanup(func() {
		if err := masker.Wait(); t.Failed() {
			t.Logf("the example ended with %v:\n%s", err, &log)
		}
	})

	before := r.AwaitPoint("ME1", "mediation:payments:ME1", "to be worked on", func(p api.Point) bool { return p.Depth < payments })
	r.Kill("ME1")
	r.Start("ME1")
	t.Logf("killed with about %d of %d payments left", before.Depth, payments)
	r.AwaitDepth("ME1", "mediation:payments:ME1", 0)
	r.AwaitDepth("ME1", "queue:payments:ME1", payments)
	if got := rig.Busway(t, "receive", "payments", "--url", r.URL("ME1"), "--count", fmt.Sprint(payments)); got != masked.String() {
		t.Errorf("payments held:\n%s", got)
	}
}
