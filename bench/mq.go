package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os/exec"
	"slices"
	"strings"

	"busway/internal/load"
	"busway/test/qmgr"
)

// mqFile is examples/two-mq-networks.yaml, with QM2's gateway left open.
const mqFile = `
bus: BRIDGE
engines: {%s}
foreign-buses:
  QM1:
    mq-link:
      gateway: West
      sender: {channel: BRIDGE.TO.QM1, remote: "$QM1"}
      receiver: {channel: QM1.TO.BRIDGE, listen: "$FromQM1"}
  QM2:
    mq-link:
      gateway: %s
      sender: {channel: BRIDGE.TO.QM2, remote: "$QM2"}
      receiver: {channel: QM2.TO.BRIDGE, listen: "$FromQM2"}
`

// A bridge is a bus between two scripted queue managers, which run in this process.
type bridge struct {
	series
	title string
	ends  mqDriver
}

// studyMQ lets the two shapes of bus take turns.
func studyMQ(ctx context.Context, l *lab, p plan) (string, error) {
	var bridges []*bridge
	for _, gateways := range [][]string{{"West", "East"}, {"West"}} {
		ends, err := startBridge(ctx, l, gateways)
		if err != nil {
			return "", err
		}
		b := &bridge{series{system: busway, workload: pipelined(oneLink), way: through(ends)}, fmt.Sprint(len(gateways)), ends}
		b.calibrate(ctx, p.duration)
		bridges = append(bridges, b)
	}
	for round := range p.rounds {
		log.Printf("round %d of %d  mq", round+1, p.rounds)
		for _, b := range bridges {
			b.runs = append(b.runs, b.run(ctx, p.duration))
			if faults := append(b.ends.from.TakeFaults(), b.ends.to.TakeFaults()...); b.err != nil || len(faults) > 0 {
				return "", errors.Join(b.err, fmt.Errorf("with %s gateways, the queue managers found these faults: %v", b.title, faults))
			}
		}
	}
	lines := [][]string{{"gateway engines", "msg/s", "least-most"}}
	for _, b := range bridges {
		rates := b.sorted(rate)
		lines = append(lines, []string{b.title, grouped(b.rate()), grouped(rates[0]) + "-" + grouped(slices.Max(rates))})
	}
	return table(lines), nil
}

func startBridge(ctx context.Context, l *lab, gateways []string) (d mqDriver, err error) {
	var engines []string
	for _, name := range gateways {
		engines = append(engines, fmt.Sprintf(`%[1]s: {address: "$%[1]s"}`, name))
	}
	last := gateways[len(gateways)-1]
	s, err := siteOf(ctx, l, "mq"+last, fmt.Sprintf(mqFile, strings.Join(engines, ", "), last))
	if err != nil {
		return d, err
	}
	l.stops = append(l.stops, s.remove)
	if d.from, err = s.queueManager(ctx, "QM1", qmgr.Mainframe); err != nil {
		return d, err
	}
	if d.to, err = s.queueManager(ctx, "QM2", qmgr.PC); err != nil {
		return d, err
	}
	return d, s.start(ctx, gateways...)
}

// queueManager starts one with the definitions that Busway prints for it.
func (s *site) queueManager(ctx context.Context, name string, coding qmgr.Coding) (*qmgr.Manager, error) {
	script, err := exec.CommandContext(ctx, s.program(), "mq", "script", name, "--file", s.lab.Path(s.name, "buses.yaml")).Output()
	if err != nil {
		return nil, fmt.Errorf("busway mq script %s: %w", name, err)
	}
	m := qmgr.New(qmgr.Config{Name: name, Coding: coding, Address: s.address(name)})
	s.lab.stops = append(s.lab.stops, m.Stop)
	return m, errors.Join(m.Run("DEFINE QLOCAL("+mqQueue+")\n"+string(script)), m.Start())
}

const mqQueue, mqTransmissionQueue = "Q", "BRIDGE"

// An mqDriver puts at one queue manager and gets at the other.
type mqDriver struct{ from, to *qmgr.Manager }

func (d mqDriver) Producer(ctx context.Context, _ load.Options) (load.Producer, error) {
	return &mqProducer{ctx: ctx, manager: d.from}, nil
}

func (d mqDriver) Consumer(_ context.Context, o load.Options, _ int) (load.Consumer, error) {
	return mqConsumer{d.to, o.Limit()}, nil
}

// An mqProducer counts a message as confirmed when the bus has committed its batch.
type mqProducer struct {
	ctx     context.Context
	manager *qmgr.Manager
	waiting []qmgr.Message
	sent    int
}

func (p *mqProducer) Send(body []byte) error {
	p.waiting = append(p.waiting, qmgr.NewMessage(qmgr.Mainframe, "bench", bytes.Clone(body)))
	return nil
}

func (p *mqProducer) Await(n int) (int, error) {
	if err := p.manager.Put(mqQueue, "QM2", p.waiting...); err != nil {
		return 0, err
	}
	p.sent, p.waiting = p.sent+len(p.waiting), p.waiting[:0]
	depth, err := p.manager.AwaitDepth(p.ctx, mqTransmissionQueue, func(depth int) bool { return p.sent-depth >= n })
	return p.sent - depth, err
}

func (p *mqProducer) Close() {}

type mqConsumer struct {
	manager *qmgr.Manager
	limit   int
}

func (c mqConsumer) Receive(ctx context.Context, handle func(body []byte) error) error {
	for taken := 0; c.limit == 0 || taken < c.limit; {
		if _, err := c.manager.AwaitDepth(ctx, mqQueue, func(depth int) bool { return depth > 0 }); err != nil {
			break // ctx has ended
		}
		for _, m := range c.manager.Take(mqQueue) {
			if err := handle(m.Data); err != nil {
				return err
			}
			taken++
		}
	}
	return nil
}

func (c mqConsumer) Close() error { return nil }
