package qmgr

// A Message is a version 1 MQMD, and all that follows it: further headers and the body.
type Message struct {
	Descriptor
	Data []byte
}

// A Descriptor is an MQMD. Its text is Latin-1, without the padding.
type Descriptor struct {
	Report, Type, Expiry, Feedback int32
	Encoding, CCSID                int32
	Format                         string
	Priority, Persistence          int32
	ID, CorrelationID              [24]byte
	BackoutCount                   int32
	ReplyToQueue, ReplyToManager   string
	User                           string
	AccountingToken                [32]byte
	Identity                       string
	ApplicationType                int32
	Application                    string
	Date, Time, Origin             string
}

// The types of message.
const (
	Request  = 1
	Reply    = 2
	Datagram = 8
)

// NewMessage returns a persistent datagram of raw bytes, as a program on such a machine would put it.
func NewMessage(c Coding, id string, data []byte) Message {
	m := Message{Data: data, Descriptor: Descriptor{
		Type: Datagram, Expiry: -1, Encoding: c.Encoding(), CCSID: int32(c.CCSID), Persistence: 1,
		User: "mqm", ApplicationType: 6, Application: "scripted", Date: "20000101", Time: "00000000",
	}}
	copy(m.ID[:], id)
	return m
}

// An envelope is a message with its MQXQH.
type envelope struct {
	queue, manager string
	Message
}

const envelopeSize = 428

func (e *envelope) fields(l layout) (versions [2]int32) {
	versions = [2]int32{1, 1}
	l.tag("XQH")
	l.long(&versions[0])
	l.name(&e.queue, 48)
	l.name(&e.manager, 48)
	l.tag("MD")
	l.long(&versions[1])
	for _, v := range [...]*int32{&e.Report, &e.Type, &e.Expiry, &e.Feedback, &e.Encoding, &e.CCSID} {
		l.long(v)
	}
	l.name(&e.Format, 8)
	l.long(&e.Priority)
	l.long(&e.Persistence)
	l.raw(e.ID[:])
	l.raw(e.CorrelationID[:])
	l.long(&e.BackoutCount)
	l.name(&e.ReplyToQueue, 48)
	l.name(&e.ReplyToManager, 48)
	l.name(&e.User, 12)
	l.raw(e.AccountingToken[:])
	l.name(&e.Identity, 32)
	l.long(&e.ApplicationType)
	l.name(&e.Application, 28)
	l.name(&e.Date, 8)
	l.name(&e.Time, 8)
	l.name(&e.Origin, 4)
	return versions
}

// openEnvelope reads a whole transmitted message, and keeps b.
func openEnvelope(c Coding, b []byte) (*envelope, error) {
	e, r := new(envelope), reader{Coding: c, b: b}
	switch versions := e.fields(&r); {
	case versions != [2]int32{1, 1}:
		r.fail("the MQXQH and MQMD have the versions %v", versions)
	case e.queue == "" || e.manager == "":
		r.fail("a message is for queue %q on queue manager %q", e.queue, e.manager)
	case e.Persistence&^1 != 0 || e.Priority < 0 || e.Priority > 9 || e.Expiry == 0 || e.Expiry < -1:
		r.fail("a message has persistence %d, priority %d and expiry %d", e.Persistence, e.Priority, e.Expiry)
	}
	e.Data = r.b
	return e, r.err
}

// A part is an MSH: the header of each piece of a message.
type part struct{ sequence, length, number, total int32 }

const partSize = 20

func (p *part) fields(l layout) {
	l.tag("MSH")
	l.long(&p.sequence)
	l.long(&p.length)
	l.long(&p.number)
	l.long(&p.total)
}
