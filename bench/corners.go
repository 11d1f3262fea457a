package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"time"

	"busway/internal/amqp/wire"
	"busway/internal/client"
)

const cornersFile = `
bus: Corners
engines: {A: {address: "$A"}}
queues:
  ` + localQueue + `: {max-deliveries: 100000000, redelivery-delays: [0s]}
topic-spaces: {` + topicName + `: {}}
`

// A corner is awkward work on so many messages, of 200 bytes unless it says otherwise.
type corner struct {
	title string
	run   func(*cornerRun) error
}

var corners = []corner{
	{"a backlog, for comparison", func(r *cornerRun) error { return cmp.Or(r.send(nil), r.take("", r.count)) }},
	{"a backlog that ten selectors take in turn", selectInTurn},
	{"a backlog of ten priorities", func(r *cornerRun) error {
		return cmp.Or(r.send(func(m *client.Outgoing, n int) { m.Priority = new(uint8(n * 7 % 10)) }), r.take("", r.count))
	}},
	{"delayed messages, all due within a second", delayAll},
	{"messages that expire, ahead of one that does not", expireAll},
	{"traffic behind one unacknowledged message", passStuckHead},
	{"a backlog, and three times as many rollbacks", redeliverAll},
	{"a tenth as many to 100 subscribers and one that has stalled", passStalledSubscriber},
	{"lines through `busway send`", func(r *cornerRun) error { return r.command(r.lines(), "send", localQueue) }},
	{"lines through `busway receive`", func(r *cornerRun) error {
		err := r.command(r.lines(), "send", localQueue)
		r.began = time.Now()
		return cmp.Or(err, r.command(nil, "receive", localQueue, "--count", fmt.Sprint(r.count)))
	}},
}

// studyCorners does each piece of work on a new engine, at two sizes.
func studyCorners(ctx context.Context, l *lab, p plan) (string, error) {
	lines := [][]string{{"work", grouped(float64(p.depth / 10)), grouped(float64(p.depth)), "ratio", "of the engine's CPU time", "peak memory"}}
	for _, c := range corners {
		var took, cpu [2]time.Duration
		var memory string
		for i, count := range []int{p.depth / 10, p.depth} {
			s, err := siteOf(ctx, l, "corner", cornersFile)
			if err != nil {
				return "", err
			}
			if err := s.start(ctx, "A"); err != nil {
				return "", err
			}
			r := &cornerRun{site: s, ctx: ctx, count: count, began: time.Now()}
			cpu[i], err = s.cpuDuring([]string{"A"}, func() error { return c.run(r) })
			took[i], memory = time.Since(r.began), s.running["A"].peakMemory()
			if s.remove(); err != nil {
				return "", fmt.Errorf("%s: %w", c.title, err)
			}
		}
		seconds := func(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }
		ratio := func(d [2]time.Duration) string { return fmt.Sprintf("%.1f", d[1].Seconds()/d[0].Seconds()) }
		lines = append(lines, []string{c.title, seconds(took[0]), seconds(took[1]), ratio(took), ratio(cpu), memory})
		log.Print(lines[len(lines)-1])
	}
	return table(lines), nil
}

func selectInTurn(r *cornerRun) error {
	err := r.send(func(m *client.Outgoing, n int) { m.Properties = wire.Map{{Key: "part", Value: int32(n % 10)}} })
	for part := 0; part < 10 && err == nil; part++ {
		err = r.take(fmt.Sprint("part = ", part), r.count/10)
	}
	return err
}

// lead is long enough to send all the messages in.
func (r *cornerRun) lead() time.Duration {
	return 1500*time.Millisecond + time.Duration(r.count)*6*time.Microsecond
}

// sleepUntil waits for a time, which counts only towards the engine's CPU time.
func (r *cornerRun) sleepUntil(t time.Time) error {
	wait := max(time.Until(t), 0)
	r.began = r.began.Add(wait)
	return pause(r.ctx, wait)
}

func delayAll(r *cornerRun) error {
	due := time.Now().Add(r.lead())
	err := r.send(func(m *client.Outgoing, n int) { m.Due = due.Add(-time.Duration(n*7%1000) * time.Millisecond) })
	return cmp.Or(err, r.sleepUntil(due), r.take("", r.count))
}

func expireAll(r *cornerRun) error {
	end := time.Now().Add(r.lead())
	err := r.send(func(m *client.Outgoing, n int) {
		if m.TTL = max(time.Until(end), time.Millisecond); n == r.count-1 {
			m.TTL = 0
		}
	})
	return cmp.Or(err, r.sleepUntil(end.Add(100*time.Millisecond)), r.take("", 1))
}

func passStuckHead(r *cornerRun) error {
	holder, err := client.NewReceiver(r.ctx, r.address("A"), localQueue, client.ReceiverOptions{Limit: 1})
	if err != nil {
		return err
	}
	if err := r.command(nil, "send", localQueue, "stuck"); err != nil {
		return err
	}
	if _, err := holder.Fetch(r.ctx); err != nil {
		return err
	}
	r.began = time.Now()
	return r.load(localQueue, r.count, 0)
}

func redeliverAll(r *cornerRun) error {
	conn, err := client.Dial(r.ctx, r.address("A"), client.ConnOptions{})
	if err := cmp.Or(err, r.send(nil)); err != nil {
		return err
	}
	receiver, err := conn.Receiver(r.ctx, localQueue, client.ReceiverOptions{})
	transactions, transactErr := conn.Transact(r.ctx)
	if err := cmp.Or(err, transactErr); err != nil {
		return err
	}
	for seen := 0; seen < 3*r.count && err == nil; {
		var messages [][]byte
		if messages, err = receiver.Fetch(r.ctx); err == nil {
			receiver.Accept(len(messages))
			seen, err = seen+len(messages), transactions.Rollback(r.ctx)
		}
	}
	return cmp.Or(err, conn.Close(), r.take("", r.count))
}

func passStalledSubscriber(r *cornerRun) error {
	stalled := client.ReceiverOptions{Subscription: "stalled", Durable: true, Shared: true}
	if _, err := client.NewReceiver(r.ctx, r.address("A"), topicName+buswayTopic, stalled); err != nil {
		return err
	}
	return r.load(topicName+buswayTopic, r.count/10, 100)
}
