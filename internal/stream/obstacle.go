package stream

import (
	"cmp"
	"errors"
	"strings"
)

// A Cause is a stable code for why messages do not move. The engine names them.
type Cause string

// An Obstacle is why a lane is held, or a connection is down. The zero Obstacle is none.
type Obstacle struct {
	Cause  Cause  // for programs; "" if no code says more than that. It may be from a peer, and so be any text
	Reason string // for people
}

func (o Obstacle) Error() string { return o.Reason }

// ObstacleOf returns an error's text, with the cause of any Obstacle that it wraps.
func ObstacleOf(err error) Obstacle {
	o, _ := errors.AsType[Obstacle](err)
	if err != nil {
		o.Reason = err.Error()
	}
	return o
}

// JoinObstacles returns all their reasons, with the first cause.
func JoinObstacles(all []Obstacle) (joined Obstacle) {
	reasons := make([]string, len(all))
	for i, o := range all {
		joined.Cause, reasons[i] = cmp.Or(joined.Cause, o.Cause), o.Reason
	}
	joined.Reason = strings.Join(reasons, "; ")
	return joined
}
