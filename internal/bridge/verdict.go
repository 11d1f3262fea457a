package bridge

import (
	"fmt"
	"strings"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/engine"
	"busway/internal/message"
	"busway/internal/stream"
)

// A verdict is what became of an attempt to send a message. The zero verdict is that it is done with.
type verdict struct {
	why error
	// reason is set if another attempt would end the same way. Whatever is not known to be so is tried again.
	reason message.Reason
}

// maxDescription is how many characters of a broker's error are passed on.
const maxDescription = 300

// signs are how brokers describe the faults of a message for which they give only a general condition.
var signs = []struct {
	text   string
	reason message.Reason
}{
	{"{amqp10_framing,", message.ReasonUnfit},   // RabbitMQ's decoder, in a stack trace
	{"but found encoding", message.ReasonUnfit}, // Artemis's decoder
	{"AMQ149005", message.ReasonTooLarge},       // the sections before the body do not fit Artemis's journal
}

// reasonFor returns why a message can never be taken, if the broker's error says that.
func reasonFor(err *wire.Error) message.Reason {
	if err == nil {
		return 0
	}
	switch err.Condition {
	case wire.CondNotFound:
		return message.ReasonUnknownDestination
	case wire.CondMessageSizeExceeded:
		return message.ReasonTooLarge
	case wire.CondDecodeError, wire.CondInvalidField, wire.CondNotImplemented:
		return message.ReasonUnfit
	case wire.CondNotAllowed:
		return message.ReasonRefused
	}
	for _, sign := range signs {
		if strings.Contains(err.Description, sign.text) {
			return sign.reason
		}
	}
	return 0
}

// briefly keeps the start of an error's first line, since a stack trace may follow.
func briefly(err *wire.Error) error {
	line, _, _ := strings.Cut(err.Description, "\n")
	brief := wire.Errorf(err.Condition, "%.*s", maxDescription, line)
	if err.Condition == wire.CondResourceLimitExceeded {
		return full(brief)
	}
	return brief
}

// full marks an error as one of a destination that has no room.
func full(err error) error { return stream.Obstacle{Cause: engine.TargetFull, Reason: err.Error()} }

func (t *target) errorf(format string, args ...any) error {
	return fmt.Errorf("%s on %s %w", t.address, t.tx.spec.Bus, fmt.Errorf(format, args...))
}

// judgeOutcome reads the broker's answer to a message.
func (t *target) judgeOutcome(s *wire.State) verdict {
	switch {
	case s.Outcome == wire.Accepted:
		return verdict{}
	case s.Outcome == wire.Released && t.tx.releasesUnroutable && t.topic:
		return verdict{} // nobody subscribes
	case s.Outcome == wire.Released && t.tx.releasesUnroutable:
		return verdict{t.errorf("leads to no queue"), message.ReasonUnknownDestination}
	case s.Error != nil:
		return verdict{t.errorf("refuses a message: %w", briefly(s.Error)), reasonFor(s.Error)}
	}
	return verdict{why: t.errorf("does not take a message, and may be full (the answer was %s)", s.Outcome)}
}

// judgeRefusal reads why a link was not attached, for all the messages that waited for it.
func (t *target) judgeRefusal(e amqp.Ending) verdict {
	if e.Err == nil {
		return verdict{why: t.errorf("cannot be sent to, and the broker gives no reason")}
	}
	v := verdict{why: t.errorf("cannot be sent to: %w", briefly(e.Err))}
	if c := e.Err.Condition; c == wire.CondNotFound || c == wire.CondInvalidField {
		v.reason = message.ReasonUnknownDestination
	}
	return v
}

// judgeEnding reads why a link ended, for its unanswered messages. A message is blamed only if no other can be.
func (t *target) judgeEnding(e amqp.Ending, suspects int) verdict {
	if e.Err == nil {
		return verdict{why: t.errorf("was closed by the broker")}
	}
	v := verdict{why: t.errorf("was closed by the broker: %w", briefly(e.Err))}
	if suspects == 1 && blamesMessage(e) {
		v.reason = reasonFor(e.Err)
	}
	return v
}

func blamesMessage(e amqp.Ending) bool {
	reason := reasonFor(e.Err)
	return !e.Local && (reason == message.ReasonTooLarge || reason == message.ReasonUnfit)
}
