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

var (
	natsJetStream = &system{name: "nats", title: "NATS " + natsVersion + " JetStream", warmUp: 100_000, start: natsPeer{}.start,
		only: func(w workload) bool { return !w.route.byJMS() }}
	natsSyncing = &system{name: "nats-sync", title: "NATS " + natsVersion + ", sync_interval: always", syncs: true, warmUp: 3000,
		start: natsPeer{"sync", "sync_interval: always"}.start, only: waitsForEach}
)

// Each server is a leaf of the one before it.
const natsSettings = `
server_name: n%[1]d
listen: %[2]q
max_payload: 16MB
jetstream { domain: n%[1]d, store_dir: %[3]q, %[4]s }
leafnodes { listen: %[5]q, %[6]s }
`

const memoryStream, atomicStream = "memory", "atomic"

type natsPeer struct{ name, settings string }

func (p natsPeer) start(ctx context.Context, l *lab, routes map[route]bool) (*deployment, error) {
	home, err := l.Install("nats-"+natsVersion, func(dir string) error {
		return execute(ctx, []string{"GOBIN=" + dir}, "go", "install", "github.com/nats-io/nats-server/v2@v"+natsVersion)
	})
	if err != nil {
		return nil, err
	}
	ports, err := l.FreePorts(2 * maxNodes)
	if err != nil {
		return nil, err
	}
	leaves := ports[maxNodes:]
	between := func(from, to place) load.Driver {
		return natsDriver{hostPort(ports[from.node]), from.queue, hostPort(ports[to.node]), to.queue}
	}
	within := func(stream string) load.Driver { return between(place{0, stream}, place{0, stream}) }
	d, err := deployNodes(ctx, routes, between, func(ctx context.Context, n node) error {
		name, remotes := fmt.Sprint("nats", p.name, n.number), ""
		if n.number > 0 {
			remotes = fmt.Sprintf(`remotes: [{url: "nats-leaf://%s"}]`, hostPort(leaves[n.number-1]))
		}
		address := hostPort(ports[n.number])
		if err := l.Write(name+".conf", fmt.Sprintf(natsSettings, n.number, address, l.Path(name), p.settings, hostPort(leaves[n.number]), remotes)); err != nil {
			return err
		}
		if err := l.serve(ctx, name, "Server is ready", nil, filepath.Join(home, "nats-server"), "--config", l.Path(name+".conf")); err != nil {
			return err
		}
		return createStreams(ctx, address, natsStreams(n)...)
	})
	return d.with(map[route]load.Driver{inMemory: within(memoryStream), transacted: within(atomicStream), topic: within(topicName)}), err
}

func natsStreams(n node) (streams []jetstream.StreamConfig) {
	if n.number == 0 {
		streams = []jetstream.StreamConfig{
			{Name: memoryStream, Storage: jetstream.MemoryStorage},
			{Name: atomicStream, AllowAtomicPublish: true},
			{Name: topicName, Retention: jetstream.InterestPolicy},
		}
	}
	for _, queue := range n.queues {
		stream := jetstream.StreamConfig{Name: queue}
		for _, h := range n.hops {
			if h.to == (place{n.number, queue}) {
				stream.Sources = []*jetstream.StreamSource{{Name: h.from.queue, Domain: fmt.Sprint("n", h.from.node)}}
			}
		}
		streams = append(streams, stream)
	}
	return streams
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
