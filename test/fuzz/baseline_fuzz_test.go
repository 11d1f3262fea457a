package fuzz

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	stock "github.com/Azure/go-amqp"

	"busway/internal/admin/api"
	"busway/internal/engine"
	"busway/internal/message"
	"busway/internal/store"
	"busway/internal/topology"
)

// large is the size of a body that has a tail of two chunks.
const large = message.InlineSize + message.ChunkSize + 100

func idOf(serial int) string { return "m" + strconv.Itoa(serial) }

func bodyOf(id string, size int) []byte { return bytes.Repeat([]byte(id+"."), size/(len(id)+1)+1) }

func newMessage(id string, size int) *stock.Message {
	return &stock.Message{Header: &stock.MessageHeader{Durable: true, Priority: message.DefaultPriority},
		Properties: &stock.MessageProperties{MessageID: id}, Data: [][]byte{bodyOf(id, size)}}
}

func (r *rig) encode(m *stock.Message) []byte {
	data, err := m.MarshalBinary()
	must(r.t, err)
	return data
}

// withClient gives use a stock client's session.
func (n *node) withClient(use func(context.Context, *stock.Session)) {
	ctx, cancel := context.WithTimeout(n.rig.ctx, 10*patience)
	defer cancel()
	conn, err := stock.NewConn(ctx, n.socket(), &stock.ConnOptions{ContainerID: "good"})
	must(n.rig.t, err)
	defer func() { _ = conn.Close() }() // what it has done is judged by the engine's state
	session, err := conn.NewSession(ctx, nil)
	must(n.rig.t, err)
	use(ctx, session)
}

func (n *node) send(address string, messages ...*stock.Message) {
	n.withClient(func(ctx context.Context, s *stock.Session) {
		sender, err := s.NewSender(ctx, address, nil)
		must(n.rig.t, err)
		for _, m := range messages {
			must(n.rig.t, sender.Send(ctx, m, nil))
		}
	})
}

// receive consumes messages until it has so many, or no more come.
func (n *node) receive(address string, most int64) (messages []*stock.Message, err error) {
	n.withClient(func(ctx context.Context, s *stock.Session) {
		var receiver *stock.Receiver
		if receiver, err = s.NewReceiver(ctx, address, &stock.ReceiverOptions{Credit: 8}); err != nil {
			return
		}
		for err == nil && int64(len(messages)) < most {
			soon, cancel := context.WithTimeout(ctx, time.Second)
			var m *stock.Message
			if m, err = receiver.Receive(soon, nil); err == nil {
				messages, err = append(messages, m), receiver.AcceptMessage(ctx, m)
			} else if soon.Err() != nil {
				most, err = 0, nil
			}
			cancel()
		}
	})
	return messages, err
}

func (n *node) points() (points []engine.PointStatus) {
	n.Do(func() { points = n.Points() })
	slices.SortFunc(points, func(a, b engine.PointStatus) int { return strings.Compare(a.ID, b.ID) })
	return points
}

// consumeAll empties every queue, with what is on its way there, and returns the messages by their IDs.
func (r *rig) consumeAll() map[string][]*stock.Message {
	all := map[string][]*stock.Message{}
	for round, left := 0, true; left && round < maxSteps; round++ {
		left = false
		for _, n := range r.nodes {
			for _, p := range n.points() {
				if left = left || p.Depth > 0; p.Depth == 0 || p.Kind != engine.QueuePoint {
					continue
				}
				messages, err := n.receive(p.Destination, p.Depth)
				must(r.t, err)
				for _, m := range messages {
					id := fmt.Sprint(cmp.Or(m.Properties, new(stock.MessageProperties)).MessageID)
					all[id] = append(all[id], m)
				}
			}
		}
		time.Sleep(10 * moment)
	}
	return all
}

// inspect lists and shows every message of the engine, as an operator does, and counts them by their IDs.
func (n *node) inspect() (counts map[string]int, err error) {
	counts = map[string]int{}
	ctx, cancel := context.WithTimeout(n.rig.ctx, patience)
	defer cancel()
	for _, p := range n.points() {
		for q, more := (api.MessageQuery{Point: p.ID}), p.Depth+p.InDoubt > 0; more; more = q.After != "" {
			page, err := n.admin.Messages(ctx, q)
			if err != nil {
				return nil, err
			}
			for _, m := range page.Messages {
				counts[m.ID]++
				_, _ = n.admin.Message(ctx, api.MessageKey{Point: p.ID, Number: m.Number}) // it may have moved on
			}
			q.After = page.Next
		}
	}
	return counts, nil
}

func (r *rig) deleteSubscriptions() {
	for _, n := range r.nodes {
		for _, p := range n.points() {
			if p.Kind == engine.Subscription && p.Durable {
				_, err := n.admin.DeleteSubscription(r.ctx, api.Deletion{Subscription: p.ID})
				must(r.t, err)
			}
		}
	}
}

// deleteMessages empties every point, as an operator does.
func (n *node) deleteMessages() {
	ctx, cancel := context.WithTimeout(n.rig.ctx, patience)
	defer cancel()
	for _, p := range n.points() {
		for _, inDoubt := range []bool{false, true} {
			if p.Depth+p.InDoubt > 0 {
				// A point may go with its last message, and one that stays full is for checkIdle to report.
				_, _ = n.admin.ActOnMessages(ctx, api.MessageAction{Point: p.ID, Action: api.Delete, All: true, InDoubt: inDoubt})
			}
		}
	}
}

// checkServes sends and receives a message as a good application.
func (n *node) checkServes() {
	n.send("probe", newMessage("probe", 10))
	if got, err := n.receive("probe", 1); err != nil || len(got) != 1 || !bytes.Equal(got[0].GetData(), bodyOf("probe", 10)) {
		n.rig.t.Fatalf("%s gives a good client %v, %v", n.Name(), got, err)
	}
}

// checkRestarts starts a copy of the engine from what it has stored.
func (n *node) checkRestarts() {
	_, err := n.rig.open(n.Self.Name, &disk{Memory: n.disk.snapshot()})
	must(n.rig.t, err)
}

// checkIdle checks that engines with no connection and no message keep nothing for any.
func (r *rig) checkIdle() {
	time.Sleep(2 * time.Second)
	for _, n := range r.nodes {
		points := n.points()
		for _, p := range points {
			if p.Depth != 0 || p.Bytes != 0 || p.InDoubt != 0 || p.Consumers != 0 || len(p.Requests) > 0 ||
				p.Kind == engine.Subscription || p.Kind == engine.QueuePoint && topology.IsTemporary(p.Destination) {
				r.t.Errorf("%s is left with %+v", n.Name(), p)
			}
		}
		var c engine.Condition
		if n.Do(func() { c = n.Condition(points) }); c.Connections != 0 || c.Memory != 0 {
			r.t.Errorf("%s is left with %d connections, and %d bytes in memory", n.Name(), c.Connections, c.Memory)
		}
		stored := n.disk.snapshot()
		for _, table := range []store.Table{store.Lists, store.Holders, store.Bodies, store.Messages, store.Spill, store.Pins,
			store.Index, store.SpillIndex, store.Subscriptions} {
			if keys := stored.Count(table); keys > 0 {
				r.t.Errorf("%s is left with %d keys in table %c", n.Name(), keys, table)
			}
		}
	}
}
