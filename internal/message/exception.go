package message

import "busway/internal/amqp/wire"

// A Reason says why a message is on an exception destination. The numbers are WebSphere's.
type Reason int32

// The reasons.
const (
	ReasonUnknownDestination Reason = 15
	ReasonSendNotAllowed     Reason = 17
	ReasonNotAuthorised      Reason = 18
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
	Retry        string // tells the engine how to send it there again
}

// The properties of an exception, under the names that WebSphere uses.
const (
	exceptionPrefix               = "JMS_IBM_Exception"
	ExceptionReasonProperty       = exceptionPrefix + "Reason"
	exceptionTextProperty         = exceptionPrefix + "Message"
	ExceptionTimeProperty         = exceptionPrefix + "Timestamp"
	ExceptionDestinationProperty  = exceptionPrefix + "ProblemDestination"
	exceptionSubscriptionProperty = exceptionPrefix + "ProblemSubscription"
)

// MarkException records an exception in the message's properties.
func (m *Message) MarkException(x Exception, now int64) {
	properties := wire.Map{
		{Key: ExceptionReasonProperty, Value: int32(x.Reason)},
		{Key: exceptionTextProperty, Value: x.Text},
		{Key: ExceptionTimeProperty, Value: now},
		{Key: ExceptionDestinationProperty, Value: x.Destination},
	}
	if x.Subscription != "" {
		properties = append(properties, wire.Pair{Key: exceptionSubscriptionProperty, Value: x.Subscription})
	}
	m.setProperties(properties)
	m.NotBefore, m.Origin = 0, Origin{}
	if !m.HasFailed() {
		s := m.sections()
		b, mark, pairs := s.beginMap(nil, annotationsSection, isRetryAnnotation)
		s.head[annotationsSection] = wire.EndMap(wire.AppendString(wire.AppendSymbol(b, retryAnnotation), x.Retry), mark, pairs+1)
		m.Data = s.join()
	}
}

// retryAnnotation has the Retry of a message's first exception.
const retryAnnotation = "x-opt-busway-retry"

func isRetryAnnotation(key []byte) bool { return string(key) == retryAnnotation }

// Exception returns the Text of the message's last exception and the Retry of its first, or "".
func (m *Message) Exception() (text, retry string) {
	s := m.sections()
	return string(keyText(s.rawEntry(appPropertiesSection, exceptionTextProperty))), string(keyText(s.rawEntry(annotationsSection, retryAnnotation)))
}

// UnmarkException undoes MarkException.
func (m *Message) UnmarkException() {
	if !m.HasFailed() {
		return
	}
	s := m.sections()
	s.head[annotationsSection] = wire.EndMap(s.beginMap(nil, annotationsSection, isRetryAnnotation))
	s.head[appPropertiesSection] = wire.EndMap(s.beginMap(nil, appPropertiesSection, func(key []byte) bool { return startsWith(key, exceptionPrefix) }))
	m.Data, m.Shared = s.join(), Shared{}
}

// HasFailed reports whether the message has been put on an exception destination. A copy that an application sends
// keeps the properties, but has not.
func (m *Message) HasFailed() bool {
	s := m.sections()
	return s.rawEntry(annotationsSection, retryAnnotation) != nil
}
