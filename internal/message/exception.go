package message

import "busway/internal/amqp/wire"

// A Reason says why a message is on an exception destination. The numbers are WebSphere's.
type Reason int32

// The reasons.
const (
	ReasonUnknownDestination Reason = 15
	ReasonSendNotAllowed     Reason = 17
	ReasonBadRoute           Reason = 23
	ReasonLimit              Reason = 25
	ReasonReliability        Reason = 33
	ReasonFailedDeliveries   Reason = 35
	ReasonUnknownBus         Reason = 38
	ReasonTooManyHops        Reason = 43
	ReasonMediationFailed    Reason = 101
	ReasonTooLarge           Reason = 104 // for the other end of a link
	ReasonUnfit              Reason = 105 // that end has no form for it
	ReasonRefused            Reason = 106 // by that end
)

// An Exception is what went wrong with a message.
type Exception struct {
	Reason       Reason
	Text         string
	Destination  string // where the message was, or was going
	Subscription string // if it was in one, or going to one
}

// MarkException records an exception in the message's properties, under the names that WebSphere uses.
func (m *Message) MarkException(x Exception, now int64) {
	properties := wire.Map{
		{Key: "JMS_IBM_ExceptionReason", Value: int32(x.Reason)},
		{Key: "JMS_IBM_ExceptionMessage", Value: x.Text},
		{Key: "JMS_IBM_ExceptionTimestamp", Value: now},
		{Key: "JMS_IBM_ExceptionProblemDestination", Value: x.Destination},
	}
	if x.Subscription != "" {
		properties = append(properties, wire.Pair{Key: "JMS_IBM_ExceptionProblemSubscription", Value: x.Subscription})
	}
	m.setProperties(properties)
	m.NotBefore, m.Origin = 0, Origin{}
}

// HasFailed reports whether the message has been put on an exception destination before.
func (m *Message) HasFailed() bool {
	s := m.sections()
	return s.rawEntry(appPropertiesSection, "JMS_IBM_ExceptionReason") != nil
}
