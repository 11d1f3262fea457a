package selector

import "busway/internal/message"

type op uint8

const (
	opLiteral op = iota
	opProperty
	opHeader

	opPlus // unary
	opNegate
	opAdd
	opSubtract
	opMultiply
	opDivide
	opRemainder
	opJoin // + of strings

	opAnd
	opOr
	opNot
	opEqual
	opNotEqual
	opLess
	opLessOrEqual
	opGreater
	opGreaterOrEqual
	opBetween
	opNotBetween
	opIn
	opLike
	opIsNull
)

// A class is what the parser knows of an expression's type.
type class string

const (
	anything  class = "a property"
	condition class = "a condition"
	number    class = "a number"
	text      class = "a string"
)

// A node is an expression. It is one struct, not an interface, so that evaluating it keeps the message's Fields on
// the stack.
type node struct {
	op   op
	args []*node

	literal message.Value
	header  message.Header
	name    string              // of a property
	set     map[string]struct{} // of an IN; bare if it is of IDs
	pattern pattern             // of a LIKE

	class  class
	offset int // of its first byte in the selector
	height int // levels of nodes below it
}

func (n *node) isID() bool {
	return n.op == opHeader && (n.header == message.JMSMessageID || n.header == message.JMSCorrelationID)
}

// headers holds the identifiers that are not application properties.
var headers = map[string]message.Header{
	"JMSDeliveryMode":   message.JMSDeliveryMode,
	"JMSPriority":       message.JMSPriority,
	"JMSMessageID":      message.JMSMessageID,
	"JMSCorrelationID":  message.JMSCorrelationID,
	"JMSTimestamp":      message.JMSTimestamp,
	"JMSType":           message.JMSType,
	"JMSExpiration":     message.JMSExpiration,
	"JMSDeliveryTime":   message.JMSDeliveryTime,
	"JMSRedelivered":    message.JMSRedelivered,
	"JMSXGroupID":       message.JMSXGroupID,
	"JMSXGroupSeq":      message.JMSXGroupSeq,
	"JMSXUserID":        message.JMSXUserID,
	"JMSXDeliveryCount": message.JMSXDeliveryCount,
}

// IsHeader reports whether a selector reads a name from outside the application properties.
func IsHeader(name string) bool {
	_, ok := headers[name]
	return ok
}
