// Package wire encodes and decodes the types and frames of AMQP 1.0.
//
// It works on byte slices only, and must not know about sockets, connection
// state or what a message means to the bus. The Append functions and Reader
// serve the hot path and do not allocate; AppendAny and Reader.Any serve the
// rest. Section numbers in comments are those of the AMQP 1.0 standard.
package wire

import "math"

// Format codes: the first byte of an encoded value (1.6).
const (
	CodeDescribed  byte = 0x00
	CodeNull       byte = 0x40
	CodeTrue       byte = 0x41
	CodeFalse      byte = 0x42
	CodeUint0      byte = 0x43
	CodeUlong0     byte = 0x44
	CodeList0      byte = 0x45
	CodeUbyte      byte = 0x50
	CodeByte       byte = 0x51
	CodeSmallUint  byte = 0x52
	CodeSmallUlong byte = 0x53
	CodeSmallInt   byte = 0x54
	CodeSmallLong  byte = 0x55
	CodeBool       byte = 0x56
	CodeUshort     byte = 0x60
	CodeShort      byte = 0x61
	CodeUint       byte = 0x70
	CodeInt        byte = 0x71
	CodeFloat      byte = 0x72
	CodeChar       byte = 0x73
	CodeDecimal32  byte = 0x74
	CodeUlong      byte = 0x80
	CodeLong       byte = 0x81
	CodeDouble     byte = 0x82
	CodeTimestamp  byte = 0x83
	CodeDecimal64  byte = 0x84
	CodeDecimal128 byte = 0x94
	CodeUUID       byte = 0x98
	CodeBinary8    byte = 0xa0
	CodeString8    byte = 0xa1
	CodeSymbol8    byte = 0xa3
	CodeBinary32   byte = 0xb0
	CodeString32   byte = 0xb1
	CodeSymbol32   byte = 0xb3
	CodeList8      byte = 0xc0
	CodeMap8       byte = 0xc1
	CodeList32     byte = 0xd0
	CodeMap32      byte = 0xd1
	CodeArray8     byte = 0xe0
	CodeArray32    byte = 0xf0
)

// Numeric descriptors of the described types that the bus understands.
const (
	DescOpen        uint64 = 0x10
	DescBegin       uint64 = 0x11
	DescAttach      uint64 = 0x12
	DescFlow        uint64 = 0x13
	DescTransfer    uint64 = 0x14
	DescDisposition uint64 = 0x15
	DescDetach      uint64 = 0x16
	DescEnd         uint64 = 0x17
	DescClose       uint64 = 0x18
	DescError       uint64 = 0x1d

	DescReceived      uint64 = 0x23
	DescAccepted      uint64 = 0x24
	DescRejected      uint64 = 0x25
	DescReleased      uint64 = 0x26
	DescModified      uint64 = 0x27
	DescSource        uint64 = 0x28
	DescTarget        uint64 = 0x29
	DescDeleteOnClose uint64 = 0x2b

	DescCoordinator        uint64 = 0x30
	DescDeclare            uint64 = 0x31
	DescDischarge          uint64 = 0x32
	DescDeclared           uint64 = 0x33
	DescTransactionalState uint64 = 0x34

	DescSASLMechanisms uint64 = 0x40
	DescSASLInit       uint64 = 0x41
	DescSASLChallenge  uint64 = 0x42
	DescSASLResponse   uint64 = 0x43
	DescSASLOutcome    uint64 = 0x44

	DescHeader                uint64 = 0x70
	DescDeliveryAnnotations   uint64 = 0x71
	DescMessageAnnotations    uint64 = 0x72
	DescProperties            uint64 = 0x73
	DescApplicationProperties uint64 = 0x74
	DescData                  uint64 = 0x75
	DescSequence              uint64 = 0x76
	DescValue                 uint64 = 0x77
	DescFooter                uint64 = 0x78

	DescNoLocalFilter  uint64 = 0x0000468c_00000003
	DescSelectorFilter uint64 = 0x0000468c_00000004

	// DescUnknown stands for a symbolic descriptor that is none of the above.
	DescUnknown uint64 = math.MaxUint64
)

var descriptorByName = map[string]uint64{
	"amqp:open:list":                    DescOpen,
	"amqp:begin:list":                   DescBegin,
	"amqp:attach:list":                  DescAttach,
	"amqp:flow:list":                    DescFlow,
	"amqp:transfer:list":                DescTransfer,
	"amqp:disposition:list":             DescDisposition,
	"amqp:detach:list":                  DescDetach,
	"amqp:end:list":                     DescEnd,
	"amqp:close:list":                   DescClose,
	"amqp:error:list":                   DescError,
	"amqp:received:list":                DescReceived,
	"amqp:accepted:list":                DescAccepted,
	"amqp:rejected:list":                DescRejected,
	"amqp:released:list":                DescReleased,
	"amqp:modified:list":                DescModified,
	"amqp:source:list":                  DescSource,
	"amqp:target:list":                  DescTarget,
	"amqp:delete-on-close:list":         DescDeleteOnClose,
	"amqp:coordinator:list":             DescCoordinator,
	"amqp:declare:list":                 DescDeclare,
	"amqp:discharge:list":               DescDischarge,
	"amqp:declared:list":                DescDeclared,
	"amqp:transactional-state:list":     DescTransactionalState,
	"amqp:sasl-mechanisms:list":         DescSASLMechanisms,
	"amqp:sasl-init:list":               DescSASLInit,
	"amqp:sasl-challenge:list":          DescSASLChallenge,
	"amqp:sasl-response:list":           DescSASLResponse,
	"amqp:sasl-outcome:list":            DescSASLOutcome,
	"amqp:header:list":                  DescHeader,
	"amqp:delivery-annotations:map":     DescDeliveryAnnotations,
	"amqp:message-annotations:map":      DescMessageAnnotations,
	"amqp:properties:list":              DescProperties,
	"amqp:application-properties:map":   DescApplicationProperties,
	"amqp:data:binary":                  DescData,
	"amqp:amqp-sequence:list":           DescSequence,
	"amqp:amqp-value:*":                 DescValue,
	"amqp:footer:map":                   DescFooter,
	"apache.org:no-local-filter:list":   DescNoLocalFilter,
	"apache.org:selector-filter:string": DescSelectorFilter,
}
