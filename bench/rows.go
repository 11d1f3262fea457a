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
	fiveEngines
)

// A workload is a load and its route. Its count comes from calibration.
type workload struct {
	route                   route
	size, producers, window int
}

func (w workload) options(count int) load.Options {
	o := load.Defaults()
	o.Count, o.Size, o.Producers, o.Window = max(count, w.producers), w.size, w.producers, w.window
	o.NonPersistent = w.route == inMemory
	return o
}

func pipelined(r route) workload { return workload{route: r, size: 1024, producers: 1, window: 1000} }

func waiting(producers int) workload {
	return workload{route: oneEngine, size: 1024, producers: producers, window: 1}
}

// A row is one comparison. Rows that give a system the same workload share its measurements.
type row struct {
	name, title   string
	busway, peers workload
}

var rows = []row{
	{"engine", "One engine, pipelined", pipelined(oneEngine), pipelined(oneEngine)},
	{"link", "Across one link, pipelined", pipelined(oneLink), pipelined(oneLink)},
	{"waiting", "One producer, waiting for each confirmation", waiting(1), waiting(1)},
	{"waiting64", "64 producers, each waiting for each confirmation", waiting(64), waiting(64)},
	{"nonpersistent", "One engine, pipelined, non-persistent", pipelined(inMemory), pipelined(inMemory)},
	{"figure", "Two buses of five engines, beside the peers' single link", pipelined(fiveEngines), pipelined(oneLink)},
}

func (r row) workload(s *system) workload {
	if s == busway {
		return r.busway
	}
	return r.peers
}

// A system is a broker under test.
type system struct {
	name, title string
	syncs       bool // before it confirms a persistent message
	warmUp      int  // messages that it needs to reach full speed

	// start installs the system and starts the servers that the routes need.
	start func(ctx context.Context, l *lab, routes map[route]bool) (map[route]load.Driver, error)
}

var systems = []*system{busway, natsJetStream, rabbitMQ, artemis}

// The queues that every system has.
const (
	localQueue    = "bench"    // on the first server
	outboundQueue = "outbound" // on the first server of a peer, and forwarded to the second
	inboundQueue  = "inbound"  // at the far end of a link
)

// amqpDriver sends to one server and receives from another, which may be the same.
func amqpDriver(user string, sendPort int, sendAddress string, receivePort int, receiveAddress string) load.Driver {
	return load.AMQP{
		URL: "amqp://" + user + hostPort(sendPort), Address: sendAddress,
		ReceiveURL: "amqp://" + user + hostPort(receivePort), ReceiveAddress: receiveAddress,
	}
}
