package remote

import "encoding/json"

// A Spec is what a consumer asks for.
type Spec struct {
	Address     string `json:"address,omitempty"`
	MarkedTopic bool   `json:"marked_topic,omitempty"` // the client calls the address a topic
	Selector    string `json:"selector,omitempty"`
	Browse      bool   `json:"browse,omitempty"`
	NoLocal     bool   `json:"no_local,omitempty"`

	Subscription SubscriptionName `json:"subscription,omitzero"` // none for a queue, or a plain subscription
	Shared       bool             `json:"shared,omitempty"`
	Resume       bool             `json:"resume,omitempty"` // take the subscription as it is; the rest is not set

	// Resolved is set in the answer to a subscriber: the topic space that its address came to.
	Resolved string `json:"resolved,omitempty"`
	User     string `json:"user,omitempty"`     // who asks; a subscription belongs to the one who made it
	Consumer string `json:"consumer,omitempty"` // names it in the status and the history
}

// A SubscriptionName identifies a durable or shared subscription in its bus.
type SubscriptionName struct {
	Client  string `json:"client,omitempty"` // "" if it belongs to no client
	Name    string `json:"name,omitempty"`
	Durable bool   `json:"durable,omitempty"`
}

// String returns the name as WebSphere shows it.
func (n SubscriptionName) String() string { return n.Client + "##" + n.Name }

// An Interest is one subscription, as the other engines must know it.
type Interest struct {
	ID    uint64           `json:"id"`
	Space string           `json:"space"`
	Topic string           `json:"topic"`
	Name  SubscriptionName `json:"name,omitzero"`
	// Ancestors are the IDs that the subscription had on the engines that it has moved from.
	Ancestors []uint64 `json:"ancestors,omitempty"`

	// An interest from another bus has the buses that it has come through, the subscriber's first, and the name of the
	// space on the last of them.
	Via  []string `json:"via,omitempty"`
	Into string   `json:"into,omitempty"`
}

// Durable reports whether publications are kept for the interest through restarts.
func (i *Interest) Durable() bool { return i.Name.Durable || len(i.Via) > 0 }

// A Transaction names a transaction among all that its engine has ever had.
type Transaction struct {
	Run uint64 `json:"run"`
	N   uint64 `json:"n"`
}

// A PinRequest asks for claimed deliveries to be kept until their transaction is decided.
type PinRequest struct {
	Transaction Transaction `json:"transaction"`
	Identity    uint64      `json:"identity"` // of the store that will have the decision
	Deliveries  []uint64    `json:"deliveries"`
}

// A Reply answers a request.
type Reply struct {
	Error     string `json:"error,omitempty"`
	ErrorKind int    `json:"error_kind,omitempty"`

	Spec Spec `json:"spec,omitzero"` // to Open: what the consumer has got
	// To Interested: the label up to which the engine's messages are older than the subscription.
	Run uint64 `json:"run,omitempty"`
	N   uint64 `json:"n,omitempty"`
}

// Detail encodes one of this file's types, which always can be. Such notes are rare, so they are JSON.
func Detail[T Spec | Interest | Transaction | PinRequest | Reply](v T) []byte {
	b, _ := json.Marshal(v)
	return b
}

// Parse reads what Detail wrote.
func Parse[T Spec | Interest | Transaction | PinRequest | Reply](detail []byte) (v T, err error) {
	err = json.Unmarshal(detail, &v)
	return v, err
}
