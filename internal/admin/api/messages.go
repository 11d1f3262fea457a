package api

import "time"

// The paths for a point's messages. A MessageQuery gets a MessagePage, and a MessageKey a MessageDetail. A
// MessageAction is posted, and gets a Progress.
const (
	MessagesPath      = "/api/v1/messages"
	MessagePath       = "/api/v1/message"
	MessageActionPath = "/api/v1/messages/act"
)

// MessageQuery asks for the next page of a point's messages.
type MessageQuery struct {
	Point    string `query:"point" json:"point" required:"true" doc:"A point's ID; the name of a destination will do if only one point has it"`
	ID       string `query:"id" json:"id,omitempty" doc:"Only the messages with this message ID"`
	Selector string `query:"selector" json:"selector,omitempty" doc:"Only those that match this JMS selector"`
	InDoubt  bool   `query:"in_doubt" json:"in_doubt,omitempty" doc:"Only those that are in doubt or pinned"`
	Limit    int    `query:"limit" json:"limit,omitempty" minimum:"0" maximum:"1000" doc:"The most for one page; 100 if it is left out"`
	After    string `query:"after" json:"after,omitempty" doc:"The last page's next"`
}

// MessagePage has what one call found in about a second. It may be empty though there is a next.
type MessagePage struct {
	Point    string    `json:"point"`
	Messages []Message `json:"messages"`
	Scanned  int64     `json:"scanned" doc:"How many messages this page and those before it have looked at"`
	Total    int64     `json:"total" doc:"How many the point has"`
	Next     string    `json:"next,omitempty" doc:"Left out at the end"`
}

// Message is one message on a point.
type Message struct {
	Number        uint64    `json:"number" doc:"Its own on this engine, for as long as it stays where it is"`
	ID            string    `json:"message_id"`
	CorrelationID string    `json:"correlation_id,omitempty"`
	State         string    `json:"state" enum:"waiting,delayed,delivered,sent,pinned,in-doubt" doc:"delivered: a consumer or its transaction holds it. sent: it may have arrived, and is not confirmed. pinned: another engine's transaction has consumed it"`
	To            string    `json:"to,omitempty" doc:"Of an outbound message: its final address"`
	Priority      uint8     `json:"priority"`
	Reliability   string    `json:"reliability"`
	Bytes         int64     `json:"bytes"`
	Deliveries    uint32    `json:"deliveries" doc:"Those that did not consume it"`
	Arrived       time.Time `json:"arrived" doc:"On this point"`
	Due           time.Time `json:"due,omitzero"`
	Expires       time.Time `json:"expires,omitzero"`
	Exception     string    `json:"exception,omitempty" doc:"Why it was put on an exception destination"`
	RetryTo       string    `json:"retry_to,omitempty" doc:"Where it was going then"`
}

// MessageKey names one message.
type MessageKey struct {
	Point  string `query:"point" json:"point" required:"true"`
	Number uint64 `query:"number" json:"number" required:"true"`
}

// MessageDetail is a message with its content.
type MessageDetail struct {
	Message
	Headers    map[string]any `json:"headers" doc:"The fields of its AMQP properties that are set"`
	Properties map[string]any `json:"properties"`
	Path       []Hop          `json:"path" doc:"The engines that it has been on, ending with this one"`
	BodyType   string         `json:"body_type" enum:"none,text,bytes,value,sequence"`
	Body       string         `json:"body,omitempty" doc:"Text, bytes that are UTF-8, or any other value as JSON"`
	BodyBase64 []byte         `json:"body_base64,omitempty" doc:"Other bytes"`
	Truncated  bool           `json:"truncated,omitempty" doc:"Only the first 64 KiB of the body are given"`
}

// Hop is a message's arrival on an engine.
type Hop struct {
	Engine  string    `json:"engine" doc:"engine@bus"`
	Arrived time.Time `json:"arrived" doc:"By that engine's clock"`
}

// The actions on messages.
const (
	Move    = "move"
	Retry   = "retry"
	Delete  = "delete"
	Release = "release"
)

// MessageAction is one step of a job on a point's messages. One of IDs, Numbers, Selector and All picks them, from
// those that the point had when the job began.
type MessageAction struct {
	Point    string   `json:"point"`
	Action   string   `json:"action" enum:"move,retry,delete,release" doc:"retry: send an exception message where it was going. release: give a pinned message back to its queue, or send one in doubt again"`
	To       string   `json:"to,omitempty" doc:"For move: an address"`
	IDs      []string `json:"ids,omitempty" maxItems:"1000"`
	Numbers  []uint64 `json:"numbers,omitempty" maxItems:"1000"`
	Selector string   `json:"selector,omitempty"`
	All      bool     `json:"all,omitempty"`
	InDoubt  bool     `json:"in_doubt,omitempty" doc:"Act on the messages that are in doubt, pinned or already sent, and on no others. They may then arrive twice, or never"`
	DryRun   bool     `json:"dry_run,omitempty" doc:"Count, and change nothing"`
	After    string   `json:"after,omitempty" doc:"The last step's next"`
}

// Progress is what a job has done so far, all of which is on disk. Each step takes about a second at most.
type Progress struct {
	Point   string           `json:"point"`
	Scanned int64            `json:"scanned"`
	Total   int64            `json:"total" doc:"How many messages the point had when the job began"`
	Done    int64            `json:"done" doc:"In a dry run, how many would be"`
	Skipped map[string]int64 `json:"skipped,omitempty" doc:"How many were picked and left, by the reason"`
	Waiting string           `json:"waiting_for,omitempty" doc:"Why the job cannot go on just now"`
	Next    string           `json:"next,omitempty" doc:"Left out at the end"`
}
