package wire

import "bytes"

// SASLMechanisms is the server's offer (5.3.3.1).
type SASLMechanisms struct {
	Mechanisms Symbols
}

// Append implements Performative.
func (m *SASLMechanisms) Append(b []byte) []byte {
	f := beginFields(b, DescSASLMechanisms)
	f.symbols(m.Mechanisms)
	return f.end()
}

// Decode implements Performative.
func (m *SASLMechanisms) Decode(r *Reader) {
	list := r.List()
	m.Mechanisms = r.Symbols()
	r.Leave(list)
}

// SASLInit is the client's choice of mechanism (5.3.3.2).
type SASLInit struct {
	Mechanism Symbol
	Response  []byte
	Hostname  string
}

// Append implements Performative.
func (i *SASLInit) Append(b []byte) []byte {
	f := beginFields(b, DescSASLInit)
	f.add(AppendSymbol(f.b, i.Mechanism))
	f.binary(i.Response)
	f.text(i.Hostname)
	return f.end()
}

// Decode implements Performative.
func (i *SASLInit) Decode(r *Reader) {
	list := r.List()
	*i = SASLInit{Mechanism: r.require("mechanism").Symbol(), Response: bytes.Clone(r.Binary()), Hostname: r.Str()}
	r.Leave(list)
}

// SASLChallenge asks the client for more (5.3.3.3).
type SASLChallenge struct {
	Challenge []byte
}

// Append implements Performative.
func (c *SASLChallenge) Append(b []byte) []byte {
	f := beginFields(b, DescSASLChallenge)
	f.add(AppendBinary(f.b, c.Challenge))
	return f.end()
}

// Decode implements Performative.
func (c *SASLChallenge) Decode(r *Reader) {
	list := r.List()
	c.Challenge = bytes.Clone(r.Binary())
	r.Leave(list)
}

// SASLResponse answers a challenge (5.3.3.4).
type SASLResponse struct {
	Response []byte
}

// Append implements Performative.
func (p *SASLResponse) Append(b []byte) []byte {
	f := beginFields(b, DescSASLResponse)
	f.add(AppendBinary(f.b, p.Response))
	return f.end()
}

// Decode implements Performative.
func (p *SASLResponse) Decode(r *Reader) {
	list := r.List()
	p.Response = bytes.Clone(r.Binary())
	r.Leave(list)
}

// A SASLCode is the result of authentication (5.3.3.6).
type SASLCode uint8

// The SASL codes.
const (
	SASLOK SASLCode = iota
	SASLAuth
	SASLSys
	SASLSysPerm
	SASLSysTemp
)

// SASLOutcome ends the SASL exchange (5.3.3.5). Its additional data is not kept.
type SASLOutcome struct {
	Code SASLCode
}

// Append implements Performative.
func (o *SASLOutcome) Append(b []byte) []byte {
	f := beginFields(b, DescSASLOutcome)
	f.add(AppendUbyte(f.b, uint8(o.Code)))
	return f.end()
}

// Decode implements Performative.
func (o *SASLOutcome) Decode(r *Reader) {
	list := r.List()
	o.Code = SASLCode(r.require("code").Ubyte())
	r.Leave(list)
}
