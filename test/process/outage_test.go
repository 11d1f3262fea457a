package process

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/test/rig"
)

func TestSendsWaitOnEachEngineWhileBus2IsDownAndDrainWhenItReturns(t *testing.T) {
	t.Parallel()
	r := start(t, rig.TwoBuses(t))
	awaitLink(r, api.StateRunning)
	r.Kill("ME4Gateway")
	r.Kill("ME5")
	if link := awaitLink(r, api.StateRetrying); link.Reason == "" {
		t.Errorf("the link gives no reason: %+v", link)
	}

	fromME1, fromME2 := numbered("ME1", 30), numbered("ME2", 12)
	sendLines(t, r.URL("ME1"), "Q1@Bus2", fromME1)
	sendLines(t, r.URL("ME2"), "Q1@Bus2", fromME2)
	for id, depth := range map[string]int64{transmitterME1: 30, transmitterME2: 12} {
		r.AwaitPoint("ME1", id, "to show an ageing backlog, and the address that does not answer", func(p api.Point) bool {
			return p.Depth == depth && p.OldestSeconds > 0 && p.InDoubt == 0 &&
				strings.Contains(p.WaitingFor, "link to Bus2 is down") && strings.Contains(p.WaitingFor, r.Address("ME4Gateway"))
		})
	}
	wantRows(t, r.StatusTable("ME1"),
		`Bus2 +ME3Gateway +retrying: .+`,
		transmitterME1+` +30 +\S+ +waiting: .*link to Bus2 is down.*`,
		transmitterME2+` +12 +\S+ +waiting: .*link to Bus2 is down.*`)

	r.Start("ME4Gateway", "ME5")
	r.AwaitDepth("ME5", queueQ1, 42)
	awaitLink(r, api.StateRunning)
	for _, id := range []string{transmitterME1, transmitterME2} {
		if p := r.AwaitDepth("ME1", id, 0); p.WaitingFor != "" {
			t.Errorf("%s is empty, but waits for %q", id, p.WaitingFor)
		}
	}
	wantRows(t, r.StatusTable("ME5"),
		`link-receiver:Bus1:ME4Gateway:ME1 +0 .*30 received from ME1`,
		`link-receiver:Bus1:ME4Gateway:ME2 +0 .*12 received from ME2`)

	bySender := map[string]string{}
	for line := range strings.Lines(receiveLines(t, r.URL("ME5"), "Q1", 42)) {
		bySender[strings.Fields(line)[0]] += line
	}
	if bySender["ME1"] != fromME1 || bySender["ME2"] != fromME2 {
		t.Errorf("Q1 held %q", bySender)
	}
}

func TestTheBacklogIsOnTheRemoteQueuePointWhileOnlyME5IsDown(t *testing.T) {
	t.Parallel()
	r := start(t, rig.TwoBuses(t))
	r.Kill("ME5")
	orders := numbered("order", 25)
	sendLines(t, r.URL("ME1"), "Q1@Bus2", orders)

	r.AwaitDepth("ME1", transmitterME1, 0)
	p := r.AwaitDepth("ME4Gateway", remoteQ1, 25)
	if p.Kind != "remote-queue" || p.Owner != "ME5" || !strings.Contains(p.WaitingFor, "ME5 is down") {
		t.Errorf("the remote queue point is %+v", p)
	}
	wantRows(t, r.StatusTable("ME4Gateway"), `ME5 +unreachable: .+`, remoteQ1+` +25 +\S+ +waiting: .*ME5 is down.*`)

	r.Start("ME5")
	wantLines(t, r.URL("ME5"), "Q1", orders)
	r.AwaitDepth("ME4Gateway", remoteQ1, 0)
}

func TestAFullQueueOnBus2HoldsUpNoOther(t *testing.T) {
	t.Parallel()
	r := start(t, rig.WithQueues(t, rig.TwoBuses(t), "Bus2", "small: {member: ME5, max-depth: 5}"))
	held := numbered("held", 200)
	sendLines(t, r.URL("ME1"), "small@Bus2", held)
	r.AwaitPoint("ME5", "queue:small:ME5", "to be full", func(p api.Point) bool { return strings.Contains(p.WaitingFor, "full") })
	r.AwaitPoint("ME1", transmitterME1, "to name the full queue", func(p api.Point) bool {
		return p.Depth > 0 && strings.Contains(p.WaitingFor, "small")
	})

	passing := numbered("passing", 200)
	sendLines(t, r.URL("ME1"), "Q1@Bus2", passing)
	wantLines(t, r.URL("ME5"), "Q1", passing)
	r.AwaitDepth("ME5", "queue:small:ME5", 5)

	wantLines(t, r.URL("ME5"), "small", held)
	r.AwaitDepth("ME1", transmitterME1, 0)
}

func TestAMessageForAQueueThatBus2LacksEndsOnItsExceptionDestination(t *testing.T) {
	t.Parallel()
	r := start(t, rig.TwoBuses(t))
	check(t, r.Sender("ME1", "Q9@Bus2", nil).Send(rig.Context(t), &amqp.Message{Value: "stray"}, nil))
	wantMentions(t,
		rig.Busway(t, "receive", "_SYSTEM.Exception.Destination.ME4Gateway", "--url", r.URL("ME4Gateway"), "--count", "1", "--json"),
		`"stray"`, "JMS_IBM_ExceptionReason", "Q9")
}

// awaitLink waits for a state of Bus1's end of the link.
func awaitLink(r *rig.Rig, state string) api.Link {
	return r.AwaitStatus("ME1", "the link to be "+state, func(s api.Status) bool {
		return slices.ContainsFunc(s.Links, func(l api.Link) bool { return l.Bus == "Bus2" && l.State == state })
	}).Links[0]
}

// wantRows expects a whole line of a table to match each pattern.
func wantRows(t *testing.T, table string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(`(?m)^` + pattern + `$`).MatchString(table) {
			t.Errorf("no row like %q in:\n%s", pattern, table)
		}
	}
}
