package message

import (
	"bytes"
	"math"

	"busway/internal/amqp/wire"
)

// MQAnnotation is the message annotation in which a message from IBM MQ keeps its descriptor and headers, as a binary.
// Admit removes it, so that no application can forge a descriptor.
const MQAnnotation = "x-opt-busway-mq"

// A JMSBody is the class of a JMS message, numbered as Qpid JMS does.
type JMSBody int8

// The classes.
const (
	JMSNone   JMSBody = 0
	JMSObject JMSBody = 1
	JMSMap    JMSBody = 2
	JMSBytes  JMSBody = 3
	JMSStream JMSBody = 4
	JMSText   JMSBody = 5
)

// JMSBody returns the class that the message claims, if it claims one.
func (f *Fields) JMSBody() (JMSBody, bool) {
	v := DecodeValue(f.sections.rawEntry(annotationsSection, jmsTypeAnnotation))
	return JMSBody(v.Int), v.Kind == KindInt
}

// MQ returns the value of the MQAnnotation, or nil.
func (f *Fields) MQ() []byte {
	r := wire.NewReader(f.sections.rawEntry(annotationsSection, MQAnnotation))
	if !r.More() {
		return nil
	}
	return r.Binary()
}

// A Head is what a JMS message has before its application properties. Empty and zero fields are left out.
type Head struct {
	Body     JMSBody
	Durable  bool
	Priority uint8
	MQ       [][]byte // the pieces of the MQAnnotation

	MessageID, CorrelationID []byte // as JMS spells a correlation ID
	User, Type, Group        []byte
	GroupSequence            uint32
	ReplyTo                  string // a queue
	ContentType              string
	Created, Expires         int64
}

// Append appends the header, the message annotations and the properties.
func (h *Head) Append(b []byte, now int64) []byte {
	b, mark := wire.BeginList(wire.AppendDescriptor(b, wire.DescHeader))
	b = wire.AppendUbyte(wire.AppendBool(b, h.Durable), h.Priority)
	if left := h.Expires - now; h.Expires != 0 && left > 0 && left <= math.MaxUint32 {
		b = wire.AppendUint(b, uint32(left))
	} else {
		b = wire.AppendNull(b)
	}
	return h.appendProperties(h.appendAnnotations(wire.EndList(b, mark, fieldTTL+1)))
}

// Message returns the message whose data starts with what Append wrote. It has the envelope that Admit would give it,
// and the level that its header implies.
func (h *Head) Message(data []byte, now int64) Message {
	m := Message{Data: data, Level: ExpressNonpersistent, Priority: h.Priority, Arrived: now, Expires: h.Expires}
	if h.Durable {
		m.Level = AssuredPersistent
	}
	if len(h.Group) > 0 {
		m.Group = groupHash(bytes.Clone(h.Group)) // a copy, or all that h points to would escape to the heap
	}
	return m
}

func (h *Head) appendAnnotations(b []byte) []byte {
	b, mark := wire.BeginMap(wire.AppendDescriptor(b, wire.DescMessageAnnotations))
	b = wire.AppendByte(wire.AppendSymbol(b, jmsTypeAnnotation), int8(h.Body))
	pairs := 1
	if h.ReplyTo != "" {
		b = wire.AppendByte(wire.AppendSymbol(b, jmsReplyToAnnotation), jmsQueue)
		pairs++
	}
	if len(h.MQ) > 0 {
		size := 0
		for _, piece := range h.MQ {
			size += len(piece)
		}
		b = wire.AppendBinaryHead(wire.AppendSymbol(b, MQAnnotation), size)
		for _, piece := range h.MQ {
			b = append(b, piece...)
		}
		pairs++
	}
	return wire.EndMap(b, mark, pairs)
}

func (h *Head) appendProperties(b []byte) []byte {
	b, mark := wire.BeginList(wire.AppendDescriptor(b, wire.DescProperties))
	for field := range fieldGroupSequence + 1 {
		switch {
		case field == fieldMessageID && len(h.MessageID) > 0:
			b = appendID(b, h.MessageID)
		case field == fieldUserID && len(h.User) > 0:
			b = wire.AppendBinary(b, h.User)
		case field == fieldSubject && len(h.Type) > 0:
			b = wire.AppendString(b, h.Type)
		case field == fieldReplyTo && h.ReplyTo != "":
			b = wire.AppendString(b, h.ReplyTo)
		case field == fieldCorrelationID && len(h.CorrelationID) > 0:
			b = appendID(b, h.CorrelationID)
		case field == fieldContentType && h.ContentType != "":
			b = wire.AppendSymbol(b, h.ContentType)
		case field == fieldAbsoluteExpiry && h.Expires != 0:
			b = wire.AppendTimestamp(b, h.Expires)
		case field == fieldCreationTime && h.Created != 0:
			b = wire.AppendTimestamp(b, h.Created)
		case field == fieldGroupID && len(h.Group) > 0:
			b = wire.AppendString(b, h.Group)
		case field == fieldGroupSequence && h.GroupSequence != 0:
			b = wire.AppendUint(b, h.GroupSequence)
		default:
			b = wire.AppendNull(b)
		}
	}
	return wire.EndList(b, mark, fieldGroupSequence+1)
}
