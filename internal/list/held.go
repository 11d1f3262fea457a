package list

import (
	"errors"

	"busway/internal/codec"
)

// AppendHeld appends what RecoverHeld needs to hold a persistent entry again after a restart, without reading it.
func (e *Entry) AppendHeld(b []byte) []byte {
	m := e.Message
	m.Route, m.Target = nil, ""
	b = codec.AppendUint(b, e.list.id, e.Seq, uint64(e.size), uint64(e.Attempts.Deliveries), uint64(e.Attempts.Failures))
	return m.AppendEnvelope(b)
}

// Found is the lists that Load found, by their numbers.
type Found map[uint64]*List

// Number returns the lists by their numbers.
func Number(lists []*List) Found {
	found := Found{}
	for _, l := range lists {
		found[l.id] = l
	}
	return found
}

// RecoverHeld reads what AppendHeld wrote, and returns the entry, held. It comes before any cursor is used.
func (f Found) RecoverHeld(r *codec.Reader) (*Entry, error) {
	l, e := f[r.Uint()], &Entry{Seq: r.Uint(), size: r.Int(), flags: isHeld | isStored}
	if e.last, e.Attempts = e.Seq, (Attempts{uint32(r.Uint()), uint32(r.Uint())}); e.Attempts != (Attempts{}) {
		e.flags |= hasAttempts
	}
	if err := e.Message.ReadEnvelope(r); err != nil {
		return nil, err
	}
	e.Message.Route = nil
	if l == nil {
		return nil, errors.New("it names a list that is not there")
	}
	gap := l.seek(l.root.prev, e.Seq)
	if !gap.is(isGap) || e.Seq < gap.Seq || e.Seq > gap.last {
		return nil, errors.New("it names a message that is not there")
	}
	if gap.Seq < e.Seq {
		l.link(newGap(gap.Seq, e.Seq-1, &gap.Message), gap)
	}
	l.link(e, gap)
	if gap.Seq = e.Seq + 1; gap.Seq > gap.last {
		l.unlink(gap, isEvicted)
	}
	l.held, l.heldBytes = l.held+1, l.heldBytes+e.size
	return e, nil
}
