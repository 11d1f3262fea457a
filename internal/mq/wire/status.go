package wire

import "fmt"

// A Code is the first number of a Status segment, and says why a channel ends. 0 is none.
type Code uint32

// The codes that Busway sends or acts on.
const (
	NoSuchChannel      Code = 0x01
	WrongChannelType   Code = 0x02
	SequenceError      Code = 0x04
	ManagerEnding      Code = 0x05
	ClosedByUser       Code = 0x07
	BadLength          Code = 0x0b
	BadData            Code = 0x0c
	BadSegment         Code = 0x0d
	BadInitialData     Code = 0x0e
	BadPartHeader      Code = 0x0f
	BadMessageLength   Code = 0x12
	BadPartNumber      Code = 0x13
	WrapMismatch       Code = 0x15
	ChannelUnavailable Code = 0x16
	SecurityFailure    Code = 0x14
	NegotiationFailed  Code = 0xf3
)

var codeMeanings = map[Code]string{
	NoSuchChannel: "it has no channel of this name", WrongChannelType: "its channel of this name has the wrong type",
	0x03: "the queue manager is not available", SequenceError: "the sequence numbers differ",
	ManagerEnding: "the queue manager is ending", 0x06: "it cannot store a message", ClosedByUser: "an operator stopped its channel",
	0x08: "its disconnect interval has passed", 0x09: "it does not know the target queue, and has no dead-letter queue",
	0x0a: "protocol error", BadLength: "bad length", BadData: "bad data", BadSegment: "bad segment",
	BadInitialData: "bad initial data", BadPartHeader: "bad message header", 0x10: "protocol error", 0x11: "the batch failed",
	BadMessageLength: "bad message length", BadPartNumber: "bad segment number", SecurityFailure: "security failure; see its CHLAUTH rules",
	WrapMismatch: "its SEQWRAP differs from `sequence-wrap`", ChannelUnavailable: "its channel is stopped, in use or blocked by CHLAUTH",
	0x17: "a channel exit closed it", 0x18: "its channel needs another TLS cipher", 0x19: "it refuses the TLS peer name",
	0x1a: "it needs a client certificate", 0x1b: "it is in recovery", 0x1c: "it is refreshing TLS", 0x20: "it is a standby queue manager",
	0xf0: "it refuses the CCSID", 0xf1: "it refuses the byte order", 0xf2: "it refuses the FAP level", NegotiationFailed: "negotiation failed",
}

func (c Code) String() string {
	meaning, known := codeMeanings[c]
	if !known {
		meaning = "an unknown reason"
	}
	return fmt.Sprintf("%s (status %#02x)", meaning, uint32(c))
}

// Code returns the code of a Status segment.
func (s *Segment) Code() Code {
	code, _ := s.Number(0)
	return Code(code)
}
