package convert

import (
	"bytes"
	"cmp"
	"testing"

	"github.com/Azure/go-amqp"

	"busway/internal/message"
)

var kibibyte = bytes.Repeat([]byte("x"), 1024)

var benchmarkSamples = map[string]sample{
	"text":   {format: "MQSTR", rest: kibibyte},
	"bytes":  {rest: kibibyte},
	"EBCDIC": {coding: zOS, format: "MQSTR", rest: bytes.Repeat([]byte{0xa7}, 1024)},
	"MQRFH2": jmsSample("jms_text", string(kibibyte), "<jms><Dst>queue:///Q</Dst><Tms>1757263862162</Tms><Dlv>2</Dlv></jms>",
		"<usr><n dt='i4'>1</n><key>abcdefgh</key></usr>"),
}

func BenchmarkFromMQ(b *testing.B) {
	for name, s := range benchmarkSamples {
		b.Run(name, func(b *testing.B) {
			data, c := s.bytes(), cmp.Or(s.coding, linux)
			for b.ReportAllocs(); b.Loop(); {
				if _, _, err := FromMQ(data, c, address, now); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkToMQ(b *testing.B) {
	run := func(name string, m message.Message, rfh2 bool) {
		b.Run(name, func(b *testing.B) {
			out, body := make([]byte, 0, 4096), message.BodyOf(m.Data)
			for b.ReportAllocs(); b.Loop(); {
				if _, err := ToMQ(out, &m, body, Options{Coding: linux, To: target, RFH2: rfh2, Manager: "BUS1", Now: now}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	for name, s := range benchmarkSamples {
		run(name, s.arrive(b), false)
	}
	jms := admitted(b, &amqp.Message{Annotations: jmsType(message.JMSText), Properties: &amqp.MessageProperties{MessageID: qpidID},
		ApplicationProperties: map[string]any{"n": int32(1), "key": "abcdefgh"}, Value: string(kibibyte)})
	run("JMS", jms, false)
	run("JMS with MQRFH2", jms, true)
}
