package engine

import (
	"errors"
	"fmt"
	"slices"

	"busway/internal/remote"
	"busway/internal/topology"
)

// The errors of a door's requests wrap one of these, or one of topology's.
var (
	ErrLimit       = errors.New("limit reached")
	ErrNotAllowed  = errors.New("not allowed")
	ErrInUse       = errors.New("in use")
	ErrBadFilter   = errors.New("invalid")
	ErrUnreachable = errors.New("cannot be reached")
	// ErrFull says that a message must wait for room.
	ErrFull = errors.New("no room")

	errSendNotAllowed = fmt.Errorf("sending is %w", ErrNotAllowed)
)

// errorKinds are the errors that keep their kind between engines, by their places here.
var errorKinds = []error{nil, ErrLimit, ErrNotAllowed, ErrInUse, ErrBadFilter, ErrUnreachable,
	topology.ErrUnknownDestination, topology.ErrUnknownBus, topology.ErrBadAddress, topology.ErrDenied}

func replyWith(err error) remote.Reply {
	if err == nil {
		return remote.Reply{}
	}
	kind := slices.IndexFunc(errorKinds, func(kind error) bool { return errors.Is(err, kind) })
	return remote.Reply{Error: err.Error(), ErrorKind: kind}
}

func errorIn(reply remote.Reply) error {
	if reply.Error == "" {
		return nil
	}
	err := kindedError{text: reply.Error}
	if reply.ErrorKind >= 0 && reply.ErrorKind < len(errorKinds) {
		err.kind = errorKinds[reply.ErrorKind]
	}
	return err
}

// A kindedError has a kind that its text does not repeat.
type kindedError struct {
	text string
	kind error
}

func (e kindedError) Error() string { return e.text }
func (e kindedError) Unwrap() error { return e.kind }
