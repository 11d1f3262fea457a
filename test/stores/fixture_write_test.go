package stores

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/internal/engine"
	"busway/internal/mq"
	"busway/internal/store"
	"busway/internal/topology"
	"busway/test/qmgr"
	"busway/test/sim"
)

var addFixture = flag.Bool("add-fixture", false, "write the fixture of this version's format, if testdata has none")

// fixtureBuses has most of its state on A. C runs a transaction, D is beyond a link, and E is kept as a backup.
const fixtureBuses = `
bus: X
engines:
  A: {address: "127.0.0.1:1", max-memory: 1MiB}
  B: {address: "127.0.0.1:2"}
  C: {address: "127.0.0.1:3"}
queues:
  mixed: {member: A}
  timed: {member: A}
  deep: {member: A}
  fleeting: {member: A}
  tried: {member: A, max-deliveries: 3, redelivery-delays: [0s], exception: failed}
  failed: {member: A}
  once: {member: A, deduplicate: {window: 24h}}
  in: {member: A}
  out: {member: B}
  far: {member: B}
topic-spaces: {news: {}}
subscription-home: A
foreign-buses:
  Y: {link: {gateway: A, remote: "127.0.0.1:4"}, subscribe-to: {news: news}}
  QM:
    mq-link:
      gateway: A
      sender: {channel: X.TO.QM, remote: "127.0.0.1:1414"}
      receiver: {channel: QM.TO.X, listen: "127.0.0.1:5558"}
---
bus: Y
engines: {D: {address: "127.0.0.1:4"}}
queues: {abroad: {}}
topic-spaces: {news: {}}
foreign-buses:
  X: {link: {gateway: D}, subscribe-to: {news: news}}
---
bus: Z
engines: {E: {address: "127.0.0.1:5"}}
queues: {kept: {}}
`

// Simulated time always starts at the same moment. The fixture is written within its first hour, and opened at reopened.
const (
	reopened   = time.Hour
	delayUntil = 90 * time.Minute
)

// The fixture's messages. Those of earlier formats are checked against these too, so they can only be added to.
var (
	urgent      = sim.Series("urgent", 2, sim.Priority(9))
	ordinary    = append(sim.Series("ordinary", 3, sim.Size(3000), described), sim.Message("large", sim.Size(300_000)))
	unhurried   = sim.Series("unhurried", 2, sim.Priority(0))
	onlyInLog   = []*amqp.Message{sim.Message("logged"), sim.Message("logged and large", sim.Size(150_000))}
	deep        = sim.Series("deep", 300, sim.Size(1500), correlated)
	publication = []*amqp.Message{sim.Message("shared", sim.Size(20_000)), sim.Message("shared and large", sim.Size(200_000))}
	transacted  = sim.Series("transacted", 2)
	arrived     = sim.Series("arrived", 2)
	unconfirmed = sim.Series("unconfirmed", 2)
	unsent      = []*amqp.Message{sim.Message("unsent"), sim.Message("unsent and large", sim.Size(200_000))}
	inDoubt     = sim.Series("in doubt", 3)
)

func described(m *amqp.Message) {
	m.Properties.Subject, m.Properties.ContentType = new("größe"), new("text/plain")
	m.ApplicationProperties = map[string]any{"amount": int64(42), "name": sim.Name(m)}
}

func correlated(m *amqp.Message) { m.Properties.CorrelationID = "for " + sim.Name(m) }

func durable(name string) *amqp.ReceiverOptions {
	return &amqp.ReceiverOptions{Name: name, Credit: 100, SourceDurability: amqp.DurabilityUnsettledState, SourceCapabilities: []string{"global"}}
}

// queueManager returns one that has yet to be started.
func queueManager(t *testing.T, w *sim.World, busFile string) *qmgr.Manager {
	buses, err := topology.Parse("bus.yaml", []byte(busFile))
	must(t, err)
	script, err := mq.Script(buses[0], "QM")
	must(t, err)
	machine := w.Machine("QM")
	qm := qmgr.New(qmgr.Config{Name: "QM", Coding: qmgr.PC, Address: "127.0.0.1:1414", Listen: machine.Listen, Dial: machine.Dial})
	must(t, qm.Run("DEFINE QLOCAL(Q)\n"+script))
	return qm
}

func writeFixture(t *testing.T, file string) {
	sim.Run(t, fixtureBuses, func(t *testing.T, w *sim.World) {
		start, a, e := time.Now(), w.Engine("A"), w.Engine("E")
		qm := queueManager(t, w, fixtureBuses)
		must(t, qm.Start())
		defer qm.Stop()
		fillQueues(a, start)
		fillTopics(w)
		a.Send("Q@QM", sim.Series("committed", 2)...)
		a.Send("far", arrived...)
		a.Send("abroad@Y", arrived...)
		w.Settle()
		a.Restart() // all that is now in tables and blob files
		w.Settle()

		e.Send("kept", ordinary...)
		report, err := e.Admin().Backup(t.Context(), api.Backup{Dir: "/backup"})
		must(t, err)
		equal(t, "the backup succeeds", report.OK, true)
		e.Data = "/backup"

		a.Send("fleeting?reliability=express-nonpersistent", sim.Series("fleeting", 600, sim.Size(2000))...)
		leavePinned(t, w)
		leaveInDoubt(w, qm)
		leaveInLanes(w)
		a.Send("mixed", onlyInLog...)
		time.Sleep(time.Second)
		a.PowerCut()
		for _, other := range w.Engines[1:] {
			other.Stop()
		}
		if !t.Failed() {
			pack(t, file, fixtureBuses, w.Engines)
		}
	})
}

func fillQueues(a *sim.Engine, start time.Time) {
	a.Send("mixed", sim.Message("consumed"))
	a.Take("mixed")
	a.Send("mixed", slices.Concat(unhurried, ordinary, urgent)...)
	a.Send("deep", deep...)
	a.Send("once", sim.Message("once"))
	a.Take("once")
	a.Send("timed", sim.Message("expired", sim.Lifetime(reopened/2)), sim.Message("lasting", sim.Lifetime(2*reopened)),
		sim.Message("delayed", func(m *amqp.Message) {
			m.Annotations = amqp.Annotations{"x-opt-delivery-time": start.Add(delayUntil)}
		}))

	a.Send("tried", sim.Message("rejected"), sim.Message("failed twice"))
	c := a.Connect()
	r := c.Consumer("tried", -1)
	r.Grant(1)
	r.Reject(r.Next(), "it makes no sense")
	for range 2 {
		r.Grant(1)
		r.Modify(r.Next(), amqp.ModifyMessageOptions{DeliveryFailed: true})
	}
	r.Close()
	c.Close()
}

func fillTopics(w *sim.World) {
	a, d := w.Engine("A"), w.Engine("D")
	w.Settle()
	for _, s := range []struct {
		at   *sim.Engine
		name string
	}{{a, "first"}, {a, "second"}, {d, "foreign"}} {
		c := s.at.Connect()
		c.ConsumerWith("news/sport/*", durable(s.name))
		c.Close()
	}
	w.Settle()
	a.Send("news/sport/golf", publication...)
	w.Settle()
	d.Send("news/sport/polo", sim.Message("from abroad"))
}

// leavePinned has C commit a transaction that consumed from A, and cuts A off before it hears of that.
func leavePinned(t *testing.T, w *sim.World) {
	a, c := w.Engine("A"), w.Engine("C")
	a.Send("in", transacted...)
	worker, err := c.Worker(t.Context())
	must(t, err)
	defer worker.Close()
	for range transacted {
		m, err := worker.Receive(t.Context(), "in")
		must(t, err)
		must(t, worker.Send(t.Context(), "out", m))
	}
	time.Sleep(time.Second)
	c.Disk.SetCommitTime(400 * time.Millisecond)
	time.AfterFunc(100*time.Millisecond, func() { w.Net.Break("A", "C") })
	must(t, worker.Commit(t.Context()))
	equal(t, "pins", a.Keys(store.Pins), 1)
}

// leaveInDoubt sends a batch that the queue manager never commits, nor answers.
func leaveInDoubt(w *sim.World, qm *qmgr.Manager) {
	w.Net.Break("QM", "A")
	pause := qm.PauseAt(qmgr.GotRequest)
	w.Engine("A").Send("Q@QM", inDoubt...)
	w.Net.Heal("QM", "A")
	<-pause.Reached
	w.Net.Break("QM", "A")
	pause.Cut()
}

// leaveInLanes leaves messages that have arrived without A's knowing, so that only their receivers' positions keep them
// from arriving twice, and more behind those.
func leaveInLanes(w *sim.World) {
	a := w.Engine("A")
	for _, to := range []struct{ engine, address, queue string }{{"B", "far", "far"}, {"D", "abroad@Y", "abroad"}} {
		w.Net.Mute(to.engine, "A")
		a.Send(to.address, unconfirmed...)
		w.Engine(to.engine).AwaitDepth(engine.QueuePoint, to.queue, int64(len(arrived)+len(unconfirmed)))
		w.Net.Break(to.engine, "A")
		a.Send(to.address, unsent...)
	}
}

func fixtureOf(format int) string { return fmt.Sprintf("testdata/format-%d.zip", format) }
