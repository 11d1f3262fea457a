package wire

import "fmt"

// Error conditions (2.8.15 to 2.8.18, 4.5.8).
const (
	CondInternalError         Symbol = "amqp:internal-error"
	CondNotFound              Symbol = "amqp:not-found"
	CondUnauthorizedAccess    Symbol = "amqp:unauthorized-access"
	CondDecodeError           Symbol = "amqp:decode-error"
	CondResourceLimitExceeded Symbol = "amqp:resource-limit-exceeded"
	CondNotAllowed            Symbol = "amqp:not-allowed"
	CondInvalidField          Symbol = "amqp:invalid-field"
	CondNotImplemented        Symbol = "amqp:not-implemented"
	CondResourceLocked        Symbol = "amqp:resource-locked"
	CondPreconditionFailed    Symbol = "amqp:precondition-failed"
	CondResourceDeleted       Symbol = "amqp:resource-deleted"
	CondIllegalState          Symbol = "amqp:illegal-state"
	CondFrameSizeTooSmall     Symbol = "amqp:frame-size-too-small"

	CondConnectionForced Symbol = "amqp:connection:forced"
	CondFramingError     Symbol = "amqp:connection:framing-error"

	CondHandleInUse      Symbol = "amqp:session:handle-in-use"
	CondUnattachedHandle Symbol = "amqp:session:unattached-handle"

	CondDetachForced          Symbol = "amqp:link:detach-forced"
	CondTransferLimitExceeded Symbol = "amqp:link:transfer-limit-exceeded"
	CondMessageSizeExceeded   Symbol = "amqp:link:message-size-exceeded"

	CondTransactionUnknownID Symbol = "amqp:transaction:unknown-id"
)

// An Error is an error as it travels between peers (2.8.14).
type Error struct {
	Condition   Symbol
	Description string
	Info        Map
}

// Errorf returns an Error with a formatted description.
func Errorf(condition Symbol, format string, args ...any) *Error {
	return &Error{Condition: condition, Description: fmt.Sprintf(format, args...)}
}

// Error returns the description and the condition.
func (e *Error) Error() string {
	if e.Description == "" {
		return string(e.Condition)
	}
	return e.Description + " (" + string(e.Condition) + ")"
}

func (f *fields) error(e *Error) {
	if !f.present(e != nil) {
		return
	}
	inner := beginFields(f.b, DescError)
	inner.add(AppendSymbol(inner.b, e.Condition))
	inner.text(e.Description)
	inner.properties(e.Info)
	f.add(inner.end())
}

func (r *Reader) error() *Error {
	if !r.described(DescError, "error") {
		return nil
	}
	s := r.List()
	e := &Error{Condition: r.Symbol(), Description: r.Str(), Info: r.AnyMap()}
	r.Leave(s)
	return e
}
