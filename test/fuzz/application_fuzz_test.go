package fuzz

import (
	"bytes"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	stock "github.com/Azure/go-amqp"

	"busway/internal/topology"
)

const applicationQueues = `
queues:
  plain: {member: ME1, max-deliveries: 3}
  small: {member: ME1, max-depth: 2}
  probe: {member: ME1}
`

// Whatever an application says on two connections, each message that was confirmed and not consumed is there once,
// none that was refused or rolled back is, and nothing else is left when it has gone. If it is remote,
// its first connection is to an engine that has none of the queues.
func FuzzAnApplicationLosesAndLeavesNothing(f *testing.F) {
	const oneEngine = "bus: Home\nengines:\n  ME1: {address: 127.0.0.1:1}\n"
	buses := map[bool]*topology.Bus{false: parseBus(f, oneEngine+applicationQueues),
		true: parseBus(f, oneEngine+"  ME2: {address: 127.0.0.1:2}\n"+applicationQueues)}
	for _, remote := range []bool{false, true} {
		for _, script := range applicationSeeds() {
			f.Add(script, remote, uint64(0))
		}
		for more := range uint64(4) {
			f.Add([]byte{}, remote, more+1)
		}
	}
	f.Fuzz(func(t *testing.T, script []byte, remote bool, more uint64) {
		withRig(t, buses[remote], func(r *rig) {
			for _, e := range r.bus.Engines {
				r.start(e.Name)
			}
			time.Sleep(moment)
			a := &application{rig: r, lossy: map[string]bool{}}
			applicationActions.play(r.t, a, script, more, a.afterStep)
			a.leave()

			time.Sleep(3 * time.Second)
			r.deleteSubscriptions()
			a.judge(r.consumeAll())
			r.nodes[len(r.nodes)-1].checkServes()
			r.checkIdle()
		})
	})
}

func applicationSeeds() [][]byte {
	s := applicationActions.step
	return [][]byte{
		// Large and split messages, of which one is consumed, one rejected, and one held to the end.
		slices.Concat(s("send"), s("send", 0, 0, sizeLarge), s("send", 0, sendUnfinished), s("finish"), s("send", 0, sendUnfinished, sizeLarge),
			s("finish", 0, 1), s("page out"), s("credit"), s("settle"), s("settle", 1, outcomeRejected), s("close", 1)),
		// A transaction that commits, one that is rolled back, and one whose coordinator goes.
		slices.Concat(s("send"), s("send"), s("credit"), s("declare"), s("send", 0, 0, sizeLarge, 1), s("settle", 0, 0, 0, 1), s("discharge"),
			s("declare"), s("send", 0, 0, 0, 1), s("settle", 1, 0, 1, 1), s("discharge", 0, 1), s("declare"), s("send", 0, 0, sizeLarge, 1), s("detach")),
		// Subscriptions and a temporary queue, with messages in them when their session ends.
		slices.Concat(s("consumer", 0, addressTopic, 0, subscriptionDurable), s("consumer", 0, addressTopic), s("producer", 0, addressTopic), s("send"),
			s("credit"), s("consumer", 0, addressDynamic), s("producer", 0, addressTemporary), s("send", 0, 0, sizeLarge), s("end")),
		// A full queue, all in one write, and frames for what is not there.
		slices.Concat(s("producer", 0, addressSmall), s("pace", paceGathered), s("send"), s("send"), s("send"), s("send", 0, sendSettled),
			s("pace"), s("switch"), s("consumer", 0, addressSmall), s("credit", 0, 0, 1), s("stray", 1, 9), s("switch"), s("stray", 2, 9)),
	}
}

// An application plays a script, and notes what it is told.
type application struct {
	*rig
	connections [2]*connection
	current     int
	pace        int

	sent       []*sent
	deliveries []*delivery
	lossy      map[string]bool // the queues that have had a consumer which settles in advance
	temporary  string          // the address of the last dynamic node
}

// A sent is a message that the application has started to send.
type sent struct {
	id, address string
	size        int
	transaction *transaction

	finished, confirmed, refused bool
	unsure                       bool // it may expire, or it shares its delivery ID
}

type transaction struct {
	id         []byte
	discharged bool
	commits    int // asked for, and not refused
	committed  bool
}

// A delivery is a message that the engine has started to send.
type delivery struct {
	link *link
	id   uint32
	data []byte

	answers      int            // dispositions that the application has sent for it
	acceptedIn   []*transaction // nil stands for none
	knownRemoved bool           // the engine has settled it as accepted
}

func (t *transaction) mayHaveCommitted() bool { return t == nil || t.commits > 0 }

// The paces at which steps are taken.
const (
	paceAnswered = iota
	paceUnsynced // the engine has read each, but not committed it
	paceGathered // in one write
)

func (a *application) afterStep() {
	switch a.pace {
	case paceAnswered:
		a.exchange(moment)
	case paceUnsynced:
		a.exchange(0)
	}
}

// exchange writes what has gathered, waits, and reads what has come.
func (a *application) exchange(wait time.Duration) {
	for _, c := range a.connections {
		if c != nil {
			c.flush()
		}
	}
	time.Sleep(wait)
	synctest.Wait()
	for _, c := range a.connections {
		if c != nil {
			c.read()
		}
	}
}

func (a *application) leave() {
	a.afterStep()
	for _, c := range a.connections {
		if c != nil {
			c.hangUp()
		}
	}
}

// judge compares what was left on the queues with what the application has done and been told.
func (a *application) judge(left map[string][]*stock.Message) {
	mayBeGone, gone := map[string]bool{}, map[string]bool{}
	for _, d := range a.deliveries {
		for _, m := range a.sent {
			if d.link.browses || !bytes.Contains(d.data[:min(len(d.data), 1<<10)], idField(m.id)) {
				continue
			}
			mayBeGone[m.id] = mayBeGone[m.id] || slices.ContainsFunc(d.acceptedIn, (*transaction).mayHaveCommitted)
			gone[m.id] = gone[m.id] || d.knownRemoved && d.answers == 1
		}
	}
	for _, m := range a.sent {
		if m.address != "plain" && m.address != "small" {
			continue
		}
		copies := left[m.id]
		taken := m.confirmed && (m.transaction == nil || m.transaction.committed)
		switch {
		case len(copies) > 1:
			a.t.Errorf("%+v is there %d times", m, len(copies))
		case len(copies) == 1 && !bytes.Equal(copies[0].GetData(), bodyOf(m.id, m.size)):
			a.t.Errorf("%+v has another body", m)
		case m.unsure:
		case len(copies) == 0 && taken && !mayBeGone[m.id] && !a.lossy[m.address]:
			a.t.Errorf("%+v is lost", m)
		case len(copies) == 1 && gone[m.id]:
			a.t.Errorf("%+v is there, though it was consumed", m)
		case len(copies) == 1 && (!m.finished || m.refused || !m.transaction.mayHaveCommitted()):
			a.t.Errorf("%+v is there, though it was not taken", m)
		}
	}
}
