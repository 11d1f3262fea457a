package convert

import (
	"bytes"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/message"
	"busway/internal/mq/wire"
	"busway/test/fuzz"
)

func checkReadable(t *testing.T, m message.Message) {
	if err := new(amqp.Message).UnmarshalBinary(m.Data); err != nil && err.Error() != "char not implemented" { // which go-amqp lacks
		t.Fatal(err)
	}
}

// This reaches folders and maps, where mutating a whole message mostly breaks their lengths.
func FuzzAnyFolderAndBodyArriveAsAMessageThatAStockClientReads(f *testing.F) {
	f.Add(uint8(message.JMSText), `<jms><Cid>ID:00ff</Cid><Tms>1</Tms><Gid>g</Gid><Seq>2</Seq></jms>`, `<usr><n dt="i4">7</n><s>a&amp;b</s></usr>`, "text")
	f.Add(uint8(message.JMSMap), `<usr><_x0041_ dt="r8">-1E3</_x0041_><b dt="bin.hex">AB</b></usr>`, "", `<map><elt name="k" dt="boolean">1</elt><c dt="char">é</c></map>`)
	f.Add(uint8(message.JMSStream), `<usr><z xsi:nil="true"/></usr>`, "<other/>", `<stream><elt dt="i1">-1</elt><elt>x</elt></stream>`)
	f.Fuzz(func(t *testing.T, class uint8, first, second, body string) {
		s := jmsSample(domains[int(class)%len(domains)], body, first, second)
		var m message.Message
		fuzz.AllocatesAtMost(t, 200*len(s.rest), func() { m = s.arrive(t) })
		checkReadable(t, m)
		sameBytes(t, send(t, m, Options{RFH2: true}), s.bytes())
	})
}

// A message that MQ can carry comes back with its priority, its persistence, and its text or bytes.
func FuzzAnyMessageGoesToMQAndComesBackOrIsRefused(f *testing.F) {
	for _, a := range []*amqp.Message{
		{Header: &amqp.MessageHeader{Durable: true, Priority: 6, TTL: time.Minute}, Annotations: jmsType(message.JMSText), Value: "é",
			Properties: &amqp.MessageProperties{MessageID: sampleIDText, CorrelationID: "a<b", UserID: []byte("bob"), Subject: new("order"),
				CreationTime: new(time.UnixMilli(now)), GroupID: new("g"), GroupSequence: new(uint32(2))}},
		{Data: [][]byte{{1}, {2}}, ApplicationProperties: map[string]any{"a b": 1.5}},
		{Value: "[", ApplicationProperties: map[string]any{"JMS_IBM_Character_Set": int32(500)}},
		{Data: [][]byte{{1}}, ApplicationProperties: map[string]any{"JMS_IBM_Format": "MINE"}},
		{Value: map[string]any{"k": int8(1)}},
		{Sequence: [][]any{{"<", nil, true}}},
	} {
		data, err := a.MarshalBinary()
		check(f, err)
		f.Add(data, uint8(len(data)), true)
		f.Add(data, uint8(0), false)
	}
	f.Fuzz(func(t *testing.T, data []byte, coding uint8, rfh2 bool) {
		m, wishes, err := message.Admit(data, true, now)
		if err != nil {
			return
		}
		m.Level = max(wishes.Level, message.ExpressNonpersistent)
		var sent []byte
		c, before := codings[int(coding)%len(codings)], slices.Clone(m.Data)
		fuzz.AllocatesAtMost(t, 400*len(data), func() { sent, err = trySend(m, Options{Coding: c, RFH2: rfh2}) })
		if sameBytes(t, m.Data, before); err != nil {
			return
		}
		back, to, err := FromMQ(sent, c, address, now)
		check(t, err)
		checkReadable(t, back)
		equal(t, "envelope", []any{to, back.Priority, back.Level.Persistent()}, []any{target, m.Priority, m.Level.Persistent()})

		// An application that names a format or a character set says itself what MQ is to make of the body.
		if bytes.Contains(data, []byte("JMS_IBM_")) {
			return
		}
		h, err := wire.ReadTransmissionHeader(sent, c)
		check(t, err)
		if p := readParts(h.Descriptor, h.Rest, maxHeaders); rfh2 {
			_, err := p.readFolders()
			check(t, err)
		}
		want, _ := message.ParseBody(message.BodyOf(m.Data))
		got, _ := message.ParseBody(message.BodyOf(back.Data))
		if len(want.Bytes) > 0 && !reflect.DeepEqual(got.Bytes, want.Bytes) {
			t.Fatalf("the body %q comes back as %+v", want.Bytes, got)
		}
	})
}
