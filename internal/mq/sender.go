package mq

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"busway/internal/engine"
	"busway/internal/mq/wire"
	"busway/internal/redial"
	"busway/internal/stream"
	"busway/internal/wake"
)

// A sender is a link's sender channel. It stays connected, and redials until it meets something that only an operator
// can mend.
type sender struct {
	channel
	memory  senderMemory
	restart wake.Signal // an operator has acted
	worked  bool        // the last attempt got as far as running
}

// A needsOperator error stops the channel.
type needsOperator struct{ error }

func (n needsOperator) Unwrap() error { return n.error }

// newSender runs inside the engine.
func newSender(l *Link) (s *sender, err error) {
	s = &sender{channel: newChannel(l, senderRole, l.definition.MQ.SenderChannel, l.gateway.SetNotSending), restart: wake.New()}
	if s.memory, err = decodeSenderMemory(l.gateway.Record(senderRecord)); err == nil {
		s.save()
		s.show(engine.LinkRetrying, stream.Obstacle{Reason: "connecting"})
		l.gateway.InDoubt = int64(s.memory.doubt.messages)
	}
	return s, err
}

// save runs inside the engine.
func (s *sender) save() {
	s.memory.delivered = s.link.gateway.Discard(s.memory.delivered)
	s.link.gateway.Save(senderRecord, s.memory.encode())
}

// settle ends the doubt over a batch that no connection holds. It runs inside the engine.
func (s *sender) settle(committed bool) {
	m := &s.memory
	if committed {
		m.committed.luwid, m.delivered = m.doubt.luwid, append(m.delivered, m.doubt.positions...)
		if !m.reset {
			m.committed.sequence = m.doubt.sequence
		}
	}
	m.doubt, s.link.gateway.InDoubt = batch{}, 0
	s.save()
}

func (s *sender) run(ctx context.Context) {
	e := s.link.Engine
	for backoff := time.Duration(0); ctx.Err() == nil; {
		start := e.Clock()
		err := s.attempt(ctx)
		if _, stopped := errors.AsType[needsOperator](err); stopped || errors.Is(err, errWrongPartner) {
			s.report(engine.LinkStopped, err)
			_ = wake.Wait(ctx, s.restart)
			continue
		}
		if s.report(engine.LinkRetrying, err); e.Clock().Sub(start) > time.Second && s.worked {
			backoff = 0
		}
		backoff = redial.Pause(ctx, backoff, e.Random(), s.restart)
	}
}

// attempt runs the channel on one connection, and returns why that ended.
func (s *sender) attempt(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	s.turn <- struct{}{}
	defer s.release()
	s.link.Engine.Do(func() { s.interrupt = cancel })
	s.worked = false

	c, terms, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	if err = s.resynchronise(c, &terms); err == nil {
		s.worked = true
		s.report(engine.LinkRunning, nil)
		err = s.transmit(c, terms)
	}
	return c.refuse(err)
}

// connect negotiates with the first address that answers.
func (s *sender) connect(ctx context.Context) (*conn, wire.Terms, error) {
	var failures []stream.Obstacle
	for _, address := range s.link.definition.MQ.Remote {
		dialling, cancel := context.WithTimeout(ctx, redial.Timeout)
		socket, party, err := s.dial(dialling, address)
		if cancel(); err != nil {
			failures = append(failures, stream.ObstacleOf(fmt.Errorf("dial %s: %w", address, redial.Plainly(err))))
			continue
		}
		c := newConn(ctx, socket, redial.Timeout)
		stop := s.link.uphold(party, c)
		context.AfterFunc(c.ctx, stop)
		s.traced(c)
		terms, err := s.offer(c)
		if err == nil {
			return c, terms, nil
		}
		err = c.refuse(err)
		if c.close(); errors.Is(err, errWrongPartner) {
			return nil, terms, err
		}
		failures = append(failures, stream.ObstacleOf(fmt.Errorf("%s: %w", address, err)))
	}
	if ctx.Err() != nil {
		return nil, wire.Terms{}, context.Cause(ctx)
	}
	return nil, wire.Terms{}, stream.JoinObstacles(failures)
}

// resynchronise settles any batch in doubt, and tells the receiver of any reset.
func (s *sender) resynchronise(c *conn, terms *wire.Terms) error {
	m := &s.memory
	c.timeout = max(patience(*terms), s.link.Engine.Bus().IdleTimeout)
	if m.doubt.messages > 0 {
		if err := s.askAboutDoubt(c); err != nil || !m.reset {
			return err
		}
	}
	if m.channel != s.name {
		s.remember(func() {
			if m.channel, m.committed.luwid = s.name, (wire.LUWID{}); !m.reset {
				m.committed.sequence = 0
			}
		})
	}
	// The reset goes first, since a receiver may refuse a resync whose number is not its own.
	if m.reset {
		if _, err := s.ask(c, wire.Reset, wire.LUWID{}, after(m.committed.sequence, terms)); err != nil {
			return err
		}
		s.remember(func() { m.reset = false })
	}
	answer, err := s.ask(c, wire.Resync, m.committed.luwid, m.committed.sequence)
	if err == nil && answer.Type == wire.Resync && answer.LUWID != m.committed.luwid {
		// The two ends must share a last batch, or no later doubt could be settled. The sequence numbers still guard.
		s.remember(func() { m.committed.luwid = answer.LUWID })
	}
	return err
}

func (s *sender) askAboutDoubt(c *conn) error {
	m := &s.memory
	if m.channel != s.name {
		return s.undecided("it was sent on the channel " + m.channel)
	}
	answer, err := s.ask(c, wire.Resync, m.doubt.luwid, m.doubt.sequence)
	if err != nil {
		return err
	}
	committed, err := s.verdict(&answer)
	if err == nil {
		s.log.Info("a batch in doubt is settled", "luwid", m.doubt.luwid, "messages", m.doubt.messages, "committed", committed)
		s.link.Engine.Do(func() { s.settle(committed) })
	}
	return err
}

func (s *sender) remember(change func()) {
	s.link.Engine.Do(func() {
		change()
		s.save()
	})
}

// ask sends a Resync or a Reset, and returns an answer that is no refusal.
func (s *sender) ask(c *conn, t wire.Type, luwid wire.LUWID, sequence uint32) (wire.Segment, error) {
	if err := c.send(t, wire.ConfirmRequest|wire.Whole, luwid, wire.AppendNumbers(nil, c.coding, sequence)); err != nil {
		return wire.Segment{}, err
	}
	answer, err := c.read()
	switch {
	case err != nil:
		return answer, err
	case answer.Type == t && !answer.Flags.Has(wire.Error), isAssent(&answer):
		return answer, nil
	case answer.Type == wire.Status && answer.Code() == wire.SequenceError && s.memory.doubt.messages == 0:
		return answer, s.outOfStep(endingOf(&answer))
	case answer.Type != wire.Status && s.memory.doubt.messages > 0, answer.Code() == wire.SequenceError:
		return answer, s.undecided(fmt.Sprintf("the queue manager answered with %s [%s]", answer.Type, answer.Flags))
	}
	return answer, unexpected(&answer)
}

// isAssent reports whether a segment is a status that agrees to what was asked.
func isAssent(s *wire.Segment) bool {
	return s.Type == wire.Status && !s.Flags.Has(wire.Error) && (s.Flags.Has(wire.Accepted) || s.Code() == 0 && !s.Flags.Has(wire.CloseChannel))
}

// verdict reads from the answer to a resync whether the receiver committed the batch in doubt. It never guesses: an
// answer must name that batch, or the one before it.
func (s *sender) verdict(answer *wire.Segment) (committed bool, err error) {
	doubt, before := s.memory.doubt.luwid, s.memory.committed.luwid
	switch accepted := answer.Type == wire.Resync || answer.Flags.Has(wire.Accepted); {
	case answer.Type != wire.Resync && answer.LUWID == wire.LUWID{}:
		// Before a first batch, the one before has no name either, and a bare status would pass for "no".
		return false, s.undecided("the queue manager's answer names no batch")
	case accepted && answer.LUWID == doubt:
		return true, nil
	case answer.LUWID == before && (answer.Type == wire.Resync || !accepted), !accepted && answer.LUWID == doubt:
		return false, nil
	}
	return false, s.undecided(fmt.Sprintf("the queue manager's answer names the batch %s, and the one before was %s", answer.LUWID, before))
}

func (s *sender) undecided(why string) error {
	m, bus := &s.memory, s.link.definition.Bus
	reason := fmt.Sprintf("the batch %[1]s is in doubt, and its %[2]s kept: %[3]s. On %[4]s, run "+
		"DISPLAY CHSTATUS('%[5]s') SAVED LSTLUWID. If that is %[1]s, run `busway link resolve %[4]s --commit`, and otherwise "+
		"`busway link resolve %[4]s --backout`", m.doubt.luwid, english.Plural(m.doubt.messages, "message is", "messages are"), why, bus, m.channel)
	return needsOperator{stream.Obstacle{Cause: engine.InDoubt, Reason: reason}}
}

func (s *sender) outOfStep(why error) error {
	expects := "another"
	if e, _ := errors.AsType[ending](why); e.value != 0 {
		expects = fmt.Sprint(e.value)
	}
	return needsOperator{fmt.Errorf("the next sequence number is %d here, and the queue manager expects %s. One end was restored or "+
		"redefined, or two senders share the channel. Nothing is lost; to go on, run `busway link reset %s`",
		s.next(), expects, s.link.definition.Bus)}
}

func (s *sender) next() uint32 {
	terms := s.ownTerms()
	return after(s.memory.committed.sequence, &terms)
}
