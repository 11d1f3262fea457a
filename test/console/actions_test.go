package console

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/test/qmgr"
	"busway/test/rig"
)

func TestMessagesAreMovedRetriedAndDeleted(t *testing.T) {
	t.Parallel()
	r := start(t, oneEngine)
	sendOrders(t, r, "ME1", "orders", 10)
	b := openConsole(t, r, "ME1", "point?point=queue:orders:ME1&selector=n+%3C+4")
	b.click("Move…")
	b.set("To address", "nowhere")
	b.see("dialog .notice.bad", "nowhere")
	b.set("To address", "parked")
	b.see("dialog", "Dry run: 4 messages would be moved")
	r.AwaitDepth("ME1", "queue:orders:ME1", 10)
	b.confirm("Move", "n < 4", "4 messages moved")
	r.AwaitDepth("ME1", "queue:parked:ME1", 4)

	b.visit("point?point=queue:orders:ME1")
	b.click(b.labelOf("tbody [type=checkbox]"))
	b.click("Delete…")
	b.confirm("Delete", "1 message would be deleted", "1 message deleted")
	b.awaitCount("tbody tr", 5)
	b.click("Delete…")
	b.confirm("Delete", "5 messages would be deleted", "5 messages deleted")
	r.AwaitDepth("ME1", "queue:orders:ME1", 0)
	b.visit("find?id=order-4")
	b.see(".troubles li", "Deleted")

	sendOrders(t, r, "ME1", "fragile", 1)
	failOnce(t, r, "ME1", "fragile")
	r.AwaitDepth("ME1", "queue:failed:ME1", 1)
	b.visit("point?point=queue:failed:ME1")
	b.click("order-0")
	b.see(".notice", "Exception", "fragile")
	b.click("Retry…")
	b.confirm("Retry", "1 message would be retried", "1 message retried")
	r.AwaitDepth("ME1", "queue:fragile:ME1", 1)
	b.see("h1", "failed")
}

func (b *tab) labelOf(selector string) string {
	b.t.Helper()
	b.see(selector)
	return call[string](b, `(selector) => document.querySelector(selector).ariaLabel`, selector)
}

func TestAJobThatCannotGoOnSaysWhyAndCanBeStopped(t *testing.T) {
	t.Parallel()
	r := start(t, oneEngine)
	sendOrders(t, r, "ME1", "orders", 12)
	b := openConsole(t, r, "ME1", "point?point=queue:orders:ME1")
	b.click("Move…")
	b.set("To address", "small")
	b.click("Move")
	b.see("dialog .output", "Waiting:", "5 messages moved")
	b.see("dialog progress")
	b.photograph("job")
	b.click("Stop")
	b.see("dialog", "Stopped: 5 messages moved")
	b.closeDialog()
	r.AwaitDepth("ME1", "queue:orders:ME1", 7)
	r.AwaitDepth("ME1", "queue:small:ME1", 5)
}

// startQueueManager runs the other end of an MQ link, with a queue named Q.
func startQueueManager(t *testing.T, r *rig.Rig, admin, name string) *qmgr.Manager {
	t.Helper()
	text, err := os.ReadFile(r.File)
	check(t, err)
	address := regexp.MustCompile(`\.TO\.` + name + `, remote: ([\d.:]+)`).FindSubmatch(text)[1]
	m := qmgr.New(qmgr.Config{Name: name, Coding: qmgr.PC, Address: string(address)})
	check(t, m.Run("DEFINE QLOCAL(Q)\n"+rig.Busway(t, "mq", "script", name, "--admin", r.Admin(admin))))
	check(t, m.Start())
	t.Cleanup(m.Stop)
	return m
}

func TestAnMQLinkIsResolvedStoppedPingedResetAndStarted(t *testing.T) {
	t.Parallel()
	r := start(t, example(t, "two-mq-networks"))
	qm := startQueueManager(t, r, "West", "QM2")
	pause := qm.PauseAt(qmgr.GotRequest)
	sendOrders(t, r, "East", "Q@QM2", 1)
	rig.Receive(t, "the batch", pause.Reached)
	qm.Change(func(c *qmgr.Config) {
		c.Resync = func(_, _ qmgr.LUWID, _ int32) qmgr.Segment { return qmgr.Segment{Type: qmgr.TypeStatus} }
	})
	r.Kill("East")
	pause.Cut()
	r.Start("East")
	b := openConsole(t, r, "West", "link?bus=QM2")
	b.see(".figures", "Stopped")
	b.photograph("link-in-doubt")
	qm.Change(func(c *qmgr.Config) { c.Resync = qmgr.WithOwnLUWID })
	b.click("Resolve…")
	b.set("Verdict", "backout")
	b.confirm("Resolve", "would be sent again", "backed out")
	_, err := qm.AwaitDepth(rig.Context(t), "Q", func(depth int) bool { return depth == 1 })
	check(t, err)
	r.AwaitPoint("West", "link-transmitter:QM2:East", "to be empty", func(p api.Point) bool { return p.Depth+p.InDoubt == 0 })

	b.click("Stop…")
	b.confirm("Stop", "0 messages would wait", "is stopped")
	sendOrders(t, r, "East", "Q@QM2", 2)
	b.click("Ping…")
	b.confirm("Ping", "changes nothing", "QM2 answers")
	b.click("Reset…")
	b.set("Next sequence number", "500")
	b.confirm("Reset", "from 2 to 500", "500")
	b.click("Start…")
	b.confirm("Start", "2 waiting messages would then be sent", "is started")
	b.see("[aria-label=Channels] tr", "BRIDGE.TO.QM2", "Running", "502")
}

func TestADurableSubscriptionIsDeleted(t *testing.T) {
	t.Parallel()
	r := start(t, oneEngine)
	conn := r.Connect("ME1", &amqp.ConnOptions{ContainerID: "till"})
	session, err := conn.NewSession(rig.Context(t), nil)
	check(t, err)
	_, err = session.NewReceiver(rig.Context(t), "prices/tea", &amqp.ReceiverOptions{
		Name: "teas", SourceDurability: amqp.DurabilityUnsettledState, SourceExpiryPolicy: amqp.ExpiryPolicyNever,
	})
	check(t, err)
	check(t, conn.Close())
	sendOrders(t, r, "ME1", "prices/tea", 2)

	b := openConsole(t, r, "ME1", "points?kind=subscription")
	b.click("prices till##teas")
	b.see("[aria-label=Subscription]", "till##teas")
	b.click("Delete subscription…")
	b.confirm("Delete", "Dry run", "till##teas")
	b.see(".empty", "No point matches")
}

func TestTheBusIsReloadedDrainedAndBackedUp(t *testing.T) {
	t.Parallel()
	r := start(t, example(t, "cluster"))
	b := openConsole(t, r, "ME1", "engines")
	editBusFile(t, r, "jobs: {member: workers}", "jobs: {member: workers}\n  extra: {member: nobody}")
	b.click("Reload…")
	b.see("dialog .output", "Dry run", "nobody")
	b.see("dialog button.primary:disabled")
	b.photograph("reload-refused")
	b.click("Cancel")
	b.awaitCount("dialog", 0)

	editBusFile(t, r, "nobody", "ME3")
	editBusFile(t, r, "ME3: {", "ME3: {draining: true, ")
	b.click("Reload…")
	b.see("dialog .output", "Dry run", "extra")
	b.photograph("reload")
	b.confirm("Reload", "extra", "")
	r.AwaitDepth("ME1", "queue:extra:ME3", 0)
	b.see("tbody tr", "ME3", "Draining", "Left:", "extra")
	b.photograph("draining")
	editBusFile(t, r, "extra: {member: ME3}", "extra: {member: ME1}")
	b.click("Reload…")
	b.confirm("Reload", "extra", "")
	b.see("tbody tr", "ME3", "Drained")

	dir := t.TempDir()
	b.click("Back up…")
	b.set("Folder, as an absolute path", dir)
	b.confirm("Back up", dir+"/Works/ME2", "")
	if files, err := os.ReadDir(filepath.Join(dir, "Works", "ME2")); len(files) == 0 {
		t.Errorf("ME2 has no backup: %v", err)
	}
	b.visit("")
	b.see(".troubles li", "Drained", "ME3", "safe to stop")
}
