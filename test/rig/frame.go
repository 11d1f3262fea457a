package rig

import (
	"encoding/binary"
	"fmt"
	"io"
)

const (
	frameHeaderSize = 8
	maxFrameSize    = 1 << 20
)

// ReadFrame reads one whole AMQP frame or protocol header.
func ReadFrame(r io.Reader) ([]byte, error) {
	header := make([]byte, frameHeaderSize)
	if _, err := io.ReadFull(r, header); err != nil {
		return nil, err
	}
	if string(header[:4]) == "AMQP" {
		return header, nil
	}
	size := binary.BigEndian.Uint32(header)
	if size < frameHeaderSize || size > maxFrameSize {
		return nil, fmt.Errorf("%q starts no AMQP frame", header)
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(r, frame[copy(frame, header):])
	return frame, err
}
