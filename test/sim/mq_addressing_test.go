package sim_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/engine"
	"busway/internal/message"
	"busway/test/qmgr"
	"busway/test/sim"
)

// withRFH2 puts a big-endian MQRFH2 in front of a message's data.
func withRFH2(m qmgr.Message, folders ...string) qmgr.Message {
	var text []byte
	for _, folder := range folders {
		folder += strings.Repeat(" ", -len(folder)&3)
		text = append(binary.BigEndian.AppendUint32(text, uint32(len(folder))), folder...)
	}
	header := []byte("RFH ")
	for _, word := range []int32{2, int32(36 + len(text)), m.Encoding, m.CCSID} {
		header = binary.BigEndian.AppendUint32(header, uint32(word))
	}
	header = append(header, (m.Format + "        ")[:8]...)
	header = binary.BigEndian.AppendUint64(header, 1208)
	m.Format, m.Encoding, m.CCSID, m.Data = "MQHRF2", 0x111, 819, slices.Concat(header, text, m.Data)
	return m
}

// inMQGroup puts an MQMDE in front of a message's data, which makes it the third of a group.
func inMQGroup(c qmgr.Coding, m qmgr.Message) qmgr.Message {
	var order binary.AppendByteOrder = binary.BigEndian
	if c.LittleEndian {
		order = binary.LittleEndian
	}
	words := func(values ...int32) (b []byte) {
		for _, v := range values {
			b = order.AppendUint32(b, uint32(v))
		}
		return b
	}
	m.Format, m.Data = "MQHMDE", slices.Concat(c.Text("MDE "), words(2, 72, m.Encoding, m.CCSID), c.Text((m.Format + "        ")[:8]),
		words(0), []byte("twenty-four bytes of ID."), words(3, 0, 8, -1), m.Data)
	return m
}

// withEveryField leaves no field at a value that a careless copy would give it.
func withEveryField(m qmgr.Message) qmgr.Message {
	m.Report, m.Feedback, m.Priority, m.Format, m.ApplicationType = 0x40, 65537, 7, "PAYMENT", 1
	m.User, m.Identity, m.Application, m.Origin = "teller_7", "branch 12, desk 3", "CICS PAY1", "ORIG"
	m.Date, m.Time = "19991231", "23595999"
	for i := range m.AccountingToken {
		m.AccountingToken[i], m.CorrelationID[i%24], m.ID[12+i%12] = byte(255-i), byte(i*8), byte(0x80+i)
	}
	return m
}

func asking(m qmgr.Message, queue, manager string) qmgr.Message {
	m.Type, m.ReplyToQueue, m.ReplyToManager = qmgr.Request, queue, manager
	return m
}

func TestARequestAndItsReplyCrossTwoMQNetworksByBothRoutes(t *testing.T) {
	example, err := os.ReadFile("../../examples/two-mq-networks.yaml")
	noError(t, err)
	runMQ(t, string(example), nil, func(t *testing.T, w *mqWorld) {
		requester := w.behind(w.qm1, "QM0", 1400, "QM2", "QM3", "QM4")
		for _, responder := range []*queueManager{w.qm2, w.behind(w.qm2, "QM3", 1403, "QM1"), w.behind(w.qm2, "QM4", 1404, "QM1")} {
			responder.run("DEFINE QLOCAL(PAY)")
			request := asking(withEveryField(requester.message("for "+responder.name, 700)), "REPLY", "")
			requester.put("PAY", responder.name, request)
			responder.expect("PAY", asking(request, "REPLY@QM0", "QM1"))

			reply := withEveryField(responder.message("reply", 300))
			reply.Type, reply.CorrelationID = qmgr.Reply, request.ID
			responder.put("REPLY@QM0", "QM1", reply)
			requester.expect("REPLY", reply)
		}
		equal(t, "the bus's name at QM1's sender", w.qm1.sender().Partner, "BRIDGE")
		equal(t, "the bus's name at QM2's receiver", w.qm2.receiver().Partner, "BRIDGE")
		w.AwaitEmpty()
	})
}

func TestHeadersAndBodiesCrossByteForByte(t *testing.T) {
	eachMQ(t, mqBridge, nil, func(_ *testing.T, w *mqWorld, q *queueManager) {
		text, unreadable, fleeting := q.message("text", 0), q.message("unreadable", 90), q.message("fleeting", 10)
		text.Format, text.Data = "MQSTR", q.coding.Text("Pay [100] to Zo\xeb!")
		unreadable.Format, fleeting.Persistence = "MQHRF2", 0
		for _, m := range []qmgr.Message{
			q.message("empty", 0), inMQGroup(q.coding, text), text, unreadable, fleeting, withEveryField(q.message("full", 10)),
			withRFH2(text, "<mcd><Msd>jms_text</Msd></mcd>", "<jms><Dlv>2</Dlv></jms>", "<usr><n dt='i4'>7</n>  </usr>", "<own>?</own>"),
		} {
			w.carry(q, m)
		}
	})
}

func TestTheReplyToInAnMQRFH2IsRewrittenWithTheDescriptors(t *testing.T) {
	runMQ(t, mqBridge, nil, func(_ *testing.T, w *mqWorld) {
		m := w.qm1.message("request", 100)
		w.qm1.put("Q", "QM2", asking(withRFH2(m, "<jms><Rto>queue://QM0/REPLY</Rto></jms>", "<usr><a>1</a></usr>"), "REPLY", "QM0"))
		w.qm2.expect("Q", asking(withRFH2(m, "<jms><Rto>queue://QM1/REPLY@QM0</Rto></jms>", "<usr><a>1</a></usr>"), "REPLY@QM0", "QM1"))
	})
}

func TestAReplyToIsNeverCutShort(t *testing.T) {
	runMQ(t, mqBridge, nil, func(t *testing.T, w *mqWorld) {
		longest := strings.Repeat("R", 48-len("@QM1"))
		fits, over := asking(w.qm1.message("fits", 10), longest, ""), asking(w.qm1.message("over", 10), longest+"R", "")
		w.qm1.put("Q", "QM2", over, fits)
		w.qm2.expect("Q", asking(fits, longest+"@QM1", "QM1"))
		failed := w.west.Take("failed")
		equal(t, "exceptions", len(failed), 1)
		equal(t, "body", string(failed[0].GetData()), string(over.Data))
		mentions(t, failed[0].ApplicationProperties["JMS_IBM_ExceptionMessage"], longest+"R@QM1")
		mentions(t, failed[0].ApplicationProperties["JMS_IBM_ExceptionMessage"], "48")
		w.AwaitEmpty()
	})
}

func TestTheVirtualQueueManagerNameMeansTheLocalBus(t *testing.T) {
	runMQ(t, mqLinksWith("virtual-queue-manager: VQM"), nil, func(t *testing.T, w *mqWorld) {
		w.west.Send("Q@QM1", sim.Message("request", sim.ReplyTo("FAR")))
		got := w.qm1.get("Q", 1)[0]
		equal(t, "reply-to", got.ReplyToQueue+" on "+got.ReplyToManager, "FAR on VQM")
		equal(t, "the bus's name", w.qm1.receiver().Partner, "VQM")
		w.qm1.put(got.ReplyToQueue, got.ReplyToManager, w.qm1.message("reply", 10))
		expectData(t, w.east.Take("FAR"), w.qm1.message("reply", 10))
	})
}

// expectData compares what an application has received with what an MQ program put.
func expectData(t *testing.T, got []*amqp.Message, want ...qmgr.Message) {
	t.Helper()
	equal(t, "messages", len(got), len(want))
	for i, m := range got {
		equal(t, "body", string(m.GetData()), string(want[i].Data))
	}
}

// expectBodies compares what an MQ program has got with what an application sent.
func (q *queueManager) expectBodies(queue string, want ...*amqp.Message) {
	q.t.Helper()
	expectData(q.t, want, q.get(queue, len(want))...)
}

func TestWhatTheBusCannotPlaceGoesToTheLinksExceptionDestination(t *testing.T) {
	runMQ(t, mqBridge, nil, func(t *testing.T, w *mqWorld) {
		w.qm1.run("DEFINE QREMOTE(QM9) RNAME('') RQMNAME(QM9) XMITQ(BRIDGE)")
		sent := w.qm1.series("m", 3, 100)
		w.qm1.put("NOWHERE", "BRIDGE", sent[0])
		w.qm1.put("Q", "QM9", sent[1])
		w.carry(w.qm1, sent[2])
		failed := w.west.Take("failed")
		expectData(t, failed, sent[:2]...)
		excepted(t, failed[0], message.ReasonUnknownDestination, "NOWHERE")
		excepted(t, failed[1], message.ReasonUnknownBus, "QM9")
		w.AwaitEmpty()
	})
}

func TestATargetThatIsNoMQNameIsRefused(t *testing.T) {
	runMQ(t, mqBridge, nil, func(t *testing.T, w *mqWorld) {
		session := w.west.Connect().Session
		for _, address := range []string{"no-dash@QM1", strings.Repeat("Q", 49) + "@QM1", "Q@no-dash@QM1", "A@B@C@QM1"} {
			_, err := session.NewSender(t.Context(), address, nil)
			mentions(t, err, "MQ")
		}
	})
}

func TestSlashesAndPercentSignsInMQNamesSurvive(t *testing.T) {
	runMQ(t, edit(mqBridge, "IN: {member: West}", `IN: {member: West}, "in/100%": {member: West}`), nil, func(t *testing.T, w *mqWorld) {
		const odd = "a/b%41"
		for _, q := range w.managers {
			q.run("DEFINE QLOCAL('" + odd + "')")
		}
		request := asking(w.qm1.message("request", 10), odd, "")
		w.qm1.put(odd, "QM2", request)
		w.qm2.expect(odd, asking(request, odd+"@QM1", "QM1"))
		w.qm2.put(odd+"@QM1", "QM1", w.qm2.message("reply", 10))
		w.qm1.expect(odd, w.qm2.message("reply", 10))

		w.qm1.put("in/100%", "BRIDGE", request)
		got := w.west.Take("in%2F100%25")
		expectData(t, got, request)
		equal(t, "reply-to", *got[0].Properties.ReplyTo, "a%2Fb%2541@QM1@QM1")
		w.west.Send(*got[0].Properties.ReplyTo, sim.Message("answer"))
		w.qm1.expectBodies(odd, sim.Message("answer"))
	})
}

func TestAnEngineThatIsNotTheGatewaySendsToMQ(t *testing.T) {
	runMQ(t, mqBridge, nil, func(t *testing.T, w *mqWorld) {
		sent := sim.Series("m", 120, sim.Size(1000))
		w.west.Stop()
		w.east.Send("Q@QM1", sent...)
		equal(t, "waiting on East", w.east.Point(engine.LinkTransmitter, "QM1").Depth, 120)
		w.west.Start()
		w.qm1.expectBodies("Q", sent...)
		w.AwaitEmpty()
	})
}

func TestAnMQProgramAnswersOnATemporaryQueue(t *testing.T) {
	eachMQ(t, mqBridge, nil, func(t *testing.T, w *mqWorld, q *queueManager) {
		replies := w.east.Connect().ConsumerWith("", &amqp.ReceiverOptions{DynamicAddress: true, Credit: 1})
		request := sim.Message("request", sim.ReplyTo(replies.Link.Address()))
		request.Data, request.Value = nil, "How much?"
		w.east.Send("Q@"+q.name, request)
		got := q.get("Q", 1)[0]
		equal(t, "type", got.Type, qmgr.Request)
		equal(t, "format", got.Format, "MQSTR")
		equal(t, "character set", got.CCSID, 1208)
		equal(t, "text", string(got.Data), "How much?")
		equal(t, "the reply queue is an MQ name", regexp.MustCompile(`^[\w./%]+$`).MatchString(got.ReplyToQueue), true)

		reply := qmgr.NewMessage(q.coding, "reply", q.coding.Text("Forty-two."))
		reply.Type, reply.Format, reply.CorrelationID = qmgr.Reply, "MQSTR", got.ID
		q.put(got.ReplyToQueue, got.ReplyToManager, reply)
		answer := replies.Next()
		equal[any](t, "answer", answer.Value, "Forty-two.")
		replies.Accept(answer)
	})
}

func TestPropertiesReachMQOnlyWhereAnMQRFH2IsAllowed(t *testing.T) {
	runMQ(t, mqBridge+"foreign-destinations: {REPLY@QM1: {mq-rfh2: true}}", nil, func(t *testing.T, w *mqWorld) {
		m := sim.Message("m")
		m.ApplicationProperties = map[string]any{"colour": "red"}
		for _, from := range w.Engines {
			from.Send("Q@QM1", m)
			from.Send("REPLY@QM1", m)
			w.qm1.expectBodies("Q", m)
			got := w.qm1.get("REPLY", 1)[0]
			equal(t, "format", got.Format, "MQHRF2")
			mentions(t, string(got.Data), "<colour>red</colour>")
		}
	})
}

func TestAFullQueueHoldsTheBatchAtTheSender(t *testing.T) {
	runMQ(t, edit(mqBridge, "IN: {member: West}", "IN: {member: West, max-depth: 10}"), nil, func(t *testing.T, w *mqWorld) {
		sent := w.qm1.series("m", 200, 100)
		w.qm1.put("IN", "BRIDGE", sent...)
		time.Sleep(3 * time.Minute)
		placed := w.west.Point(engine.QueuePoint, "IN").Depth
		equal(t, "the queue has taken at most one batch too many", placed <= 10+50, true)
		equal(t, "messages still at the sender", w.qm1.Depth("BRIDGE"), 200-int(placed))
		expectData(t, w.west.Take("IN"), sent...)
		w.AwaitEmpty()
	})
}

func TestAnMQLinkThatBlocksLeavesWhatItCannotPlaceAtTheSender(t *testing.T) {
	blocking := edit(mqBridge, "exception: failed", "on-failure: block")
	runMQ(t, blocking, nil, func(t *testing.T, w *mqWorld) {
		sent := w.qm1.series("m", 2, 10)
		w.qm1.put("LATE", "BRIDGE", sent...)
		w.Settle()
		equal(t, "messages still at QM1", w.qm1.Depth("BRIDGE"), 2)
		mentions(t, w.west.Point(engine.LinkReceiver, "QM1").WaitingFor, "LATE")
		w.west.Reconfigure(edit(blocking, "IN: {", "LATE: {"))
		w.Settle()
		expectData(t, w.west.Take("LATE"), sent...)
		w.AwaitEmpty()
	})
}

func TestTimeInTheBusCountsAgainstAnMQMessagesExpiry(t *testing.T) {
	runMQ(t, mqBridge, nil, func(t *testing.T, w *mqWorld) {
		brief, lasting := w.qm1.message("brief", 10), w.qm1.message("lasting", 10)
		brief.Expiry, lasting.Expiry = 300, 3000 // tenths of a second
		w.Net.Break("QM2", "East")
		w.qm1.put("Q", "QM2", brief, lasting)
		time.Sleep(time.Minute)
		w.Net.Heal("QM2", "East")
		got := w.qm2.get("Q", 1)[0]
		equal(t, "ID", got.ID, lasting.ID)
		equal(t, fmt.Sprint(got.Expiry, " is four minutes, less the wait to redial"), got.Expiry <= 2410 && got.Expiry > 2300, true)
	})
}
