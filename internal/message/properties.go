package message

import (
	"fmt"
	"iter"
	"slices"

	"busway/internal/amqp/wire"
)

// A Property is an application property with its value in AMQP's encoding.
type Property struct {
	Name  string
	Value []byte // nil: there is no such property
}

// SetProperties adds, replaces or removes application properties, whose names must differ. It leaves the message as
// it was if the sections before the body would outgrow MaxHeadSize.
func (m *Message) SetProperties(properties []Property) error {
	const sectionFraming, nameFraming = 12, 5
	room := len(m.Data) + sectionFraming
	for _, p := range properties {
		room += nameFraming + len(p.Name) + len(p.Value)
	}
	s := m.sections()
	before := len(m.Data) - len(s.body) - len(s.head[appPropertiesSection])
	b, mark, pairs := s.beginMap(append(make([]byte, 0, room), m.Data[:before]...), appPropertiesSection, func(key []byte) bool {
		return slices.ContainsFunc(properties, func(p Property) bool { return p.Name == string(key) })
	})
	for _, p := range properties {
		if p.Value != nil {
			b = append(wire.AppendString(b, p.Name), p.Value...)
			pairs++
		}
	}
	if b = wire.EndMap(b, mark, pairs); len(b) > MaxHeadSize {
		return errHeadTooLarge
	}
	b = append(b, s.body...)
	m.Data, m.Shared = b, Shared{}
	return nil
}

var errHeadTooLarge = fmt.Errorf("the sections before the body would take more than %d bytes", MaxHeadSize)

// RawProperty returns the encoding of an application property's value, or nil if there is no such property.
func (f *Fields) RawProperty(name string) []byte {
	return f.sections.rawEntry(appPropertiesSection, name)
}

// RawProperties yields the name and the encoded value of each application property whose name is text.
func (f *Fields) RawProperties() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for r := f.sections.enter(appPropertiesSection); r.More(); {
			if name, value := keyText(r.Raw()), r.Raw(); name != nil && value != nil && !yield(name, value) {
				return
			}
		}
	}
}

// PropertiesSection returns the application properties as they are encoded, or nil.
func (f *Fields) PropertiesSection() []byte { return f.sections.head[appPropertiesSection] }

// Skeleton returns a message that has only these IDs, of which either may be empty, and these properties.
func Skeleton(id, correlation []byte, properties []Property) Message {
	fields := make([][]byte, fieldCorrelationID+1)
	for field, text := range [...][]byte{fieldMessageID: id, fieldCorrelationID: correlation} {
		if len(text) > 0 {
			fields[field] = wire.AppendString(nil, text)
		}
	}
	m := Message{Data: new(sections).appendList(nil, propertiesSection, fields)}
	_ = m.SetProperties(properties) // they have been a message's before
	return m
}
