package store

// An OpKind says what an Op does.
type OpKind uint8

// The kinds of Op.
const (
	OpSet         OpKind = iota
	OpDelete             // any key
	OpDeleteOnce         // a key that was set exactly once; cheaper, but a key set twice would come back
	OpDeleteRange        // from Key up to Value
)

// An Op is one change. The value that it sets is Value followed by Rest.
type Op struct {
	Kind             OpKind
	Key, Value, Rest []byte
}

// A Batch is a list of changes that are applied in order, all or none. It copies every argument except rest.
type Batch struct {
	Ops   []Op
	size  int
	arena []byte
}

// Set stores value followed by rest, which must not change until the batch is committed.
func (b *Batch) Set(key, value, rest []byte) { b.add(OpSet, key, value, rest) }

// Delete removes a key.
func (b *Batch) Delete(key []byte) { b.add(OpDelete, key, nil, nil) }

// DeleteOnce removes a key that was set exactly once.
func (b *Batch) DeleteOnce(key []byte) { b.add(OpDeleteOnce, key, nil, nil) }

// DeleteRange removes the keys in [from, to).
func (b *Batch) DeleteRange(from, to []byte) { b.add(OpDeleteRange, from, to, nil) }

// Expect counts a value that a participant will set when the batch is sealed.
func (b *Batch) Expect(size int) { b.size += size + opOverhead }

// Grow counts more bytes of such a value.
func (b *Batch) Grow(size int) { b.size += size }

// opOverhead is about what an Op costs in memory, here and in a store, beyond its bytes.
const opOverhead = 128

// Size is about how many bytes of memory it takes to commit the batch.
func (b *Batch) Size() int { return b.size }

// Reset empties the batch for reuse.
func (b *Batch) Reset() {
	clear(b.Ops)
	b.Ops, b.arena, b.size = b.Ops[:0], b.arena[:0], 0
}

func (b *Batch) add(kind OpKind, key, value, rest []byte) {
	start := len(b.arena)
	b.arena = append(append(b.arena, key...), value...)
	split := start + len(key)
	b.Ops = append(b.Ops, Op{kind, b.arena[start:split], b.arena[split:], rest})
	b.size += len(key) + len(value) + len(rest) + opOverhead
}
