package convert

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"busway/internal/message"
	"busway/internal/mq/wire"
)

// mqReasons are the nearest of MQ's reason codes to the bus's.
var mqReasons = map[message.Reason]int32{
	message.ReasonUnknownDestination: 2085, // MQRC_UNKNOWN_OBJECT_NAME
	message.ReasonTooLarge:           2030, // MQRC_MSG_TOO_BIG_FOR_Q
	message.ReasonSendNotAllowed:     2051, // MQRC_PUT_INHIBITED
	message.ReasonLimit:              2053, // MQRC_Q_FULL
	message.ReasonReliability:        2048, // MQRC_PERSISTENT_NOT_ALLOWED
	message.ReasonFailedDeliveries:   2362, // MQRC_BACKOUT_THRESHOLD_REACHED
	message.ReasonUnknownBus:         2087, // MQRC_UNKNOWN_REMOTE_Q_MGR
	message.ReasonBadRoute:           2087,
	message.ReasonTooManyHops:        2087,
}

// feedbackApplication (MQFB_APPL_FIRST) starts the codes that MQ leaves to applications. Any other reason is added to it.
const feedbackApplication = 65536

// isNewException reports whether a change shows that the bus has given up on the message since it came from MQ.
func isNewException(c change) bool {
	return c.value != nil && (string(c.name) == message.ExceptionReasonProperty || string(c.name) == message.ExceptionTimeProperty)
}

// addDeadLetterHeader puts an MQDLH before all but the MQMDE, which is part of the descriptor.
func (w *writer) addDeadLetterHeader() {
	given := w.fields.Property(message.ExceptionReasonProperty)
	reason, err := integerOf(given)
	if err != nil || given.Kind == message.KindNull {
		return
	}
	_, h := wire.MQDLH.Append(nil, w.Coding)
	h.SetInt(wire.DLHReason, cmp.Or(mqReasons[message.Reason(reason)], feedbackApplication+reason&0xffff))

	// A name that is cut short could send a retry to the wrong queue.
	queue, beyond, _ := strings.Cut(string(w.fields.Property(message.ExceptionDestinationProperty).Text), "@")
	manager, _, _ := strings.Cut(beyond, "@")
	queue, manager = unescapeName(queue), cmp.Or(unescapeName(manager), w.Manager)
	if len(queue) <= wire.DLHDestQName.Width() && len(manager) <= wire.DLHDestQMgrName.Width() {
		h.SetText(wire.DLHDestQName, queue)
		h.SetText(wire.DLHDestQMgrName, manager)
	}
	h.SetInt(wire.DLHPutApplType, applTypeBus)
	h.SetText(wire.DLHPutApplName, w.Manager)
	stamp(h, wire.DLHPutDate, wire.DLHPutTime, max(cmp.Or(w.fields.Property(message.ExceptionTimeProperty).Int, w.Now), 0))

	at := 0
	if w.find(wire.MQMDE) == 0 {
		at = 1
	}
	w.headers = slices.Insert(w.headers, at, h)
}

// unescapeName undoes the percent-encoding that an MQ name has in an address.
func unescapeName(name string) string {
	if unescaped, err := url.PathUnescape(name); err == nil {
		return unescaped
	}
	return name
}
