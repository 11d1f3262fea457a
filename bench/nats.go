package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"github.com/nats-io/nats.go/jetstream"

	"busway/internal/load"
)

const natsVersion = "2.15.3"

var natsJetStream = &system{name: "nats", title: "NATS " + natsVersion + " JetStream", warmUp: 100_000, start: startNATS}

const natsSettings = `
server_name: %[1]s
listen: %[2]q
jetstream { domain: %[1]s, store_dir: %[3]q }
leafnodes { %[4]s }
`

func startNATS(ctx context.Context, l *lab, routes map[route]bool) (map[route]load.Driver, error) {
	home, err := l.install("nats-"+natsVersion, func(dir string) error {
		return execute(ctx, []string{"GOBIN=" + dir}, "go", "install", "github.com/nats-io/nats-server/v2@v"+natsVersion)
	})
	if err != nil {
		return nil, err
	}
	ports, err := l.freePorts(3)
	if err != nil {
		return nil, err
	}
	near, far, leaf := hostPort(ports[0]), hostPort(ports[1]), hostPort(ports[2])
	serve := func(domain, address, leafnodes string) error {
		name := "nats-" + domain
		if err := l.write(name+".conf", fmt.Sprintf(natsSettings, domain, address, l.path(name), leafnodes)); err != nil {
			return err
		}
		return l.serve(ctx, name, "Server is ready", nil, filepath.Join(home, "nats-server"), "--config", l.path(name+".conf"))
	}

	const memoryStream, atomicStream = "memory", "atomic"
	if err := serve("near", near, fmt.Sprintf("listen: %q", leaf)); err != nil {
		return nil, err
	}
	err = createStreams(ctx, near,
		jetstream.StreamConfig{Name: localQueue},
		jetstream.StreamConfig{Name: memoryStream, Storage: jetstream.MemoryStorage},
		jetstream.StreamConfig{Name: atomicStream, AllowAtomicPublish: true},
		jetstream.StreamConfig{Name: topicName, Retention: jetstream.InterestPolicy},
		jetstream.StreamConfig{Name: outboundQueue})
	if err == nil && routes[oneLink] {
		if err := serve("far", far, fmt.Sprintf(`remotes: [{url: "nats-leaf://%s"}]`, leaf)); err != nil {
			return nil, err
		}
		err = createStreams(ctx, far, jetstream.StreamConfig{
			Name:    inboundQueue,
			Sources: []*jetstream.StreamSource{{Name: outboundQueue, Domain: "near"}},
		})
	}
	return map[route]load.Driver{
		oneEngine:  natsDriver{near, localQueue, near, localQueue},
		inMemory:   natsDriver{near, memoryStream, near, memoryStream},
		transacted: natsDriver{near, atomicStream, near, atomicStream},
		topic:      natsDriver{near, topicName, near, topicName},
		oneLink:    natsDriver{near, outboundQueue, far, inboundQueue},
	}, err
}

// createStreams makes streams that delete what is consumed: by default, work queues. Each has its name as its subject.
func createStreams(ctx context.Context, address string, streams ...jetstream.StreamConfig) error {
	js, err := connectNATS(address)
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	for _, config := range streams {
		config.Retention = cmp.Or(config.Retention, jetstream.WorkQueuePolicy)
		if _, err := js.CreateStream(ctx, config); err != nil {
			return fmt.Errorf("stream %s: %w", config.Name, err)
		}
	}
	return nil
}
