package wire

// fields builds a described list and leaves out its trailing nulls (1.4).
// Its methods write a zero value as null, except where they say otherwise.
type fields struct {
	b           []byte
	mark, count int
	// The length of b and the count after the last field that was not null.
	keepLen, keepCount int
}

func beginFields(b []byte, descriptor uint64) fields {
	b, mark := BeginList(AppendDescriptor(b, descriptor))
	return fields{b: b, mark: mark, keepLen: len(b)}
}

func (f *fields) end() []byte { return EndList(f.b[:f.keepLen], f.mark, f.keepCount) }

// add takes f.b with one more value appended.
func (f *fields) add(b []byte) {
	f.count++
	if b[len(f.b)] != CodeNull {
		f.keepLen, f.keepCount = len(b), f.count
	}
	f.b = b
}

func (f *fields) null() {
	f.b = AppendNull(f.b)
	f.count++
}

// present writes null unless ok, and otherwise leaves the field to the caller.
func (f *fields) present(ok bool) bool {
	if !ok {
		f.null()
	}
	return ok
}

func (f *fields) flag(v bool) {
	if f.present(v) {
		f.add(append(f.b, CodeTrue))
	}
}

// number writes v even if it is zero.
func (f *fields) number(v uint32) { f.add(AppendUint(f.b, v)) }

func (f *fields) nonzero(v uint32) { f.optional(Optional{v, v != 0}) }

func (f *fields) optional(v Optional) {
	if f.present(v.Set) {
		f.number(v.Value)
	}
}

func (f *fields) text(v string) {
	if f.present(v != "") {
		f.add(AppendString(f.b, v))
	}
}

func (f *fields) symbol(v Symbol) {
	if f.present(v != "") {
		f.add(AppendSymbol(f.b, v))
	}
}

func (f *fields) binary(v []byte) {
	if f.present(v != nil) {
		f.add(AppendBinary(f.b, v))
	}
}

func (f *fields) raw(v []byte) {
	if f.present(len(v) > 0) {
		f.add(append(f.b, v...))
	}
}

func (f *fields) symbols(v Symbols) {
	if f.present(len(v) > 0) {
		f.add(AppendAny(f.b, v))
	}
}

// properties writes a map whose keys must be symbols, taking strings for symbols.
func (f *fields) properties(m Map) {
	if !f.present(len(m) > 0) {
		return
	}
	b, mark := BeginMap(f.b)
	for _, p := range m {
		if s, ok := p.Key.(string); ok {
			b = AppendSymbol(b, s)
		} else {
			b = AppendAny(b, p.Key)
		}
		b = AppendAny(b, p.Value)
	}
	f.add(EndMap(b, mark, len(m)))
}

// An Optional is a uint field whose absence means something other than zero.
type Optional struct {
	Value uint32
	Set   bool
}

// Some returns an Optional that holds v.
func Some(v uint32) Optional { return Optional{v, true} }

// Or returns the value, or else fallback.
func (o Optional) Or(fallback uint32) uint32 {
	if o.Set {
		return o.Value
	}
	return fallback
}

func (r *Reader) optional() Optional {
	if r.Null() {
		return Optional{}
	}
	return Some(r.Uint())
}

// require fails unless the next field has a value.
func (r *Reader) require(field string) *Reader {
	if r.Code() == CodeNull {
		r.failf("%s is missing", field)
	}
	return r
}

// described reads the descriptor that a field must have, unless the field is null.
func (r *Reader) described(want uint64, field string) bool {
	if r.Null() {
		return false
	}
	if got := r.Descriptor(); got != want {
		r.failf("%s has descriptor %#x", field, got)
	}
	return r.err == nil
}

// rawMap returns the next field, which must be a map, still encoded; or nil.
func (r *Reader) rawMap() []byte {
	if r.Null() {
		return nil
	}
	if code := r.Code(); code&^wide != CodeMap8 {
		r.mismatch(code, "map")
	}
	return r.Raw()
}
