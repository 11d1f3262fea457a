// Package workload makes random buses, and runs applications on them that record what they see for package audit. It
// works out where each message belongs from the manual's rules alone, and reaches engines only through sockets.
package workload

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// Options say what the place that a plan runs in can do.
type Options struct {
	// Address returns the address of a port on the machine with a number, counted from 1.
	Address func(machine, port int) string
	Admin   bool // engines have admin addresses
	// Operated says that an operator is there, to move queues, drain engines and retry what was rejected.
	Operated bool
	MQ       bool // there may be a queue manager
	Smallest int  // the least number of engines
}

// The ports on each machine.
const (
	AMQPPort  = 5672
	AdminPort = 8672
	MQPort    = 1414
)

// A Plan is some buses and their applications. An operator may change the fields that say so, and write BusFile again.
type Plan struct {
	Options
	IdleTimeout time.Duration
	Buses       []*Bus
	Engines     []*Engine
	Links       []*Link
	Queues      []*Queue
	Manager     *Manager // nil if there is none

	subscriptions []*subscription
	random        *rand.Rand
}

// A Bus is one of a plan's buses.
type Bus struct {
	Name    string
	Engines []*Engine
	// Restless says that its engines may be drained and its queues moved, which costs their messages their order.
	Restless bool
}

// An Engine is on a machine of its own, which has its name.
type Engine struct {
	Name     string
	Machine  int
	Bus      *Bus
	Draining bool // for the operator
}

// A Link joins two buses.
type Link struct {
	Gateways   [2]*Engine
	dials      [2]bool
	subscribes [2]bool // to the other end's topics
	maxBytes   int
}

// A Manager is an IBM MQ queue manager, with one queue.
type Manager struct {
	Machine   int
	Gateway   *Engine
	batchSize int
}

// The names of the queue manager and its queue.
const (
	ManagerName  = "QM"
	ManagerQueue = "Q"
)

// A Queue is one of a plan's queues.
type Queue struct {
	Name     string
	Bus      *Bus
	Member   *Engine // nil for a cluster of the whole bus; for the operator, on a restless bus
	MaxDepth int     // for the operator
	// Parked says that producers send to ParkingName, from where the operator moves the messages on.
	Parked bool

	strict, deduplicate bool
	mediation           *mediation
	use                 use
}

// A use is how a queue is consumed.
type use int

const (
	byConsumers use = iota
	bySelectors
	byWorkers
)

// A mediation sets a property on every message, and does one thing more to those that are red.
type mediation struct {
	member   *Engine
	dropsRed bool
	redTo    *Queue
}

type subscription struct {
	name            string
	bus             *Bus
	topic, selector string // topic is "" for all
	durable, shared bool
}

// NewPlan makes a random plan.
func NewPlan(random *rand.Rand, o Options) *Plan {
	p := &Plan{Options: o, random: random, IdleTimeout: pick(random, 2*time.Second, 2*time.Second, 5*time.Second, 30*time.Second)}
	for len(p.Engines) < max(o.Smallest, 1) {
		p.addBuses()
	}
	p.addLinks()
	for range pick(random, 1, 2, 2, 3) {
		p.addQueue()
	}
	for range pick(random, 0, 0, 1, 2, 3) {
		p.addSubscription()
	}
	if o.MQ && p.chance(20) {
		p.Manager = &Manager{Machine: len(p.Engines) + 1, Gateway: pick(random, p.Engines...), batchSize: pick(random, 1, 3, 50)}
	}
	return p
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func (p *Plan) chance(percent int) bool { return p.random.IntN(100) < percent }

func (p *Plan) addBuses() {
	p.Buses, p.Engines = nil, nil
	sizes := pick(p.random, []int{1}, []int{2}, []int{2}, []int{2}, []int{3}, []int{3}, []int{1, 1}, []int{1, 1}, []int{1, 2}, []int{2, 1},
		[]int{2, 2}, []int{3, 2}, []int{1, 1, 1}, []int{1, 1, 1}, []int{1, 2, 1}, []int{2, 1, 2})
	for i, size := range sizes {
		b := &Bus{Name: string(rune('A' + i)), Restless: p.Operated && size > 1 && p.chance(25)}
		for n := range size {
			e := &Engine{Name: fmt.Sprint(b.Name, n+1), Machine: len(p.Engines) + 1, Bus: b}
			b.Engines, p.Engines = append(b.Engines, e), append(p.Engines, e)
		}
		p.Buses = append(p.Buses, b)
	}
}

// addLinks joins the buses in a chain, or in a ring.
func (p *Plan) addLinks() {
	join := func(a, b *Bus) {
		p.Links = append(p.Links, &Link{
			Gateways:   [2]*Engine{pick(p.random, a.Engines...), pick(p.random, b.Engines...)},
			dials:      pick(p.random, [2]bool{true, false}, [2]bool{false, true}, [2]bool{true, true}),
			subscribes: [2]bool{p.chance(70), p.chance(70)},
			maxBytes:   pick(p.random, 0, 0, 0, 20_000),
		})
	}
	for i := 1; i < len(p.Buses); i++ {
		join(p.Buses[i-1], p.Buses[i])
	}
	if len(p.Buses) > 2 && p.chance(40) {
		join(p.Buses[len(p.Buses)-1], p.Buses[0])
	}
}

func (p *Plan) addQueue() {
	bus := pick(p.random, p.Buses...)
	q := &Queue{Name: fmt.Sprint("q", len(p.Queues)+1), Bus: bus, MaxDepth: p.RandomDepth(), Parked: p.Operated && p.chance(10),
		use: pick(p.random, byConsumers, byConsumers, byConsumers, bySelectors)}
	if len(p.Queues) > 0 && p.chance(60) { // workers send to the first
		q.use = byWorkers
	}
	if len(bus.Engines) == 1 || p.chance(60) {
		q.Member = pick(p.random, bus.Engines...)
		q.strict = q.use == byConsumers && !bus.Restless && p.chance(50)
	}
	if q.deduplicate = !bus.Restless && !q.Parked && p.chance(15); !q.deduplicate && p.chance(25) {
		q.mediation = &mediation{member: pick(p.random, bus.Engines...), dropsRed: p.chance(30)}
		if !q.mediation.dropsRed && len(p.Queues) > 0 && p.chance(50) {
			q.mediation.redTo = p.Queues[0]
		}
	}
	p.Queues = append(p.Queues, q)
}

// RandomDepth returns a max-depth, or 0 for none.
func (p *Plan) RandomDepth() int { return pick(p.random, 0, 0, 0, 3, 20) }

func (p *Plan) addSubscription() {
	p.subscriptions = append(p.subscriptions, &subscription{name: fmt.Sprint("s", len(p.subscriptions)+1), bus: pick(p.random, p.Buses...),
		topic: pick(p.random, "", "", "x"), selector: pick(p.random, "", "", redSelector), durable: p.chance(80), shared: p.chance(30)})
}

// HasTopics reports whether the plan has any subscription.
func (p *Plan) HasTopics() bool { return len(p.subscriptions) > 0 }

// ParkingName returns the name of the queue where messages for a parked one wait.
func (q *Queue) ParkingName() string { return q.Name + ".parked" }

// end returns the link's end that is on a bus, or -1.
func (l *Link) end(b *Bus) int {
	return slices.IndexFunc(l.Gateways[:], func(e *Engine) bool { return e.Bus == b })
}

// nextGateway returns the engine by which a message enters the next bus on its way.
func (p *Plan) nextGateway(from, to *Bus) *Engine {
	for _, l := range p.Links {
		if l.end(from) >= 0 && l.end(to) >= 0 {
			return l.Gateways[l.end(to)]
		}
	}
	return p.nextGateway(from, p.Buses[1])
}

// Paths returns the pairs of machines that talk to each other, by name.
func (p *Plan) Paths() (paths [][2]string) {
	for _, b := range p.Buses {
		for i, e := range b.Engines {
			for _, other := range b.Engines[:i] {
				paths = append(paths, [2]string{other.Name, e.Name})
			}
		}
	}
	for _, l := range p.Links {
		paths = append(paths, [2]string{l.Gateways[0].Name, l.Gateways[1].Name})
	}
	if p.Manager != nil {
		paths = append(paths, [2]string{p.Manager.Gateway.Name, ManagerName})
	}
	return paths
}
