package main

import (
	"context"

	"busway/internal/load"
)

// A system is a broker under test.
type system struct {
	name, title string
	syncs       bool                // before it confirms a persistent message
	warmUp      int                 // messages that it needs to reach full speed
	only        func(workload) bool // if set, the workloads that it takes
	// start installs the system and starts the servers that the routes need.
	start func(ctx context.Context, l *lab, routes map[route]bool) (*deployment, error)
}

var systems = []*system{busway, natsJetStream, natsSyncing, rabbitMQ, rabbitQuorum, artemis, liberty}

func (s *system) takes(w workload) bool { return s.only == nil || s.only(w) }

// waitsForEach is for peers that are set to sync, which their defaults beat wherever sends are pipelined.
func waitsForEach(w workload) bool { return w.window == 1 && !w.route.byJMS() }

// A deployment is a system that runs.
type deployment struct {
	ways     map[route]way
	openLink func(context.Context) error // that of stoppedLink
}

func deploy(drivers map[route]load.Driver) *deployment {
	return (&deployment{ways: map[route]way{}}).with(drivers)
}

func (d *deployment) with(drivers map[route]load.Driver) *deployment {
	for r, driver := range drivers {
		d.ways[r] = through(driver)
	}
	return d
}

// The destinations that every system has.
const (
	localQueue   = "bench"
	inboundQueue = "inbound" // at the far end of a link
	requestQueue = "requests"
	replyQueue   = "replies"
	topicName    = "fanout"
)

// amqpDriver sends to one server and receives from another, which may be the same.
func amqpDriver(user string, sendPort int, sendAddress string, receivePort int, receiveAddress string) load.AMQP {
	return load.AMQP{
		URL: "amqp://" + user + hostPort(sendPort), Address: sendAddress,
		ReceiveURL: "amqp://" + user + hostPort(receivePort), ReceiveAddress: receiveAddress,
	}
}
