package sim_test

import (
	"testing"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/message"
	"busway/test/sim"
)

// A drainer asks for what is there now, as a JMS receiveNoWait does. go-amqp only ever drains with no credit.
type drainer struct {
	conn     *amqp.Conn
	link     *amqp.Link
	asking   bool
	received int
	drained  chan int
}

func newDrainer(t *testing.T, e *sim.Engine, address string) *drainer {
	socket, err := e.Socket(t.Context())
	equal(t, "dialling", err, nil)
	d := &drainer{drained: make(chan int, 1)}
	d.conn, err = amqp.Connect(t.Context(), socket, amqp.Config{ContainerID: "drainer"})
	equal(t, "connecting", err, nil)
	d.conn.Do(func() {
		var session *amqp.Session
		if session, err = d.conn.Begin(); err == nil {
			d.link, err = session.Attach(wire.Attach{Name: "d", Role: wire.Receiver, Source: &wire.Source{Address: address}, Target: &wire.Target{}}, d)
		}
	})
	equal(t, "attaching", err, nil)
	go func() { _ = d.conn.Serve(d) }() // it ends as the engine stops
	<-d.drained
	return d
}

// drain returns how many messages came before the drain ended.
func (d *drainer) drain(credit uint32) int {
	d.conn.Do(func() {
		d.asking, d.received = true, 0
		d.link.SetCredit(credit)
		d.link.Drain()
	})
	return <-d.drained
}

func (d *drainer) Attach(*amqp.Link)                {}
func (d *drainer) BatchEnd()                        {}
func (d *drainer) Pump()                            {}
func (d *drainer) Outcome(*amqp.Link, amqp.Outcome) {}
func (d *drainer) Ended(*amqp.Link, amqp.Ending)    { close(d.drained) }
func (d *drainer) Attached(*amqp.Link)              { d.drained <- 0 }

func (d *drainer) Flow(l *amqp.Link) {
	if d.asking && !l.Draining() {
		d.asking = false
		d.drained <- d.received
	}
}

func (d *drainer) Transfer(_ *amqp.Link, f amqp.Fragment) {
	if !f.More {
		d.received++
	}
}

func TestADrainWaitsForMessagesOnDiskAndThenEnds(t *testing.T) {
	eachLevel(t, oneEngine("q: {}"), func(t *testing.T, w *sim.World, level message.Level) {
		a := w.Engine("A")
		a.Send(at("q", level), mixed()...)
		if level.Persistent() {
			a.Restart()
		}
		d := newDrainer(t, a, "q")
		equal(t, "with credit for one", d.drain(1), 1)
		equal(t, "with credit to spare", d.drain(1000), 149)
		equal(t, "with nothing left", d.drain(1), 0)
		a.Send(at("q", level), sim.Message("after"))
		sim.Expect(t, a.Take("q"), sim.Message("after"))
	})
}
