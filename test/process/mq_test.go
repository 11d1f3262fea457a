package process

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"busway/internal/admin/api"
	"busway/test/qmgr"
	"busway/test/rig"
)

// startMQNetworks runs the example between two scripted queue managers, set up by what `busway mq script` prints.
func startMQNetworks(t *testing.T) (r *rig.Rig, qm1, qm2 *qmgr.Manager) {
	t.Helper()
	text, err := os.ReadFile(rig.Path("examples/two-mq-networks.yaml"))
	check(t, err)
	r = start(t, string(text))
	text, err = os.ReadFile(r.File) // on its new ports
	check(t, err)
	manager := func(name string, coding qmgr.Coding, source ...string) *qmgr.Manager {
		address := regexp.MustCompile(`BRIDGE\.TO\.` + name + `, remote: ([\d.:]+)`).FindSubmatch(text)[1]
		m := qmgr.New(qmgr.Config{Name: name, Coding: coding, Address: string(address)})
		check(t, m.Run("DEFINE QLOCAL(Q)\n"+rig.Busway(t, append([]string{"mq", "script", name}, source...)...)))
		check(t, m.Start())
		t.Cleanup(m.Stop)
		return m
	}
	return r, manager("QM1", qmgr.Mainframe, "--admin", r.Admin(mqAdmin)), manager("QM2", qmgr.PC, "--file", r.File)
}

// mqAdmin is QM1's gateway, and the example's only engine with an admin address.
const mqAdmin = "West"

func mqSeries(label string, n int) (messages []qmgr.Message) {
	for i := range n {
		name := fmt.Sprint(label, i)
		messages = append(messages, qmgr.NewMessage(qmgr.Mainframe, name, bytes.Repeat([]byte(name), 100)))
	}
	return messages
}

func awaitMQDepth(t *testing.T, m *qmgr.Manager, least int) {
	t.Helper()
	_, err := m.AwaitDepth(rig.Context(t), "Q", func(depth int) bool { return depth >= least })
	check(t, err)
}

func wantMQMessages(t *testing.T, m *qmgr.Manager, want []qmgr.Message) {
	t.Helper()
	awaitMQDepth(t, m, len(want))
	same := func(a, b qmgr.Message) bool { return a.Descriptor == b.Descriptor && bytes.Equal(a.Data, b.Data) }
	if got := m.Take("Q"); !slices.EqualFunc(got, want, same) {
		t.Fatalf("got %d messages, which are not the %d that were sent", len(got), len(want))
	}
}

func awaitLinkToQM2(r *rig.Rig, state string) {
	r.AwaitStatus(mqAdmin, "the link to QM2 to be "+state, func(s api.Status) bool {
		return slices.ContainsFunc(s.Links, func(l api.Link) bool { return l.Bus == "QM2" && l.State == state })
	})
}

func TestMQNetworksLoseAndRepeatNothingWhenGatewaysAreKilled(t *testing.T) {
	t.Parallel()
	r, qm1, qm2 := startMQNetworks(t)
	const rounds, each = 4, 2000
	east, west := mqSeries("east", rounds*each+1), mqSeries("west", rounds*each+1)
	for round := range rounds {
		from := round * each
		check(t, qm1.Put("Q", "QM2", east[from:from+each]...))
		check(t, qm2.Put("Q", "QM1", west[from:from+each]...))
		awaitMQDepth(t, qm2, from+each/10)
		victim := r.Engines()[round%2]
		r.Kill(victim)
		r.Start(victim)
	}
	// A repeat would come before these.
	check(t, qm1.Put("Q", "QM2", east[rounds*each]))
	check(t, qm2.Put("Q", "QM1", west[rounds*each]))
	wantMQMessages(t, qm2, east)
	wantMQMessages(t, qm1, west)
	if faults := append(qm1.TakeFaults(), qm2.TakeFaults()...); len(faults) > 0 {
		t.Errorf("the queue managers found faults: %v", faults)
	}
}

// The link is QM2's, whose gateway is not the engine that takes the commands.
func TestAnOperatorRunsAnMQLinkFromTheCommandLine(t *testing.T) {
	t.Parallel()
	r, qm1, qm2 := startMQNetworks(t)
	link := func(words string) []string {
		return append(strings.Fields("link "+words), "QM2", "--admin", r.Admin(mqAdmin))
	}
	awaitLinkToQM2(r, api.StateRunning)
	wantFailure(t, link("resolve --commit"), "in doubt")

	for _, c := range []struct {
		step    qmgr.Step
		verdict string
	}{{qmgr.Committed, "--commit"}, {qmgr.GotRequest, "--backout"}} {
		sent, pause := mqSeries(c.verdict, 2), qm2.PauseAt(c.step)
		check(t, qm1.Put("Q", "QM2", sent[0]))
		rig.Receive(t, "the batch", pause.Reached)
		qm2.Change(func(c *qmgr.Config) {
			c.Resync = func(_, _ qmgr.LUWID, _ int32) qmgr.Segment { return qmgr.Segment{Type: qmgr.TypeStatus} }
		})
		r.Kill("East")
		pause.Cut()
		r.Start("East")
		awaitLinkToQM2(r, api.StateStopped)
		wantMentions(t, r.StatusTable(mqAdmin), "busway link resolve QM2", "CHSTATUS")
		r.AwaitPoint(mqAdmin, "link-transmitter:QM2:East", "to be in doubt", func(p api.Point) bool { return p.InDoubt == 1 })

		qm2.Change(func(c *qmgr.Config) { c.Resync = qmgr.WithOwnLUWID })
		rig.Busway(t, link("resolve "+c.verdict)...)
		check(t, qm1.Put("Q", "QM2", sent[1]))
		wantMQMessages(t, qm2, sent)
		r.AwaitPoint(mqAdmin, "link-transmitter:QM2:East", "to be empty", func(p api.Point) bool { return p.Depth+p.InDoubt == 0 })
	}

	rig.Busway(t, link("stop")...)
	awaitLinkToQM2(r, api.StateStopped)
	rig.Busway(t, link("ping")...)
	if pings := qm2.Channel("BRIDGE.TO.QM2").Pings; pings != 1 {
		t.Errorf("QM2 had %d pings", pings)
	}
	rig.Busway(t, link("reset --sequence 70")...)
	rig.Busway(t, link("start")...)
	sent := mqSeries("last", 1)
	check(t, qm1.Put("Q", "QM2", sent...))
	wantMQMessages(t, qm2, sent)
	if last := qm2.Channel("BRIDGE.TO.QM2").Sequence; last != 70 {
		t.Errorf("the last number is %d", last)
	}
}
