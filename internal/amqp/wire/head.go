package wire

import (
	"errors"
	"fmt"
)

// ErrShort means that the bytes end in the middle of a value.
var ErrShort = errors.New("value is cut short")

// A Head is the start of a value: its constructor and size.
type Head struct {
	Described  bool
	Descriptor uint64 // the outermost; numeric, even if it was sent as a symbol
	Code       byte
	Len        int   // bytes of descriptors, format code and size field
	Size       int64 // bytes that follow those
}

// ReadHead reads the head of the value at the start of b, whose other bytes need
// not be there. It returns ErrShort if the head itself is incomplete.
func ReadHead(b []byte) (Head, error) {
	var h Head
	if len(b) > 0 && b[0] == CodeDescribed {
		r := NewReader(b)
		h.Described, h.Descriptor = true, r.Descriptor()
		// The value may itself be described, as the body of a transaction's declare is.
		for r.Code() == CodeDescribed {
			r.pos++
			r.Skip()
		}
		if r.err != nil {
			return Head{}, r.err
		}
		h.Len = r.pos
	}
	if h.Len == len(b) {
		return Head{}, ErrShort
	}
	h.Code = b[h.Len]
	prefix, size, err := measure(h.Code, b[h.Len+1:])
	if err != nil {
		return Head{}, err
	}
	h.Len, h.Size = h.Len+1+prefix, size
	return h, nil
}

// measure returns the length of the size field that follows code at the start
// of b, and of the data after it. The code's high nibble decides both (1.2).
func measure(code byte, b []byte) (prefix int, size int64, err error) {
	switch code >> 4 {
	case 0x4:
		return 0, 0, nil
	case 0x5, 0x6, 0x7, 0x8, 0x9:
		return 0, 1 << (code>>4 - 0x5), nil
	case 0xa, 0xc, 0xe:
		if len(b) < 1 {
			return 0, 0, ErrShort
		}
		return 1, int64(b[0]), nil
	case 0xb, 0xd, 0xf:
		if len(b) < 4 {
			return 0, 0, ErrShort
		}
		return 4, int64(be.Uint32(b)), nil
	}
	return 0, 0, fmt.Errorf("%#02x is not a format code", code)
}
