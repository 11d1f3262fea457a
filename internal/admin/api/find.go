package api

import "time"

// FindPath is where a FindQuery gets its Findings.
const FindPath = "/api/v1/find"

// FindQuery looks for messages on every point of the bus, and in its history. It has an ID or a Selector.
type FindQuery struct {
	ID       string `query:"id" json:"id,omitempty"`
	Selector string `query:"selector" json:"selector,omitempty"`
	After    string `query:"after" json:"after,omitempty" doc:"The last answer's next"`
}

// Findings is what one call found in about a second. If no call up to the last finds anything, there is no record.
type Findings struct {
	Sightings   []Sighting `json:"sightings" doc:"Up to 100 from each engine"`
	Unreachable []string   `json:"unreachable,omitempty" doc:"Why an engine was not searched, for each such one"`
	Notes       []string   `json:"notes,omitempty" doc:"What else the search could not cover"`
	Scanned     int64      `json:"scanned" doc:"How many messages and records this call has looked at"`
	Next        string     `json:"next,omitempty" doc:"Left out at the end"`
}

// The fates of a message that is still on a point. All others are history.
const (
	FateWaiting   = "waiting"
	FateException = "on-exception-destination"
	FateInDoubt   = "in-doubt"
)

// Sighting is where a message is, or something that became of it.
type Sighting struct {
	Fate    string    `json:"fate" enum:"waiting,on-exception-destination,in-doubt,consumed,expired,duplicate,dropped-by-mediation,dropped,handed-on,failed,moved,deleted"`
	Summary string    `json:"summary" doc:"All of this in a sentence"`
	ID      string    `json:"message_id"`
	Engine  string    `json:"engine"`
	Point   string    `json:"point"`
	Time    time.Time `json:"time" doc:"When it arrived on the point, or when this became of it"`

	Detail string `json:"detail,omitempty" doc:"Who consumed it, which bus or engine it was handed to, where it was moved or was going as it expired, or why it failed or was dropped"`

	// These are of a message that is still on a point.
	Message    *Message `json:"message,omitempty"`
	Behind     int64    `json:"behind" doc:"How many messages go before it"`
	Estimated  bool     `json:"behind_is_estimate,omitempty"`
	Cause      string   `json:"cause,omitempty"`
	WaitingFor string   `json:"waiting_for,omitempty"`
}
