package admin

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/gob"
	"slices"
	"strings"

	"busway/internal/admin/api"
	"busway/internal/engine"
)

// packedPoints travel between engines as gob, which takes a fraction of the time that JSON does.
type packedPoints []engine.PointStatus

// MarshalText implements encoding.TextMarshaler.
func (p packedPoints) MarshalText() ([]byte, error) {
	var packed bytes.Buffer
	err := gob.NewEncoder(&packed).Encode([]engine.PointStatus(p))
	return base64.StdEncoding.AppendEncode(nil, packed.Bytes()), err
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *packedPoints) UnmarshalText(text []byte) error {
	packed, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return err
	}
	return gob.NewDecoder(bytes.NewReader(packed)).Decode((*[]engine.PointStatus)(p))
}

// describeAll describes the points of some parts, in the order of their IDs.
func describeAll(parts ...*statusPart) []api.Point {
	type placed struct {
		id    string
		point *engine.PointStatus
		on    *api.Status
	}
	var order []placed // which is quicker to sort than points
	for _, part := range parts {
		for i := range part.Points {
			order = append(order, placed{part.Points[i].ID, &part.Points[i], &part.Status})
		}
	}
	slices.SortFunc(order, func(a, b placed) int { return strings.Compare(a.id, b.id) })
	points := make([]api.Point, len(order))
	for i, p := range order {
		points[i] = describe(p.point, p.on.Engines[0].Name, p.on.Time.UnixMilli())
	}
	return points
}

func describe(p *engine.PointStatus, engineName string, now int64) api.Point {
	point := api.Point{
		ID: p.ID, Kind: string(p.Kind), Destination: p.Destination, Engine: engineName, Depth: p.Depth, Bytes: p.Bytes, InDoubt: p.InDoubt,
		Cause: string(p.Cause), WaitingFor: p.WaitingFor, Full: p.Full, MaxDepth: p.MaxDepth,
		Added: uint64(p.Added), Removed: uint64(p.Removed), Expired: uint64(p.Expired), Owner: p.Owner, SourceEngine: p.SourceEngine,
		Subscription: p.Subscription, Durable: p.Durable, Topic: p.Topic, Selector: p.Selector, TopicSpace: p.TopicSpace,
	}
	age := func(since int64) float64 { return float64(max(now-cmp.Or(since, now), 0)) / 1000 }
	if point.OldestSeconds = age(p.Oldest); p.Cause != "" {
		point.WaitingSince = timeOf(p.StillSince())
	}
	if p.Owner != "" {
		point.Requests = []api.Request{}
	}
	for _, r := range p.Requests {
		point.Requests = append(point.Requests, api.Request{Consumer: r.Consumer, Selector: r.Selector, Credit: r.Credit, AgeSeconds: age(r.Since)})
	}
	switch p.Kind {
	case engine.QueuePoint, engine.MediationPoint, engine.Subscription:
		point.Consumers = &p.Consumers
	case engine.LinkReceiver:
		point.Received = &p.Received
	default:
	}
	return point
}
