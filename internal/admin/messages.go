package admin

import (
	"cmp"
	"context"
	"errors"

	"busway/internal/admin/api"
	"busway/internal/engine"
)

const defaultPageSize = 100

var messagesCall = newCall("messages", (*Admin).ownMessages)

// Messages gives the next page of a point's messages.
func (a *Admin) Messages(ctx context.Context, q api.MessageQuery) (api.MessagePage, error) {
	return atPoint(ctx, a, messagesCall, &q, &q.Point)
}

func (a *Admin) ownMessages(ctx context.Context, q api.MessageQuery) (api.MessagePage, error) {
	page := api.MessagePage{Point: q.Point, Messages: []api.Message{}}
	var place engine.Bookmark
	filter, err := newFilter(q.Selector, q.ID)
	if err = cmp.Or(err, decodePlace(q.After, &place)); err != nil {
		return page, err
	}
	if filter.Doubtful = q.InDoubt; q.Limit < 0 { // another engine's call has not passed the API's checks
		return page, errors.New("`limit` is negative")
	}
	place, err = a.Engine.Survey(ctx, q.Point, filter, place, func(found []engine.Found) int {
		used := min(len(found), cmp.Or(q.Limit, defaultPageSize)-len(page.Messages))
		for i := range used {
			page.Messages = append(page.Messages, summarise(&found[i]))
		}
		return used
	})
	if page.Scanned, page.Total = place.Scanned, place.Total; !place.End {
		page.Next = encodePlace(place)
	}
	return page, err
}

// maxShownText is how much of an ID or a reason a list shows.
const maxShownText = 1024

func shown[T string | []byte](text T) string { return string(text[:min(len(text), maxShownText)]) }

func summarise(f *engine.Found) api.Message {
	m, fields := &f.Message, f.Message.Fields(f.Deliveries)
	id, correlation := fields.BareIDs()
	exception, retry := m.Exception()
	return api.Message{
		Number: f.Number, ID: shown(id), CorrelationID: shown(correlation), State: string(f.State), To: f.To(),
		Priority: m.Priority, Reliability: m.Level.String(), Bytes: m.Size(), Deliveries: f.Deliveries,
		Arrived: timeOf(m.Arrived), Due: timeOf(m.NotBefore), Expires: timeOf(m.Expires),
		Exception: shown(exception), RetryTo: engine.DescribeRetry(retry),
	}
}
