package message

import (
	"fmt"
	"slices"
	"strings"

	"busway/internal/amqp/wire"
)

// A Body is what a message carries. At most one field is set, and none for an empty or null body.
type Body struct {
	Bytes    []byte   // of the data sections, joined, or of a value that is a string or a binary; read only
	Value    []byte   // the encoding of any other value
	Sequence [][]byte // the encoding of the list in each sequence section
}

// BodySize returns how many bytes the body's sections take, with the tail and any footer.
func (m *Message) BodySize() int64 { return int64(len(m.sections().body)) + m.Tail.Size }

// WholeBody returns the body's sections. It calls readChunk only for a message that has a tail.
func (m *Message) WholeBody(readChunk func(Tail, int) ([]byte, error)) ([]byte, error) {
	start := m.sections().body
	if m.Tail.Size == 0 {
		return start, nil
	}
	b := append(make([]byte, 0, m.BodySize()), start...)
	for i := range m.Tail.Chunks() {
		chunk, err := readChunk(m.Tail, i)
		if err != nil {
			return nil, err
		}
		b = append(b, chunk...)
	}
	return b, nil
}

// ParseBody finds what the sections of a whole body carry. The result may alias them.
func ParseBody(sections []byte) (body Body, err error) {
	// Admit has not seen all of a body that has a tail.
	if err := checkBody(sections); err != nil {
		return body, fmt.Errorf("the body is malformed: %w", err)
	}
	for r := wire.NewReader(sections); r.More() && err == nil; {
		switch section, code := r.Descriptor(), r.Code(); {
		case section == wire.DescFooter, code == wire.CodeNull:
			r.Skip()
		case section == wire.DescSequence:
			body = Body{Sequence: append(body.Sequence, r.Raw())}
		case section == wire.DescData && body.Bytes != nil:
			body.Bytes = append(body.Bytes, r.Binary()...)
		case section == wire.DescData, code == wire.CodeBinary8, code == wire.CodeBinary32:
			body = Body{Bytes: slices.Clip(r.Binary())} // clipped, so that appending copies it
		case isTextCode(code):
			body = Body{Bytes: slices.Clip(r.Text())}
		default:
			body = Body{Value: r.Raw()}
		}
		if r.Err() != nil {
			err = fmt.Errorf("the body is malformed: %w", r.Err())
		}
	}
	return body, err
}

// ContentType returns the MIME type that the message gives its body, or "".
func (f *Fields) ContentType() string { return string(keyText(f.sections.rawField(fieldContentType))) }

// SplitContentType returns a MIME type's two parts in lower case, and whether it is one for text.
func SplitContentType(contentType string) (media, parameters string, textual bool) {
	media, parameters, _ = strings.Cut(strings.ToLower(contentType), ";")
	media = strings.TrimSpace(media)
	return media, parameters, strings.HasPrefix(media, "text/") || strings.HasSuffix(media, "json") || strings.HasSuffix(media, "xml")
}

// A Format says what a new body holds.
type Format uint8

// The formats. Text and JSON are UTF-8.
const (
	FormatBytes Format = iota
	FormatText
	FormatJSON
)

// SetBody replaces the body, and with it the tail, the footer and the content encoding, which describe the old one.
// A JMS message becomes a BytesMessage or a TextMessage. Any other keeps text in a data section if it had one, since
// that is where its consumers look. The message is left as it was if its head would outgrow MaxHeadSize.
func (m *Message) SetBody(format Format, content []byte) error {
	s := m.sections()
	jms := s.rawEntry(annotationsSection, jmsTypeAnnotation) != nil
	old, _ := wire.ReadHead(s.body)
	asData := format == FormatBytes || !jms && old.Descriptor == wire.DescData

	if jms {
		jmsType := JMSText
		if asData {
			jmsType = JMSBytes
		}
		b, mark, pairs := s.beginMap(nil, annotationsSection, func(key []byte) bool { return string(key) == jmsTypeAnnotation })
		s.head[annotationsSection] = wire.EndMap(wire.AppendByte(wire.AppendSymbol(b, jmsTypeAnnotation), int8(jmsType)), mark, pairs+1)
	}
	fields := [][]byte{fieldContentType: null, fieldContentEncoding: null}
	if contentType := format.contentType(string(keyText(s.rawField(fieldContentType))), asData); contentType != "" {
		fields[fieldContentType] = wire.AppendSymbol(nil, contentType)
	}
	s.head[propertiesSection] = s.appendList(nil, propertiesSection, fields)

	s.body = nil
	b := s.join()
	if len(b) > MaxHeadSize {
		return errHeadTooLarge
	}
	if asData {
		b = wire.AppendBinary(wire.AppendDescriptor(b, wire.DescData), content)
	} else {
		b = wire.AppendString(wire.AppendDescriptor(b, wire.DescValue), content)
	}
	m.Data, m.Tail, m.Shared = b, Tail{}, Shared{}
	return nil
}

// contentType returns the MIME type of a new body. Text keeps a textual type, but not another character set.
func (f Format) contentType(old string, asData bool) string {
	const utf8 = "; charset=utf-8"
	media, _, textual := SplitContentType(old)
	switch {
	case f == FormatBytes:
		return "application/octet-stream"
	case f == FormatJSON:
		return "application/json"
	case textual && strings.Contains(old, ";"):
		return media + utf8
	case textual:
		return old
	case asData:
		return "text/plain" + utf8
	}
	return ""
}
