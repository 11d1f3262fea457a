package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"busway/internal/load"
)

const rabbitVersion = "4.2.5"

var rabbitMQ = &system{
	name: "rabbitmq", title: "RabbitMQ " + rabbitVersion + " classic queue", warmUp: 50_000, start: startRabbit,
}

const (
	rabbitSettings = `
listeners.tcp.1 = %s
definitions.import_backend = local_filesystem
definitions.local.path = %s
log.console = true
log.file = false
`
	rabbitDefinitions = `{
  "vhosts": [{"name": "/"}],
  "users": [{"name": "guest", "password": "guest", "tags": []}],
  "permissions": [{"user": "guest", "vhost": "/", "configure": ".*", "read": ".*", "write": ".*"}],
  "queues": [%s],
  "exchanges": [%s],
  "bindings": [%s],
  "parameters": [%s]
}`
	rabbitQueue    = `{"name": %q, "vhost": "/", "durable": true, "auto_delete": false, "arguments": {}}`
	rabbitExchange = `{"name": %q, "vhost": "/", "type": "fanout", "durable": true, "auto_delete": false, "internal": false, "arguments": {}}`
	rabbitBinding  = `{"source": %q, "vhost": "/", "destination": %q, "destination_type": "queue", "routing_key": "", "arguments": {}}`
	rabbitShovel   = `{"component": "shovel", "vhost": "/", "name": "link", "value": {
  "src-protocol": "amqp091", "src-uri": "amqp://", "src-queue": "` + outboundQueue + `",
  "dest-protocol": "amqp091", "dest-uri": "amqp://guest:guest@%s", "dest-queue": "` + inboundQueue + `"
}}`
)

func startRabbit(ctx context.Context, l *lab, routes map[route]bool) (map[route]load.Driver, error) {
	home, err := l.install("rabbitmq-"+rabbitVersion, func(dir string) error {
		if err := need("micromamba"); err != nil {
			return err
		}
		return execute(ctx, nil, "micromamba", "create", "--yes", "--quiet", "--prefix", dir,
			"--channel", "conda-forge", "rabbitmq-server="+rabbitVersion)
	})
	if err != nil {
		return nil, err
	}
	ports, err := l.freePorts(5)
	if err != nil {
		return nil, err
	}
	near, far, portMapper := ports[0], ports[1], ports[2]
	bin := filepath.Join(home, "bin")
	erlang := []string{
		"PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH"),
		"HOME=" + l.dir, // for the cookie
		"ERL_EPMD_ADDRESS=" + loopback,
		"ERL_EPMD_PORT=" + strconv.Itoa(portMapper),
		"ERL_FLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
	}
	// Left to itself, Erlang would start its port mapper as a daemon, which would outlive the benchmark.
	if err := l.serve(ctx, "epmd", "epmd running", erlang, filepath.Join(bin, "epmd"), "-d"); err != nil {
		return nil, err
	}
	shovel := ""
	if routes[oneLink] {
		if err := serveRabbit(ctx, l, bin, erlang, "rabbitmq-far", far, ports[3], ""); err != nil {
			return nil, err
		}
		shovel = fmt.Sprintf(rabbitShovel, hostPort(far))
	}
	const user, prefix = "guest:guest@", "/queues/"
	local := amqpDriver(user, near, prefix+localQueue, near, prefix+localQueue)
	return map[route]load.Driver{
		oneEngine:  local,
		inMemory:   local,
		transacted: rabbitTransactions{local},
		topic:      rabbitFanout{local},
		oneLink:    amqpDriver(user, near, prefix+outboundQueue, far, prefix+inboundQueue),
	}, serveRabbit(ctx, l, bin, erlang, "rabbitmq-near", near, ports[4], shovel)
}

// defineRabbit returns the queues, and an exchange for each number of subscribers that a row has.
func defineRabbit(shovel string) string {
	var queues, exchanges, bindings []string
	for _, name := range []string{localQueue, outboundQueue, inboundQueue} {
		queues = append(queues, fmt.Sprintf(rabbitQueue, name))
	}
	for _, row := range rows {
		subscribers := row.peers.subscribers
		if subscribers > 0 {
			exchanges = append(exchanges, fmt.Sprintf(rabbitExchange, fanoutExchange(subscribers)))
		}
		for n := range subscribers {
			queues = append(queues, fmt.Sprintf(rabbitQueue, fanoutQueue(subscribers, n)))
			bindings = append(bindings, fmt.Sprintf(rabbitBinding, fanoutExchange(subscribers), fanoutQueue(subscribers, n)))
		}
	}
	return fmt.Sprintf(rabbitDefinitions, strings.Join(queues, ","), strings.Join(exchanges, ","), strings.Join(bindings, ","), shovel)
}

func serveRabbit(ctx context.Context, l *lab, bin string, erlang []string, name string, port, distPort int, shovel string) error {
	err := errors.Join(
		l.write(name+"/rabbitmq.conf", fmt.Sprintf(rabbitSettings, hostPort(port), l.path(name, "definitions.json"))),
		l.write(name+"/definitions.json", defineRabbit(shovel)),
		l.write(name+"/plugins", "[rabbitmq_shovel]."))
	if err != nil {
		return err
	}
	env := append([]string{
		"RABBITMQ_NODENAME=" + name + "@localhost",
		"RABBITMQ_DIST_PORT=" + strconv.Itoa(distPort),
		"RABBITMQ_CONFIG_FILE=" + l.path(name, "rabbitmq.conf"),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + l.path(name, "plugins"),
		"RABBITMQ_MNESIA_BASE=" + l.path(name, "data"),
		"RABBITMQ_LOG_BASE=" + l.path(name, "log"),
	}, erlang...)
	return l.serve(ctx, name, "Server startup complete", env, filepath.Join(bin, "rabbitmq-server"))
}
