package wire

import "bytes"

// Values of a terminus's Durable field (3.5.5).
const (
	DurableNone uint32 = iota
	DurableConfiguration
	DurableUnsettledState
)

// Expiry policies (3.5.6) and distribution modes (3.5.7). An empty policy means session-end.
const (
	ExpireLinkDetach Symbol = "link-detach"
	ExpireNever      Symbol = "never"
	DistributeMove   Symbol = "move"
	DistributeCopy   Symbol = "copy"
)

// A Source is where a link's messages come from (3.5.3).
type Source struct {
	Address           string // empty is null
	Durable           uint32
	ExpiryPolicy      Symbol
	Timeout           uint32 // seconds
	Dynamic           bool
	DynamicProperties Map
	DistributionMode  Symbol
	Filters           []Filter
	DefaultOutcome    State
	Outcomes          Symbols
	Capabilities      Symbols
}

// A Target is where a link's messages go (3.5.4).
type Target struct {
	Address           string // empty is null
	Durable           uint32
	ExpiryPolicy      Symbol
	Timeout           uint32 // seconds
	Dynamic           bool
	DynamicProperties Map
	Capabilities      Symbols
}

// A Coordinator is the target of a link that controls transactions (4.5.1).
type Coordinator struct {
	Capabilities Symbols
}

// A Filter is an entry of a source's filter set (3.5.8).
type Filter struct {
	Key Symbol
	// Raw is the whole encoded value, with its descriptor, so that it can be echoed.
	Raw []byte
}

// NewFilter returns a filter with a numeric descriptor and a value as for AppendAny.
func NewFilter(key Symbol, descriptor uint64, value any) Filter {
	return Filter{key, AppendAny(AppendDescriptor(nil, descriptor), value)}
}

// Decode returns the filter's descriptor and value. If it is not a well-formed
// described value, they are DescUnknown and nil.
func (f Filter) Decode() (descriptor uint64, value any) {
	r := NewFrameReader(f.Raw)
	if descriptor, value = r.Descriptor(), r.Any(); r.Err() != nil {
		return DescUnknown, nil
	}
	return descriptor, value
}

// Append appends the source, or null for a nil one.
func (s *Source) Append(b []byte) []byte {
	if s == nil {
		return AppendNull(b)
	}
	f := beginFields(b, DescSource)
	f.text(s.Address)
	f.nonzero(s.Durable)
	f.symbol(s.ExpiryPolicy)
	f.nonzero(s.Timeout)
	f.flag(s.Dynamic)
	f.properties(s.DynamicProperties)
	f.symbol(s.DistributionMode)
	if f.present(len(s.Filters) > 0) {
		b, mark := BeginMap(f.b)
		for _, filter := range s.Filters {
			b = append(AppendSymbol(b, filter.Key), filter.Raw...)
		}
		f.add(EndMap(b, mark, len(s.Filters)))
	}
	f.add(s.DefaultOutcome.Append(f.b))
	f.symbols(s.Outcomes)
	f.symbols(s.Capabilities)
	return f.end()
}

// Decode reads the list that follows the descriptor. Filters set to null are left out.
func (s *Source) Decode(r *Reader) {
	list := r.List()
	*s = Source{
		Address: r.Str(), Durable: r.Uint(), ExpiryPolicy: r.Symbol(), Timeout: r.Uint(),
		Dynamic: r.Bool(), DynamicProperties: r.AnyMap(), DistributionMode: r.Symbol(),
	}
	filters := r.Map()
	for r.More() {
		if key := r.Symbol(); !r.Null() {
			s.Filters = append(s.Filters, Filter{key, bytes.Clone(r.Raw())})
			r.countValues(1)
		}
	}
	r.Leave(filters)
	s.DefaultOutcome.Decode(r)
	s.DefaultOutcome = s.DefaultOutcome.Clone()
	s.Outcomes, s.Capabilities = r.Symbols(), r.Symbols()
	r.Leave(list)
}

// Append appends the target, or null for a nil one.
func (t *Target) Append(b []byte) []byte {
	if t == nil {
		return AppendNull(b)
	}
	f := beginFields(b, DescTarget)
	f.text(t.Address)
	f.nonzero(t.Durable)
	f.symbol(t.ExpiryPolicy)
	f.nonzero(t.Timeout)
	f.flag(t.Dynamic)
	f.properties(t.DynamicProperties)
	f.symbols(t.Capabilities)
	return f.end()
}

// Decode reads the list that follows the descriptor.
func (t *Target) Decode(r *Reader) {
	list := r.List()
	*t = Target{
		Address: r.Str(), Durable: r.Uint(), ExpiryPolicy: r.Symbol(), Timeout: r.Uint(),
		Dynamic: r.Bool(), DynamicProperties: r.AnyMap(), Capabilities: r.Symbols(),
	}
	r.Leave(list)
}

// Append appends the coordinator.
func (c *Coordinator) Append(b []byte) []byte {
	f := beginFields(b, DescCoordinator)
	f.symbols(c.Capabilities)
	return f.end()
}

// Decode reads the list that follows the descriptor.
func (c *Coordinator) Decode(r *Reader) {
	list := r.List()
	c.Capabilities = r.Symbols()
	r.Leave(list)
}
