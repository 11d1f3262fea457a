// Package convert turns IBM MQ messages into the bus's, and back. It does no I/O and keeps no state.
//
// A message from MQ becomes an ordinary JMS message, which also carries its descriptor and headers in an annotation.
// On the way back to MQ those are written out again, with only what has changed on the bus applied to them.
// docs/mq-messages.md has the mapping.
package convert

import (
	"cmp"
	"fmt"
	"strings"

	"busway/internal/mq/wire"
)

// A Name is a queue as MQ names it.
type Name struct{ Queue, Manager string }

func (n Name) uri() string { return "queue://" + n.Manager + "/" + n.Queue }

func replyToOf(md wire.Structure) Name {
	queue := md.Text(wire.MDReplyToQ)
	if queue == "" {
		return Name{}
	}
	return Name{queue, md.Text(wire.MDReplyToQMgr)}
}

// Describe returns one line about a message from a channel, or about its first part. It shows nothing of the body or
// the properties.
func Describe(data []byte, c wire.Coding) string {
	h, err := wire.ReadTransmissionHeader(data, c)
	if err != nil {
		return "malformed: " + err.Error()
	}
	md, line := h.Descriptor, &strings.Builder{}
	fmt.Fprintf(line, "to=%q", h.RemoteQueue+"@"+h.RemoteManager)
	if reply := replyToOf(md); reply.Queue != "" {
		fmt.Fprintf(line, " reply-to=%q", reply.Queue+"@"+reply.Manager)
	}
	fmt.Fprintf(line, " msgid=%x correlid=%x type=%d persistence=%d priority=%d expiry=%d report=%#x headers=MQMD",
		md.Bytes(wire.MDMsgID), md.Bytes(wire.MDCorrelID), md.Int(wire.MDMsgType), md.Int(wire.MDPersistence),
		md.Int(wire.MDPriority), md.Int(wire.MDExpiry), md.Int(wire.MDReport))
	p := readParts(md, h.Rest, maxHeaders)
	for _, header := range p.headers {
		fmt.Fprintf(line, ",%s(%d)", header.Name, len(header.Data))
	}
	fmt.Fprintf(line, " format=%q encoding=%#x ccsid=%d", cmp.Or(p.content.Format, "none"), p.content.Encoding, p.content.CCSID)
	return line.String()
}
