package convert

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"pgregory.net/rapid"

	"busway/internal/message"
)

// bounced returns what a consumer sees of a message that has been to MQ and back.
func bounced(t testing.TB, a *amqp.Message, o Options) *amqp.Message {
	t.Helper()
	m, _, err := FromMQ(send(t, admitted(t, a), o), linux, address, now)
	check(t, err)
	return decoded(t, m)
}

func TestAJMSMessageInFull(t *testing.T) {
	m := admitted(t, &amqp.Message{
		Header:      &amqp.MessageHeader{Durable: true, Priority: 6, TTL: time.Minute},
		Annotations: jmsType(message.JMSText),
		Properties: &amqp.MessageProperties{MessageID: sampleIDText, CorrelationID: "a<b", UserID: []byte("bob"), Subject: new("order"),
			CreationTime: new(time.UnixMilli(now - 10)), GroupID: new("g"), GroupSequence: new(uint32(2))},
		ApplicationProperties: map[string]any{"n": int64(5), "JMS_IBM_Report_COD": int32(0x1800), "JMS_IBM_Last_Msg_In_Group": true},
		Value:                 "é",
	})
	for _, c := range codings {
		start := lay(c, text{"XQH", 4}, 1, text{"ORDERS", 48}, text{"QM2", 48},
			text{"MD", 4}, 1, 0x1800, 1, 600, 0, int(c.Encoding()), c.CCSID, text{"MQHMDE", 8}, 6, 1, []byte(sampleID), padded("a<b", 24), 0,
			text{"REPLIES", 48}, text{"QM1", 48}, text{"bob", 12}, padded("", 32), text{"", 32}, 34, text{"BUS1", 28},
			text{"20270115", 8}, text{"07595999", 8}, text{"", 4})
		last := mde(c, "MQSTR", "g", 2, 0x18)
		copy(last[12:], lay(c, 0x111, 1208))
		sameBytes(t, send(t, m, Options{Coding: c, ReplyTo: replyTarget}), slices.Concat(start, last, []byte("é")))

		last = rfh2(c, 1208, "<mcd><Msd>jms_text</Msd><Type>order</Type></mcd>",
			"<jms><Dst>queue://QM2/ORDERS</Dst><Rto>queue://QM1/REPLIES</Rto><Tms>1799999999990</Tms><Exp>1800000060000</Exp>"+
				"<Cid>a&lt;b</Cid><Dlv>2</Dlv><Pri>6</Pri><Gid>g</Gid><Seq>2</Seq></jms>", "<usr><n dt='i8'>5</n></usr>")
		copy(last[12:], lay(c, 0x111))
		sameBytes(t, send(t, m, Options{Coding: c, ReplyTo: replyTarget, RFH2: true}),
			slices.Concat(start, mde(c, "MQHRF2", "g", 2, 0x18), last, []byte("é")))
	}
}

func TestBodiesToMQ(t *testing.T) {
	data := func(contentType string) *amqp.Message {
		return &amqp.Message{Data: [][]byte{[]byte("a"), []byte("b")}, Properties: &amqp.MessageProperties{ContentType: &contentType}}
	}
	in := func(charset any) *amqp.Message {
		return &amqp.Message{Value: "[é", ApplicationProperties: map[string]any{"JMS_IBM_Character_Set": charset}}
	}
	for _, c := range []struct {
		a                    *amqp.Message
		domain, format, body string
	}{
		{&amqp.Message{Annotations: jmsType(message.JMSNone)}, "jms_none", "", ""},
		{&amqp.Message{Annotations: jmsType(message.JMSText)}, "jms_text", "MQSTR", ""},
		{&amqp.Message{Value: []byte("ab")}, "jms_bytes", "", "ab"},
		{data("image/png"), "jms_bytes", "", "ab"},
		{data("text/plain; charset=utf-16"), "jms_bytes", "", "ab"},
		{data("application/json"), "jms_text", "MQSTR", "ab"},
		{data(javaObjectType), "jms_object", "", "ab"},
		{&amqp.Message{Value: map[string]any{`"k"`: int8(1)}}, "jms_map", "MQSTR", `<map><elt name="&quot;k&quot;" dt='i1'>1</elt></map>`},
		{&amqp.Message{Sequence: [][]any{{"<", nil}, {[]byte{0xab}}}}, "jms_stream", "MQSTR",
			`<stream><elt>&lt;</elt><elt xsi:nil='true'></elt><elt dt='bin.hex'>AB</elt></stream>`},
		{&amqp.Message{Value: math.Inf(-1)}, "jms_stream", "MQSTR", `<stream><elt dt='r8'>-Infinity</elt></stream>`},
		{in("IBM500"), "jms_text", "MQSTR", "\x4a\x51"},
		{in("37"), "jms_text", "MQSTR", "\xba\x51"},
		{in(int32(819)), "jms_text", "MQSTR", "[\xe9"},
		{in("UTF-16"), "jms_text", "MQSTR", "\x00[\x00\xe9"},
	} {
		m := admitted(t, c.a)
		sent := send(t, m, Options{})
		equal(t, c.domain, []string{linux.Text(sent[atFormat:][:8]), string(sent[atRest:])}, []string{c.format, c.body})
		if sent := string(send(t, m, Options{RFH2: true})); !strings.Contains(sent, "<Msd>"+c.domain+"<") || !strings.HasSuffix(sent, c.body) {
			t.Errorf("%q is not a %s", sent[atRest:], c.domain)
		}
	}
}

func TestValuesSurviveMQ(t *testing.T) {
	tricky := rapid.Map(rapid.SliceOf(rapid.SampledFrom([]string{"_x", "0041", "_", "$", "&", "amp;", "<", `"`, " ", "\x01", "é", "😀", "1"})),
		func(pieces []string) string { return strings.Join(pieces, "") })
	texts := rapid.OneOf(rapid.String().Filter(func(s string) bool { return !strings.Contains(s, "\x00") }), tricky)
	value := rapid.OneOf(texts.AsAny(), rapid.Bool().AsAny(), rapid.Int8().AsAny(), rapid.Int16().AsAny(), rapid.Int32().AsAny(),
		rapid.Int64().AsAny(), rapid.Float32().AsAny(), rapid.Float64().AsAny(), rapid.SliceOfN(rapid.Byte(), 1, 40).AsAny(), rapid.Just[any](nil))
	rapid.Check(t, func(r *rapid.T) {
		values := rapid.MapOfN(texts.Filter(func(s string) bool { return s != "" }), value, 1, 20).Draw(r, "values")
		a := bounced(t, &amqp.Message{ApplicationProperties: values, Value: values}, Options{RFH2: true})
		for name := range fieldProperties {
			delete(a.ApplicationProperties, name)
		}
		equal(t, "properties", a.ApplicationProperties, values)
		equal(t, "map", a.Value, values)
	})
}

func TestWhatMQCannotCarry(t *testing.T) {
	with := func(name string, value any) *amqp.Message {
		return &amqp.Message{Value: "€", ApplicationProperties: map[string]any{name: value}}
	}
	for want, a := range map[string]*amqp.Message{
		"character set 819 lacks the character U+20AC":         with("JMS_IBM_Character_Set", "ISO-8859-1"),
		"character set 4242 is not one":                        with("JMS_IBM_Character_Set", 4242),
		"JMS_IBM_Character_Set: it is neither":                 with("JMS_IBM_Character_Set", "Klingon"),
		"JMS_IBM_Format: a format is a string of at most 8":    with("JMS_IBM_Format", "MUCHTOOLONG"),
		"JMS_IBM_Report_COA: 0x1 has bits outside 0x700":       with("JMS_IBM_Report_COA", 1),
		"JMS_IBM_Feedback: it is not a 32-bit integer":         with("JMS_IBM_Feedback", 1.5),
		`property "list": MQ has no type for it`:               with("list", []any{1}),
		"has a NUL character":                                  with("s", "a\x00"),
		`property "": its name is empty`:                       with("", 1),
		`an MQ map: the value name="k": MQ has no type for it`: {Value: map[string]any{"k": []any{1}}},
		"an MQ map: a key is not a string":                     {Value: map[any]any{1: 1}},
	} {
		if _, err := trySend(admitted(t, a), Options{RFH2: true}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAReplyWithTheRequestsPropertiesIsNotARequest(t *testing.T) {
	request := decoded(t, sample{format: "MQSTR", replyTo: replyTarget}.arrive(t))
	data := send(t, admitted(t, &amqp.Message{ApplicationProperties: request.ApplicationProperties, Value: "x"}), Options{})
	equal(t, "type and report", []int{intAt(data, atMsgType), intAt(data, atReport)}, []int{8, 0})
}

func TestAUserIsNeverCutShort(t *testing.T) {
	a := &amqp.Message{Properties: &amqp.MessageProperties{UserID: []byte("administrator")}}
	equal(t, "user", linux.Text(send(t, admitted(t, a), Options{})[atUser:][:12]), "")
}

func TestTheLevelDecidesPersistence(t *testing.T) {
	m := admitted(t, amqp.NewMessage(nil))
	for level, want := range map[message.Level]int{message.ReliableNonpersistent: 0, message.ReliablePersistent: 1} {
		m.Level = level
		equal(t, level.String(), intAt(send(t, m, Options{}), atPersistence), want)
	}
}
