// Package api holds the types that the admin API and the commands share. It knows nothing of engines or HTTP.
package api

// OpenAPIPath is where the API describes itself, with .json or .yaml added.
const OpenAPIPath = "/api/v1/openapi"

// OperatorHeader names the person behind a request, for the log.
const OperatorHeader = "Busway-Operator"

// StatusPath is where an engine's admin address serves a Status.
const StatusPath = "/api/v1/status"

// Status describes a whole bus. An engine that cannot be reached contributes only its own row.
type Status struct {
	Bus     string   `json:"bus"`
	Engines []Engine `json:"engines"`
	Links   []Link   `json:"links"`
	Points  []Point  `json:"points"`
}

// The states of engines and links.
const (
	StateRunning     = "running"
	StateUnreachable = "unreachable" // an engine that did not answer
	StateRetrying    = "retrying"    // a link that is down, and that this bus dials
	StateWaiting     = "waiting"     // a link that is down, and that the other bus dials
	StateStopped     = "stopped"     // a link that waits for an operator
	StateUnknown     = "unknown"     // a link whose gateway did not answer
)

// Engine is one messaging engine of the bus.
type Engine struct {
	Name   string `json:"name"`
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"`
}

// Link is this bus's end of a link to a foreign bus.
type Link struct {
	Bus     string `json:"bus"`
	Kind    string `json:"kind" enum:"link,mq-link,amqp-link"`
	Gateway string `json:"gateway"`
	State   string `json:"state"`
	Reason  string `json:"reason,omitempty"`

	Channels []Channel `json:"channels,omitempty"` // MQ links
}

// Point is a message point on one engine.
type Point struct {
	ID            string  `json:"id"`
	Kind          string  `json:"kind"`
	Destination   string  `json:"destination"`
	Engine        string  `json:"engine"`
	Depth         int64   `json:"depth"`
	Bytes         int64   `json:"bytes"`
	InDoubt       int64   `json:"in_doubt"`
	OldestSeconds float64 `json:"oldest_seconds"`
	WaitingFor    string  `json:"waiting_for,omitempty"`

	Consumers    *int      `json:"consumers,omitempty"`     // queue points and subscriptions
	Subscription string    `json:"subscription,omitempty"`  // subscriptions, here or remote
	Topic        string    `json:"topic,omitempty"`         // subscriptions, here or remote
	Selector     string    `json:"selector,omitempty"`      // subscriptions
	Owner        string    `json:"owner,omitempty"`         // remote points
	Requests     []Request `json:"requests,omitzero"`       // remote points
	TopicSpace   string    `json:"topic_space,omitempty"`   // link transmitters and receivers for a mapping
	SourceEngine string    `json:"source_engine,omitempty"` // link receivers
	Received     *uint64   `json:"received,omitempty"`      // link receivers
}

// Request is a consumer's open request for messages from a point on another engine.
type Request struct {
	Consumer   string  `json:"consumer"`
	Selector   string  `json:"selector"`
	Credit     int     `json:"credit"`
	AgeSeconds float64 `json:"age_seconds"`
}
