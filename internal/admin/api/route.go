package api

// RoutePath is where an engine's admin address serves a Route. The query has the address, and topic=true if a
// client would mark it as a topic.
const RoutePath = "/api/v1/route"

// Route explains how one engine resolves an address. With an Error, nothing after Aliases is set.
type Route struct {
	Address string  `json:"address"`
	Bus     string  `json:"bus"`    // of the engine that answers
	Engine  string  `json:"engine"` // that answers
	Error   string  `json:"error,omitempty"`
	Aliases []Alias `json:"aliases"`

	Destination *Destination `json:"destination,omitempty"`
	Attributes  []Attribute  `json:"attributes,omitempty"`
	Mediation   *Mediation   `json:"mediation,omitempty"`
	Via         []string     `json:"via,omitempty"` // each bus that a via names, ending with the next hop
	NextHop     string       `json:"next_hop,omitempty"`
	Gateway     string       `json:"gateway,omitempty"`
	Refused     string       `json:"refused,omitempty"` // why a send would be refused; Points is then empty
	Points      []Stage      `json:"points,omitempty"`
}

// Alias is one alias on the way, and the address that it gave.
type Alias struct {
	Name   string `json:"name"`
	Target string `json:"target"`
}

// The kinds of Destination.
const (
	KindQueue          = "queue"
	KindTopicSpace     = "topic-space"
	KindTemporaryQueue = "temporary-queue"
	KindTemporaryTopic = "temporary-topic"
	KindForeign        = "foreign" // only its own bus knows what it is
)

// Destination is what an address comes to.
type Destination struct {
	Name       string   `json:"name"`
	Bus        string   `json:"bus"`
	Kind       string   `json:"kind"`
	Topic      string   `json:"topic,omitempty"`
	Definition string   `json:"definition,omitempty"` // its entry in the bus file
	Member     string   `json:"member,omitempty"`
	Owners     []string `json:"owners,omitempty"`
}

// Attribute is the value that a destination attribute has for an address.
type Attribute struct {
	Key   string `json:"key"`
	Value string `json:"value"` // empty if it is not set
	From  string `json:"from"`  // an entry in the bus file, or "default"
}

// Mediation is the mediation of a local destination.
type Mediation struct {
	External bool     `json:"external"`
	Member   string   `json:"member"`
	Owners   []string `json:"owners"`
}

// Stage is a point that a message would pass. Kind and Destination are as in a Point.
type Stage struct {
	Kind        string   `json:"kind"`
	Destination string   `json:"destination"`
	Engines     []string `json:"engines,omitempty"` // the point is on one of these; empty if that depends on subscribers
	Note        string   `json:"note,omitempty"`
}
