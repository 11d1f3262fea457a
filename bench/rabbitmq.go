package main

import (
	"cmp"
	"context"
	"fmt"

	"busway/internal/load"
	"busway/test/brokers"
)

var (
	rabbitMQ = &system{name: "rabbitmq", title: "RabbitMQ " + brokers.RabbitVersion + " classic queue", warmUp: 50_000, start: rabbitPeer("classic").start,
		only: func(w workload) bool { return !w.route.byJMS() || w.transaction == 0 }} // it has none in AMQP 1.0
	rabbitQuorum = &system{name: "rabbitmq-quorum", title: "RabbitMQ " + brokers.RabbitVersion + " quorum queue", syncs: true, warmUp: 50_000,
		start: rabbitPeer("quorum").start, only: waitsForEach}
)

const (
	rabbitExchange = `{"name": %q, "vhost": "/", "type": "fanout", "durable": true, "auto_delete": false, "internal": false, "arguments": {}}`
	rabbitBinding  = `{"source": %q, "vhost": "/", "destination": %q, "destination_type": "queue", "routing_key": "", "arguments": {}}`
	rabbitShovel   = `{"component": "shovel", "vhost": "/", "name": %[1]q, "value": {
  "src-protocol": "amqp091", "src-uri": "amqp://", "src-queue": %[1]q,
  "dest-protocol": "amqp091", "dest-uri": "amqp://guest:guest@%[2]s", "dest-queue": %[3]q
}}`
)

// A rabbitPeer is a type of queue.
type rabbitPeer string

func (p rabbitPeer) start(ctx context.Context, l *lab, routes map[route]bool) (*deployment, error) {
	rabbit, err := l.Rabbit(ctx)
	if err != nil {
		return nil, withHint(err)
	}
	ports, err := l.FreePorts(maxNodes)
	if err != nil {
		return nil, err
	}
	const user, prefix = "guest:guest@", "/queues/"
	between := func(from, to place) load.Driver {
		return amqpDriver(user, ports[from.node], prefix+from.queue, ports[to.node], prefix+to.queue)
	}
	d, err := deployNodes(ctx, routes, between, func(ctx context.Context, n node) error {
		settings := brokers.RabbitNode{Plugins: "rabbitmq_shovel"}
		if routes[topic] && n.number == 0 {
			addFanouts(&settings)
		}
		for _, name := range n.queues {
			settings.Queues = append(settings.Queues, brokers.RabbitQueue(name, fmt.Sprintf(`"x-queue-type": %q`, p)))
		}
		for _, h := range n.leaving() {
			settings.Parameters = append(settings.Parameters, fmt.Sprintf(rabbitShovel, h.from.queue, hostPort(ports[h.to.node]), h.to.queue))
		}
		_, err := rabbit.Start(ctx, fmt.Sprint("rabbitmq-", p, n.number), ports[n.number], settings)
		return err
	})
	local := amqpDriver(user, ports[0], prefix+localQueue, ports[0], prefix+localQueue)
	d.with(map[route]load.Driver{transacted: rabbitTransactions{local}, topic: rabbitFanout{local}})
	return d, cmp.Or(err, d.addQpid(ctx, l, routes, hostPort(ports[0])+"?jms.username=guest&jms.password=guest", prefix+localQueue))
}

// addFanouts defines an exchange and its queues for each number of subscribers that a row has.
func addFanouts(n *brokers.RabbitNode) {
	for _, subscribers := range []int{1, 10, 100} {
		n.Exchanges = append(n.Exchanges, fmt.Sprintf(rabbitExchange, fanoutExchange(subscribers)))
		for i := range subscribers {
			n.Queues = append(n.Queues, brokers.RabbitQueue(fanoutQueue(subscribers, i), ""))
			n.Bindings = append(n.Bindings, fmt.Sprintf(rabbitBinding, fanoutExchange(subscribers), fanoutQueue(subscribers, i)))
		}
	}
}
