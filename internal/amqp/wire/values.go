package wire

import (
	"encoding/hex"
	"slices"
)

// A Symbol is a name from a constrained domain.
type Symbol string

// Symbols is a field that may hold several symbols (1.4).
type Symbols []Symbol

// Has reports whether s is among the symbols.
func (ss Symbols) Has(s Symbol) bool { return slices.Contains(ss, s) }

// A UUID is a 128-bit identifier.
type UUID [16]byte

// String returns the lower-case text form.
func (u UUID) String() string { return string(u.Spell(nil)) }

// Spell appends what String returns.
func (u UUID) Spell(b []byte) []byte {
	b = hex.AppendEncode(b, u[:4])
	for _, group := range [...][]byte{u[4:6], u[6:8], u[8:10], u[10:]} {
		b = hex.AppendEncode(append(b, '-'), group)
	}
	return b
}

// A Char is one Unicode character.
type Char rune

// The decimal types are carried as their bytes and never interpreted.
type (
	// Decimal32 is an IEEE 754 decimal32.
	Decimal32 [4]byte
	// Decimal64 is an IEEE 754 decimal64.
	Decimal64 [8]byte
	// Decimal128 is an IEEE 754 decimal128.
	Decimal128 [16]byte
)

// Described is a value with a descriptor, normally a uint64 or a Symbol.
type Described struct {
	Descriptor, Value any
}

// An Array holds values of one type. A plain []any is a list.
type Array []any

// A Pair is an entry of a Map.
type Pair struct {
	Key, Value any
}

// A Map keeps its entries in the order in which they are encoded.
type Map []Pair

// Get returns the value under the string or symbol key, or nil.
func (m Map) Get(key Symbol) any {
	for _, p := range m {
		if p.Key == key || p.Key == string(key) {
			return p.Value
		}
	}
	return nil
}
