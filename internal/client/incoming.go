package client

import (
	"fmt"

	"busway/internal/amqp/wire"
)

// A BodyType says which sections hold a message's body.
type BodyType string

// The types of body.
const (
	NoBody       BodyType = "none"
	TextBody     BodyType = "text"  // a string value
	BytesBody    BodyType = "bytes" // data sections, or a binary value
	ValueBody    BodyType = "value" // any other value
	SequenceBody BodyType = "sequence"
)

// A Body is what a message carries.
type Body struct {
	Type  BodyType
	Bytes []byte // of text and bytes; may alias the message
	Value any    // of a value or a sequence, as wire.Reader.Any returns it
}

// An Incoming is a decoded message. Fields of type any are as wire.Reader.Any returns them, and nil when absent.
type Incoming struct {
	Durable       bool
	Priority      uint8
	TTL           uint32 // milliseconds left; 0 if it never expires
	DeliveryCount uint32 // earlier attempts that failed

	ID, UserID, To, Subject, ReplyTo, CorrelationID any
	ContentType, ContentEncoding, Expires, Created  any
	GroupID, GroupSequence, ReplyToGroupID          any

	Annotations, Properties wire.Map
	Body                    Body
}

// defaultPriority is what an absent priority means (3.2.1).
const defaultPriority = 4

// Decode decodes a whole message.
func Decode(encoded []byte) (Incoming, error) {
	m := Incoming{Priority: defaultPriority, Body: Body{Type: NoBody}}
	r := wire.NewReader(encoded)
	for r.More() {
		switch section := r.Descriptor(); section {
		case wire.DescHeader:
			list := r.List()
			if m.Durable = r.Bool(); !r.Null() {
				m.Priority = r.Ubyte()
			}
			m.TTL = r.Uint()
			r.Skip() // first-acquirer
			m.DeliveryCount = r.Uint()
			r.Leave(list)
		case wire.DescMessageAnnotations:
			m.Annotations = r.AnyMap()
		case wire.DescProperties:
			list := r.List()
			for _, field := range [...]*any{
				&m.ID, &m.UserID, &m.To, &m.Subject, &m.ReplyTo, &m.CorrelationID, &m.ContentType, &m.ContentEncoding,
				&m.Expires, &m.Created, &m.GroupID, &m.GroupSequence, &m.ReplyToGroupID,
			} {
				*field = r.Any()
			}
			r.Leave(list)
		case wire.DescApplicationProperties:
			m.Properties = r.AnyMap()
		default:
			m.Body.read(&r, section)
		}
	}
	return m, malformed(&r)
}

// DecodeBody decodes only the body. For text or one data section, it does not allocate.
func DecodeBody(encoded []byte) (Body, error) {
	body := Body{Type: NoBody}
	r := wire.NewReader(encoded)
	for r.More() {
		body.read(&r, r.Descriptor())
	}
	return body, malformed(&r)
}

func malformed(r *wire.Reader) error {
	if err := r.Err(); err != nil {
		return fmt.Errorf("malformed message: %w", err)
	}
	return nil
}

// read adds a section to the body, or skips it if it is of another kind.
func (b *Body) read(r *wire.Reader, section uint64) {
	switch section {
	case wire.DescData:
		if b.Type == BytesBody {
			b.Bytes = append(b.Bytes, r.Binary()...) // the Reader's slices have no spare capacity to overwrite
		} else {
			b.Type, b.Bytes = BytesBody, r.Binary()
		}
	case wire.DescSequence:
		values, _ := b.Value.([]any)
		more, _ := r.Any().([]any)
		values = append(values, more...)
		b.Type, b.Value = SequenceBody, values
	case wire.DescValue:
		switch r.Code() {
		case wire.CodeString8, wire.CodeString32:
			b.Type, b.Bytes = TextBody, r.Text()
		case wire.CodeBinary8, wire.CodeBinary32:
			b.Type, b.Bytes = BytesBody, r.Binary()
		default:
			b.Type, b.Value = ValueBody, r.Any()
		}
	default:
		r.Skip()
	}
}
