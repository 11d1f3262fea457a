package convert

import (
	"bytes"
	"slices"
	"testing"

	amqp "busway/internal/amqp/wire"
	"busway/internal/message"
	"busway/internal/mq/wire"
)

func FuzzMQToMQIsByteForByte(f *testing.F) {
	for _, c := range bodySamples {
		if len(c.rest) < 1000 {
			f.Add(c.bytes(), false, uint16(linux.CCSID))
		}
	}
	f.Add(chained.bytes(), true, uint16(zOS.CCSID))
	version2 := sample{format: "MQSTR", expiry: 50, replyTo: replyTarget, rest: lay(linux, padded("g", 24), 2, 0, 8, -1, []byte("x"))}.bytes()
	version2[108] = 2
	f.Add(version2, false, uint16(linux.CCSID))

	f.Fuzz(func(t *testing.T, data []byte, bigEndian bool, ccsid uint16) {
		c := wire.Coding{BigEndian: bigEndian, CCSID: int(ccsid)}
		Describe(data, c)
		h, malformed := wire.ReadTransmissionHeader(data, c)
		input := bytes.Clone(data)
		m, _, err := FromMQ(input, c, address, now)
		if clear(input); (err != nil) != (malformed != nil) {
			t.Fatalf("FromMQ says %v, and the header %v", err, malformed)
		} else if err != nil {
			return
		}
		for r := amqp.NewReader(m.Data); r.More(); {
			r.Any()
			check(t, r.Err())
		}
		admitted, wishes, err := message.Admit(m.Data, true, now)
		check(t, err)
		admitted.Data, admitted.Level = m.Data, wishes.Level
		equal(t, "envelope", m, admitted)
		stored := bytes.Clone(m.Data)
		for _, rfh2 := range []bool{false, true} {
			out, err := ToMQ(nil, &m, message.BodyOf(m.Data), Options{Coding: c, To: target, ReplyTo: replyToOf(h.Descriptor), RFH2: rfh2, Now: now})
			check(t, err)
			sameBytes(t, out[104:], data[104:])
		}
		// Every edit must work too, and leave the stored message alone.
		sent := send(t, m, Options{Coding: zOS, ReplyTo: Name{"R", "M"}})
		sameBytes(t, m.Data, stored)
		m.MarkException(message.Exception{Reason: message.ReasonLimit}, now)
		if dead := send(t, m, Options{RFH2: true}); len(dead) <= len(sent) && len(h.Rest) == 0 {
			t.Error("no MQDLH was added")
		}
	})
}

func TestAHugeHeaderPassesThrough(t *testing.T) {
	s := bodySamples["huge header"].sample
	sameBytes(t, send(t, s.arrive(t), Options{}), s.bytes())
}

func TestOnlyTheDescriptorChangesItsCoding(t *testing.T) {
	for _, to := range codings {
		want := sample{coding: to, format: "MQHMDE", ccsid: zOS.CCSID, rest: chained.rest}.bytes()
		copy(want[104+24:], lay(to, 0x111))
		sameBytes(t, send(t, chained.arrive(t), Options{Coding: to}), want)
	}
}

func TestAnInheritedCCSIDIsSpeltOutWhenTheDescriptorsChanges(t *testing.T) {
	m := sample{coding: zOS, format: "MQSTR", ccsid: -2, rest: []byte{0xc1}}.arrive(t)
	equal(t, "CCSID", intAt(send(t, m, Options{}), atCCSID), 500)
}

func TestReplyToIsRewrittenInBothPlaces(t *testing.T) {
	with := func(name Name, rto string) sample {
		s := jmsSample("jms_text", "x", "<jms><Dst>queue:///Q</Dst>"+rto+"</jms>", "<usr><Rto>mine</Rto></usr>    ")
		s.replyTo = name
		return s
	}
	forwarded := Name{"REPLIES@QM1", "GATEWAY"}
	for _, c := range []struct{ from, to sample }{
		{with(replyTarget, "<Rto Rrp='p'>queue://QM1/REPLIES?a=1&amp;b=2</Rto>"), with(forwarded, "<Rto Rrp='p'>queue://GATEWAY/REPLIES@QM1?a=1&amp;b=2</Rto>")},
		{with(replyTarget, ""), with(forwarded, "")},
		{with(replyTarget, "<Rto></Rto>"), with(forwarded, "<Rto></Rto>")},
		{with(replyTarget, "<Rto>queue:///REPLIES</Rto>"), with(Name{}, "")},
	} {
		sameBytes(t, send(t, c.from.arrive(t), Options{ReplyTo: c.to.replyTo}), c.to.bytes())
	}
	blank := with(Name{Manager: "QM1"}, "<Rto>topic://a</Rto>")
	sameBytes(t, send(t, blank.arrive(t), Options{}), blank.bytes())
}

func TestExpiryIsTheTimeLeft(t *testing.T) {
	m := sample{expiry: 600}.arrive(t)
	for elapsed, want := range map[int64]int{0: 600, 10_050: 500, 99_000: 1} {
		equal(t, "expiry", intAt(send(t, m, Options{Now: now + elapsed}), atExpiry), want)
	}
}

func TestChangedPriorityAndLevelReachMQ(t *testing.T) {
	m := jmsSample("jms_text", "x", "<jms><Dlv>2</Dlv><Pri>7</Pri></jms>").arrive(t)
	m.SetPriority(2)
	m.Level = message.ReliableNonpersistent
	want := jmsSample("jms_text", "x", "<jms><Dlv>1</Dlv><Pri>2</Pri></jms>").bytes()
	copy(want[atPriority:], lay(linux, 2, 0))
	sameBytes(t, send(t, m, Options{}), want)
}

func TestChangedPropertiesReachMQ(t *testing.T) {
	changes := []message.Property{{Name: "gone"}, {Name: "n", Value: amqp.AppendInt(nil, 8)}, {Name: "JMS_IBM_Report_COA"}}
	changed := func(s sample, o Options) []byte {
		m := s.arrive(t)
		check(t, m.SetProperties(changes))
		data := send(t, m, o)
		equal(t, "report", intAt(data, atReport), 0x1000040)
		return data[atMsgType:]
	}
	sameBytes(t, changed(jmsSample("jms_text", "x", `<usr><gone/><odd dt="future">1</odd><n>7</n></usr>`), Options{}),
		jmsSample("jms_text", "x", `<usr><odd dt="future">1</odd><n dt='i4'>8</n></usr>`).bytes()[atMsgType:])

	plain := sample{format: "MQSTR", rest: []byte("x")}
	sameBytes(t, changed(plain, Options{}), plain.bytes()[atMsgType:])
	sameBytes(t, changed(plain, Options{RFH2: true}),
		sample{format: "MQHRF2", rest: append(rfh2(linux, 819, "<usr><n dt='i4'>8</n></usr>"), 'x')}.bytes()[atMsgType:])
}

func TestAChangedBodyReachesMQ(t *testing.T) {
	ebcdic := sample{format: "MQSTR", ccsid: 500, rest: []byte{0xc1}}
	for _, c := range []struct {
		from   sample
		format message.Format
		body   string
		want   sample
	}{
		{ebcdic, message.FormatText, "B", sample{format: "MQSTR", ccsid: 500, rest: []byte{0xc2}}},
		{ebcdic, message.FormatText, "日", sample{format: "MQSTR", ccsid: 1208, rest: []byte("日")}},
		{ebcdic, message.FormatBytes, "B", sample{ccsid: 500, rest: []byte("B")}},
		{sample{format: "MINE"}, message.FormatBytes, "B", sample{format: "MINE", rest: []byte("B")}},
		{sample{ccsid: 4242}, message.FormatJSON, "{}", sample{format: "MQSTR", ccsid: 1208, rest: []byte("{}")}},
		{jmsSample("jms_map", "<map/>"), message.FormatText, "B", jmsSample("jms_text", "B")},
	} {
		m := c.from.arrive(t)
		check(t, m.SetBody(c.format, []byte(c.body)))
		sameBytes(t, send(t, m, Options{}), c.want.bytes())
	}
}

func TestAnExceptionAddsADeadLetterHeader(t *testing.T) {
	m := sample{format: "MQHMDE", rest: append(mde(linux, "MQSTR", "g", 1, 8), 'x')}.arrive(t)
	m.MarkException(message.Exception{Reason: message.ReasonUnknownDestination, Destination: "A%2FB@QM3"}, now+1000)
	header := lay(linux, text{"DLH", 4}, 1, 2085, text{"A/B", 48}, text{"QM3", 48}, 0x222, 819, text{"MQSTR", 8}, 34, text{"BUS1", 28},
		text{"20270115", 8}, text{"08000100", 8})
	sameBytes(t, send(t, m, Options{}),
		sample{format: "MQHMDE", rest: slices.Concat(mde(linux, "MQDEAD", "g", 1, 8), header, []byte("x"))}.bytes())

	// A dead-letter handler takes the header off and retries: the properties that remain must not bring it back.
	retried := jmsSample("jms_text", "x", "<usr><JMS_IBM_ExceptionReason dt='i4'>15</JMS_IBM_ExceptionReason></usr>")
	sameBytes(t, send(t, retried.arrive(t), Options{}), retried.bytes())
}
