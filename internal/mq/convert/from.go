package convert

import (
	"cmp"
	"math"
	"time"

	"busway/internal/message"
	"busway/internal/mq/wire"
)

// maxHeadSize leaves room in a message's head for what the bus adds, such as an exception's properties.
const maxHeadSize = message.MaxHeadSize - 64<<10

// FromMQ makes a message of one from a channel: MQXQH, further headers and body. The result does not alias data.
// replyAddress gives the bus's address for a reply-to that is not blank. Only a malformed MQXQH or MQMD is an error:
// from the first thing behind them that cannot be understood, the rest arrives as a bytes message.
func FromMQ(data []byte, c wire.Coding, replyAddress func(Name) string, now int64) (m message.Message, to Name, err error) {
	h, err := wire.ReadTransmissionHeader(data, c)
	if err != nil {
		return m, to, err
	}
	replyTo := ""
	if name := replyToOf(h.Descriptor); name.Queue != "" {
		replyTo = replyAddress(name)
	}
	// Each try reads one header fewer. With none, there is nothing that can fail.
	for limit := maxHeaders; ; limit-- {
		p := readParts(h.Descriptor, h.Rest, limit)
		if m, ok := p.compose(h.Rest[:len(h.Rest)-len(p.body)], replyTo, now); ok {
			return m, Name{h.RemoteQueue, h.RemoteManager}, nil
		}
		limit = len(p.headers)
	}
}

// compose returns the JMS message, unless the headers cannot be understood or are too large.
func (p *parts) compose(headers []byte, replyTo string, now int64) (m message.Message, ok bool) {
	if len(headers) > maxHeadSize {
		return m, false
	}
	values, err := p.readFolders()
	if err != nil {
		return m, false
	}
	body := p.jmsBody(values.domain)
	prefix := newKeptPrefix(body.class, p.md.Coding)
	var messageIDRoom, correlationIDRoom, groupRoom, userRoom [80]byte
	head := message.Head{
		Body:          body.class,
		Durable:       isPersistent(p.md),
		Priority:      priorityOf(p.md),
		MQ:            [][]byte{prefix[:], p.md.Data, headers},
		MessageID:     (*mqID)(p.md.Bytes(wire.MDMsgID)).spell(messageIDRoom[:]),
		CorrelationID: (*mqID)(p.md.Bytes(wire.MDCorrelID)).spellWith(values.correlationID, correlationIDRoom[:]),
		User:          p.md.AppendField(userRoom[:0], wire.MDUserIdentifier),
		Type:          values.jmsType,
		Group:         values.group,
		ReplyTo:       replyTo,
		ContentType:   contentTypes[body.class],
		Created:       values.timestamp,
	}
	if head.Created == 0 {
		head.Created = putTime(p.md)
	}
	if left := p.md.Int(wire.MDExpiry); left > 0 {
		head.Expires = now + int64(left)*millisPerExpiryUnit
	}
	if s, group := p.group(); group != nil && s.Int(group.Flags)&(wire.InGroup|wire.LastInGroup) != 0 {
		head.Group = (*mqID)(s.Bytes(group.ID)).spellWith(values.group, groupRoom[:])
		values.groupSequence = cmp.Or(values.groupSequence, int64(s.Int(group.Sequence)))
	}
	if 0 < values.groupSequence && values.groupSequence <= math.MaxInt32 {
		head.GroupSequence = uint32(values.groupSequence)
	}

	const usualHeadSize = 850
	b := head.Append(make([]byte, 0, usualHeadSize+len(replyTo)+2*len(headers)+len(body.data)), now)
	if b, err = p.appendProperties(b, values.usr); err != nil || len(b) > maxHeadSize && len(p.headers) > 0 {
		return m, false
	}
	return head.Message(body.appendSections(b), now), true
}

const millisPerExpiryUnit = 100

func isPersistent(md wire.Structure) bool { return md.Int(wire.MDPersistence) != 0 }

func priorityOf(md wire.Structure) uint8 {
	if priority := md.Int(wire.MDPriority); priority >= 0 {
		return uint8(min(priority, message.MaxPriority))
	}
	return message.DefaultPriority
}

// putTime returns when the message was put, or 0 if the descriptor does not say.
func putTime(md wire.Structure) int64 {
	var room [32]byte
	var pairs [8]int // of digits: century, year, month, day, hour, minute, second, hundredths
	digits := md.AppendField(md.AppendField(room[:0], wire.MDPutDate), wire.MDPutTime)
	if len(digits) != 2*len(pairs) {
		return 0
	}
	for i, digit := range digits {
		if digit < '0' || digit > '9' {
			return 0
		}
		pairs[i/2] = pairs[i/2]*10 + int(digit-'0')
	}
	at := time.Date(pairs[0]*100+pairs[1], time.Month(pairs[2]), pairs[3], pairs[4], pairs[5], pairs[6], 0, time.UTC)
	return max(at.UnixMilli()+int64(pairs[7])*10, 0)
}

// stamp writes a time in a date field and a time field.
func stamp(s wire.Structure, date, timeOfDay wire.Field, millis int64) {
	at := time.UnixMilli(millis).UTC()
	year, month, day := at.Date()
	hour, minute, second := at.Clock()
	var digits [16]byte
	for i, pair := range [...]int{year / 100, year, int(month), day, hour, minute, second, at.Nanosecond() / 1e7} {
		digits[2*i], digits[2*i+1] = byte('0'+pair/10%10), byte('0'+pair%10)
	}
	s.SetText(date, string(digits[:8]))
	s.SetText(timeOfDay, string(digits[8:]))
}
