package wire

import "math"

// Open starts a connection (2.7.1). Locales are not kept.
type Open struct {
	ContainerID         string
	Hostname            string
	MaxFrameSize        uint32
	ChannelMax          uint16
	IdleTimeout         uint32 // milliseconds; 0 is none
	OfferedCapabilities Symbols
	DesiredCapabilities Symbols
	Properties          Map
}

// Append implements Performative.
func (o *Open) Append(b []byte) []byte {
	f := beginFields(b, DescOpen)
	f.add(AppendString(f.b, o.ContainerID))
	f.text(o.Hostname)
	f.number(o.MaxFrameSize)
	f.add(AppendUshort(f.b, o.ChannelMax))
	f.nonzero(o.IdleTimeout)
	f.null()
	f.null()
	f.symbols(o.OfferedCapabilities)
	f.symbols(o.DesiredCapabilities)
	f.properties(o.Properties)
	return f.end()
}

// Decode implements Performative.
func (o *Open) Decode(r *Reader) {
	list := r.List()
	*o = Open{ContainerID: r.Str(), Hostname: r.Str(), MaxFrameSize: r.optional().Or(math.MaxUint32), ChannelMax: math.MaxUint16}
	if !r.Null() {
		o.ChannelMax = r.Ushort()
	}
	o.IdleTimeout = r.Uint()
	r.Skip()
	r.Skip()
	o.OfferedCapabilities, o.DesiredCapabilities, o.Properties = r.Symbols(), r.Symbols(), r.AnyMap()
	r.Leave(list)
}

// Begin starts a session (2.7.2).
type Begin struct {
	RemoteChannel       Optional // set in an answer
	NextOutgoingID      uint32
	IncomingWindow      uint32
	OutgoingWindow      uint32
	HandleMax           uint32
	OfferedCapabilities Symbols
	DesiredCapabilities Symbols
	Properties          Map
}

// Append implements Performative.
func (p *Begin) Append(b []byte) []byte {
	f := beginFields(b, DescBegin)
	if f.present(p.RemoteChannel.Set) {
		f.add(AppendUshort(f.b, uint16(p.RemoteChannel.Value)))
	}
	f.number(p.NextOutgoingID)
	f.number(p.IncomingWindow)
	f.number(p.OutgoingWindow)
	f.number(p.HandleMax)
	f.symbols(p.OfferedCapabilities)
	f.symbols(p.DesiredCapabilities)
	f.properties(p.Properties)
	return f.end()
}

// Decode implements Performative.
func (p *Begin) Decode(r *Reader) {
	list := r.List()
	*p = Begin{}
	if !r.Null() {
		p.RemoteChannel = Some(uint32(r.Ushort()))
	}
	p.NextOutgoingID = r.require("next-outgoing-id").Uint()
	p.IncomingWindow = r.require("incoming-window").Uint()
	p.OutgoingWindow = r.Uint()
	p.HandleMax = r.optional().Or(math.MaxUint32)
	p.OfferedCapabilities, p.DesiredCapabilities, p.Properties = r.Symbols(), r.Symbols(), r.AnyMap()
	r.Leave(list)
}

// A Role says which end of a link a peer is (2.8.1).
type Role bool

// The two roles.
const (
	Sender   Role = false
	Receiver Role = true
)

// A SenderSettleMode says when the sender settles (2.8.2). The zero value is the
// standard's default, so these are not the numbers on the wire.
type SenderSettleMode uint8

// The sender's settle modes.
const (
	SendMixed SenderSettleMode = iota
	SendUnsettled
	SendSettled
	senderSettleModes
)

// A ReceiverSettleMode says whether the receiver settles first or waits for the sender (2.8.3).
type ReceiverSettleMode uint8

// The receiver's settle modes.
const (
	SettleFirst ReceiverSettleMode = iota
	SettleSecond
)

// Attach starts a link (2.7.3). Links are never resumed, so the unsettled map is not kept.
type Attach struct {
	Name                 string
	Handle               uint32
	Role                 Role
	SenderSettleMode     SenderSettleMode
	ReceiverSettleMode   ReceiverSettleMode
	Source               *Source
	Target               *Target
	Coordinator          *Coordinator // takes the place of Target
	InitialDeliveryCount uint32       // only from a sender
	MaxMessageSize       uint64       // bytes; 0 is no limit
	OfferedCapabilities  Symbols
	DesiredCapabilities  Symbols
	Properties           Map
}

// Append implements Performative.
func (a *Attach) Append(b []byte) []byte {
	f := beginFields(b, DescAttach)
	f.add(AppendString(f.b, a.Name))
	f.number(a.Handle)
	f.add(AppendBool(f.b, bool(a.Role)))
	f.add(AppendUbyte(f.b, uint8((a.SenderSettleMode+2)%senderSettleModes)))
	f.add(AppendUbyte(f.b, uint8(a.ReceiverSettleMode)))
	f.add((*Terminus)(a.Source).append(f.b, DescSource))
	if a.Coordinator != nil {
		f.add(a.Coordinator.Append(f.b))
	} else {
		f.add((*Terminus)(a.Target).append(f.b, DescTarget))
	}
	f.null()
	f.null()
	f.optional(Optional{a.InitialDeliveryCount, a.Role == Sender})
	if f.present(a.MaxMessageSize != 0) {
		f.add(AppendUlong(f.b, a.MaxMessageSize))
	}
	f.symbols(a.OfferedCapabilities)
	f.symbols(a.DesiredCapabilities)
	f.properties(a.Properties)
	return f.end()
}

// Decode implements Performative.
func (a *Attach) Decode(r *Reader) {
	list := r.List()
	*a = Attach{Name: r.require("name").Str(), Handle: r.require("handle").Uint(), Role: Role(r.require("role").Bool())}
	if !r.Null() {
		a.SenderSettleMode = SenderSettleMode(r.unsignedTo(2)+1) % senderSettleModes
	}
	a.ReceiverSettleMode = ReceiverSettleMode(r.unsignedTo(1))
	if r.described(DescSource, "source") {
		a.Source = (*Source)(r.terminus(DescSource))
	}
	if !r.Null() {
		switch descriptor := r.Descriptor(); descriptor {
		case DescTarget:
			a.Target = (*Target)(r.terminus(DescTarget))
		case DescCoordinator:
			a.Coordinator = new(Coordinator)
			a.Coordinator.Decode(r)
		default:
			r.failf("target has descriptor %#x", descriptor)
		}
	}
	r.Skip()
	r.Skip()
	a.InitialDeliveryCount, a.MaxMessageSize = r.Uint(), r.Ulong()
	a.OfferedCapabilities, a.DesiredCapabilities, a.Properties = r.Symbols(), r.Symbols(), r.AnyMap()
	r.Leave(list)
}

// Detach ends a link (2.7.7).
type Detach struct {
	Handle uint32
	Closed bool
	Error  *Error
}

// Append implements Performative.
func (d *Detach) Append(b []byte) []byte {
	f := beginFields(b, DescDetach)
	f.number(d.Handle)
	f.flag(d.Closed)
	f.error(d.Error)
	return f.end()
}

// Decode implements Performative.
func (d *Detach) Decode(r *Reader) {
	list := r.List()
	*d = Detach{Handle: r.require("handle").Uint(), Closed: r.Bool(), Error: r.error()}
	r.Leave(list)
}

// End ends a session (2.7.8).
type End struct {
	Error *Error
}

// Append implements Performative.
func (e *End) Append(b []byte) []byte {
	f := beginFields(b, DescEnd)
	f.error(e.Error)
	return f.end()
}

// Decode implements Performative.
func (e *End) Decode(r *Reader) {
	list := r.List()
	e.Error = r.error()
	r.Leave(list)
}

// Close ends a connection (2.7.9).
type Close struct {
	Error *Error
}

// Append implements Performative.
func (c *Close) Append(b []byte) []byte {
	f := beginFields(b, DescClose)
	f.error(c.Error)
	return f.end()
}

// Decode implements Performative.
func (c *Close) Decode(r *Reader) {
	list := r.List()
	c.Error = r.error()
	r.Leave(list)
}
