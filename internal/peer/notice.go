package peer

import (
	"errors"

	"busway/internal/amqp/wire"
	"busway/internal/stream"
)

// An obstacle goes to a peer in two ways, with its cause in both: as the error that ends a channel or a connection, and
// as the notice of a relay whose link is down.

// errorFor returns the AMQP error that tells a peer of err.
func errorFor(condition wire.Symbol, err error) *wire.Error {
	o := stream.ObstacleOf(err)
	e := &wire.Error{Condition: condition, Description: o.Reason}
	if o.Cause != "" {
		e.Info = wire.Map{{Key: causeKey, Value: string(o.Cause)}}
	}
	return e
}

// obstacleIn is stream.ObstacleOf for an error that may wrap what errorFor made.
func obstacleIn(err error) stream.Obstacle {
	o := stream.ObstacleOf(err)
	if e, ok := errors.AsType[*wire.Error](err); ok {
		o.Cause = stream.Cause(property[string](e.Info, causeKey))
	}
	return o
}

func appendNotice(b []byte, o stream.Obstacle) []byte {
	return wire.AppendAny(wire.AppendDescriptor(b, wire.DescValue), []any{string(o.Cause), o.Reason})
}

// unwrap returns the data or the notice in a transfer.
func unwrap(transfer []byte) (data []byte, notice stream.Obstacle, err error) {
	r := wire.NewReader(transfer)
	if r.Descriptor() == wire.DescData {
		data = r.Binary()
	} else {
		r.List()
		notice = stream.Obstacle{Cause: stream.Cause(r.Str()), Reason: r.Str()}
	}
	return data, notice, r.Err()
}
