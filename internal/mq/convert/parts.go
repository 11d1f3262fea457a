package convert

import (
	"encoding/binary"
	"errors"
	"slices"

	"busway/internal/message"
	"busway/internal/mq/wire"
)

// maxHeaders is the most headers that are read behind a descriptor. Any more count as body.
const maxHeaders = 8

// parts are an MQ message, taken apart. The headers may alias a stored message: replace one, never write to it.
type parts struct {
	md      wire.Structure
	headers []wire.Structure
	content wire.Content // describes body
	body    []byte
}

// readParts follows the chain of headers as far as it makes sense, or to the limit. The rest is the body.
func readParts(md wire.Structure, rest []byte, limit int) parts {
	p := parts{md: md, content: md.Next(), body: rest}
	for len(p.headers) < limit {
		layout := wire.HeaderFor(p.content.Format)
		if layout == nil {
			break
		}
		h, err := layout.ReadHeader(p.body, p.content.Coding())
		if err != nil {
			break
		}
		p.headers, p.content, p.body = append(p.headers, h), h.Next(), p.body[len(h.Data):]
	}
	return p
}

// find returns the index of the first header of a kind, or -1.
func (p *parts) find(layout *wire.Layout) int {
	return slices.IndexFunc(p.headers, func(h wire.Structure) bool { return h.Layout == layout })
}

// group returns the structure that has the group's fields, or nil for them.
func (p *parts) group() (wire.Structure, *wire.GroupFields) {
	s := p.md
	if i := p.find(wire.MQMDE); i >= 0 {
		s = p.headers[i]
	}
	fields, _ := s.Group()
	return s, fields
}

// appendAfterDescriptor appends the headers and the body to b, which ends with p.md. A structure's description of the
// next is written only where it has become untrue.
func (p *parts) appendAfterDescriptor(b []byte) []byte {
	last := p.md
	for _, h := range p.headers {
		if next := last.Next(); next.Format != h.Format || next.Coding() != h.Coding {
			last.SetNext(h.Content())
		}
		b = append(b, h.Data...)
		last = wire.Structure{Layout: h.Layout, Coding: h.Coding, Data: b[len(b)-len(h.Data):]}
	}
	if last.Next() != p.content {
		last.SetNext(p.content)
	}
	return append(b, p.body...)
}

// The MQAnnotation is a prefix, then the descriptor and the headers as they came. It is stored: its form must not change.
// The prefix has the class that the body was given, 1 if the descriptor is big-endian, and the descriptor's CCSID.
type keptPrefix [6]byte

func newKeptPrefix(class message.JMSBody, c wire.Coding) keptPrefix {
	prefix := keptPrefix{byte(class)}
	if c.BigEndian {
		prefix[1] = 1
	}
	binary.BigEndian.PutUint32(prefix[2:], uint32(c.CCSID))
	return prefix
}

var errBadAnnotation = errors.New("its " + message.MQAnnotation + " annotation is malformed")

// readKept reads the MQAnnotation. The parts have no body.
func readKept(kept []byte) (parts, message.JMSBody, error) {
	if len(kept) < len(keptPrefix{}) {
		return parts{}, 0, errBadAnnotation
	}
	c, structures := wire.Coding{BigEndian: kept[1] == 1, CCSID: int(binary.BigEndian.Uint32(kept[2:]))}, kept[len(keptPrefix{}):]
	md, err := wire.ReadDescriptor(structures, c)
	if err != nil {
		return parts{}, 0, errBadAnnotation
	}
	p := readParts(md, structures[len(md.Data):], maxHeaders)
	if len(p.body) > 0 {
		return parts{}, 0, errBadAnnotation
	}
	return p, message.JMSBody(kept[0]), nil
}
