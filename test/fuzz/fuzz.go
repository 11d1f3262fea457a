// Package fuzz has the fuzz targets that need a running engine, and what they share with those beside each parser.
package fuzz

import (
	"runtime/metrics"
	"slices"
	"testing"
)

// slack covers what other goroutines allocate, and small objects, which the runtime counts late.
const slack = 4 << 20

// AllocatesAtMost fails the test if do allocates much more than limit bytes in all.
func AllocatesAtMost(t *testing.T, limit int, do func()) {
	t.Helper()
	before := allocated()
	do()
	if bytes := allocated() - before; bytes > uint64(limit)+slack {
		t.Fatalf("%d bytes were allocated, where %d should do", bytes, limit)
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// Decodes reports whether another project's decoder takes some AMQP. Such a decoder is not under test, so it may panic,
// and is spared the arrays and long lists by whose claimed length it would allocate.
func Decodes(data []byte, decode func([]byte) error) (ok bool) {
	defer func() { _ = recover() }()
	return !slices.ContainsFunc(data, func(b byte) bool { return b == 0xf0 || b == 0xd0 || b == 0xd1 }) && decode(data) == nil
}
