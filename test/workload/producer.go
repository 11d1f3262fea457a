package workload

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/Azure/go-amqp"

	"busway/test/audit"
	"busway/test/sim"
)

// smallestBody has room for a message's name and size.
const smallestBody = 32

var levels = map[string]audit.Level{
	"best-effort-nonpersistent": audit.BestEffort,
	"express-nonpersistent":     audit.NonPersistent,
	"reliable-nonpersistent":    audit.NonPersistent,
	"reliable-persistent":       audit.ReliablePersistent,
	assured:                     audit.AssuredPersistent,
}

const assured = "assured-persistent"

// An author makes the messages of one application for one target.
type author struct {
	app                       *app
	to                        target
	level                     string
	priorities                []uint8
	grouped, expiring, delays bool
}

type outgoing struct {
	*amqp.Message
	record audit.Message
}

func (a *app) newAuthor(to target) author {
	return author{app: a, to: to, level: assured, grouped: to.queue != nil && a.chance(40), priorities: pick(a.random, []uint8{4}, []uint8{4}, []uint8{0, 4, 9})}
}

func (a *author) address() string { return a.to.address() + "?reliability=" + a.level }

func (a *author) write(name string) outgoing {
	app := a.app
	size, priority, red := smallestBody+app.random.IntN(pick(app.random, 100, 100, 100, 3000)), pick(app.random, a.priorities...), app.chance(30)
	if app.large && app.chance(15) {
		size = 90_000 + app.random.IntN(100_000)
	}
	m := sim.Message(name, sim.Size(size), sim.Priority(priority))
	record := audit.Message{Name: name, To: a.address(), Level: levels[a.level], Connection: app.connection(),
		Series: fmt.Sprint(app.name, app.engine.Name, a.to.address(), priority)}
	if record.Large = size > 64<<10; red {
		m.ApplicationProperties = map[string]any{"colour": "red"}
	}
	if a.grouped {
		m.Properties.GroupID = &app.name
	}
	if record.Expires = a.expiring && app.chance(30); record.Expires {
		m.Header.TTL = time.Duration(1+app.random.IntN(300)) * time.Millisecond
	}
	if a.delays && app.chance(30) {
		m.Annotations, record.Series = amqp.Annotations{"x-opt-delivery-time": time.Now().UnixMilli() + app.random.Int64N(3000)}, ""
	}
	app.Plan.route(&record, app.engine, a.to, red, a.grouped)
	return outgoing{m, record}
}

// A producer sends in bursts. It sends nothing twice, except to a queue that drops repeats.
type producer struct {
	app
	author
	nudged      chan struct{}
	resends     bool
	unconfirmed []outgoing
	written     int
}

func (a *Apps) newProducer(name string, e *Engine, to target) *producer {
	p := &producer{app: a.newApp(name, e), nudged: make(chan struct{}, 1)}
	p.author = p.newAuthor(to)
	if p.resends = to.queue != nil && to.queue.deduplicate; p.resends {
		p.roams = false // a message's record names the engines that keep it
	} else {
		p.expiring, p.delays = p.chance(15), p.chance(10)
		p.level = pick(p.random, assured, assured, assured, assured, assured, "reliable-persistent", "reliable-nonpersistent",
			"express-nonpersistent", "best-effort-nonpersistent")
	}
	return p
}

func (p *producer) run(ctx context.Context) {
	defer p.producing.Add(-1)
	p.reconnect(ctx, func(ctx context.Context, socket net.Conn) error {
		s, err := session(ctx, socket, p.name)
		if err != nil {
			return err
		}
		link, err := timely(ctx, func(ctx context.Context) (*amqp.Sender, error) { return s.NewSender(ctx, p.address(), nil) })
		for last := false; err == nil && !last; {
			rested := time.After(time.Duration(p.random.Int64N(int64(p.Pace))))
			if p.calm.Load() {
				rested = nil
			}
			select {
			case <-ctx.Done():
			case <-p.finishing:
				last = true
			case <-p.nudged:
			case <-rested:
			}
			err = p.burst(ctx, link)
		}
		return err
	})
}

func (p *producer) burst(ctx context.Context, link *amqp.Sender) error {
	if !p.resends || len(p.unconfirmed) == 0 {
		p.unconfirmed = nil
		for range 1 + p.random.IntN(p.Burst) {
			p.written++
			p.unconfirmed = append(p.unconfirmed, p.write(fmt.Sprint(p.name, "-", p.written)))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var receipts []amqp.SendReceipt
	for _, m := range p.unconfirmed {
		p.History.Send(m.record)
		receipt, err := link.SendWithReceipt(ctx, m.Message, nil)
		if err != nil {
			break
		}
		receipts = append(receipts, receipt)
	}
	for _, receipt := range receipts {
		state, err := receipt.Wait(ctx)
		if err != nil {
			return err
		}
		switch name := p.unconfirmed[0].record.Name; state := state.(type) {
		case *amqp.StateAccepted:
			p.History.Confirm(name)
		case *amqp.StateRejected:
			if p.resends { // an earlier try may have arrived
				return fmt.Errorf("%s is rejected: %w", name, state.Error)
			}
			p.History.Refuse(name, fmt.Sprint(state.Error))
		}
		p.unconfirmed = p.unconfirmed[1:]
	}
	if len(p.unconfirmed) > 0 {
		return fmt.Errorf("%s could not be sent", p.unconfirmed[0].record.Name)
	}
	return nil
}

// FromManager returns a message for the queue manager to send, with the queue and the bus that it is for.
func (p *Plan) FromManager(name string, persistent bool) (m audit.Message, queue, bus string) {
	q := pick(p.random, p.Queues...)
	m = audit.Message{Name: name, To: target{queue: q}.address(), Level: audit.NonPersistent, Connection: ManagerName}
	if persistent {
		m.Level = audit.AssuredPersistent
	}
	m.Series = fmt.Sprint(ManagerName, m.To, m.Level)
	p.route(&m, p.Manager.Gateway, target{queue: q}, false, false)
	if queue = q.Name; q.Parked {
		queue = q.ParkingName()
	}
	return m, queue, q.Bus.Name
}
