package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"unicode/utf8"

	"busway/internal/admin/api"
	"busway/internal/amqp/wire"
	"busway/internal/client"
	"busway/internal/engine"
	"busway/internal/message"
)

// maxShownBody is how much of a body is shown. That much of any message is in its record.
const maxShownBody = 64 << 10

var detailCall = newCall("message", (*Admin).ownMessage)

// Message gives one message of a point, with its content.
func (a *Admin) Message(ctx context.Context, key api.MessageKey) (api.MessageDetail, error) {
	return atPoint(ctx, a, detailCall, &key, &key.Point)
}

func (a *Admin) ownMessage(ctx context.Context, key api.MessageKey) (detail api.MessageDetail, err error) {
	for place := (engine.Bookmark{}); detail.Number == 0 && err == nil; {
		if place.End {
			return detail, fmt.Errorf("%s has no message numbered %d; it may have left", key.Point, key.Number)
		}
		place, err = a.Engine.Survey(ctx, key.Point, engine.Filter{Numbers: []uint64{key.Number}}, place, func(found []engine.Found) int {
			detail = a.detail(&found[0])
			return 0
		})
	}
	return detail, err
}

func (a *Admin) detail(f *engine.Found) api.MessageDetail {
	m, v := &f.Message, client.JSONValue
	d, body := api.MessageDetail{Message: summarise(f)}, message.BodyOf(m.Data)
	in, _ := client.Decode(m.Data[:len(m.Data)-len(body)]) // it has been admitted
	d.Headers = map[string]any{
		"message_id": v(in.ID), "correlation_id": v(in.CorrelationID), "to": v(in.To), "reply_to": v(in.ReplyTo), "subject": v(in.Subject),
		"user_id": v(in.UserID), "group_id": v(in.GroupID), "group_sequence": v(in.GroupSequence), "reply_to_group_id": v(in.ReplyToGroupID),
		"content_type": v(in.ContentType), "content_encoding": v(in.ContentEncoding), "created": v(in.Created), "expires": v(in.Expires),
	}
	maps.DeleteFunc(d.Headers, func(_ string, value any) bool { return value == nil })
	d.Properties, _ = v(in.Properties).(map[string]any)
	arrivals := append(m.Arrivals(), m.Arrived)
	for i, name := range append(m.Path(), a.Engine.Name()) {
		d.Path = append(d.Path, api.Hop{Engine: name, Arrived: timeOf(arrivals[i])})
	}
	showBody(&d, body)
	return d
}

func showBody(d *api.MessageDetail, sections []byte) {
	body, err := client.DecodeBody(sections)
	if head, _ := wire.ReadHead(sections); err != nil {
		// The rest is in its tail. Text and bytes can be shown from their start.
		if body, d.Truncated = (client.Body{Type: client.BytesBody, Bytes: sections[head.Len:]}), true; head.Code == wire.CodeString32 {
			body.Type = client.TextBody
		}
	} else if body.Value != nil {
		body.Bytes, _ = json.Marshal(client.JSONValue(body.Value))
	}
	if d.BodyType = string(body.Type); len(body.Bytes) > maxShownBody {
		body.Bytes, d.Truncated = body.Bytes[:maxShownBody], true
	}
	whole := len(body.Bytes)
	if d.Truncated {
		whole -= utf8.UTFMax - 1 // the cut may have fallen inside a character
	}
	if text := strings.ToValidUTF8(string(body.Bytes), ""); len(text) >= whole {
		d.Body = text
	} else {
		d.BodyBase64 = body.Bytes
	}
}
