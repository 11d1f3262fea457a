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
	DistributeCopy   Symbol = "copy"
)

// A Terminus is one end of a link.
type Terminus struct {
	Address           string // empty is null
	Durable           uint32
	ExpiryPolicy      Symbol
	Timeout           uint32 // seconds
	Dynamic           bool
	DynamicProperties Map
	Capabilities      Symbols

	// Only a source has these.
	DistributionMode Symbol
	Filters          []Filter
	DefaultOutcome   State
	Outcomes         Symbols
}

type (
	// A Source is where a link's messages come from (3.5.3).
	Source Terminus
	// A Target is where they go (3.5.4).
	Target Terminus
)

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

// append appends the terminus as the source or target that the descriptor names, or null for a nil one.
func (t *Terminus) append(b []byte, descriptor uint64) []byte {
	if t == nil {
		return AppendNull(b)
	}
	f := beginFields(b, descriptor)
	f.text(t.Address)
	f.nonzero(t.Durable)
	f.symbol(t.ExpiryPolicy)
	f.nonzero(t.Timeout)
	f.flag(t.Dynamic)
	f.properties(t.DynamicProperties)
	if descriptor == DescSource {
		f.symbol(t.DistributionMode)
		f.filters(t.Filters)
		f.add(t.DefaultOutcome.Append(f.b))
		f.symbols(t.Outcomes)
	}
	f.symbols(t.Capabilities)
	return f.end()
}

// terminus reads the list that follows the descriptor of a source or a target.
func (r *Reader) terminus(descriptor uint64) *Terminus {
	list := r.List()
	t := &Terminus{Address: r.Str(), Durable: r.Uint(), ExpiryPolicy: r.Symbol(), Timeout: r.Uint(), Dynamic: r.Bool(), DynamicProperties: r.AnyMap()}
	if descriptor == DescSource {
		t.DistributionMode, t.Filters = r.Symbol(), r.filters()
		t.DefaultOutcome.Decode(r)
		t.DefaultOutcome, t.Outcomes = t.DefaultOutcome.Clone(), r.Symbols()
	}
	t.Capabilities = r.Symbols()
	r.Leave(list)
	return t
}

func (f *fields) filters(filters []Filter) {
	if f.present(len(filters) > 0) {
		b, mark := BeginMap(f.b)
		for _, filter := range filters {
			b = append(AppendSymbol(b, filter.Key), filter.Raw...)
		}
		f.add(EndMap(b, mark, len(filters)))
	}
}

// filters leaves out those that are set to null.
func (r *Reader) filters() (filters []Filter) {
	set := r.Map()
	for r.More() {
		if key := r.Symbol(); !r.Null() {
			filters = append(filters, Filter{key, bytes.Clone(r.Raw())})
			r.countValues(1)
		}
	}
	r.Leave(set)
	return filters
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
