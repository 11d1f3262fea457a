package wire

// Flow states a session's window and, if Handle is set, a link's credit (2.7.4).
// Its properties are not kept.
type Flow struct {
	NextIncomingID Optional
	IncomingWindow uint32
	NextOutgoingID uint32
	OutgoingWindow uint32
	Handle         Optional
	DeliveryCount  Optional
	LinkCredit     Optional
	Available      Optional
	Drain          bool
	Echo           bool
}

// Append implements Performative.
func (p *Flow) Append(b []byte) []byte {
	f := beginFields(b, DescFlow)
	f.optional(p.NextIncomingID)
	f.number(p.IncomingWindow)
	f.number(p.NextOutgoingID)
	f.number(p.OutgoingWindow)
	f.optional(p.Handle)
	f.optional(p.DeliveryCount)
	f.optional(p.LinkCredit)
	f.optional(p.Available)
	f.flag(p.Drain)
	f.flag(p.Echo)
	return f.end()
}

// Decode implements Performative.
func (p *Flow) Decode(r *Reader) {
	list := r.List()
	p.NextIncomingID = r.optional()
	p.IncomingWindow = r.require("incoming-window").Uint()
	p.NextOutgoingID, p.OutgoingWindow = r.Uint(), r.Uint()
	p.Handle, p.DeliveryCount, p.LinkCredit, p.Available = r.optional(), r.optional(), r.optional(), r.optional()
	p.Drain, p.Echo = r.Bool(), r.Bool()
	r.Leave(list)
}

// Transfer carries a message, or part of one, in the rest of its frame (2.7.5).
// The rcv-settle-mode, resume and batchable fields are not kept.
type Transfer struct {
	Handle        uint32
	DeliveryID    Optional
	DeliveryTag   []byte // aliases the input
	MessageFormat Optional
	Settled       bool
	More          bool
	State         State
	Aborted       bool
}

// Append implements Performative.
func (t *Transfer) Append(b []byte) []byte {
	f := beginFields(b, DescTransfer)
	f.number(t.Handle)
	f.optional(t.DeliveryID)
	f.binary(t.DeliveryTag)
	f.optional(t.MessageFormat)
	f.add(AppendBool(f.b, t.Settled))
	f.flag(t.More)
	f.null()
	f.add(t.State.Append(f.b))
	f.null()
	f.flag(t.Aborted)
	return f.end()
}

// Decode implements Performative. The payload is then r.Rest().
func (t *Transfer) Decode(r *Reader) {
	list := r.List()
	t.Handle = r.require("handle").Uint()
	t.DeliveryID, t.DeliveryTag, t.MessageFormat = r.optional(), r.Binary(), r.optional()
	t.Settled, t.More = r.Bool(), r.Bool()
	r.Skip()
	t.State.Decode(r)
	r.Skip()
	t.Aborted = r.Bool()
	r.Leave(list)
}

// Disposition gives the state of the deliveries from First to Last (2.7.6).
type Disposition struct {
	Role        Role // of the peer that sends this frame
	First, Last uint32
	Settled     bool
	State       State
}

// Append implements Performative.
func (d *Disposition) Append(b []byte) []byte {
	f := beginFields(b, DescDisposition)
	f.add(AppendBool(f.b, bool(d.Role)))
	f.number(d.First)
	f.optional(Optional{d.Last, d.Last != d.First})
	f.flag(d.Settled)
	f.add(d.State.Append(f.b))
	return f.end()
}

// Decode implements Performative.
func (d *Disposition) Decode(r *Reader) {
	list := r.List()
	d.Role, d.First = Role(r.require("role").Bool()), r.require("first").Uint()
	d.Last, d.Settled = r.optional().Or(d.First), r.Bool()
	d.State.Decode(r)
	r.Leave(list)
}
