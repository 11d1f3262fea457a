package mediation

import (
	"errors"
	"fmt"
	"sync"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"busway/internal/message"
)

const propertiesName = "properties"

type variable struct {
	celType *types.Type
	read    func(*run) ref.Val
	ofBody  bool // read keeps its result, which outlasts a change to the head
}

var variables = sync.OnceValue(func() map[string]variable {
	text := func(read func(*run) string) variable {
		return variable{celType: types.StringType, read: func(r *run) ref.Val { return types.String(read(r)) }}
	}
	textHeader := func(h message.Header) variable {
		return text(func(r *run) string { return string(r.headFields().Header(h).Text) })
	}
	id := func(h message.Header) variable {
		return text(func(r *run) string { return string(message.BareID(r.headFields().Header(h).Text)) })
	}
	intHeader := func(h message.Header) variable {
		return variable{celType: types.IntType, read: func(r *run) ref.Val { return types.Int(r.headFields().Header(h).Int) }}
	}
	return map[string]variable{
		propertiesName: {celType: types.NewMapType(types.StringType, types.DynType), read: (*run).allProperties},

		"body": {celType: types.BytesType, read: (*run).bodyBytes, ofBody: true},
		"text": {celType: types.StringType, read: (*run).bodyText, ofBody: true},
		"json": {celType: types.DynType, read: (*run).bodyJSON, ofBody: true},

		"destination": text(func(r *run) string { return r.Destination }),
		"topic":       text(func(r *run) string { return r.Topic }),
		"reply_to": text(func(r *run) string {
			address, _ := r.Message.ReplyTo()
			return address
		}),
		"content_type":   text(func(r *run) string { return r.headFields().ContentType() }),
		"message_id":     id(message.JMSMessageID),
		"correlation_id": id(message.JMSCorrelationID),
		"subject":        textHeader(message.JMSType),
		"user_id":        textHeader(message.JMSXUserID),
		"group_id":       textHeader(message.JMSXGroupID),
		"group_sequence": intHeader(message.JMSXGroupSeq),
		"priority":       intHeader(message.JMSPriority),
		"creation_time":  intHeader(message.JMSTimestamp),
		"expiry_time":    intHeader(message.JMSExpiration),
		"reliability":    text(func(r *run) string { return r.Message.Level.String() }),
	}
})

func (r *run) allProperties() ref.Val {
	var properties objectBuilder
	var d amqpDecoder
	for name, raw := range r.headFields().RawProperties() {
		// Of two with one name the first counts, as it does for a selector.
		if key := types.String(name); properties.values[key] == nil {
			properties.put(key, d.value(raw, 0))
		}
	}
	if d.err != nil {
		return types.NewErr("the properties cannot be read: %v", d.err)
	}
	return properties.object()
}

// A body holds each form of the message's body that has been asked for. A form may be an error value.
type body struct {
	message.Body
	loaded     bool
	text, json ref.Val
}

var errBodyTooLarge = fmt.Errorf("the body takes more than %d bytes, the most that a step can read", MaxBodySize)

func (r *run) loadBody() *body {
	// A body's size is known only once it is read, so its sections' own bytes are allowed for until then.
	const framing = 4 << 10
	if r.body.loaded {
		return &r.body
	}
	if r.Message.BodySize() > MaxBodySize+framing {
		r.abort(errBodyTooLarge)
	}
	sections, err := r.Message.WholeBody(r.ReadChunk)
	if err != nil {
		r.abort(fmt.Errorf("%w: %w", ErrUnreadable, err))
	}
	if r.body.Body, err = message.ParseBody(sections); err != nil {
		r.abort(err)
	}
	if len(r.body.Bytes) > MaxBodySize {
		r.abort(errBodyTooLarge)
	}
	r.body.loaded = true
	return &r.body
}

func (b *body) structured() bool { return b.Value != nil || b.Sequence != nil }

var errStructured = errors.New("the body is neither text nor bytes: read it as json")

func (r *run) bodyBytes() ref.Val {
	if r.loadBody().structured() {
		return types.WrapErr(errStructured)
	}
	return types.Bytes(r.body.Bytes[:len(r.body.Bytes):len(r.body.Bytes)])
}

func (r *run) bodyText() ref.Val {
	b := r.loadBody()
	switch {
	case b.text != nil:
	case b.structured():
		b.text = types.WrapErr(errStructured)
	case !utf8.Valid(b.Bytes):
		b.text = types.NewErr("the body is not UTF-8 text")
	default:
		b.text = types.String(b.Bytes)
	}
	return b.text
}

func (r *run) bodyJSON() ref.Val {
	b := r.loadBody()
	if b.json != nil {
		return b.json
	}
	var err error
	if b.structured() {
		b.json, err = decodeAMQP(b.Body)
	} else {
		b.json, err = decodeJSON(b.Bytes)
	}
	if err != nil {
		b.json = types.NewErr("the body cannot be read as json: %v", err)
	}
	return b.json
}
