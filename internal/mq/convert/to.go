package convert

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"busway/internal/message"
	"busway/internal/mq/wire"
)

// Options are what ToMQ must know beside the message.
type Options struct {
	Coding      wire.Coding // of the MQXQH, the MQMD and any new header
	To, ReplyTo Name        // a zero ReplyTo is none
	RFH2        bool        // an MQRFH2 may be added. One that the message came with always stays
	Manager     string      // the bus's virtual queue manager name
	Now         int64
}

// ToMQ appends a message as a channel carries it: MQXQH, further headers and body. body is m's WholeBody. An error says
// why MQ cannot carry the message.
func ToMQ(b []byte, m *message.Message, body []byte, o Options) ([]byte, error) {
	carried, err := message.ParseBody(body)
	if err != nil {
		return nil, err
	}
	f := m.Fields(0)
	w := writer{Options: o, m: m, fields: &f, sections: body, carried: carried, class: classify(&f, body, carried)}
	const usualHeadersSize = 1024
	b = wire.BeginTransmissionHeader(slices.Grow(b, usualHeadersSize+len(body)), o.Coding, o.To.Queue, o.To.Manager)
	if kept := f.MQ(); kept != nil {
		b, err = w.restore(b, kept)
	} else {
		b, err = w.create(b)
	}
	if err != nil {
		return nil, err
	}
	return w.appendAfterDescriptor(b), nil
}

// A writer makes the parts of one message. Its descriptor is at the end of the output, and is filled in there.
type writer struct {
	Options
	parts
	m        *message.Message
	fields   *message.Fields
	sections []byte
	carried  message.Body
	class    message.JMSBody
}

// restore appends the descriptor with which the message came from MQ, and applies what has changed since.
func (w *writer) restore(b, kept []byte) (out []byte, err error) {
	var classBefore message.JMSBody
	if w.parts, classBefore, err = readKept(kept); err != nil {
		return nil, err
	}
	values, err := w.readFolders()
	if err != nil {
		return nil, err
	}
	// The output's spare room serves as scratch: the changes do not alias it.
	propertiesBefore, err := w.appendProperties(b[len(b):], values.usr)
	if err != nil {
		return nil, err
	}
	changes, contentBefore := appendChanges(nil, w.fields, propertiesBefore), w.content
	b, w.md = w.md.AppendAs(b, w.Coding)

	if err := w.updateDelivery(); err != nil {
		return nil, err
	}
	if w.class != classBefore {
		if err := w.reclassify(classBefore); err != nil {
			return nil, err
		}
	}
	ccsid := w.content.CCSID
	if err := w.applyChanges(changes); err != nil {
		return nil, err
	}
	if isMarkup(w.class) && w.content == contentBefore {
		if w.body = originalMarkup(w.sections); w.body != nil {
			return b, nil
		}
	}
	// New text may not fit a character set that nobody chose for it.
	if err = w.setBody(); err != nil && w.content.CCSID == ccsid {
		w.content.CCSID = wire.CCSIDUTF8
		err = w.setBody()
	}
	return b, err
}

// updateDelivery applies what routing may have changed.
func (w *writer) updateDelivery() error {
	if w.m.Expires != 0 {
		w.setExpiry(max(w.md.Int(wire.MDExpiry), maxExpiry))
	}
	if w.m.Priority != priorityOf(w.md) {
		w.md.SetInt(wire.MDPriority, int32(w.m.Priority))
		if err := w.setElement("jms", "Pri", strconv.Itoa(int(w.m.Priority))); err != nil {
			return err
		}
	}
	if w.m.Level.Persistent() != isPersistent(w.md) {
		w.md.SetInt(wire.MDPersistence, w.persistence())
		if err := w.setElement("jms", "Dlv", w.deliveryMode()); err != nil {
			return err
		}
	}
	if w.ReplyTo != replyToOf(w.md) {
		return w.setReplyTo(w.ReplyTo)
	}
	return nil
}

// reclassify describes a body that a mediation has given another class.
func (w *writer) reclassify(before message.JMSBody) error {
	if isTextual(w.class) {
		w.content.Format = wire.FormatString
	} else if isTextual(before) {
		w.content.Format = wire.FormatNone
	}
	return w.setElement("mcd", "Msd", domains[w.class])
}

func (w *writer) applyChanges(changes []change) error {
	if err := w.setFields(changes); err != nil {
		return err
	}
	if w.m.HasFailed() && slices.ContainsFunc(changes, isNewException) {
		w.addDeadLetterHeader()
	}
	return w.setUserProperties(changes, w.RFH2)
}

// applTypeBus is the PutApplType of WebSphere's service integration bus.
const applTypeBus = 34

// create appends a descriptor for a message that has not come from MQ.
func (w *writer) create(b []byte) ([]byte, error) {
	b, w.md = wire.MQMD.Append(b, w.Coding)
	correlationID, group := w.fields.Header(message.JMSCorrelationID).Text, w.fields.Header(message.JMSXGroupID).Text
	messageID, _ := cutPrefix(w.fields.Header(message.JMSMessageID).Text, message.IDTagBare)
	*(*mqID)(w.md.Bytes(wire.MDMsgID)), *(*mqID)(w.md.Bytes(wire.MDCorrelID)) = packID(messageID), packID(correlationID)
	w.md.SetInt(wire.MDPriority, int32(w.m.Priority))
	w.md.SetInt(wire.MDPersistence, w.persistence())
	w.setExpiry(maxExpiry)
	w.md.SetInt(wire.MDMsgType, wire.MsgTypeRequest)
	w.md.SetText(wire.MDPutApplName, w.Manager)
	if err := w.setReplyTo(w.ReplyTo); err != nil {
		return nil, err
	}
	// MQ may authorise by this name, so one that does not fit is left out: cut short, it could be another user's.
	user := w.fields.Header(message.JMSXUserID).Text
	var room [64]byte
	if w.md.SetText(wire.MDUserIdentifier, string(user)); !bytes.Equal(w.md.AppendField(room[:0], wire.MDUserIdentifier), user) {
		w.md.SetText(wire.MDUserIdentifier, "")
	}

	if len(group) > 0 {
		sequence := int32(max(w.fields.Header(message.JMSXGroupSeq).Int, 1))
		w.headers = append(w.headers, wire.NewExtension(w.Coding, packID(group), sequence, wire.InGroup))
	}
	if w.RFH2 {
		if err := w.addJMSFolders(correlationID, group); err != nil {
			return nil, err
		}
	}
	w.content = wire.Content{Encoding: int32(wire.Coding{BigEndian: true}.Encoding()), CCSID: wire.CCSIDUTF8}
	if err := w.applyChanges(appendChanges(nil, w.fields, nil)); err != nil {
		return nil, err
	}
	w.finishDescriptor()
	if isTextual(w.class) {
		w.content.Format = cmp.Or(w.content.Format, wire.FormatString)
	}
	return b, w.setBody()
}

// finishDescriptor overrules what properties copied from another message would make untrue, or make MQ refuse.
func (w *writer) finishDescriptor() {
	const year10000 = 253402300800000
	created := w.fields.Header(message.JMSTimestamp).Int
	if created <= 0 || created >= year10000 {
		created = cmp.Or(w.m.Arrived, w.Now)
	}
	stamp(w.md, wire.MDPutDate, wire.MDPutTime, created)
	w.md.SetInt(wire.MDPutApplType, applTypeBus)
	if w.ReplyTo.Queue == "" {
		w.md.SetInt(wire.MDReport, w.md.Int(wire.MDReport)&reportDiscard)
		if w.md.Int(wire.MDMsgType) == wire.MsgTypeRequest {
			w.md.SetInt(wire.MDMsgType, wire.MsgTypeDatagram)
		}
	}
}

// addJMSFolders adds an MQRFH2 with the mcd and jms folders.
func (w *writer) addJMSFolders(correlationID, group []byte) error {
	const usualSize = 256
	mcd := wire.AppendElement(make([]byte, 0, usualSize), "Msd", nil, domains[w.class])
	if jmsType := w.fields.Header(message.JMSType); jmsType.Kind == message.KindText {
		mcd = wire.AppendElement(mcd, "Type", nil, jmsType.Text)
	}
	jms := wire.AppendElement(make([]byte, 0, usualSize), "Dst", nil, w.To.uri())
	number := func(name string, n, usual int64) {
		if n != usual {
			var room [20]byte
			jms = wire.AppendElement(jms, name, nil, strconv.AppendInt(room[:0], n, 10))
		}
	}
	if w.ReplyTo.Queue != "" {
		jms = wire.AppendElement(jms, "Rto", nil, w.ReplyTo.uri())
	}
	number("Tms", w.fields.Header(message.JMSTimestamp).Int, 0)
	number("Exp", w.m.Expires, 0)
	if belongsInFolder(correlationID) {
		jms = wire.AppendElement(jms, "Cid", nil, correlationID)
	}
	jms = wire.AppendElement(jms, "Dlv", nil, w.deliveryMode())
	number("Pri", int64(w.m.Priority), message.DefaultPriority)
	if belongsInFolder(group) {
		jms = wire.AppendElement(jms, "Gid", nil, group)
	}
	number("Seq", w.fields.Header(message.JMSXGroupSeq).Int, 0)

	h := wire.NewRFH2(w.Coding, len(mcd)+len(jms)+64)
	err := cmp.Or(h.AddFolder(enclose("mcd", nil, mcd)), h.AddFolder(enclose("jms", nil, jms)))
	w.headers = append(w.headers, h)
	return err
}

func (w *writer) persistence() int32 {
	if w.m.Level.Persistent() {
		return 1
	}
	return 0
}

// deliveryMode returns JMS's number for the persistence.
func (w *writer) deliveryMode() string { return strconv.Itoa(int(w.persistence()) + 1) }

// maxExpiry is the longest expiry that MQ takes: about three years.
const maxExpiry = 999_999_999

// setExpiry writes the time left, rounded up: MQ refuses a message whose expiry is 0.
func (w *writer) setExpiry(most int32) {
	left := int64(wire.ExpiryUnlimited)
	if w.m.Expires != 0 {
		left = min(max((w.m.Expires-w.Now+millisPerExpiryUnit-1)/millisPerExpiryUnit, 1), int64(most))
	}
	w.md.SetInt(wire.MDExpiry, int32(left))
}

// setBody writes the body as w.content describes it.
func (w *writer) setBody() (err error) {
	if w.body = w.carried.Bytes; isMarkup(w.class) {
		if w.body, err = markup(w.class, w.carried); err != nil {
			return err
		}
	}
	if isTextual(w.class) {
		if w.body, err = w.content.Coding().Encode(w.body); err != nil {
			return fmt.Errorf("the body cannot be written: %w", err)
		}
	}
	return nil
}
