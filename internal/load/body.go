package load

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
)

// The limits on a body, in bytes. It starts with a magic word and its label, and the rest is random.
const (
	MinSize = 16
	MaxSize = 100 << 20
)

const (
	magic = "BWld"
	// poolSpan is wider than any store's compression window, and prime, so that no two nearby messages start alike.
	poolSpan = 4_194_301
)

// A source is one producer of one run.
type source struct{ run, producer uint32 }

// A label says which message a body belongs to.
type label struct {
	source
	number uint32
}

// bodies makes and verifies the bodies of one size, as slices of a pool of random bytes.
type bodies struct {
	size int
	pool []byte
}

func newBodies(size int) *bodies {
	b := &bodies{size: size, pool: make([]byte, poolSpan+size)}
	// The seed is fixed, so that one process can check what another sent.
	_, _ = rand.NewChaCha8([32]byte{}).Read(b.pool) // never fails
	return b
}

// filler is what follows the label. A producer walks the pool forwards, which the processor's prefetch can follow.
func (b *bodies) filler(l label) []byte {
	start := (uint64(l.run) + uint64(l.producer)*65_537 + uint64(l.number)*uint64(b.size)) % poolSpan
	return b.pool[start:][:b.size-MinSize]
}

func (b *bodies) fill(body []byte, l label) {
	copy(body, magic)
	binary.BigEndian.PutUint32(body[4:], l.run)
	binary.BigEndian.PutUint32(body[8:], l.producer)
	binary.BigEndian.PutUint32(body[12:], l.number)
	copy(body[MinSize:], b.filler(l))
}

func (b *bodies) intact(body []byte, l label) bool { return bytes.Equal(body[MinSize:], b.filler(l)) }

// readLabel reports false for a body that no load made.
func readLabel(body []byte) (label, bool) {
	if len(body) < MinSize || string(body[:len(magic)]) != magic {
		return label{}, false
	}
	u32 := binary.BigEndian.Uint32
	return label{source{u32(body[4:]), u32(body[8:])}, u32(body[12:])}, true
}
