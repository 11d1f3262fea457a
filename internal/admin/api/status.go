// Package api holds the types that the admin API, the commands and the console share. It knows nothing of engines or
// HTTP. The doc tags are the text of the OpenAPI description.
package api

import "time"

// OpenAPIPath is where the API describes itself, with .json or .yaml added.
const OpenAPIPath = "/api/v1/openapi"

// OperatorHeader names the person behind a request, for the log.
const OperatorHeader = "Busway-Operator"

// StatusPath is where an engine's admin address serves a Status.
const StatusPath = "/api/v1/status"

// StatusQuery narrows the points of a Status.
type StatusQuery struct {
	Point  string `query:"point" json:"point,omitempty" doc:"Only the point with this ID"`
	Active bool   `query:"active" json:"active,omitempty" doc:"Leave out the queues and subscriptions that are empty and have been still for a minute"`
}

// Status describes a whole bus. An engine that cannot be reached contributes only its own row.
type Status struct {
	Bus      string        `json:"bus"`
	Time     time.Time     `json:"time"`
	Partial  bool          `json:"partial" doc:"An engine did not answer, so its points are missing"`
	Engines  []Engine      `json:"engines"`
	Links    []Link        `json:"links"`
	Indirect []IndirectBus `json:"indirect_buses,omitempty"`
	Points   []Point       `json:"points"`
}

// The states of engines and links.
const (
	StateRunning     = "running"
	StateDraining    = "draining"    // an engine that is handing its work on
	StateDrained     = "drained"     // one that is safe to remove
	StateUnreachable = "unreachable" // an engine that did not answer
	StateRetrying    = "retrying"    // a link that is down, and that this bus dials
	StateWaiting     = "waiting"     // a link that is down, and that the other bus dials
	StateStopped     = "stopped"     // a link that waits for an operator
	StateUnknown     = "unknown"     // a link whose gateway did not answer
)

// Engine is one messaging engine of the bus.
type Engine struct {
	Name    string   `json:"name"`
	State   string   `json:"state" enum:"running,draining,drained,unreachable"`
	Reason  string   `json:"reason,omitempty"`
	Address string   `json:"address"`
	Left    []string `json:"left,omitempty" doc:"What keeps a draining engine from being drained"`
	// Warnings are of the engine as a whole.
	Warnings []string `json:"warnings,omitempty" doc:"A disk that is nearly full, a clock that is off, or another bus file than the answering engine's"`

	Started           time.Time `json:"started,omitzero"`
	Connections       int       `json:"connections" doc:"Of applications"`
	MemoryBytes       int64     `json:"memory_bytes" doc:"What messages take in memory"`
	ClientMemoryBytes int64     `json:"client_memory_bytes" doc:"How much of max-client-memory is in use"`
	DiskFree          uint64    `json:"disk_free_bytes"`
	DiskLow           bool      `json:"disk_low"`
	Digest            string    `json:"digest,omitempty" doc:"Equal for engines whose bus files route alike"`

	ClockOffsets map[string]float64 `json:"clock_offsets_seconds,omitempty" doc:"How far the clock of each engine that is connected to it is ahead of its own"`
}

// Link is this bus's end of a link to a foreign bus.
type Link struct {
	Bus     string `json:"bus"`
	Kind    string `json:"kind" enum:"link,mq-link,amqp-link"`
	Gateway string `json:"gateway"`
	State   string `json:"state" enum:"running,retrying,waiting,stopped,unknown"`
	Reason  string `json:"reason,omitempty"`

	Warnings    []string `json:"warnings,omitempty" doc:"A clock that is off"`
	ClockOffset *float64 `json:"clock_offset_seconds,omitempty" doc:"How far the other gateway's clock is ahead, while a link to a Busway bus is running"`

	Channels []Channel `json:"channels,omitempty" doc:"Of an MQ link"`
}

// IndirectBus is a foreign bus that is reached through another.
type IndirectBus struct {
	Bus string `json:"bus"`
	Via string `json:"via"`
}

// Point is a message point on one engine.
type Point struct {
	ID            string  `json:"id"`
	Kind          string  `json:"kind" enum:"queue,remote-queue,publication,remote-publication,subscription,remote-subscription,mediation,remote-mediation,link-transmitter,link-receiver"`
	Destination   string  `json:"destination"`
	Engine        string  `json:"engine"`
	Depth         int64   `json:"depth"`
	Bytes         int64   `json:"bytes"`
	InDoubt       int64   `json:"in_doubt" doc:"Messages that only an operator can decide on"`
	OldestSeconds float64 `json:"oldest_seconds"`

	Cause        string    `json:"cause,omitempty" doc:"A stable code for waiting_for; the runbook lists them"`
	WaitingFor   string    `json:"waiting_for,omitempty"`
	WaitingSince time.Time `json:"waiting_since,omitzero" doc:"Since when it has had messages and none has left"`
	Full         bool      `json:"full,omitempty" doc:"It is at max-depth or max-bytes"`
	MaxDepth     int64     `json:"max_depth,omitempty"`

	Added   uint64 `json:"added" doc:"Messages that have come since the engine started"`
	Removed uint64 `json:"removed" doc:"Messages that have left since then, for any reason"`
	Expired uint64 `json:"expired,omitempty" doc:"Those of them that expired"`

	Consumers    *int      `json:"consumers,omitempty" doc:"Of a queue point, mediation point or subscription"`
	Subscription string    `json:"subscription,omitempty" doc:"Of a subscription, here or remote"`
	Durable      bool      `json:"durable,omitempty" doc:"Of a subscription"`
	Topic        string    `json:"topic,omitempty" doc:"Of a subscription, here or remote"`
	Selector     string    `json:"selector,omitempty" doc:"Of a subscription"`
	Owner        string    `json:"owner,omitempty" doc:"Of a remote point: the engine that it stands for"`
	Requests     []Request `json:"requests,omitzero" doc:"Of a remote point"`
	TopicSpace   string    `json:"topic_space,omitempty" doc:"Of a link transmitter or receiver for a mapping"`
	SourceEngine string    `json:"source_engine,omitempty" doc:"Of a link receiver"`
	Received     *uint64   `json:"received,omitempty" doc:"Of a link receiver"`
}

// Request is a consumer's open request for messages from a point on another engine.
type Request struct {
	Consumer   string  `json:"consumer"`
	Selector   string  `json:"selector"`
	Credit     int     `json:"credit"`
	AgeSeconds float64 `json:"age_seconds"`
}
