package qmgr

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"
)

// A Recorder keeps the transmissions of every connection that a queue manager has.
type Recorder struct {
	mu          sync.Mutex
	packets     []Packet
	connections int
}

// A Packet is one transmission.
type Packet struct {
	Bytes []byte
	Sent  bool // by the queue manager, and not by its partner

	connection int
	fromCaller bool
}

// A tape records one connection.
type tape struct {
	*Recorder
	connection int
	dialled    bool
}

func (r *Recorder) newTape(dialled bool) *tape {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.connections++
	return &tape{r, r.connections, dialled}
}

func (t *tape) record(sent bool, b []byte) {
	if t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.packets = append(t.packets, Packet{bytes.Clone(b), sent, t.connection, sent == t.dialled})
	}
}

// Packets returns what has been recorded.
func (r *Recorder) Packets() []Packet {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.packets)
}

// Pcap returns a capture file in which each transmission is one IP packet, to or from MQ's usual port.
func Pcap(packets []Packet) []byte {
	const (
		magic, version, rawIP = 0xA1B2C3D4, 2<<16 | 4, 101
		headers, pushAndAck   = 40, 0x5018
	)
	words := func(b []byte, values ...uint32) []byte {
		for _, v := range values {
			b = binary.BigEndian.AppendUint32(b, v)
		}
		return b
	}
	file := words(nil, magic, version, 0, 0, 1<<16, rawIP)
	sent := map[[2]uint32]uint32{} // bytes, by the ports from and to
	for i, p := range packets {
		from, to, size := uint32(1414), uint32(40000+p.connection), uint32(headers+len(p.Bytes))
		if p.fromCaller {
			from, to = to, from
		}
		file = words(file, uint32(i), 0, size, size)
		file = words(file, 0x4500<<16|size, 0, 64<<24|6<<16, 0x7F000001, 0x7F000001)
		file = words(file, from<<16|to, sent[[2]uint32{from, to}], sent[[2]uint32{to, from}], pushAndAck<<16|0xFFFF, 0)
		file = append(file, p.Bytes...)
		sent[[2]uint32{from, to}] += uint32(len(p.Bytes))
	}
	return file
}
