package wire

import "bytes"

// An Outcome is what became of a delivery.
type Outcome uint8

// The outcomes (3.4, 4.5.5). The received state, which is not one, reads as NoOutcome.
const (
	NoOutcome Outcome = iota
	Accepted
	Rejected
	Released
	Modified
	Declared
)

// String returns the name that the standard uses.
func (o Outcome) String() string {
	return [...]string{"no outcome", "accepted", "rejected", "released", "modified", "declared"}[o]
}

// A State is the state of a delivery. The zero value is no state, encoded as null.
// The slices of a decoded State alias the input.
type State struct {
	Outcome Outcome
	// DeliveryFailed and UndeliverableHere go with Modified.
	DeliveryFailed, UndeliverableHere bool
	// TxnID is the new transaction if the outcome is Declared. Otherwise, if it is not
	// nil, this is a transactional-state, and the outcome is provisional (4.5.6).
	TxnID []byte
	// Error may go with Rejected.
	Error *Error
	// Annotations is an encoded map that may go with Modified.
	Annotations []byte
}

// Clone returns a copy that does not alias the input.
func (s State) Clone() State {
	s.TxnID, s.Annotations = bytes.Clone(s.TxnID), bytes.Clone(s.Annotations)
	return s
}

// Append appends the state.
func (s *State) Append(b []byte) []byte {
	if s.TxnID == nil || s.Outcome == Declared {
		return s.appendOutcome(b)
	}
	f := beginFields(b, DescTransactionalState)
	f.binary(s.TxnID)
	f.add(s.appendOutcome(f.b))
	return f.end()
}

func (s *State) appendOutcome(b []byte) []byte {
	var f fields
	switch s.Outcome {
	case Accepted:
		return append(AppendDescriptor(b, DescAccepted), CodeList0)
	case Released:
		return append(AppendDescriptor(b, DescReleased), CodeList0)
	case Rejected:
		f = beginFields(b, DescRejected)
		f.error(s.Error)
	case Modified:
		f = beginFields(b, DescModified)
		f.flag(s.DeliveryFailed)
		f.flag(s.UndeliverableHere)
		f.raw(s.Annotations)
	case Declared:
		f = beginFields(b, DescDeclared)
		f.binary(s.TxnID)
	default:
		return AppendNull(b)
	}
	return f.end()
}

// Decode reads a state with its descriptor, or null.
func (s *State) Decode(r *Reader) {
	*s = State{}
	if r.Null() {
		return
	}
	descriptor := r.Descriptor()
	if descriptor != DescTransactionalState {
		s.decodeOutcome(r, descriptor)
		return
	}
	list := r.List()
	s.TxnID = r.require("txn-id").Binary()
	if !r.Null() {
		s.decodeOutcome(r, r.Descriptor())
	}
	r.Leave(list)
}

func (s *State) decodeOutcome(r *Reader, descriptor uint64) {
	list := r.List()
	switch descriptor {
	case DescReceived:
	case DescAccepted:
		s.Outcome = Accepted
	case DescReleased:
		s.Outcome = Released
	case DescRejected:
		s.Outcome, s.Error = Rejected, r.error()
	case DescModified:
		s.Outcome, s.DeliveryFailed, s.UndeliverableHere = Modified, r.Bool(), r.Bool()
		s.Annotations = r.rawMap()
	case DescDeclared:
		s.Outcome, s.TxnID = Declared, r.require("txn-id").Binary()
	default:
		r.failf("delivery state has descriptor %#x", descriptor)
	}
	r.Leave(list)
}
