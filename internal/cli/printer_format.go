package cli

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"busway/internal/client"
)

// formatBody writes text and bytes as they are, and any other body as JSON, then a line break.
func formatBody(out *bytes.Buffer, encoded []byte) error {
	body, err := client.DecodeBody(encoded)
	if err != nil {
		return fmt.Errorf("%w; it stays on the queue, and --json can print it", err)
	}
	if body.Value != nil {
		return writeJSON(out, client.JSONValue(body.Value))
	}
	out.Write(body.Bytes)
	return out.WriteByte('\n')
}

// A jsonMessage is a line of `receive --json`.
type jsonMessage struct {
	ID              any    `json:"message_id"`
	CorrelationID   any    `json:"correlation_id,omitempty"`
	To              any    `json:"to,omitempty"`
	ReplyTo         any    `json:"reply_to,omitempty"`
	Subject         any    `json:"subject,omitempty"`
	UserID          any    `json:"user_id,omitempty"`
	GroupID         any    `json:"group_id,omitempty"`
	GroupSequence   any    `json:"group_sequence,omitempty"`
	ReplyToGroupID  any    `json:"reply_to_group_id,omitempty"`
	ContentType     any    `json:"content_type,omitempty"`
	ContentEncoding any    `json:"content_encoding,omitempty"`
	Created         any    `json:"created,omitempty"`
	Expires         any    `json:"expires,omitempty"`
	TTL             uint32 `json:"ttl_ms,omitempty"`

	Durable       bool   `json:"durable"`
	Priority      uint8  `json:"priority"`
	DeliveryCount uint32 `json:"delivery_count"`
	Properties    any    `json:"properties"`
	Annotations   any    `json:"annotations"`

	BodyType   client.BodyType `json:"body_type"`
	Body       any             `json:"body"`
	BodyBase64 []byte          `json:"body_base64,omitempty"`
}

// formatMessage writes a whole message as one line of JSON. One that cannot be decoded is written raw, so that it
// neither blocks the queue nor gets lost.
func formatMessage(out *bytes.Buffer, encoded []byte) error {
	m, err := client.Decode(encoded)
	if err != nil {
		return writeJSON(out, map[string]any{"error": err.Error(), "message_base64": encoded})
	}
	v := client.JSONValue
	line := jsonMessage{
		ID: v(m.ID), CorrelationID: v(m.CorrelationID), To: v(m.To), ReplyTo: v(m.ReplyTo), Subject: v(m.Subject),
		UserID: v(m.UserID), GroupID: v(m.GroupID), GroupSequence: v(m.GroupSequence), ReplyToGroupID: v(m.ReplyToGroupID),
		ContentType: v(m.ContentType), ContentEncoding: v(m.ContentEncoding), Created: v(m.Created), Expires: v(m.Expires),
		TTL: m.TTL, Durable: m.Durable, Priority: m.Priority, DeliveryCount: m.DeliveryCount,
		Properties: v(m.Properties), Annotations: v(m.Annotations), BodyType: m.Body.Type,
	}
	switch {
	case m.Body.Type != client.TextBody && m.Body.Type != client.BytesBody:
		line.Body = v(m.Body.Value)
	case utf8.Valid(m.Body.Bytes):
		line.Body = string(m.Body.Bytes)
	default:
		line.BodyBase64 = m.Body.Bytes
	}
	return writeJSON(out, &line)
}
