package qmgr

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"time"
)

const retryInterval = 250 * time.Millisecond

var (
	errStopped     = errors.New("the channel was stopped")
	errAskedToStop = errors.New("the receiver asked the channel to close")
)

// launch runs a sender channel until it or the queue manager is stopped. The caller holds the lock.
func (m *Manager) launch(ch *channel) {
	ctx := m.ctx
	if ch.source == nil || ch.launched || ch.stopped || ctx == nil {
		return
	}
	ch.launched = true
	m.running.Go(func() {
		for again := true; again; {
			m.connect(ctx, ch)
			select {
			case <-ctx.Done():
			case <-time.After(retryInterval):
			}
			m.locked(func() {
				again = ctx.Err() == nil && !ch.stopped
				ch.launched = again
			})
		}
	})
}

func (m *Manager) dial(ctx context.Context, ch *channel) (*conn, error) {
	var config Config
	m.locked(func() { config = m.config })
	socket, err := config.Dial(ctx, ch.address)
	if err != nil {
		return nil, err
	}
	return m.adopt(ctx, socket, true), nil
}

func (m *Manager) connect(ctx context.Context, ch *channel) {
	c, err := m.dial(ctx, ch)
	if err == nil {
		err = (&sender{m, ch, c}).run()
		m.hangUp(c, err)
	}
	m.locked(func() { ch.ended(c, err) })
}

// ping is PING CHANNEL.
func (m *Manager) ping(ctx context.Context, ch *channel) (err error) {
	c, err := m.dial(ctx, ch)
	if err != nil {
		return err
	}
	defer func() { m.hangUp(c, err) }()
	if _, err := c.call(ch.name); err != nil {
		return err
	}
	const data = "is anyone there?"
	body := append(c.writer.order().AppendUint32(nil, uint32(4+len(data))), data...)
	echo, err := c.ask(Segment{Type: TypePing, body: body})
	if err == nil && (echo.Type != TypePing || !bytes.Equal(echo.body, body)) {
		return unexpected(echo, "the ping's echo")
	}
	return err
}

// A sender is one connection of a sender channel.
type sender struct {
	m  *Manager
	ch *channel
	*conn
}

func (s *sender) run() error {
	partner, err := s.call(s.ch.name)
	if err != nil {
		return err
	}
	s.m.locked(func() { s.ch.began(s.conn, partner) })
	if err = s.m.pass(s.conn, SenderNegotiated); err == nil {
		err = s.resync()
	}
	if err == nil {
		err = s.reset()
	}
	for err == nil {
		err = s.next()
	}
	if errors.Is(err, errStopped) || errors.Is(err, errAskedToStop) {
		_ = s.send(Segment{Type: TypeStatus, Flags: FlagClose, Words: []int32{CodeClosedByUser}}) // it is ending anyway
	}
	return err
}

func (s *sender) resync() error {
	var ch channel
	s.m.locked(func() { ch = *s.ch })
	question := Segment{Type: TypeResync, Flags: FlagConfirm, LUWID: ch.LUWID, Words: []int32{ch.Sequence}}
	if ch.doubtful > 0 {
		question.LUWID, question.Words[0] = ch.InDoubt, ch.doubtfulLast
	} else if s.SkipResync {
		return nil
	}
	s.begin(question)
	s.end()
	answer, err := s.await(SenderAskedResync)
	switch {
	case err != nil:
		return err
	case answer.Type != TypeResync:
		return unexpected(answer, "the answer to a resync")
	case answer.LUWID != ch.LUWID && answer.LUWID != question.LUWID:
		return faultf(CodeBadData, "the receiver's last batch is %x, but it has confirmed %x", answer.LUWID, ch.LUWID)
	case ch.doubtful > 0:
		s.settle(answer.LUWID == ch.InDoubt)
	}
	return nil
}

// await sends what is buffered, passes a step, and returns the answer.
func (s *sender) await(step Step) (Segment, error) {
	if err := s.out.Flush(); err != nil {
		return Segment{}, err
	}
	if err := s.m.pass(s.conn, step); err != nil {
		return Segment{}, err
	}
	return s.receive()
}

func (s *sender) settle(commit bool) {
	s.m.locked(func() {
		ch := s.ch
		if commit {
			ch.source.remove(ch.doubtful)
			ch.committed(ch.InDoubt, ch.doubtfulLast, ch.doubtful)
		}
		ch.InDoubt, ch.doubtful = LUWID{}, 0
	})
}

func (s *sender) reset() error {
	var next int32
	if s.m.locked(func() { next = s.ch.reset }); next == 0 {
		return nil
	}
	answer, err := s.ask(Segment{Type: TypeReset, Words: []int32{next}})
	if err != nil {
		return err
	} else if answer.Type != TypeStatus && answer.Type != TypeReset {
		return unexpected(answer, "the answer to a reset")
	}
	s.m.locked(func() { s.ch.Sequence, s.ch.reset = next-1, 0 })
	return nil
}

// next sends a batch, or waits for something to do.
func (s *sender) next() error {
	s.m.mu.Lock()
	waiting, stopped, last := s.ch.source.messages, s.ch.stopped, s.ch.Sequence
	batch, changed := slices.Clone(waiting[:min(len(waiting), int(s.terms.batch))]), s.ch.source.change()
	var id LUWID
	s.m.batches++
	binary.BigEndian.PutUint64(id[:], 0x514D<<48|s.m.batches)
	s.m.mu.Unlock()
	if stopped {
		return errStopped
	} else if len(batch) > 0 {
		return s.sendBatch(batch, id, last)
	}
	select {
	case <-changed:
		return nil
	case <-s.ctx.Done():
		return s.ctx.Err()
	case <-time.After(s.terms.interval()):
		return s.heartbeat()
	}
}

func (s *sender) heartbeat() error {
	answer, err := s.ask(Segment{Type: TypeHeartbeat})
	if err != nil {
		return err
	} else if answer.Type != TypeHeartbeat && answer.Type != TypeStatus {
		return unexpected(answer, "the answer to a heartbeat")
	}
	s.m.locked(func() { s.ch.Heartbeats++ })
	return closeRequest(answer)
}

func closeRequest(answer Segment) error {
	if answer.has(FlagRequestClose) {
		return errAskedToStop
	}
	return nil
}

func (s *sender) sendBatch(batch []*envelope, id LUWID, sequence int32) error {
	doubt := func() error {
		s.m.locked(func() { s.ch.InDoubt, s.ch.doubtful, s.ch.doubtfulLast = id, len(batch), sequence })
		return s.m.pass(s.conn, InDoubt)
	}
	header := writer{Coding: s.writer.Coding}
	for i, e := range batch {
		sequence, header.b = s.terms.after(sequence), header.b[:0]
		e.fields(&header)
		var beforeAsking func() error
		if i == len(batch)-1 && !s.LoneConfirm {
			beforeAsking = doubt
		}
		err := s.sendMessage(id, sequence, header.b, e.Data, beforeAsking)
		if err == nil && i < len(batch)-1 {
			err = s.m.pass(s.conn, SentMessage)
		}
		if err != nil {
			return err
		}
	}
	if s.LoneConfirm {
		if err := doubt(); err != nil {
			return err
		}
		s.begin(Segment{Type: TypeStatus, Flags: FlagConfirm, LUWID: id})
		s.end()
	}
	return s.awaitConfirmation(id)
}

// sendMessage buffers a message in parts. With beforeAsking, the last of them asks for confirmation.
func (s *sender) sendMessage(id LUWID, sequence int32, header, data []byte, beforeAsking func() error) error {
	p := part{sequence: sequence, total: int32(len(header) + len(data))}
	for flags := byte(FlagFirst); ; flags, header = 0, nil {
		n := min(len(data), int(s.terms.transmission)-HeaderSize-partSize-len(header))
		if n == len(data) {
			flags |= FlagLast
		}
		if n == len(data) && beforeAsking != nil {
			if err := beforeAsking(); err != nil {
				return err
			}
			flags |= FlagConfirm
		}
		w := s.begin(Segment{Type: TypeMessage, Flags: flags, LUWID: id})
		p.length = int32(len(header) + n)
		p.fields(w)
		w.raw(header)
		w.raw(data[:n])
		s.end()
		if data, p.number = data[n:], p.number+1; len(data) == 0 {
			return nil
		}
		if err := s.m.pass(s.conn, SentPart); err != nil {
			return err
		}
	}
}

func (s *sender) awaitConfirmation(id LUWID) error {
	answer, err := s.await(Asked)
	if err != nil {
		return err
	} else if answer.Type != TypeStatus || !answer.has(FlagAccepted) || answer.LUWID != id || answer.Words != nil {
		return unexpected(answer, "the confirmation of a batch")
	} else if err := s.m.pass(s.conn, Answered); err != nil {
		return err
	}
	s.settle(true)
	return closeRequest(answer)
}
