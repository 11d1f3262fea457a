package mq

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"busway/internal/mq/wire"
)

const (
	// maxRounds is how many offers one end may make.
	maxRounds = 8
	// messageOverhead is what a transmission holds beyond its message: TSH, MSH and MQXQH.
	messageOverhead = wire.SegmentHeaderSize + wire.PartHeaderSize + transmissionHeaderSize
	// transmissionHeaderSize is that of an MQXQH with its descriptor, which a message's size leaves out.
	transmissionHeaderSize = 428
)

// errWrongPartner stops a channel.
var errWrongPartner = errors.New("a foreign bus must have the name of its gateway queue manager")

func (ch *channel) ownTerms() wire.Terms {
	l := ch.link.definition.MQ
	return wire.Terms{
		Level: uint8(l.Level), Capabilities: [2]uint8{wire.CanNumber | wire.CanConvert | wire.CanSplit},
		BatchSize: uint16(l.BatchSize), TransmissionSize: maxTransmission, MessageSize: uint32(l.MaxMessageSize),
		SequenceWrap: uint32(l.SequenceWrap), Heartbeat: uint32(l.Heartbeat / time.Second), Channel: ch.name, Manager: l.QueueManager,
	}
}

// compromise returns our terms as far as the other end's allow, or why there can be no agreement.
func (ch *channel) compromise(ours, theirs wire.Terms) (wire.Terms, error) {
	ours.Level = min(ours.Level, theirs.Level)
	ours.BatchSize = min(ours.BatchSize, cmp.Or(theirs.BatchSize, ours.BatchSize))
	ours.MessageSize = min(ours.MessageSize, cmp.Or(theirs.MessageSize, ours.MessageSize))
	ours.TransmissionSize = min(ours.TransmissionSize, theirs.TransmissionSize)
	ours.Capabilities[0] &= theirs.Capabilities[0] &^ theirs.Rejected[0]
	if ours.Heartbeat != 0 && (theirs.Heartbeat == 0 || theirs.Heartbeat > ours.Heartbeat) {
		ours.Heartbeat = theirs.Heartbeat
	}
	switch bus := ch.link.definition.Bus; {
	case theirs.Manager != bus:
		return ours, faultf(wire.ChannelUnavailable, "the queue manager there is %q, and the foreign bus is %q: %w", theirs.Manager, bus, errWrongPartner)
	case theirs.SequenceWrap != ours.SequenceWrap:
		return ours, faultf(wire.WrapMismatch, "its SEQWRAP is %d and `sequence-wrap` is %d; make them equal", theirs.SequenceWrap, ours.SequenceWrap)
	case ours.Capabilities[0]&wire.CanNumber == 0:
		return ours, faultf(wire.NegotiationFailed, "the queue manager does not number its messages")
	case ours.TransmissionSize <= messageOverhead:
		return ours, faultf(wire.NegotiationFailed, "its transmissions have only %d bytes, which no message fits", ours.TransmissionSize)
	}
	return ours, nil
}

// offer negotiates as the caller. An answer with the error flag is a counter-offer.
func (ch *channel) offer(c *conn) (wire.Terms, error) {
	terms := ch.ownTerms()
	c.coding = wire.Coding{BigEndian: true, CCSID: ch.link.definition.MQ.CCSID}
	for range maxRounds {
		if err := c.send(wire.Initial, wire.ConfirmRequest|wire.Whole, wire.LUWID{}, terms.Append(nil, c.coding)); err != nil {
			return terms, err
		}
		s, err := c.expect(wire.Initial)
		if err != nil {
			return terms, err
		}
		answer, err := s.Terms()
		if err != nil {
			return terms, fault{wire.BadInitialData, err}
		}
		if !s.Coding.Known() {
			return terms, faultf(wire.NegotiationFailed, "the queue manager's CCSID is %d, in which Busway cannot spell names", s.Coding.CCSID)
		}
		if terms, err = ch.compromise(terms, answer); err != nil || !s.Flags.Has(wire.Error) {
			return terms, err
		}
		c.coding = s.Coding
	}
	return terms, faultf(wire.NegotiationFailed, "the queue manager refused %d offers; set `trace: true` to see them", maxRounds)
}

// counter answers one offer in the caller's own coding, if it can, and returns the terms of that answer.
func (ch *channel) counter(c *conn, coding wire.Coding, offer wire.Terms) (wire.Terms, error) {
	if offer.Capabilities[0]&(wire.IsClient|wire.WantsInitiation) != 0 {
		return offer, faultf(wire.WrongChannelType, "a client or a requester channel has called; only a sender channel may")
	}
	terms, err := ch.compromise(ch.ownTerms(), offer)
	if err != nil {
		return terms, err
	}
	for flag, refused := range map[uint8]bool{
		wire.RefusedCCSID: !coding.Known(), wire.RefusedLevel: terms.Level != offer.Level,
		wire.RefusedTransmissionSize: terms.TransmissionSize != offer.TransmissionSize,
		wire.RefusedMessageSize:      terms.MessageSize != offer.MessageSize,
		wire.RefusedBatchSize:        terms.BatchSize != offer.BatchSize, wire.RefusedHeartbeat: terms.Heartbeat != offer.Heartbeat,
	} {
		if refused {
			terms.Refused |= flag
		}
	}
	if c.coding = coding; !coding.Known() {
		c.coding.CCSID = ch.link.definition.MQ.CCSID
	}
	var flags wire.Flags
	terms.Rejected = [2]uint8{offer.Capabilities[0] &^ terms.Capabilities[0], offer.Capabilities[1]}
	if terms.Refused != 0 || terms.Rejected != [2]uint8{} {
		flags = wire.Error
	}
	return terms, c.send(wire.Initial, flags, wire.LUWID{}, terms.Append(nil, c.coding))
}

// patience returns how long the other end may be silent, by MQ's own rule. Without heartbeats there is no limit.
func patience(t wire.Terms) time.Duration {
	interval := time.Duration(t.Heartbeat) * time.Second
	return interval + min(interval, time.Minute)
}

// checkSize refuses a message that the terms have no room for. size includes its transmission header.
func checkSize(t *wire.Terms, size int64) error {
	limit := int64(t.MessageSize)
	if t.Capabilities[0]&wire.CanSplit == 0 {
		limit = min(limit, int64(t.TransmissionSize)-messageOverhead)
	}
	if size -= transmissionHeaderSize; size > limit {
		return fmt.Errorf("it has %d bytes, and the channel takes %d: the lower of `max-message-size` and the queue manager's MAXMSGL", size, limit)
	}
	return nil
}

// after returns the sequence number that follows another.
func after(sequence uint32, t *wire.Terms) uint32 { return sequence%t.SequenceWrap + 1 }
