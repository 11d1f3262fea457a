//go:build unix

package console

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"busway/test/rig"
)

func TestMessagesInDoubtAreReleased(t *testing.T) {
	t.Parallel()
	r := start(t, rig.TwoBuses(t))
	const transmitter = "link-transmitter:Bus2:ME1"
	sendOrders(t, r, "ME1", "Q1@Bus2", 1)
	r.AwaitDepth("ME5", "queue:Q1:ME5", 1)
	r.AwaitDepth("ME1", transmitter, 0)
	// The other end loses its store while a message is on its way, so nobody can tell whether that arrived.
	r.Notify("ME4Gateway", syscall.SIGSTOP)
	sendOrders(t, r, "ME1", "Q1@Bus2", 1)
	b := openConsole(t, r, "ME1", "point?point="+transmitter)
	b.see("tbody tr", "Sent")
	r.Kill("ME4Gateway")
	check(t, os.RemoveAll(filepath.Join(r.Data, "Bus2", "ME4Gateway")))
	r.Start("ME4Gateway")
	b.see(".notice.bad", "In doubt")
	b.click("In doubt only")
	b.click("Release…")
	b.confirm("Release", "1 message would be released", "1 message released")
	r.AwaitDepth("ME5", "queue:Q1:ME5", 2)
}
