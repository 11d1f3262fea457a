package api

// LinkPath is where a LinkAction is posted, and ScriptPath where the MQSC for the link named by `bus` is served.
const (
	LinkPath   = "/api/v1/link"
	ScriptPath = "/api/v1/mq-script"
)

// The actions on a link. All but the first two are for MQ links.
const (
	LinkStart   = "start"
	LinkStop    = "stop"
	LinkPing    = "ping"
	LinkReset   = "reset"
	LinkCommit  = "commit"
	LinkBackout = "backout"
)

// LinkAction is something that an operator does to a link.
type LinkAction struct {
	Bus      string `json:"bus" doc:"The foreign bus"`
	Action   string `json:"action" enum:"start,stop,ping,reset,commit,backout"`
	Sequence int    `json:"sequence,omitempty" doc:"For reset: the next message's number; 1 if it is left out"`
	Receiver bool   `json:"receiver,omitempty" doc:"For reset: the receiver channel, and not the sender"`
}

// Outcome says what an action has done.
type Outcome struct {
	Summary string `json:"summary"`
}

// Script is what an MQ administrator runs.
type Script struct {
	MQSC string `json:"mqsc"`
}

// Channel is one direction of an MQ link.
type Channel struct {
	Role         string `json:"role" enum:"sender,receiver"`
	Name         string `json:"name"`
	State        string `json:"state"`
	Reason       string `json:"reason,omitempty"`
	NextSequence uint32 `json:"next_sequence"`
	LastLUWID    string `json:"last_luwid,omitempty"`
	InDoubtLUWID string `json:"in_doubt_luwid,omitempty"`
	InDoubt      int    `json:"in_doubt"`
}
