package app

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
)

const (
	// maxNesting is how deep a message's lists, maps and arrays may be.
	maxNesting = 128
	// maxConstructor is how many bytes a value's descriptors, format code, size and count may take.
	maxConstructor = 1024
)

// A shape checks, fragment by fragment, that a message can be read in only one way. The engine skips a list by its size,
// where clients read it by its count, and some take a section wherever they find one. So bytes that a size covers and a
// count does not could give a consumer a user ID or a route that the engine has never seen.
type shape struct {
	at      int64 // where the next value starts
	read    int64 // bytes that have come, but for those in carried
	carried []byte
	section uint64 // the last one's descriptor
	open    []container
	err     error
}

// A container is a section, list, map or array.
type container struct {
	end  int64
	left uint32 // values
	code byte   // of an array's values; otherwise 0, and each has its own
}

// add takes a message's next fragment. After the last one, it returns what is wrong with the message.
func (s *shape) add(f *amqp.Fragment) error {
	if f.First {
		*s = shape{open: s.open[:0]}
	}
	if s.err == nil {
		s.err = s.walk(f.Payload, !f.More)
	}
	if s.err != nil && !f.More {
		return malformed(s.err)
	}
	return nil
}

func (s *shape) walk(data []byte, last bool) error {
	if s.carried != nil {
		data, s.carried = append(s.carried, data...), nil
	}
	start := s.read
	for s.read += int64(len(data)); s.at < s.read; {
		rest := data[s.at-start:]
		switch err := s.next(rest[:min(len(rest), maxConstructor)]); {
		case errors.Is(err, wire.ErrShort) && len(rest) >= maxConstructor:
			return fmt.Errorf("a value's descriptors take more than %d bytes", maxConstructor)
		case errors.Is(err, wire.ErrShort) && !last:
			s.carried, s.read = bytes.Clone(rest), s.at
			return nil
		case err != nil:
			return err
		}
	}
	if last && (s.at > s.read || len(s.open) > 0) {
		return wire.ErrShort
	}
	return nil
}

// next passes the value at the start of b, or enters it. With wire.ErrShort, nothing has changed.
func (s *shape) next(b []byte) error {
	if len(s.open) == 0 {
		return s.nextSection(b)
	}
	in := &s.open[len(s.open)-1]
	code, n, err := in.code, 0, error(nil)
	if code == 0 {
		if code, n, err = constructor(b); err != nil {
			return err
		}
	}
	width, size, err := measure(code, b[n:])
	if err != nil {
		return err
	}
	n += width
	end := s.at + int64(n) + size
	if code < wire.CodeList8 {
		in.left, s.at = in.left-1, end
		return s.leave()
	}
	inner, more, err := enter(code, b[n:], width, size)
	if err != nil {
		return err
	} else if len(s.open) > maxNesting {
		return fmt.Errorf("its values are nested more than %d deep", maxNesting)
	}
	in.left, inner.end, s.at = in.left-1, end, s.at+int64(n+more)
	s.open = append(s.open, inner)
	return s.leave()
}

func (s *shape) nextSection(b []byte) error {
	h, err := wire.ReadHead(b)
	if err != nil {
		return err
	} else if !h.Described || h.Descriptor > wire.DescFooter || h.Descriptor < min(max(s.section+1, wire.DescHeader), wire.DescData) {
		return errors.New("a section is unknown, repeated or out of order")
	}
	s.section, s.open = h.Descriptor, append(s.open, container{end: s.at + int64(h.Len) + h.Size, left: 1})
	return nil
}

// enter reads what follows a container's size and comes before its values, and returns how many bytes that is.
func enter(code byte, b []byte, width int, size int64) (c container, n int, err error) {
	switch c.left, err = number(b, width); {
	case err != nil:
	case (code == wire.CodeMap8 || code == wire.CodeMap32) && c.left%2 != 0:
		err = errors.New("a map has a key without a value")
	case code>>4 < wire.CodeArray8>>4, c.left == 0 && size == int64(width): // an empty array may leave its type out
	default:
		if c.code, n, err = constructor(b[width:]); c.code>>4 == wire.CodeNull>>4 {
			c.left = 0 // they take no bytes
		}
	}
	return c, width + n, err
}

// leave closes the containers that have no more values.
func (s *shape) leave() error {
	for ; len(s.open) > 0; s.open = s.open[:len(s.open)-1] {
		switch in := s.open[len(s.open)-1]; {
		case s.at > in.end || in.left == 0 && s.at < in.end:
			return errors.New("the size of a list, map or array is not that of its values")
		case in.left > 0:
			return nil
		}
	}
	return nil
}

// constructor returns the format code that follows any descriptors, and how many bytes they all take.
func constructor(b []byte) (code byte, n int, err error) {
	for n < len(b) && b[n] == wire.CodeDescribed {
		if n+1 == len(b) {
			return 0, 0, wire.ErrShort
		} else if b[n+1] == wire.CodeDescribed || b[n+1] >= wire.CodeList8 {
			return 0, 0, errors.New("a descriptor is not a simple value")
		}
		width, size, err := measure(b[n+1], b[n+2:])
		if err != nil {
			return 0, 0, err
		}
		n += 2 + width + int(min(size, maxConstructor))
	}
	if n >= len(b) {
		return 0, 0, wire.ErrShort
	}
	return b[n], n + 1, nil
}

// measure returns the width of the size that follows a format code, which is also that of any count, and the size. It
// is wire.ReadHead for a value whose code may be elsewhere, as an array's is.
func measure(code byte, b []byte) (width int, size int64, err error) {
	switch kind := code >> 4; {
	case code < wire.CodeNull:
		return 0, 0, fmt.Errorf("%#02x is not a format code", code)
	case code < wire.CodeBinary8:
		return 0, 1 << (kind - wire.CodeNull>>4) / 2, nil
	default:
		width = 1 + 3*int(kind%2)
		n, err := number(b, width)
		return width, int64(n), err
	}
}

func number(b []byte, width int) (uint32, error) {
	switch {
	case len(b) < width:
		return 0, wire.ErrShort
	case width == 1:
		return uint32(b[0]), nil
	}
	return binary.BigEndian.Uint32(b), nil
}
