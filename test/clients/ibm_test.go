package clients

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"busway/internal/message"
	"busway/internal/mq/convert"
	"busway/internal/mq/wire"
	"busway/test/rig"
)

// What HeadersTest.java expects, and writes.
const (
	ibmNow  = 1_800_000_000_120
	ibmText = `a <b> & 'é' "日"`
)

var (
	ibmCodings = []wire.Coding{{BigEndian: true, CCSID: 819}, {CCSID: 819}, {BigEndian: true, CCSID: 500}, {CCSID: 37}, {CCSID: 1208}}

	ibmProperties = map[string]any{"text": ibmText, "flag": true, "i1": int8(-1), "i2": int16(-2), "i4": int32(-4),
		"i8": int64(math.MinInt64), "r4": float32(0.1), "r8": 1e300, "raw": []byte{0, 0xab}, "a$b": "dollar"}
)

// TestIBMMQClasses has IBM's Java classes judge the MQ link. Messages pass each way as files.
func TestIBMMQClasses(t *testing.T) {
	t.Parallel()
	needTools(t, "java")
	exchange := t.TempDir()
	file := func(writer string, c wire.Coding) string {
		return filepath.Join(exchange, fmt.Sprintf("%s-%d-%d", writer, c.Encoding(), c.CCSID))
	}
	for _, c := range ibmCodings {
		check(t, os.WriteFile(file("busway", c), messageForIBM(t, c), 0o600))
	}
	writeCodePages(t, exchange)

	host, port := startReceiver(t)
	cmd := exec.CommandContext(t.Context(), "mvn", "--batch-mode", "--no-transfer-progress", "test", "-Dbusway.exchange="+exchange,
		"-Dbusway.receiver.host="+host, "-Dbusway.receiver.port="+port)
	cmd.Dir = "ibm"
	out, err := cmd.CombinedOutput()
	t.Logf("%s", out)
	check(t, err)

	for _, c := range ibmCodings {
		data, err := os.ReadFile(file("ibm", c))
		check(t, err)
		checkMessageFromIBM(t, data, c)
	}
}

// startReceiver runs the example's gateway to QM1, and says where its receiver listens.
func startReceiver(t *testing.T) (host, port string) {
	example, err := os.ReadFile(rig.Path("examples/two-mq-networks.yaml"))
	check(t, err)
	r := rig.New(t, string(example))
	r.Start("West")
	moved, err := os.ReadFile(r.File)
	check(t, err)
	found := regexp.MustCompile(`QM1\.TO\.BRIDGE, listen: ([\d.]+):(\d+)`).FindStringSubmatch(string(moved))
	if found == nil {
		t.Fatal("the example has no receiver QM1.TO.BRIDGE")
	}
	return found[1], found[2]
}

func writeCodePages(t *testing.T, dir string) {
	var codes []byte
	for code := 0x40; code <= math.MaxUint8; code++ {
		codes = append(codes, byte(code))
	}
	for ccsid := range math.MaxUint16 {
		if c := (wire.Coding{CCSID: ccsid}); c.EBCDIC() {
			text, _ := c.Decode(codes)
			check(t, os.WriteFile(filepath.Join(dir, fmt.Sprint("page-", ccsid)), text, 0o600))
		}
	}
}

// messageForIBM has every header that the link writes.
func messageForIBM(t *testing.T, c wire.Coding) []byte {
	properties := map[string]any{"JMS_IBM_Report_COD": int32(0x1800), "JMS_IBM_Report_Pass_Correl_ID": int32(0x40)}
	maps.Copy(properties, ibmProperties)
	data, err := (&amqp.Message{
		Header: &amqp.MessageHeader{Durable: true, Priority: 6, TTL: time.Minute},
		Properties: &amqp.MessageProperties{MessageID: "request-1", CorrelationID: "order-1", UserID: []byte("bob"),
			GroupID: new("batch"), GroupSequence: new(uint32(2))},
		ApplicationProperties: properties,
		Value:                 ibmText,
	}).MarshalBinary()
	check(t, err)
	m, wishes, err := message.Admit(data, true, ibmNow)
	check(t, err)
	m.Level = wishes.Level
	m.MarkException(message.Exception{Reason: message.ReasonFailedDeliveries, Destination: "ORDERS"}, ibmNow)
	data, err = convert.ToMQ(nil, &m, message.BodyOf(m.Data), convert.Options{Coding: c, RFH2: true, Manager: "BUS1", Now: ibmNow,
		To: convert.Name{Queue: "DEAD.Q", Manager: "QM2"}, ReplyTo: convert.Name{Queue: "REPLIES@QM1", Manager: "BUS1"}})
	check(t, err)
	return data
}

func checkMessageFromIBM(t *testing.T, data []byte, c wire.Coding) {
	var replyTo convert.Name
	m, to, err := convert.FromMQ(data, c, func(name convert.Name) string {
		replyTo = name
		return "replies"
	}, ibmNow)
	check(t, err)
	var a amqp.Message
	check(t, a.UnmarshalBinary(m.Data))
	p := a.Properties
	got := []any{to, replyTo, m.Level, m.Priority, m.Expires - ibmNow, p.MessageID, p.CorrelationID, string(p.UserID),
		p.CreationTime.UnixMilli(), *p.GroupID, *p.GroupSequence, a.Value}
	want := []any{convert.Name{Queue: "ORDERS", Manager: "BUS1"}, convert.Name{Queue: "REPLIES", Manager: "QM1"},
		message.AssuredPersistent, uint8(6), int64(60_000), "request-1", "order-1", "bob", int64(ibmNow), "batch", uint32(2), ibmText}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%+v: got %v, want %v", c, got, want)
	}
	properties := map[string]any{"JMS_IBM_Last_Msg_In_Group": true, "JMS_IBM_DeadLetterReason": int32(2053), "JMS_IBM_DeadLetterQueue": "FULL.Q"}
	maps.Copy(properties, ibmProperties)
	for name, want := range properties {
		if got := a.ApplicationProperties[name]; !reflect.DeepEqual(got, want) {
			t.Errorf("%+v: %s is %#v, want %#v", c, name, got, want)
		}
	}

	back, err := convert.ToMQ(nil, &m, message.BodyOf(m.Data), convert.Options{Coding: c, To: to, ReplyTo: replyTo, Now: ibmNow})
	check(t, err)
	if !bytes.Equal(back, data) {
		t.Errorf("%+v: %q came back as %q", c, data, back)
	}
}
