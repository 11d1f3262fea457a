// Package remote is what the engines of one bus say to each other besides streams: requests for messages, pins,
// subscriptions and client IDs. It only encodes and decodes, and does not know what an engine does about any of it.
package remote

import (
	"bytes"

	"busway/internal/codec"
	"busway/internal/message"
)

// A Kind says what a Note is, and which of its fields are set. The numbers are transmitted.
type Kind uint8

// What a requester says to a provider. A note with a Request gets an Answer.
const (
	Open         Kind = iota // Consumer starts, with a Spec
	Credit                   // Consumer may have Count deliveries in all; with Flag it drains, and Delivery numbers the drain
	Read                     // Consumer may be sent Count more bytes
	Settle                   // Consumer's Delivery has the verdict Count; Flag is NotHere, and Detail is why
	Claim                    // Consumer's Delivery now belongs to a transaction
	Unclaim                  // the claimed Delivery goes back; with Flag, as a failure
	Flush                    // answer when what Consumer has settled is durable
	Close                    // Consumer ends in the way Count; with Flag, so does its subscription
	Pin                      // with a PinRequest
	Interested               // with an Interest
	Uninterested             // in the subscription numbered Count
	AllInterests             // those stated on this connection so far are all that there are
	ClientID                 // is the ID in Detail free?
	Adopt                    // the subscription in Detail, which is moving from the requester's engine
)

// What a provider says to a requester.
const (
	Answer    Kind = iota + Adopt + 1 // to Request, with a Reply
	Deliver                           // Consumer gets Message as Delivery, after Count earlier ones
	Chunk                             // Detail is the next chunk of Consumer's last message
	Drained                           // Consumer's drain numbered Delivery is over
	Lingering                         // the Transaction in Detail still has pins here
)

// A Note is one thing that is said. A transfer is a run of them.
type Note struct {
	Kind                               Kind
	Flag                               bool
	Request, Consumer, Delivery, Count uint64
	Detail                             []byte
	// A provider's Chunk says by Message.Tail and Count which one to send, and whoever encodes it reads that into Detail.
	Message *message.Message
}

// Append appends notes as one transfer.
func Append(b []byte, notes []Note, packer *message.Packer, now int64) []byte {
	for i := range notes {
		n := &notes[i]
		head := uint64(n.Kind)<<1 | codec.Bit(n.Flag)
		b = codec.AppendBytes(codec.AppendUint(b, head, n.Request, n.Consumer, n.Delivery, n.Count), n.Detail)
		if n.Kind == Deliver {
			b = packer.Pack(b, *n.Message, now)
		}
	}
	return b
}

// Decode appends the notes of a transfer, which they do not alias.
func Decode(notes []Note, transfer []byte, now int64) ([]Note, error) {
	r := codec.NewReader(transfer)
	for r.More() {
		head := r.AtMost(uint64(Lingering)<<1 + 1)
		n := Note{Kind: Kind(head >> 1), Flag: head&1 != 0, Request: r.Uint(), Consumer: r.Uint(), Delivery: r.Uint(), Count: r.Uint()}
		if detail := r.Bytes(); len(detail) > 0 {
			n.Detail = bytes.Clone(detail)
		}
		if n.Kind == Deliver {
			n.Message = new(message.Message)
			if err := n.Message.Unpack(&r, now); err != nil {
				return nil, err
			}
		}
		notes = append(notes, n)
	}
	return notes, r.Err()
}
