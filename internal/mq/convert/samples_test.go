package convert

import (
	"bytes"
	"cmp"
	"reflect"
	"slices"
	"testing"

	"github.com/Azure/go-amqp"

	"busway/internal/message"
	"busway/internal/mq/wire"
)

// The samples are laid out here from offsets, and AMQP is read and written by go-amqp, so that neither is judged by
// the code under test.

const now = 1_800_000_000_000

var (
	linux   = wire.Coding{CCSID: 819}
	zOS     = wire.Coding{BigEndian: true, CCSID: 500}
	codings = []wire.Coding{linux, zOS, {BigEndian: true, CCSID: 1208}, {CCSID: 37}}

	target      = Name{"ORDERS", "QM2"}
	replyTarget = Name{"REPLIES", "QM1"}
)

const (
	sampleID     = "AMQ QM1         \x01\x02\x03\x04\x05\x06\x07\xff"
	sampleIDText = "ID:414d5120514d3120202020202020202001020304050607ff"
)

// A sample is an MQ message. Its zero values are the usual ones.
type sample struct {
	coding        wire.Coding
	format        string
	ccsid, expiry int
	msgID, correl string
	replyTo       Name
	rest          []byte
}

type text struct {
	s     string
	width int
}

// lay writes integers, padded texts and raw bytes in turn.
func lay(c wire.Coding, fields ...any) (b []byte) {
	for _, field := range fields {
		switch v := field.(type) {
		case int:
			b = c.AppendUint32(b, uint32(v))
		case text:
			b = c.AppendText(b, v.s, v.width)
		case []byte:
			b = append(b, v...)
		}
	}
	return b
}

func padded(s string, width int) []byte { return append([]byte(s), make([]byte, width-len(s))...) }

func (s sample) bytes() []byte {
	c := cmp.Or(s.coding, linux)
	return lay(c, text{"XQH", 4}, 1, text{target.Queue, 48}, text{target.Manager, 48},
		text{"MD", 4}, 1, 0x1000140, 1, cmp.Or(s.expiry, -1), 0, int(c.Encoding()), cmp.Or(s.ccsid, c.CCSID), text{s.format, 8}, 7, 1,
		padded(cmp.Or(s.msgID, sampleID), 24), padded(s.correl, 24), 2, text{s.replyTo.Queue, 48}, text{s.replyTo.Manager, 48},
		text{"alice", 12}, padded("\x16\x01token", 32), text{"id\x00[behind]", 32}, 6, text{"amqsput", 28},
		text{"20270115", 8}, text{"08000012", 8}, text{"orig", 4}, s.rest)
}

func rfh2(c wire.Coding, ccsid int, folders ...string) []byte {
	var variable []byte
	for _, folder := range folders {
		folder += "   "[:-len(folder)&3]
		variable = append(variable, lay(c, len(folder), []byte(folder))...)
	}
	return lay(c, text{"RFH", 4}, 2, 36+len(variable), int(c.Encoding()), ccsid, text{"MQSTR", 8}, 0, 1208, variable)
}

func mde(c wire.Coding, format, group string, sequence, flags int) []byte {
	return lay(c, text{"MDE", 4}, 2, 72, int(c.Encoding()), c.CCSID, text{format, 8}, 0, padded(group, 24), sequence, 0, flags, -1)
}

func dlh(c wire.Coding, format string, reason int) []byte {
	return lay(c, text{"DLH", 4}, 1, reason, text{"FULL.Q", 48}, text{"QM9", 48}, int(c.Encoding()), -2, text{format, 8}, 7,
		text{"QM9", 28}, text{"20270115", 8}, text{"08000100", 8})
}

// jmsSample is a message as MQ's JMS client sends it.
func jmsSample(domain, body string, folders ...string) sample {
	folders = slices.Insert(folders, 0, "<mcd><Msd>"+domain+"</Msd></mcd>")
	return sample{format: "MQHRF2", rest: append(rfh2(linux, 1208, folders...), body...)}
}

func address(n Name) string { return n.Queue + "@" + n.Manager + "@GATEWAY" }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func sameBytes(t testing.TB, got, want []byte) {
	t.Helper()
	if !bytes.Equal(got, want) {
		t.Errorf("the messages differ:\n got %q\nwant %q", got, want)
	}
}

func (s sample) arrive(t testing.TB) message.Message {
	t.Helper()
	m, to, err := FromMQ(s.bytes(), cmp.Or(s.coding, linux), address, now)
	check(t, err)
	equal(t, "target", to, target)
	return m
}

func decoded(t testing.TB, m message.Message) *amqp.Message {
	t.Helper()
	var a amqp.Message
	check(t, a.UnmarshalBinary(m.Data))
	return &a
}

func admitted(t testing.TB, a *amqp.Message) message.Message {
	t.Helper()
	data, err := a.MarshalBinary()
	check(t, err)
	m, wishes, err := message.Admit(data, true, now)
	check(t, err)
	m.Level = cmp.Or(wishes.Level, message.AssuredPersistent)
	return m
}

func trySend(m message.Message, o Options) ([]byte, error) {
	o.Coding, o.To, o.Manager, o.Now = cmp.Or(o.Coding, linux), target, "BUS1", cmp.Or(o.Now, now)
	return ToMQ(nil, &m, message.BodyOf(m.Data), o)
}

func send(t testing.TB, m message.Message, o Options) []byte {
	t.Helper()
	data, err := trySend(m, o)
	check(t, err)
	return data
}

// Places in a message from a channel.
const (
	atMsgType, atExpiry, atCCSID, atFormat = 104 + 12, 104 + 16, 104 + 28, 104 + 32
	atReport, atPriority, atPersistence    = 104 + 8, 104 + 40, 104 + 44
	atMsgID, atCorrelID, atUser            = 104 + 48, 104 + 72, 104 + 196
	atRest                                 = 428
)

func intAt(data []byte, at int) int { return int(int32(linux.Uint32(data[at:]))) }

func jmsType(class message.JMSBody) amqp.Annotations {
	return amqp.Annotations{"x-opt-jms-msg-type": int8(class)}
}
