package wire

// Protocol headers (2.2, 5.3.1).
const (
	HeaderAMQP = "AMQP\x00\x01\x00\x00"
	HeaderTLS  = "AMQP\x02\x01\x00\x00"
	HeaderSASL = "AMQP\x03\x01\x00\x00"
)

// Frame types (2.3).
const (
	FrameAMQP byte = 0
	FrameSASL byte = 1
)

const (
	// FrameHeaderSize is the length in bytes of a frame's fixed header.
	FrameHeaderSize = 8
	// MinMaxFrameSize is the frame size in bytes that every peer must accept.
	MinMaxFrameSize = 512
)

// A Frame is one frame. Its body aliases the input, and is empty in a heartbeat.
type Frame struct {
	Type    byte
	Channel uint16
	Body    []byte
}

// ParseFrame parses the frame at the start of b, and returns the bytes that it needs.
// If that is more than len(b), the frame is incomplete and f is not set.
func ParseFrame(b []byte, maxSize uint32) (f Frame, size int, err *Error) {
	if len(b) < FrameHeaderSize {
		return Frame{}, FrameHeaderSize, nil
	}
	n, offset := be.Uint32(b), 4*uint32(b[4])
	switch {
	case n > maxSize:
		return Frame{}, 0, Errorf(CondFramingError, "frame of %d bytes is over the limit of %d", n, maxSize)
	case offset < FrameHeaderSize || offset > n:
		return Frame{}, 0, Errorf(CondFramingError, "frame of %d bytes has its body at offset %d", n, offset)
	case int(n) > len(b):
		return Frame{}, int(n), nil
	}
	return Frame{Type: b[5], Channel: be.Uint16(b[6:]), Body: b[offset:n:n]}, int(n), nil
}

// BeginFrame starts a frame. Append its body, then pass mark to EndFrame.
func BeginFrame(b []byte, frameType byte, channel uint16) (out []byte, mark int) {
	return append(b, 0, 0, 0, 0, FrameHeaderSize/4, frameType, byte(channel>>8), byte(channel)), len(b)
}

// EndFrame fills in the size of the frame that runs from mark to the end of b.
func EndFrame(b []byte, mark int) []byte {
	be.PutUint32(b[mark:], uint32(len(b)-mark))
	return b
}

// A Performative is the body of a frame, apart from any payload.
type Performative interface {
	// Append appends the descriptor and the fields.
	Append(b []byte) []byte
	// Decode reads the fields that follow the descriptor. Errors stick to r.
	Decode(r *Reader)
}

// AppendFrame appends a whole frame that has no payload.
func AppendFrame(b []byte, frameType byte, channel uint16, p Performative) []byte {
	b, mark := BeginFrame(b, frameType, channel)
	return EndFrame(p.Append(b), mark)
}
