package process

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"busway/test/rig"
)

func lastFile(t *testing.T, r *rig.Rig, pattern string) string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(r.Data, "Shop", "ME1", pattern))
	if check(t, err); len(files) == 0 {
		t.Fatal("the store has no", pattern)
	}
	return files[len(files)-1]
}

func TestADamagedStoreIsRefusedOrStopsItsEngineWithWhatToDo(t *testing.T) {
	t.Parallel()
	r, large := start(t, oneEngine), strings.Repeat("x", 2000)+"\n"
	sendLines(t, r.URL("ME1"), "orders", large)
	r.Signal("ME1", syscall.SIGTERM)

	log := lastFile(t, r, "*.log")
	whole, err := os.ReadFile(log)
	check(t, err)
	check(t, os.Truncate(log, int64(len(whole)/2)))
	wantFailure(t, r.RunArgs("ME1"), "the store is damaged", log, "ACCEPT-LOSS", "restore a backup")

	check(t, os.WriteFile(log, whole, 0o600))
	r.Start("ME1")
	blob := lastFile(t, r, "*.blob")
	check(t, os.Truncate(blob, 1000))
	receive := rig.Command{Args: []string{"receive", "orders", "--url", r.URL("ME1"), "--count", "1"}}
	if result := receive.Run(t); result.Code == 0 || result.Stdout != "" {
		t.Errorf("receiving gives %+v", result)
	}
	said := r.AwaitLog("ME1", "restore a backup")
	wantMentions(t, said, "has stopped: the store is damaged", blob)
	t.Log(said)
	if code := r.AwaitExit("ME1").ExitCode(); code != 1 || strings.Contains(said, "goroutine") {
		t.Errorf("it exits with %d, and says:\n%s", code, said)
	}
}
