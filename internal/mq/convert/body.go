package convert

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	amqp "busway/internal/amqp/wire"
	"busway/internal/message"
	"busway/internal/mq/wire"
)

// domains are the names of the classes in mcd/Msd.
var domains = [...]string{message.JMSNone: "jms_none", message.JMSObject: "jms_object", message.JMSMap: "jms_map",
	message.JMSBytes: "jms_bytes", message.JMSStream: "jms_stream", message.JMSText: "jms_text"}

const javaObjectType = "application/x-java-serialized-object" //nolint:misspell // a MIME type

// contentTypes are those that Qpid JMS gives.
var contentTypes = [len(domains)]string{message.JMSObject: javaObjectType, message.JMSBytes: "application/octet-stream"}

// maxBodySize is the most that a body's sections may take. Text and markup that would outgrow it stay bytes.
const maxBodySize = message.MaxSize - message.MaxHeadSize

// A jmsBody is an MQ body as JMS sees it.
type jmsBody struct {
	class message.JMSBody
	data  []byte // the bytes, the text in UTF-8, or the whole sections of a map or a stream
}

func isMarkup(class message.JMSBody) bool {
	return class == message.JMSMap || class == message.JMSStream
}

func isTextual(class message.JMSBody) bool { return class == message.JMSText || isMarkup(class) }

// jmsBody gives the body the class that its domain or format claims, if it can be restored from that, or else bytes.
func (p *parts) jmsBody(domain []byte) jmsBody {
	class := message.JMSBytes
	if p.content.Format == wire.FormatString {
		class = message.JMSText
	}
	for claimed, name := range domains {
		// A header that could not be read is part of the body, which is then not what an earlier header says.
		if string(domain) == name && wire.HeaderFor(p.content.Format) == nil {
			class = message.JMSBody(claimed)
		}
	}
	if class == message.JMSObject || class == message.JMSNone && len(p.body) == 0 {
		return jmsBody{class, p.body}
	}
	if isTextual(class) {
		data, ok := p.content.Coding().Decode(p.body)
		if ok && isMarkup(class) {
			data, ok = markupSections(class, data, p.body)
		}
		if ok && len(data) <= maxBodySize {
			return jmsBody{class, data}
		}
	}
	return jmsBody{message.JMSBytes, p.body}
}

func (body jmsBody) appendSections(b []byte) []byte {
	switch body.class {
	case message.JMSNone:
		return b
	case message.JMSText:
		return amqp.AppendString(amqp.AppendDescriptor(b, amqp.DescValue), body.data)
	case message.JMSMap, message.JMSStream:
		return append(b, body.data...)
	}
	return amqp.AppendBinary(amqp.AppendDescriptor(b, amqp.DescData), body.data)
}

// markupSections turns a map or a stream into AMQP's. One value has many spellings, so a footer keeps the original.
func markupSections(class message.JMSBody, text, original []byte) (b []byte, ok bool) {
	root, err := wire.ReadDocument(text)
	isMap := class == message.JMSMap
	if err != nil || string(root.Name) != rootName(class) {
		return nil, false
	}
	mark, count := 0, 0
	if b = make([]byte, 0, len(text)+len(original)+64); isMap {
		b, mark = amqp.BeginMap(amqp.AppendDescriptor(b, amqp.DescValue))
	} else {
		b, mark = amqp.BeginList(amqp.AppendDescriptor(b, amqp.DescSequence))
	}
	var seen nameSet
	children := root.Children()
	for e, more := children.Next(); more; e, more = children.Next() {
		if isMap {
			name := e.Name
			if given := e.Attribute("name"); given != nil && string(name) == "elt" {
				name = wire.Unescape(given)
			}
			if b = amqp.AppendString(b, name); !seen.add(name) {
				return nil, false
			}
		}
		if b, ok = appendValue(b, e); !ok {
			return nil, false
		}
		count++
	}
	if isMap {
		b = amqp.EndMap(b, mark, count)
	} else {
		b = amqp.EndList(b, mark, count)
	}
	b, mark = amqp.BeginMap(amqp.AppendDescriptor(b, amqp.DescFooter))
	return amqp.EndMap(amqp.AppendBinary(amqp.AppendSymbol(b, message.MQAnnotation), original), mark, 1), children.Err() == nil
}

func rootName(class message.JMSBody) string { return strings.TrimPrefix(domains[class], "jms_") }

// originalMarkup returns what markupSections kept, or nil.
func originalMarkup(sections []byte) []byte {
	for r := amqp.NewReader(sections); r.More(); r.Skip() {
		if r.Descriptor() == amqp.DescFooter {
			if r.Map(); string(r.Text()) == message.MQAnnotation {
				return r.Binary()
			}
			break
		}
	}
	return nil
}

// classify finds which of JMS's classes a body is, from what it holds where the message does not say.
func classify(f *message.Fields, sections []byte, body message.Body) message.JMSBody {
	claimed, isJMS := f.JMSBody()
	switch {
	case body.Value != nil && (body.Value[0] == amqp.CodeMap8 || body.Value[0] == amqp.CodeMap32):
		return message.JMSMap
	case body.Value != nil || body.Sequence != nil:
		return message.JMSStream
	case body.Bytes == nil && isJMS && claimed >= 0 && int(claimed) < len(domains):
		return claimed
	case body.Bytes == nil:
		return message.JMSNone
	}
	r := amqp.NewReader(sections)
	if r.Descriptor(); r.Code() != amqp.CodeBinary8 && r.Code() != amqp.CodeBinary32 {
		return message.JMSText
	}
	if isJMS && claimed == message.JMSBytes {
		return claimed
	}
	switch contentType := f.ContentType(); {
	case contentType == javaObjectType:
		return message.JMSObject
	case (isJMS && claimed == message.JMSText || isUTF8Text(contentType)) && utf8.Valid(body.Bytes):
		return message.JMSText
	}
	return message.JMSBytes
}

func isUTF8Text(contentType string) bool {
	_, parameters, textual := message.SplitContentType(contentType)
	return textual &&
		(!strings.Contains(parameters, "charset") || strings.Contains(parameters, "utf-8") || strings.Contains(parameters, "us-ascii"))
}

// markup writes a map or a stream. A value that is neither a map nor a list makes a stream of one.
func markup(class message.JMSBody, body message.Body) (b []byte, err error) {
	values := body.Sequence
	if body.Value != nil {
		values = [][]byte{body.Value}
	}
	for _, value := range values {
		r := amqp.NewReader(value)
		switch r.Code() {
		case amqp.CodeMap8, amqp.CodeMap32:
			r.Map()
		case amqp.CodeList0, amqp.CodeList8, amqp.CodeList32:
			r.List()
		}
		for r.More() && err == nil {
			b, err = appendEntry(b, &r, class == message.JMSMap)
		}
		if err = errors.Join(err, r.Err()); err != nil {
			return nil, fmt.Errorf("the body cannot be written as an MQ %s: %w", rootName(class), err)
		}
	}
	return enclose(rootName(class), nil, b), nil
}

func appendEntry(b []byte, r *amqp.Reader, named bool) ([]byte, error) {
	var room [64]byte
	attributes := room[:0]
	if named {
		key := message.DecodeValue(r.Raw())
		if key.Kind != message.KindText {
			return nil, errors.New("a key is not a string")
		}
		attributes = wire.AppendAttribute(attributes, "name", key.Text)
	}
	raw := r.Raw()
	if raw == nil {
		return nil, errors.New("a value is missing")
	}
	b, err := appendValueElement(b, []byte("elt"), attributes, raw, true)
	if err != nil {
		return nil, fmt.Errorf("the value%s: %w", bytes.Clone(attributes), err)
	}
	return b, nil
}
