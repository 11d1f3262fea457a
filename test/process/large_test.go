package process

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"busway/test/rig"
)

func TestA100MiBMessageCrossesTheLinkByteForByteThroughACut(t *testing.T) {
	t.Parallel()
	r, link := rig.NewProxied(t, rig.TwoBuses(t))
	r.StartAll()
	content := make([]byte, 100<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content) // it never fails
	file := filepath.Join(t.TempDir(), "scan")
	check(t, os.WriteFile(file, content, 0o600))

	cut := link.CutAfter(10<<20, "Bus2")
	rig.Busway(t, "send", "Q1@Bus2", "--url", r.URL("ME1"), "--file", file)
	rig.Receive(t, "the cut", cut)

	got := receiveLines(t, r.URL("ME5"), "Q1", 1)
	if len(got) != len(content)+len("\n") || got[:len(content)] != string(content) {
		t.Errorf("the %d bytes printed are not the file and a line end", len(got))
	}
	r.AwaitDepth("ME1", transmitterME1, 0)
	r.AwaitDepth("ME5", remoteQ1, 0)
	r.AwaitDepth("ME5", queueQ1, 0)
}
