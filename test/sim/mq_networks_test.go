package sim_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"busway/internal/admin/api"
	"busway/internal/mq"
	"busway/internal/topology"
	"busway/test/qmgr"
	"busway/test/sim"
)

// mqBridge joins QM1, a mainframe, to QM2, a PC. Each has the queues Q and REPLY.
const mqBridge = `
bus: BRIDGE
engines: {West: {address: "127.0.0.1:1"}, East: {address: "127.0.0.1:2"}}
queues: {IN: {member: West}, FAR: {member: East}, failed: {member: West}}
foreign-buses:
  QM1:
    mq-link:
      gateway: West
      exception: failed
      sender: {channel: BRIDGE.TO.QM1, remote: "127.0.0.1:1414"}
      receiver: {channel: QM1.TO.BRIDGE, listen: "127.0.0.1:5558"}
  QM2:
    mq-link:
      gateway: East
      exception: failed
      sender: {channel: BRIDGE.TO.QM2, remote: "127.0.0.1:1415"}
      receiver: {channel: QM2.TO.BRIDGE, listen: "127.0.0.1:5559"}
`

// mqLinksWith is mqBridge with more keys in both links.
func mqLinksWith(keys ...string) string {
	return edit(mqBridge, "exception: failed", "exception: failed\n      "+strings.Join(keys, "\n      "))
}

// A queueManager is a scripted one on its machine. The test fails if it has found a fault that nobody has taken.
type queueManager struct {
	*qmgr.Manager
	name    string
	coding  qmgr.Coding
	machine *sim.Machine
	gateway *sim.Engine // nil for one that is behind another
	t       *testing.T
	w       *sim.World
}

type mqWorld struct {
	*sim.World
	west, east *sim.Engine
	qm1, qm2   *queueManager
	managers   []*queueManager
}

// runMQ gives QM1 and QM2 the MQSC that the bus prints for them. tune, if not nil, changes both before they start.
func runMQ(t *testing.T, busFile string, tune func(*qmgr.Config), test func(t *testing.T, w *mqWorld)) {
	t.Helper()
	buses, err := topology.Parse("bus.yaml", []byte(busFile))
	noError(t, err)
	sim.Run(t, busFile, func(t *testing.T, world *sim.World) {
		w := &mqWorld{World: world, west: world.Engine("West"), east: world.Engine("East")}
		defer w.end(t)
		w.qm1 = w.add(t, qmgr.Config{Name: "QM1", Coding: qmgr.Mainframe, Address: "127.0.0.1:1414"}, tune)
		w.qm2 = w.add(t, qmgr.Config{Name: "QM2", Coding: qmgr.PC, Address: "127.0.0.1:1415"}, tune)
		w.qm1.gateway, w.qm2.gateway = w.west, w.east
		for _, q := range w.managers {
			script, err := mq.Script(buses[0], q.name)
			noError(t, err)
			q.run(script)
			noError(t, q.Start())
		}
		test(t, w)
	})
}

// eachMQ runs a test for each queue manager of one world.
func eachMQ(t *testing.T, busFile string, tune func(*qmgr.Config), test func(t *testing.T, w *mqWorld, q *queueManager)) {
	t.Helper()
	runMQ(t, busFile, tune, func(t *testing.T, w *mqWorld) {
		test(t, w, w.qm1)
		test(t, w, w.qm2)
	})
}

// add returns a queue manager that has yet to be started.
func (w *mqWorld) add(t *testing.T, c qmgr.Config, tune func(*qmgr.Config)) *queueManager {
	q := &queueManager{name: c.Name, coding: c.Coding, machine: w.Machine(c.Name), t: t, w: w.World}
	if c.Listen, c.Dial = q.machine.Listen, q.machine.Dial; tune != nil {
		tune(&c)
	}
	q.Manager, w.managers = qmgr.New(c), append(w.managers, q)
	q.run("DEFINE QLOCAL(Q)\nDEFINE QLOCAL(REPLY)")
	return q
}

// behind adds a queue manager with channels to and from a gateway, through which it reaches the others named.
func (w *mqWorld) behind(gateway *queueManager, name string, port int, others ...string) *queueManager {
	q := w.add(gateway.t, qmgr.Config{Name: name, Coding: gateway.coding, Address: fmt.Sprint("127.0.0.1:", port)}, nil)
	const channels = `DEFINE QLOCAL(%[2]s) USAGE(XMITQ) TRIGGER TRIGDATA(%[1]s.TO.%[2]s)
		DEFINE CHANNEL(%[1]s.TO.%[2]s) CHLTYPE(SDR) XMITQ(%[2]s) CONNAME('127.0.0.1(%[3]d)')
		DEFINE CHANNEL(%[2]s.TO.%[1]s) CHLTYPE(RCVR)`
	gateway.run(fmt.Sprintf(channels, gateway.name, name, port))
	q.run(fmt.Sprintf(channels, name, gateway.name, map[string]int{"QM1": 1414, "QM2": 1415}[gateway.name]))
	for _, other := range others {
		q.run(fmt.Sprintf("DEFINE QREMOTE(%[1]s) RNAME('') RQMNAME(%[1]s) XMITQ(%s)", other, gateway.name))
	}
	noError(q.t, q.Start())
	return q
}

func (w *mqWorld) end(t *testing.T) {
	for _, q := range w.managers {
		if faults := q.TakeFaults(); len(faults) > 0 {
			t.Errorf("%s found %d faults, first: %v", q.name, len(faults), faults[0])
		}
		if t.Failed() && q.gateway != nil && q.gateway.Running() {
			t.Logf("%s: sender %+v\nreceiver %+v\nlink %+v", q.name, q.sender(), q.receiver(), q.link())
		}
		q.Stop()
	}
}

func (w *mqWorld) other(q *queueManager) *queueManager {
	if q == w.qm1 {
		return w.qm2
	}
	return w.qm1
}

// carry sends messages to Q on the other queue manager, and expects them there.
func (w *mqWorld) carry(from *queueManager, messages ...qmgr.Message) {
	from.t.Helper()
	from.put("Q", w.other(from).name, messages...)
	w.other(from).expect("Q", messages...)
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (q *queueManager) run(mqsc string) {
	q.t.Helper()
	noError(q.t, q.Run(mqsc))
}

func (q *queueManager) put(queue, manager string, messages ...qmgr.Message) {
	q.t.Helper()
	noError(q.t, q.Put(queue, manager, messages...))
}

// message returns one whose data follows from its name and size.
func (q *queueManager) message(name string, size int) qmgr.Message {
	return qmgr.NewMessage(q.coding, name, sim.Message(name, sim.Size(size)).GetData())
}

func (q *queueManager) series(prefix string, n, size int) (messages []qmgr.Message) {
	for i := range n {
		messages = append(messages, q.message(fmt.Sprint(prefix, i), size))
	}
	return messages
}

// get waits for n messages, and then for any that should not come.
func (q *queueManager) get(queue string, n int) []qmgr.Message {
	q.t.Helper()
	q.w.Eventually(fmt.Sprintf("%s on %s has %d messages", queue, q.name, n), func() bool { return q.Depth(queue) >= n })
	q.w.Settle()
	got := q.Take(queue)
	equal(q.t, "messages on "+queue+" of "+q.name, len(got), n)
	return got
}

// expect takes exactly the wanted messages, equal in every field and byte.
func (q *queueManager) expect(queue string, want ...qmgr.Message) {
	q.t.Helper()
	for i, m := range q.get(queue, len(want)) {
		if m.Descriptor != want[i].Descriptor || !bytes.Equal(m.Data, want[i].Data) {
			q.t.Fatalf("message %d on %s is\n%+v %.200q\nand not\n%+v %.200q", i, q.name, m.Descriptor, m.Data, want[i].Descriptor, want[i].Data)
		}
	}
}

func (q *queueManager) senderName() string           { return q.name + ".TO.BRIDGE" }
func (q *queueManager) receiverName() string         { return "BRIDGE.TO." + q.name }
func (q *queueManager) sender() qmgr.ChannelStatus   { return q.Channel(q.senderName()) }
func (q *queueManager) receiver() qmgr.ChannelStatus { return q.Channel(q.receiverName()) }

// reach waits until a channel is held at a pause.
func (q *queueManager) reach(p *qmgr.Pause) {
	q.t.Helper()
	select {
	case <-p.Reached:
	case <-time.After(2 * time.Minute):
		q.t.Fatalf("no channel of %s comes to the pause", q.name)
	}
}

// disconnect resets both channels' connections.
func (q *queueManager) disconnect() {
	q.w.Net.Break(q.name, q.gateway.Name)
	q.w.Net.Heal(q.name, q.gateway.Name)
}

func (q *queueManager) crash() {
	q.machine.PowerCut()
	q.Stop()
	q.machine.Boot()
	noError(q.t, q.Start())
}

// link returns the bus's status of its link to the queue manager.
func (q *queueManager) link() api.Link {
	links := q.gateway.Status().Links
	return links[slices.IndexFunc(links, func(l api.Link) bool { return l.Bus == q.name })]
}

func (q *queueManager) awaitLink(state string) api.Link {
	q.t.Helper()
	q.w.Eventually("the link to "+q.name+" is "+state, func() bool { return q.link().State == state })
	return q.link()
}

// operate is `busway link`.
func (q *queueManager) operate(a api.LinkAction) {
	q.t.Helper()
	a.Bus = q.name
	noError(q.t, q.gateway.Link(a))
}

// ping stops the link for it, since a sender that is running sends none.
func (q *queueManager) ping() {
	q.t.Helper()
	for _, action := range []string{api.LinkStop, api.LinkPing, api.LinkStart} {
		q.operate(api.LinkAction{Action: action})
		q.w.Settle()
	}
}

// awaitRefusal waits until the bus has ended the queue manager's sender with a status.
func (q *queueManager) awaitRefusal() (r qmgr.Refusal) {
	q.t.Helper()
	q.w.Eventually("the bus refuses "+q.name, func() (ok bool) {
		r, ok = errors.AsType[qmgr.Refusal](q.sender().Ended)
		return ok
	})
	return r
}
