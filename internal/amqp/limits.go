package amqp

import "time"

const (
	// MaxFrameSize is the largest frame, in bytes, that is sent or accepted.
	MaxFrameSize = 256 << 10
	// MaxHandshakeFrameSize is the largest SASL or open frame, in bytes, that is accepted.
	MaxHandshakeFrameSize = 32 << 10
	// MaxTransactionID is the longest ID of a transaction, in bytes (4.5.4).
	MaxTransactionID = 32
	// MaxSessions is how many sessions a connection may have. A peer that begins more is disconnected.
	MaxSessions = 4096
	// MaxLinks is how many links a connection may have. Further ones are refused.
	MaxLinks = 16384
	// OutputHighWater is how many bytes may wait for the writer before links stop being writable.
	OutputHighWater = 256 << 10
	// MaxPendingOutput is how many bytes of frames other than transfers may wait for a peer that
	// does not read. Past it we stop reading too, and disconnect if that outlasts the idle timeout.
	MaxPendingOutput = 1 << 20

	// HandshakeTimeout bounds the protocol header and SASL, a stranger's open, and all of Connect.
	HandshakeTimeout = 15 * time.Second
	// OpenTimeout bounds the wait for the open of a peer that Config.Admit has let in. It is long because
	// Qpid JMS holds the open back until a pooled connection is first used.
	OpenTimeout = 24 * time.Hour
	// CloseTimeout is how long the socket may outlive our close frame.
	CloseTimeout = 3 * time.Second
	// HoldTimeout is how long the answer to a peer's close may be put off before the socket is dropped.
	HoldTimeout = time.Minute
)

const (
	// maxRefusedLinks is how far past MaxLinks a peer may go, by never answering
	// our refusals, before it is disconnected.
	maxRefusedLinks = 1024
	handleMax       = 1<<16 - 1
	// sessionWindow, in frames, is renewed when half is used, so it never holds a peer back.
	sessionWindow = 1 << 30

	// Buffers grow under load, and return to idleBuffer bytes after bufferLinger without it.
	idleBuffer    = 2 << 10
	maxReadBuffer = 2 * MaxFrameSize
	bufferLinger  = time.Second

	// minHeartbeat keeps a peer with a tiny idle timeout from making us spin.
	minHeartbeat = 10 * time.Millisecond
)
