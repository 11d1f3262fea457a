package codec_test

import (
	"bytes"
	"encoding/binary"
	"testing"

	"busway/internal/codec"
)

// A record reads as encoding/binary has it, field by field, and gives only zeros after its first fault.
func FuzzFieldsAgreeWithVarints(f *testing.F) {
	f.Add(codec.AppendBytes(codec.AppendUint(nil, 1, 1<<63), "text"), uint64(0b100))
	f.Add([]byte("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01x"), uint64(1))
	f.Fuzz(func(t *testing.T, record []byte, areBytes uint64) {
		r, model, failed := codec.NewReader(record), bytes.NewBuffer(record), false
		for field := range 64 {
			n, err := binary.ReadUvarint(model)
			isBytes := areBytes>>field&1 == 1
			if failed = failed || err != nil || isBytes && n > uint64(model.Len()); failed {
				n = 0
			}
			if isBytes && !bytes.Equal(r.Bytes(), model.Next(int(n))) || !isBytes && r.Uint() != n || (r.Err() != nil) != failed {
				t.Fatalf("field %d differs, with the error %v", field, r.Err())
			}
		}
	})
}
