package convert

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"busway/internal/message"
)

func TestJMSSeesTheDescriptor(t *testing.T) {
	for _, c := range codings {
		body, err := c.Encode([]byte("[café]!"))
		check(t, err)
		m := sample{coding: c, format: "MQSTR", expiry: 600, correl: "order-1", replyTo: replyTarget, rest: body}.arrive(t)
		equal(t, "envelope", []any{m.Level, m.Priority, m.Expires, m.Arrived},
			[]any{message.AssuredPersistent, uint8(7), int64(now + 60_000), int64(now)})
		a := decoded(t, m)
		p := a.Properties
		equal(t, "message", []any{a.Value, a.Header.Durable, p.MessageID, p.CorrelationID, *p.ReplyTo, string(p.UserID), p.CreationTime.UnixMilli()},
			[]any{"[café]!", true, sampleIDText, "order-1", "REPLIES@QM1@GATEWAY", "alice", int64(now + 120)})
		equal(t, "properties", a.ApplicationProperties, map[string]any{
			"JMS_IBM_MsgType": int32(1), "JMS_IBM_PutApplType": int32(6), "JMSXAppID": "amqsput",
			"JMS_IBM_PutDate": "20270115", "JMS_IBM_PutTime": "08000012", "JMS_IBM_Format": "MQSTR",
			"JMS_IBM_Encoding": int32(c.Encoding()), "JMS_IBM_Character_Set": fmt.Sprint(c.CCSID),
			"JMS_IBM_Report_Exception": int32(0x1000000), "JMS_IBM_Report_COA": int32(0x100), "JMS_IBM_Report_Pass_Correl_ID": int32(0x40),
		})
	}
}

var chained = sample{coding: zOS, format: "MQHMDE", rest: slices.Concat(mde(zOS, "MQDEAD", "batch-9", 3, 0x18), dlh(zOS, "MQHRF2", 2053),
	rfh2(zOS, 1200, "<mcd><Msd>jms_text</Msd><Type>a&amp;b</Type></mcd>", "<jms><Tms>1234</Tms></jms>", "<other a='>'><x><x/></x></other>",
		`<usr> <s> a &lt; b & c&#x21;</s><n dt="i4">7</n><n>again</n><b dt='boolean'>1</b><none xsi:nil='true'/><bad dt='i1'>300</bad>`+
			`<a_x0024_b dt='r8'>1.5</a_x0024_b><g><in>1</in></g><JMS_IBM_Format>forged</JMS_IBM_Format></usr>`), []byte("\x00h\x00i"))}

func TestJMSSeesTheHeaders(t *testing.T) {
	m := chained.arrive(t)
	a := decoded(t, m)
	p := a.Properties
	equal(t, "message", []any{a.Value, *p.Subject, p.CreationTime.UnixMilli(), *p.GroupID, *p.GroupSequence, m.Group != 0, p.ReplyTo == nil},
		[]any{"hi", "a&b", int64(1234), "batch-9", uint32(3), true, true})
	for name, want := range map[string]any{
		"s": " a < b & c!", "n": int32(7), "b": true, "none": nil, "bad": "300", "a$b": 1.5, "g": "<in>1</in>", "JMS_IBM_Format": "MQSTR",
		"JMS_IBM_Last_Msg_In_Group": true, "JMS_IBM_DeadLetterReason": int32(2053), "JMS_IBM_DeadLetterQueue": "FULL.Q",
		"JMS_IBM_DeadLetterQueueManager": "QM9",
	} {
		got, found := a.ApplicationProperties[name]
		equal(t, name, []any{got, found}, []any{want, true})
	}
}

var bodySamples = map[string]struct {
	sample
	class message.JMSBody
	want  any // the value, the sequence or the data. For bytes, nil is all that follows the descriptor
}{
	"text":          {jmsSample("jms_text", "é"), message.JMSText, "é"},
	"empty text":    {sample{format: "MQSTR"}, message.JMSText, ""},
	"Shift-JIS":     {sample{format: "MQSTR", ccsid: 943, rest: []byte("\x93\xfa")}, message.JMSText, "日"},
	"bytes":         {jmsSample("jms_bytes", "abc"), message.JMSBytes, []byte("abc")},
	"object":        {jmsSample("jms_object", "\xac\xed"), message.JMSObject, []byte("\xac\xed")},
	"none":          {jmsSample("jms_none", ""), message.JMSNone, nil},
	"none, but not": {jmsSample("jms_none", "x"), message.JMSBytes, []byte("x")},
	"map, MQ 6":     {jmsSample("jms_map", `<map><elt name="a &quot;b" dt='i2'>+7</elt><elt name=''>x</elt></map>`), message.JMSMap, map[string]any{`a "b`: int16(7), "": "x"}},
	"map, MQ 5":     {jmsSample("jms_map", `<map><n dt='bin.hex'>0aFF</n><elt/></map>`), message.JMSMap, map[string]any{"n": []byte{10, 255}, "elt": ""}},
	"stream":        {jmsSample("jms_stream", `<stream><elt dt='r4'>1.0E2</elt><elt xsi:nil='true'></elt></stream>`), message.JMSStream, []any{float32(100), nil}},
	"repeated key":  {jmsSample("jms_map", `<map><a/><a/></map>`), message.JMSBytes, []byte(`<map><a/><a/></map>`)},
	"broken map":    {jmsSample("jms_map", `<map><a></map>`), message.JMSBytes, []byte(`<map><a></map>`)},
	"other format":  {sample{format: "MQCICS", rest: []byte("CIH ")}, message.JMSBytes, nil},
	"unknown CCSID": {sample{format: "MQSTR", ccsid: 4242, rest: []byte("abc")}, message.JMSBytes, nil},
	"invalid text":  {sample{format: "MQSTR", ccsid: 1208, rest: []byte("\xff")}, message.JMSBytes, nil},
	"odd UTF-16":    {sample{format: "MQSTR", ccsid: 1200, rest: []byte("a\x00b")}, message.JMSBytes, nil},
	"short header":  {sample{format: "MQHRF2", rest: []byte("RFH ")}, message.JMSBytes, nil},
	"broken folder": {jmsSample("jms_text", "x", "<usr><a></b></usr>"), message.JMSBytes, nil},
	"huge header":   {jmsSample("jms_text", "x", "<usr><a>"+strings.Repeat("x", 600<<10)+"</a></usr>"), message.JMSBytes, nil},
}

func TestBodiesFromMQ(t *testing.T) {
	for name, c := range bodySamples {
		a := decoded(t, c.arrive(t))
		got := a.Value
		if a.Sequence != nil {
			got = a.Sequence[0]
		} else if a.Data != nil {
			got = a.Data[0]
		}
		if c.want == nil && c.class == message.JMSBytes {
			c.want = c.rest
		}
		equal(t, name, []any{a.Annotations["x-opt-jms-msg-type"], got}, []any{int8(c.class), c.want})
	}
}

func TestAMalformedDescriptorIsAnError(t *testing.T) {
	good := sample{}.bytes()
	for want, data := range map[string][]byte{
		"the MQXQH is cut short":  good[:50],
		"the MQMD is cut short":   good[:427],
		"the MQXQH starts with":   good[1:],
		"the MQMD has version 3,": slices.Concat(good[:108], []byte{3}, good[109:]),
	} {
		if _, _, err := FromMQ(data, linux, address, now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAHostileLengthCostsNoMemory(t *testing.T) {
	for _, at := range []int{8, 36} { // the header's length, and a folder's
		s := jmsSample("jms_text", "x")
		copy(s.rest[at:], lay(linux, 0x7ffffff0))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		m := s.arrive(t)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20 {
			t.Errorf("it took %d bytes", used)
		}
		equal(t, "body", decoded(t, m).GetData(), s.rest)
	}
}

func TestAnApplicationCannotForgeADescriptor(t *testing.T) {
	a := decoded(t, sample{format: "MQSTR"}.arrive(t))
	if a.Annotations[message.MQAnnotation] == nil {
		t.Fatal("the message from MQ has no descriptor")
	}
	data := send(t, admitted(t, &amqp.Message{Annotations: a.Annotations, Value: "x"}), Options{})
	equal(t, "user", linux.Text(data[atUser:][:12]), "")
}

func TestDescribe(t *testing.T) {
	s := chained
	s.replyTo = replyTarget
	start := `to="ORDERS@QM2" reply-to="REPLIES@QM1" msgid=` + sampleIDText[3:] + " correlid=" + strings.Repeat("0", 48) +
		" type=1 persistence=1 priority=7 expiry=-1 report=0x1000140 headers=MQMD,MQMDE(72),MQDLH(172)"
	equal(t, "whole", Describe(s.bytes(), zOS), start+fmt.Sprintf(`,MQRFH2(%d) format="MQSTR" encoding=0x111 ccsid=1200`, len(s.rest)-72-172-4))
	equal(t, "first part", Describe(s.bytes()[:750], zOS), start+` format="MQHRF2" encoding=0x111 ccsid=500`)
	equal(t, "scrap", Describe(s.bytes()[:9], zOS), "malformed: the MQXQH is cut short: 9 bytes of 104")
}
