package main

import (
	"context"

	"busway/internal/load"
)

// A route is a way through a system, from producers to the consumer.
type route int

const (
	oneEngine route = iota
	inMemory        // one engine, and the system's way of not storing messages
	oneLink
	threeLinks
	stoppedLink // one link, which is down until the deployment opens it
	roundTrip   // a request crosses one link, and its reply comes back
	manyQueues  // one engine, and a queue for each producer
	fiveEngines
	otherEngine   // the consumer is on another engine of the bus
	transacted    // one engine, and the system's way of sending atomically
	topic         // one engine, and durable subscribers
	crowdedHere   // a topic, among subscriptions on its engine that do not match
	crowdedThere  // the same, but those are on another engine
	mediatedHere  // a queue with CEL steps, on the same engine
	mediatedThere // the same, but the steps run on another engine
	jms           // one engine, and a Java program
	jmsInMemory
	jmsTemplate // the same, but each send is by Spring's JmsTemplate, with no cache
)

func (r route) byJMS() bool { return r >= jms }

func (r route) persistent() bool { return r != inMemory && r != jmsInMemory }

// A workload is a load and its route. Its count comes from calibration.
type workload struct {
	route                    route
	size, producers, window  int
	transaction, subscribers int
	messageIDs               bool
}

func (w workload) options(count int) load.Options {
	o := load.Defaults()
	o.Count, o.Size, o.Producers, o.Window = max(count, w.producers, w.transaction), w.size, w.producers, w.window
	o.Transaction, o.Subscribers, o.MessageIDs = w.transaction, w.subscribers, w.messageIDs
	o.NonPersistent, o.Eager = !w.route.persistent(), w.route == roundTrip
	return o
}

func pipelined(r route) workload { return workload{route: r, size: 1024, producers: 1, window: 1000} }

// sized keeps about 32 MiB under way at most.
func sized(size int) workload {
	return workload{route: oneEngine, size: size, producers: 1, window: min(1000, 32<<20/size)}
}

func waiting(r route, producers int) workload {
	return workload{route: r, size: 1024, producers: producers, window: 1}
}

func transactions(r route, size int) workload {
	w := pipelined(r)
	w.transaction = size
	return w
}

func fanout(r route, subscribers int) workload {
	w := pipelined(r)
	w.subscribers = subscribers
	return w
}

// A row is one comparison. Rows that give a system the same workload share its measurements.
type row struct {
	name, title   string
	busway, peers workload // peers is zero in a row for Busway alone

	// group names the rows that are measured together, with none of the others' servers running.
	group string
	// variants are shown as shares of the busway workload, which base names.
	base     string
	variants []variant

	// study replaces the workloads in a row that measures more than a rate. It returns the row's text.
	study    func(ctx context.Context, l *lab, p plan) (string, error)
	optional bool // measured only if it is asked for
}

type variant struct {
	title    string
	workload workload
}

func compared(name, title string, w workload) row {
	return row{name: name, title: title, busway: w, peers: w}
}

func (r row) in(group string) row {
	r.group = group
	return r
}

var rows = []row{
	{name: "machine", title: "What the disk and loopback can carry", study: studyMachine},
	compared("engine", "One engine, pipelined", pipelined(oneEngine)),
	compared("link", "Across one link, pipelined", pipelined(oneLink)),
	compared("links3", "Across three links, pipelined", pipelined(threeLinks)).in("links3"),
	compared("64B", "Messages of 64 B, pipelined", sized(64)),
	compared("64KiB", "Messages of 64 KiB, pipelined", sized(64<<10)),
	compared("10MiB", "Messages of 10 MiB, pipelined", sized(10<<20)),
	compared("reply", "Request and reply across a link, one at a time", waiting(roundTrip, 1)),
	compared("waiting", "One producer, waiting for each confirmation", waiting(oneEngine, 1)),
	compared("waiting64", "64 producers, each waiting for each confirmation", waiting(oneEngine, 64)),
	compared("waiting1000", "1,000 such producers, on 1,000 queues", waiting(manyQueues, queueCount)).in("queues"),
	compared("nonpersistent", "One engine, pipelined, non-persistent", pipelined(inMemory)),
	{
		name: "figure", title: "Two buses of five engines, beside the peers' single link",
		busway: pipelined(fiveEngines), peers: pipelined(oneLink),
	},
	{
		name: "remote", title: "A consumer on another engine, pipelined",
		busway: pipelined(oneEngine), base: "on the queue's engine",
		variants: []variant{{"on another engine", pipelined(otherEngine)}},
	},
	compared("tx1", "Transactions of 1 message, waiting for each commit", transactions(transacted, 1)),
	compared("tx100", "Transactions of 100 messages, waiting for each commit", transactions(transacted, 100)),
	compared("fanout1", "1 durable subscriber, in deliveries a second", fanout(topic, 1)),
	compared("fanout10", "10 durable subscribers, in deliveries a second", fanout(topic, 10)),
	compared("fanout100", "100 durable subscribers, in deliveries a second", fanout(topic, 100)),
	compared("jms", "JMS: one producer", waiting(jms, 1)).in("jms"),
	compared("jms64", "JMS: 64 producers", waiting(jms, 64)).in("jms"),
	compared("jmstx", "JMS: transactions of 100", transactions(jms, 100)).in("jms"),
	compared("jmsnonpersistent", "JMS: non-persistent", pipelined(jmsInMemory)).in("jms"),
	compared("jmstemplate", "JMS: Spring's JmsTemplate, uncached", waiting(jmsTemplate, 1)).in("jms"),
	{
		name: "unmatched", title: "1 durable subscriber, among " + grouped(crowdSize) + " subscriptions that do not match",
		busway: fanout(topic, 1), base: "without them",
		variants: []variant{{"on the same engine", fanout(crowdedHere, 1)}, {"on another engine", fanout(crowdedThere, 1)}},
	},
	{
		name: "mediation", title: "A queue with a CEL mediation of one drop and one set, pipelined",
		busway: pipelined(oneEngine), base: "without a mediation",
		variants: []variant{
			{"mediated on the same engine", pipelined(mediatedHere)}, {"mediated on another engine", pipelined(mediatedThere)},
		},
	},
	{name: "chain", title: "The engines' CPU time along a chain of buses, pipelined", study: studyChain},
	{name: "correlation", title: "Fetching one message by its correlation ID", study: studyCorrelation},
	{name: "mq", title: "From one MQ link to another, persistent, in batches of 50", study: studyMQ},
	{name: "history", title: "The cost of history, pipelined, with message IDs", study: studyHistory},
	{name: "tls", title: "The cost of TLS and roles, pipelined", study: studyTLS},
	{name: "status", title: "Status of " + grouped(statusQueues) + " queues", study: studyStatus},
	{name: "idle", title: "Memory at rest", study: studyIdle},
	{name: "corners", title: "Awkward work, at two sizes", study: studyCorners, optional: true},
	{name: "wan", title: "A link with a round trip of 200 ms", study: studyWAN, optional: true},
	{name: "outage", title: "Building a backlog on a stopped link, and draining it", study: studyOutage, optional: true},
	{name: "postgres", title: "One engine on PostgreSQL, beside a quorum queue", study: studyPostgres, optional: true},
	{name: "steady", title: "Steady traffic on PostgreSQL, pipelined", study: studySteady, optional: true},
	{name: "search", title: "Traffic beside a search of a deep queue", study: studySearch, optional: true},
	{name: "backlog", title: "A large backlog, and a crash", study: studyBacklog, optional: true},
	{name: "hub", title: "An idle hub that many sites have dialled", study: studyHub, optional: true},
}

// workloads returns what the row puts through a system, which may be nothing.
func (r row) workloads(s *system) []workload {
	switch {
	case s == busway && r.study == nil:
		all := []workload{r.busway}
		for _, v := range r.variants {
			all = append(all, v.workload)
		}
		return all
	case s != busway && r.peers != workload{} && s.takes(r.peers):
		return []workload{r.peers}
	}
	return nil
}
