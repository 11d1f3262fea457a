package mq

import (
	"errors"
	"reflect"
	"testing"

	"busway/internal/message"
	"busway/internal/mq/wire"
	"busway/internal/store"
	"busway/internal/stream"
	"busway/test/fuzz"
)

func FuzzAChannelsMemoryIsReadWholeOrIsDamage(f *testing.F) {
	at := []stream.Position{{Lane: stream.Lane{Bus: "QM1", Destination: "Q", Level: message.AssuredPersistent}, Label: stream.Label{Run: 1, N: 2}}}
	p := progress{wire.LUWID{1}, 7}
	f.Add((&senderMemory{channel: "TO.QM1", committed: p, doubt: batch{p, 1, at}, delivered: at, reset: true}).encode(), uint(9))
	f.Add(p.append(nil), uint(9))
	f.Fuzz(func(t *testing.T, record []byte, cut uint) {
		checkMemory(t, record, cut, decodeSenderMemory, func(m senderMemory) []byte { return m.encode() })
		checkMemory(t, record, cut, decodeReceiverMemory, func(p progress) []byte { return p.append(nil) })
	})
}

func checkMemory[M any](t *testing.T, record []byte, cut uint, decode func([]byte) (M, error), encode func(M) []byte) {
	var m M
	var err error
	if fuzz.AllocatesAtMost(t, 100*len(record), func() { m, err = decode(record) }); errors.Is(err, store.ErrDamaged) {
		return
	}
	record = encode(m)
	if again, againErr := decode(record); err != nil || againErr != nil || !reflect.DeepEqual(again, m) {
		t.Fatalf("%+v, %v comes back as %+v, %v", m, err, again, againErr)
	}
	if _, err := decode(record[:cut%uint(len(record))]); !errors.Is(err, store.ErrDamaged) {
		t.Fatalf("cut short, it gives %v", err)
	}
}
