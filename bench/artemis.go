package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"busway/internal/load"
)

const artemisVersion = "2.40.0"

var artemis = &system{
	name: "artemis", title: "Artemis " + artemisVersion, syncs: true, warmUp: 1_000_000, start: startArtemis,
}

const artemisBridge = `
  <connectors><connector name="far">tcp://%s</connector></connectors>
  <bridges>
    <bridge name="link">
      <queue-name>` + outboundQueue + `</queue-name>
      <forwarding-address>` + inboundQueue + `</forwarding-address>
      <static-connectors><connector-ref>far</connector-ref></static-connectors>
    </bridge>
  </bridges>
`

func startArtemis(ctx context.Context, l *lab, routes map[route]bool) (map[route]load.Driver, error) {
	if err := need("java"); err != nil {
		return nil, err
	}
	home, err := l.install("artemis-"+artemisVersion, func(dir string) error { return fetchArtemis(ctx, l, dir) })
	if err != nil {
		return nil, err
	}
	ports, err := l.freePorts(2)
	if err != nil {
		return nil, err
	}
	near, far, bridge := ports[0], ports[1], ""
	if routes[oneLink] {
		if err := serveArtemis(ctx, l, home, "artemis-far", far, inboundQueue, ""); err != nil {
			return nil, err
		}
		bridge = fmt.Sprintf(artemisBridge, hostPort(far))
	}
	local := amqpDriver("", near, localQueue, near, localQueue)
	return map[route]load.Driver{
		oneEngine:  local,
		inMemory:   local,
		transacted: local,
		topic:      amqpDriver("", near, topicName, near, topicName),
		oneLink:    amqpDriver("", near, outboundQueue, far, inboundQueue),
	}, serveArtemis(ctx, l, home, "artemis-near", near, localQueue+","+outboundQueue, bridge)
}

func fetchArtemis(ctx context.Context, l *lab, dir string) error {
	if err := need("mvn", "tar"); err != nil {
		return err
	}
	err := execute(ctx, nil, "mvn", "--batch-mode", "--quiet", "dependency:copy", "-DoutputDirectory="+l.dir,
		"-Dartifact=org.apache.activemq:apache-artemis:"+artemisVersion+":tar.gz:bin")
	if err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	archive := l.path("apache-artemis-" + artemisVersion + "-bin.tar.gz")
	return execute(ctx, nil, "tar", "-xzf", archive, "-C", dir, "--strip-components=1")
}

// serveArtemis runs a broker as `artemis create` makes it, with its journal tuned to the disk, plus any extra settings.
func serveArtemis(ctx context.Context, l *lab, home, name string, port int, queues, extra string) error {
	err := execute(ctx, nil, filepath.Join(home, "bin", "artemis"), "create", "--silent", "--name", name,
		"--user", "bench", "--password", "bench", "--allow-anonymous", "--queues", queues, "--addresses", topicName,
		"--host", loopback, "--default-port", strconv.Itoa(port), "--no-web",
		"--no-amqp-acceptor", "--no-hornetq-acceptor", "--no-mqtt-acceptor", "--no-stomp-acceptor", // the default one speaks all
		l.path(name))
	if err != nil {
		return err
	}
	file := filepath.Join(name, "etc", "broker.xml")
	settings, err := os.ReadFile(l.path(file))
	if err != nil {
		return err
	}
	if !strings.Contains(string(settings), "<journal-type>ASYNCIO") {
		log.Print("Artemis found no libaio, and will use its NIO journal, which may be slower")
	}
	if err := l.write(file, strings.Replace(string(settings), "</core>", extra+"</core>", 1)); err != nil {
		return err
	}
	return l.serve(ctx, name, "Server is now active", nil, l.path(name, "bin", "artemis"), "run")
}
