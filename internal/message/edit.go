package message

import (
	"slices"

	"busway/internal/amqp/wire"
)

var null = []byte{wire.CodeNull}

// join returns the sections as one message.
func (s *sections) join() []byte { return slices.Concat(append(s.head[:], s.body)...) }

// appendList appends a list section in which each field that has an encoded value in fields is replaced by it.
func (s *sections) appendList(b []byte, section int, fields [][]byte) []byte {
	r := s.enter(section)
	b, mark := wire.BeginList(wire.AppendDescriptor(b, wire.DescHeader+uint64(section)))
	count := 0
	for ; count < len(fields) || r.More(); count++ {
		switch old := r.Raw(); {
		case count < len(fields) && fields[count] != nil:
			b = append(b, fields[count]...)
		case old == nil:
			b = wire.AppendNull(b)
		default:
			b = append(b, old...)
		}
	}
	return wire.EndList(b, mark, count)
}

// beginMap starts a map section with the pairs whose keys drop does not pick, and says how many those are.
func (s *sections) beginMap(b []byte, section int, drop func(key []byte) bool) (out []byte, mark, pairs int) {
	b, mark = wire.BeginMap(wire.AppendDescriptor(b, wire.DescHeader+uint64(section)))
	for r := s.enter(section); r.More(); {
		key, value := r.Raw(), r.Raw()
		if value != nil && !drop(keyText(key)) {
			b = append(append(b, key...), value...)
			pairs++
		}
	}
	return b, mark, pairs
}

// keyText returns the text of an encoded key, or nil if it is of another type.
func keyText(key []byte) []byte {
	r := wire.NewReader(key)
	return r.Text()
}

// ReplyTo returns the address at which the message asks to be answered, or "", and whether JMS calls that a topic.
func (m *Message) ReplyTo() (address string, markedTopic bool) {
	s := m.sections()
	r := s.enter(propertiesSection)
	for range fieldReplyTo {
		r.Skip()
	}
	for annotations := s.enter(annotationsSection); annotations.More(); {
		if key, value := keyText(annotations.Raw()), wire.NewReader(annotations.Raw()); string(key) == jmsReplyToAnnotation {
			markedTopic = value.Byte() == jmsTopic
		}
	}
	return r.Str(), markedTopic
}

// setField replaces one field of the header or of the properties.
func (m *Message) setField(section, field int, value []byte) {
	var fields [propertyFields][]byte
	fields[field] = value
	s := m.sections()
	s.head[section] = s.appendList(nil, section, fields[:field+1])
	m.Data, m.Shared = s.join(), Shared{}
}

// SetReplyTo replaces the address at which the message asks to be answered.
func (m *Message) SetReplyTo(address string) {
	m.setField(propertiesSection, fieldReplyTo, wire.AppendString(nil, address))
}

// SetPriority gives the message a priority, which its consumer sees too.
func (m *Message) SetPriority(priority uint8) {
	m.Priority = priority
	m.setField(headerSection, fieldPriority, wire.AppendUbyte(nil, priority))
}

// SetDeliveryCount has a message say that it has been delivered so often, where no list counts that any more.
func (m *Message) SetDeliveryCount(n uint32) {
	m.setField(headerSection, fieldDeliveryCount, wire.AppendUint(nil, n))
}

// setProperties adds application properties, in place of any that have the same names.
func (m *Message) setProperties(properties wire.Map) {
	s := m.sections()
	b, mark, pairs := s.beginMap(nil, appPropertiesSection, func(key []byte) bool {
		return properties.Get(wire.Symbol(key)) != nil
	})
	for _, p := range properties {
		b = wire.AppendAny(wire.AppendAny(b, p.Key), p.Value)
	}
	s.head[appPropertiesSection] = wire.EndMap(b, mark, pairs+len(properties))
	m.Data, m.Shared = s.join(), Shared{}
}
