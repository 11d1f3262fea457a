package convert

import (
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
)

const (
	uuid   = "3f2b8c1e-7a4d-4e09-b6c5-0123456789ab"
	qpidID = "ID:" + uuid + ":1:1:1-1"
)

func TestAJMSRequesterGetsItsOwnIDBack(t *testing.T) {
	for _, id := range []any{qpidID, "ID:" + uuid + ":2000000:1:1-999", "ID:" + uuid + ":1:1:1-268435455", uuid, "ID:" + uuid,
		"order-é", "ID:short", "exactly twenty-four long", sampleIDText, amqp.UUID{1, 2}, uint64(0), uint64(1 << 63)} {
		for _, o := range []Options{{}, {RFH2: true}} {
			request := send(t, admitted(t, &amqp.Message{Properties: &amqp.MessageProperties{MessageID: id, CorrelationID: id}}), o)
			for _, at := range []int{atMsgID, atCorrelID} {
				reply := sample{correl: string(request[at:][:24])}
				equal(t, "correlation ID", decoded(t, reply.arrive(t)).Properties.CorrelationID, id)
			}
		}
	}
}

func TestAnIDThatDoesNotFitIsHashedAndKeptWholeInTheMQRFH2(t *testing.T) {
	long, seen := strings.Repeat("x", 30), map[string]bool{}
	for _, id := range []any{long + "1", long + "2", "ID:" + uuid + ":1:1:1-268435456", "ID:" + uuid + ":1:1:1-01", strings.ToUpper(uuid),
		"a", "a\x01", []byte(long), []byte{1}, "ID:AMQP_ULONG:1"} {
		a := &amqp.Message{Properties: &amqp.MessageProperties{CorrelationID: id}}
		packed := string(send(t, admitted(t, a), Options{})[atCorrelID:][:24])
		equal(t, "collides", seen[packed], false)
		seen[packed] = true
		equal(t, "correlation ID", bounced(t, a, Options{RFH2: true}).Properties.CorrelationID, id)
	}
}

func TestTheFoldersCorrelationIDCountsIfTheDescriptorAgrees(t *testing.T) {
	packed := packID([]byte(qpidID))
	for _, c := range []struct{ correl, cid, want string }{
		{uuid[:24], uuid, uuid},
		{"", "only here", "only here"},
		{sampleID, "copied from the request", sampleIDText},
		{string(packed[:]), string(packed.appendHex(nil)), qpidID}, // as MQ's JMS client answers
	} {
		s := jmsSample("jms_text", "", "<jms><Cid>"+c.cid+"</Cid></jms>")
		s.correl = c.correl
		equal(t, "correlation ID", decoded(t, s.arrive(t)).Properties.CorrelationID, c.want)
	}
}

func FuzzAnMQRequesterGetsItsOwnIDBack(f *testing.F) {
	for _, text := range []string{sampleIDText, qpidID, uuid, "ID:AMQP_ULONG:7", "ID:AMQP_UUID:" + uuid, "padded  "} {
		id := packID([]byte(text))
		f.Add(id[:])
	}
	f.Add([]byte("ID:AMQP_NO_PREFIX:x"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		packID(raw)
		var id mqID
		if copy(id[:], raw); id == (mqID{}) {
			return
		}
		request := decoded(t, sample{msgID: string(id[:]), correl: string(id[:])}.arrive(t)).Properties
		for _, copied := range []any{request.MessageID, request.CorrelationID} {
			reply := send(t, admitted(t, &amqp.Message{Properties: &amqp.MessageProperties{CorrelationID: copied}}), Options{})
			sameBytes(t, reply[atCorrelID:][:24], id[:])
		}
	})
}
