package simulator

import (
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"busway/internal/admin/api"
	"busway/internal/mq"
	"busway/internal/topology"
	"busway/test/audit"
	"busway/test/qmgr"
	"busway/test/sim"
	"busway/test/workload"
)

// A manager is the plan's scripted queue manager, with an application that puts and gets.
type manager struct {
	*qmgr.Manager
	run     *run
	machine *sim.Machine
	coding  qmgr.Coding
	getter  *audit.Attachment
	written int
	down    bool
}

func newManager(r *run) *manager {
	planned := r.plan.Manager
	m := &manager{run: r, machine: r.Machine(workload.ManagerName), coding: pick(r, qmgr.PC, qmgr.Mainframe), getter: r.history.Attach("the MQ application", true)}
	m.Manager = qmgr.New(qmgr.Config{Name: workload.ManagerName, Coding: m.coding, Address: r.plan.Address(planned.Machine, workload.MQPort),
		Listen: m.machine.Listen, Dial: m.machine.Dial, Heartbeat: 2, LoneConfirm: r.chance(50), SkipResync: r.chance(50)})
	buses, err := topology.Parse("bus.yaml", []byte(r.plan.BusFile()))
	noError(r.t, err)
	for _, bus := range buses {
		if bus.Name == planned.Gateway.Bus.Name {
			script, err := mq.Script(bus, workload.ManagerName)
			noError(r.t, err)
			noError(r.t, m.Run("DEFINE QLOCAL("+workload.ManagerQueue+")\n"+script))
		}
	}
	noError(r.t, m.Start())
	return m
}

func (m *manager) put() {
	r := m.run
	for range r.random.IntN(4) {
		m.written++
		name, persistent := fmt.Sprint("m-", m.written), r.chance(80)
		record, queue, bus := r.plan.FromManager(name, persistent)
		message := qmgr.NewMessage(m.coding, name, sim.Body(name, pick(r, 40, 40, 40, 500, 40_000)))
		if !persistent {
			message.Persistence = 0
		}
		r.history.Send(record)
		noError(r.t, m.Put(queue, bus, message))
		r.history.Confirm(name)
	}
}

// collect gets what has come, and returns how many messages have yet to leave.
func (m *manager) collect() int {
	for _, message := range m.Take(workload.ManagerQueue) {
		seen := workload.Identify(message.Data)
		seen.Sink, seen.Attachment = workload.ManagerSink, m.getter
		d := m.run.history.Deliver(seen)
		m.run.history.Settle(d, audit.Accepted)
		m.run.history.Settled(d)
	}
	return m.Depth(m.run.plan.Manager.Gateway.Bus.Name)
}

func (m *manager) end() {
	m.Stop()
	for _, f := range m.TakeFaults() {
		m.run.t.Errorf("broken promise: the queue manager finds a fault: %v", f)
	}
}

func (r *run) managerCrash() bool {
	m := r.manager
	if m == nil || m.down {
		return false
	}
	r.history.Note("%s: a power cut", workload.ManagerName)
	m.machine.PowerCut()
	m.Stop()
	m.down = true
	r.later(4*time.Second, func() {
		m.machine.Boot()
		noError(r.t, m.Start())
		m.down = false
	})
	return true
}

// nameOf reads the name in a message's ID, which is hexadecimal if it comes from MQ.
func nameOf(m api.Message) string {
	if id, err := hex.DecodeString(strings.TrimPrefix(m.ID, "ID:")); err == nil {
		return strings.TrimRight(string(id), "\x00")
	}
	return m.ID
}
