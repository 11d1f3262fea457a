package app

import (
	"errors"

	"busway/internal/amqp/wire"
	"busway/internal/budget"
	"busway/internal/engine"
	"busway/internal/topology"
)

// amqpError gives an error the condition from which a JMS client makes the right exception.
func amqpError(err error) *wire.Error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*wire.Error](err); ok {
		return e
	}
	condition := wire.CondInternalError
	switch {
	case errors.Is(err, topology.ErrUnknownDestination), errors.Is(err, topology.ErrUnknownBus), errors.Is(err, topology.ErrBadAddress):
		condition = wire.CondNotFound
	case errors.Is(err, engine.ErrLimit), errors.Is(err, engine.ErrFull), errors.Is(err, budget.ErrExhausted):
		condition = wire.CondResourceLimitExceeded
	case errors.Is(err, topology.ErrDenied):
		condition = wire.CondUnauthorizedAccess
	case errors.Is(err, engine.ErrNotAllowed):
		condition = wire.CondNotAllowed
	case errors.Is(err, engine.ErrInUse):
		condition = wire.CondResourceLocked
	case errors.Is(err, engine.ErrUnreachable):
		condition = wire.CondPreconditionFailed
	case errors.Is(err, engine.ErrBadFilter):
		condition = wire.CondInvalidField
	}
	return &wire.Error{Condition: condition, Description: err.Error()}
}
