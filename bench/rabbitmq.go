package main

import (
	"context"
	"fmt"

	"busway/internal/load"
	"busway/test/brokers"
)

var rabbitMQ = &system{
	name: "rabbitmq", title: "RabbitMQ " + brokers.RabbitVersion + " classic queue", warmUp: 50_000, start: startRabbit,
}

const (
	rabbitExchange = `{"name": %q, "vhost": "/", "type": "fanout", "durable": true, "auto_delete": false, "internal": false, "arguments": {}}`
	rabbitBinding  = `{"source": %q, "vhost": "/", "destination": %q, "destination_type": "queue", "routing_key": "", "arguments": {}}`
	rabbitShovel   = `{"component": "shovel", "vhost": "/", "name": "link", "value": {
  "src-protocol": "amqp091", "src-uri": "amqp://", "src-queue": "` + outboundQueue + `",
  "dest-protocol": "amqp091", "dest-uri": "amqp://guest:guest@%s", "dest-queue": "` + inboundQueue + `"
}}`
)

func startRabbit(ctx context.Context, l *lab, routes map[route]bool) (map[route]load.Driver, error) {
	rabbit, err := l.Rabbit(ctx)
	if err != nil {
		return nil, withHint(err)
	}
	ports, err := l.freePorts(2)
	if err != nil {
		return nil, err
	}
	near, far, nearNode := ports[0], ports[1], defineRabbit()
	if routes[oneLink] {
		if _, err := rabbit.Start(ctx, "rabbitmq-far", far, defineRabbit()); err != nil {
			return nil, err
		}
		nearNode.Parameters = []string{fmt.Sprintf(rabbitShovel, hostPort(far))}
	}
	_, err = rabbit.Start(ctx, "rabbitmq-near", near, nearNode)
	const user, prefix = "guest:guest@", "/queues/"
	local := amqpDriver(user, near, prefix+localQueue, near, prefix+localQueue)
	return map[route]load.Driver{
		oneEngine:  local,
		inMemory:   local,
		transacted: rabbitTransactions{local},
		topic:      rabbitFanout{local},
		oneLink:    amqpDriver(user, near, prefix+outboundQueue, far, prefix+inboundQueue),
	}, err
}

// defineRabbit returns the queues, and an exchange for each number of subscribers that a row has.
func defineRabbit() brokers.RabbitNode {
	var queues, exchanges, bindings []string
	for _, name := range []string{localQueue, outboundQueue, inboundQueue} {
		queues = append(queues, brokers.RabbitQueue(name, ""))
	}
	for _, row := range rows {
		subscribers := row.peers.subscribers
		if subscribers > 0 {
			exchanges = append(exchanges, fmt.Sprintf(rabbitExchange, fanoutExchange(subscribers)))
		}
		for n := range subscribers {
			queues = append(queues, brokers.RabbitQueue(fanoutQueue(subscribers, n), ""))
			bindings = append(bindings, fmt.Sprintf(rabbitBinding, fanoutExchange(subscribers), fanoutQueue(subscribers, n)))
		}
	}
	return brokers.RabbitNode{Queues: queues, Exchanges: exchanges, Bindings: bindings, Plugins: "rabbitmq_shovel"}
}
