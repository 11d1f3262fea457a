package client

import (
	"time"

	"busway/internal/amqp/wire"
)

// An Outgoing is a message to send. Fields left zero are not sent, except Durable.
type Outgoing struct {
	Durable  bool
	Priority *uint8
	TTL      time.Duration
	Due      time.Time // when it may first be delivered

	ID            []byte // sent as a string
	CorrelationID string
	ReplyTo       string
	GroupID       string
	Created       time.Time
	Properties    wire.Map

	Body []byte
	Text bool // Body is UTF-8, and goes as a string value instead of a data section
}

func (m *Outgoing) append(b []byte) []byte {
	b = m.appendProperties(m.appendAnnotations(m.appendHeader(b)))
	if len(m.Properties) > 0 {
		var mark int
		b, mark = wire.BeginMap(wire.AppendDescriptor(b, wire.DescApplicationProperties))
		for _, p := range m.Properties {
			b = wire.AppendAny(wire.AppendAny(b, p.Key), p.Value)
		}
		b = wire.EndMap(b, mark, len(m.Properties))
	}
	if m.Text {
		return wire.AppendString(wire.AppendDescriptor(b, wire.DescValue), m.Body)
	}
	return wire.AppendBinary(wire.AppendDescriptor(b, wire.DescData), m.Body)
}

func (m *Outgoing) appendHeader(b []byte) []byte {
	b, mark := wire.BeginList(wire.AppendDescriptor(b, wire.DescHeader))
	b = wire.AppendBool(b, m.Durable)
	if m.Priority != nil {
		b = wire.AppendUbyte(b, *m.Priority)
	} else {
		b = wire.AppendNull(b)
	}
	if m.TTL == 0 {
		return wire.EndList(b, mark, 2)
	}
	return wire.EndList(wire.AppendUint(b, uint32(m.TTL.Milliseconds())), mark, 3)
}

func (m *Outgoing) appendAnnotations(b []byte) []byte {
	if m.Due.IsZero() {
		return b
	}
	b, mark := wire.BeginMap(wire.AppendDescriptor(b, wire.DescMessageAnnotations))
	return wire.EndMap(wire.AppendLong(wire.AppendSymbol(b, "x-opt-delivery-time"), m.Due.UnixMilli()), mark, 1)
}

func (m *Outgoing) appendProperties(b []byte) []byte {
	if len(m.ID) == 0 && m.CorrelationID == "" && m.ReplyTo == "" && m.GroupID == "" && m.Created.IsZero() {
		return b
	}
	const null = wire.CodeNull
	b, mark := wire.BeginList(wire.AppendDescriptor(b, wire.DescProperties))
	b = append(appendText(b, m.ID), null, null, null) // user-id, to, subject
	b = appendText(appendText(b, m.ReplyTo), m.CorrelationID)
	if m.Created.IsZero() && m.GroupID == "" {
		return wire.EndList(b, mark, 6)
	}
	b = append(b, null, null, null) // content-type, content-encoding, absolute-expiry-time
	if m.Created.IsZero() {
		b = wire.AppendNull(b)
	} else {
		b = wire.AppendTimestamp(b, m.Created.UnixMilli())
	}
	return wire.EndList(appendText(b, m.GroupID), mark, 11)
}

func appendText[T string | []byte](b []byte, text T) []byte {
	if len(text) == 0 {
		return wire.AppendNull(b)
	}
	return wire.AppendString(b, text)
}
