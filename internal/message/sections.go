package message

import (
	"errors"
	"fmt"

	"busway/internal/amqp/wire"
)

// The sections before the body, in their order (AMQP 1.0, 3.2).
const (
	headerSection = iota
	deliveryAnnotationsSection
	annotationsSection
	propertiesSection
	appPropertiesSection
	headSections
)

// Fields of the header (3.2.1).
const (
	fieldDurable = iota
	fieldPriority
	fieldTTL
	fieldFirstAcquirer
	fieldDeliveryCount
)

// Fields of the properties (3.2.4).
const (
	fieldMessageID = iota
	fieldUserID
	fieldTo
	fieldSubject
	fieldReplyTo
	fieldCorrelationID
	fieldContentType
	fieldContentEncoding
	fieldAbsoluteExpiry
	fieldCreationTime
	fieldGroupID
	fieldGroupSequence
	fieldReplyToGroupID
	propertyFields
)

// ErrHeadIncomplete says that the start of a message does not yet hold all the sections before its body.
var ErrHeadIncomplete = errors.New("the message ends before its body")

// sections is a message cut at its section boundaries. Each includes its descriptor, and is nil if absent.
type sections struct {
	head [headSections][]byte
	body []byte // and the footer
}

// split finds the sections before the body. whole says that data is all of the message.
func split(data []byte, whole bool) (s sections, err error) {
	for next := wire.DescHeader; len(data) > 0; {
		h, err := wire.ReadHead(data)
		size := int64(h.Len) + h.Size
		switch {
		case err != nil && !errors.Is(err, wire.ErrShort):
			return s, err
		case err == nil && (!h.Described || h.Descriptor < next || h.Descriptor > wire.DescFooter):
			return s, errors.New("a section is unknown, repeated or out of order")
		case err == nil && h.Descriptor >= wire.DescData:
			s.body = data
			return s, nil
		case err != nil || size > int64(len(data)):
			return s, ErrHeadIncomplete
		}
		s.head[h.Descriptor-wire.DescHeader], data = data[:size], data[size:]
		next = h.Descriptor + 1
	}
	if !whole {
		return s, ErrHeadIncomplete
	}
	return s, nil
}

// sections splits a message that has been admitted. If its bytes are not AMQP after all, they count as its body.
func (m *Message) sections() sections {
	s, err := split(m.Data, true)
	if err != nil {
		return sections{body: m.Data}
	}
	return s
}

// checkBody checks that a whole body is a run of sections, without looking inside them.
func checkBody(body []byte) error {
	for r := wire.NewReader(body); r.More(); {
		d := r.Descriptor()
		if r.Skip(); r.Err() != nil {
			return r.Err()
		}
		if d < wire.DescData || d > wire.DescFooter {
			return fmt.Errorf("a section with descriptor %#x follows the body", d)
		}
	}
	return nil
}

// enter returns a reader inside a section's list or map. An absent section reads as an empty one.
func (s *sections) enter(section int) wire.Reader {
	if s.head[section] == nil {
		return wire.Reader{}
	}
	r := wire.NewReader(s.head[section])
	r.Descriptor()
	if section == headerSection || section == propertiesSection {
		r.List()
	} else {
		r.Map()
	}
	return r
}

// BodyOf returns the body sections of a whole message, or nil if it is malformed.
func BodyOf(data []byte) []byte {
	s, _ := split(data, true)
	return s.body
}
