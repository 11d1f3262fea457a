package bridge

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/client"
	"busway/internal/engine"
	"busway/internal/message"
	"busway/internal/stream"
)

const (
	// pumpBytes is how much of new messages is written at a time. The rest of the connection's room is for chunks.
	pumpBytes = amqp.OutputHighWater / 2
	// takesPerPump is how often the export is asked at a time: for a little more than can be written.
	takesPerPump = amqp.OutputHighWater / stream.TransferBytes
	// reviewEvery is how often the lanes that wait, and all that is idle, are looked at.
	reviewEvery = 100 * time.Millisecond
)

// A transmitter sends from the link's transmitter queue over one connection, whose mutex guards it.
type transmitter struct {
	*Link
	conn   *amqp.Conn
	export *engine.Export
	// releasesUnroutable says that a released message had nowhere to go, as RabbitMQ means it, and not "try later".
	releasesUnroutable bool

	lanes      map[stream.Lane]*lane
	active     []*lane // those with parcels
	targets    map[place]*target
	unanswered int
	turns      uint64
	stopping   bool

	time     time.Time // of this Pump
	clock    int64     // the same, as messages tell it
	reviewAt time.Time
	timer    *time.Timer

	items              []stream.Item
	scratch            []byte
	warnings           []warning // for the log, once outside the engine
	lastReplyTo, there string
}

type warning struct{ what, reason string }

// transmit sends over one connection, and returns why that ended.
func (l *Link) transmit(ctx context.Context, o client.ConnOptions, up func()) error {
	conn, err := client.Connect(ctx, l.spec.AMQP.URL, o)
	if err != nil {
		return plainly(err)
	}
	tx := &transmitter{
		Link: l, conn: conn, releasesUnroutable: conn.Peer().Properties.Get("product") == "RabbitMQ",
		lanes: map[stream.Lane]*lane{}, targets: map[place]*target{}, timer: time.AfterFunc(reviewEvery, conn.Wake),
	}
	defer tx.timer.Stop()
	l.Engine.Do(func() { tx.export = l.gateway.Export(conn.Wake) })
	up()

	late, cancel := afterGrace(ctx)
	defer cancel()
	defer context.AfterFunc(ctx, func() { conn.Do(func() { tx.stopping = true }) })()
	defer context.AfterFunc(late, func() { conn.Close(nil) })()
	err = conn.Serve(tx)
	conn.Do(func() { tx.visit(tx.export.Close) })
	return plainly(err)
}

// Attach implements amqp.Handler.
func (tx *transmitter) Attach(l *amqp.Link) {
	l.Refuse(wire.Errorf(wire.CondNotAllowed, "an amqp-link accepts no links"))
}

// BatchEnd implements amqp.Handler. Pump follows, and does the work.
func (tx *transmitter) BatchEnd() {}

// Pump implements amqp.Handler.
func (tx *transmitter) Pump() {
	tx.time, tx.clock = time.Now(), tx.now()
	due := !tx.time.Before(tx.reviewAt)
	if due {
		tx.reviewAt = tx.time.Add(reviewEvery)
		tx.dropIdle()
	}
	tx.visit(func() {
		if due {
			maps.DeleteFunc(tx.lanes, func(_ stream.Lane, l *lane) bool { return l.review() })
		}
		if !tx.stopping {
			tx.take()
		}
	})
	if tx.stopping && tx.unanswered == 0 {
		tx.conn.CloseLocked(nil)
		return
	}
	if !tx.stopping {
		tx.send(due)
	}
	tx.writeChunks()
	if len(tx.lanes)+len(tx.targets) > 0 {
		tx.timer.Reset(tx.reviewAt.Sub(tx.time))
	}
}

// visit tells the engine what has been decided, and runs more there.
func (tx *transmitter) visit(more func()) {
	tx.Engine.Do(func() {
		tx.active = slices.DeleteFunc(tx.active, func(l *lane) bool {
			l.settle()
			return len(l.parcels) == 0
		})
		more()
	})
	for _, w := range tx.warnings {
		tx.Engine.Log.Warn(w.what, "to", tx.spec.Bus, "reason", w.reason)
	}
	tx.warnings = nil
}

// take runs inside the engine, and shares the export's next messages out among their lanes.
func (tx *transmitter) take() {
	for range takesPerPump {
		if tx.items = tx.export.Next(tx.items[:0]); len(tx.items) == 0 {
			return
		}
		var l *lane
		for i := range tx.items {
			item := &tx.items[i]
			if l == nil || l.name != item.Lane {
				l = tx.lane(item.Lane)
			}
			if l.take(item); len(l.parcels) == 1 {
				tx.active = append(tx.active, l)
			}
			if l.bytes > min(laneBytes, stream.Window/2/len(tx.active)) {
				tx.export.Slow(l.name)
			}
		}
		clear(tx.items)
	}
	tx.conn.Wake()
}

func (tx *transmitter) lane(name stream.Lane) *lane {
	l := tx.lanes[name]
	if l == nil {
		l = &lane{tx: tx, name: name, decided: map[uint64]verdict{}}
		tx.lanes[name] = l
	}
	return l
}

// send serves the most urgent lanes first, and equal ones in turn.
func (tx *transmitter) send(checkStalls bool) {
	slices.SortFunc(tx.active, func(a, b *lane) int {
		return cmp.Or(cmp.Compare(b.name.Priority, a.name.Priority), cmp.Compare(a.turn, b.turn))
	})
	budget := pumpBytes
	for _, l := range tx.active {
		if budget = l.send(budget); checkStalls {
			l.checkStall()
		}
		if l.setback != nil || l.parcels[0].decided {
			tx.conn.Wake()
		}
	}
}

// writeChunks gives the large messages what room is left, a chunk each in turn.
func (tx *transmitter) writeChunks() {
	for wrote := true; wrote; {
		wrote = false
		for _, t := range tx.targets {
			if !t.writing() || !t.link.Writable() {
				continue
			}
			if err := t.writeChunk(); err != nil {
				tx.conn.CloseLocked(wire.Errorf(wire.CondInternalError, "cannot read a message: %v", err))
				return
			}
			wrote = true
		}
	}
}

// refuseAll decides the messages that wait for a place.
func (tx *transmitter) refuseAll(to place, v verdict) {
	for _, l := range tx.active {
		for _, p := range l.parcels[l.next:] {
			if p.place == to && !p.decided {
				p.decide(v)
			}
		}
	}
}

func (tx *transmitter) dropIdle() {
	maps.DeleteFunc(tx.wary, func(_ place, until time.Time) bool { return until.Before(tx.time) })
	for _, t := range tx.targets {
		if t.quiet() && tx.time.Sub(t.moved) > idleAfter {
			t.close()
		}
	}
}

// replyTo returns what a message's reply-to must become, or "".
func (tx *transmitter) replyTo(m *message.Message) string {
	if replyTo, _ := m.ReplyTo(); replyTo != tx.lastReplyTo {
		tx.lastReplyTo, tx.there = replyTo, tx.replyToThere(replyTo)
	}
	return tx.there
}
