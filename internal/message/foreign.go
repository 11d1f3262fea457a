package message

import (
	"math"

	"busway/internal/amqp/wire"
)

// hopsAnnotation carries a message's Hops through another broker, so that a loop of links can be told.
const hopsAnnotation = "x-opt-busway-hops"

// A Forwarding is how a message is addressed on another broker.
type Forwarding struct {
	To      string // takes the place of the message's own, if it has one
	Topic   bool   // To is a topic
	ReplyTo string // "" keeps the message's own
}

// Forward returns the message as another broker gets it: head, appended to b, then body, then the tail. Its header says
// what its level and the time left do. It loses its user ID, which a broker may check against the link's own, and the
// annotations by which a broker would route it elsewhere.
func (m *Message) Forward(b []byte, f *Forwarding, now int64) (head, body []byte) {
	s := m.sections()
	var durable [1]byte
	var ttl [5]byte
	header := [...][]byte{fieldDurable: wire.AppendBool(durable[:0], m.Level.Persistent()), fieldTTL: null}
	properties := [fieldAbsoluteExpiry + 1][]byte{fieldUserID: null}
	if left := max(m.Expires-now, 1); m.Expires != 0 && left <= math.MaxUint32 {
		header[fieldTTL], properties[fieldAbsoluteExpiry] = wire.AppendUint(ttl[:0], uint32(left)), null
	}
	b = s.appendList(b, headerSection, header[:])

	b, mark, pairs := s.beginMap(b, annotationsSection, isRoutingAnnotation)
	b = wire.AppendInt(wire.AppendSymbol(b, hopsAnnotation), int32(m.Hops)+int32(s.foreignHops())+1)
	if s.rawEntry(annotationsSection, jmsDestinationAnnotation) != nil {
		kind := int8(jmsQueue)
		if f.Topic {
			kind = jmsTopic
		}
		b, pairs = wire.AppendByte(wire.AppendSymbol(b, jmsDestinationAnnotation), kind), pairs+1
	}
	b = wire.EndMap(b, mark, pairs+1)

	if s.head[propertiesSection] != nil {
		if to := s.rawField(fieldTo); to != nil && to[0] != wire.CodeNull {
			properties[fieldTo] = wire.AppendString(nil, f.To)
		}
		if f.ReplyTo != "" {
			properties[fieldReplyTo] = wire.AppendString(nil, f.ReplyTo)
		}
		b = s.appendList(b, propertiesSection, properties[:])
	}
	return append(b, s.head[appPropertiesSection]...), s.body
}

// isRoutingAnnotation picks ours, Qpid JMS's, Artemis's and RabbitMQ's.
func isRoutingAnnotation(key []byte) bool {
	switch string(key) {
	case hopsAnnotation, jmsDestinationAnnotation, "x-opt-routing-type", "x-cc":
		return true
	}
	return false
}

func (s *sections) foreignHops() uint8 {
	return uint8(min(max(DecodeValue(s.rawEntry(annotationsSection, hopsAnnotation)).Int, 0), MaxHops))
}

// ResumeHops takes the count that Forward wrote out of a message that has come from another broker, and into Hops.
func (m *Message) ResumeHops() {
	s := m.sections()
	if m.Hops = s.foreignHops(); m.Hops > 0 {
		s.head[annotationsSection] = wire.EndMap(s.beginMap(nil, annotationsSection, func(key []byte) bool {
			return string(key) == hopsAnnotation
		}))
		m.Data = s.join()
	}
}

// Enclose returns a durable message whose body is the given bytes, for those that are no message themselves.
func Enclose(raw []byte, now int64) Message {
	var s sections
	data := s.appendList(nil, headerSection, [][]byte{fieldDurable: wire.AppendBool(nil, true)})
	data = wire.AppendBinary(wire.AppendDescriptor(data, wire.DescData), raw)
	return Message{Data: data, Level: AssuredPersistent, Priority: DefaultPriority, Arrived: now}
}
