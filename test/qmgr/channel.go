package qmgr

// ChannelStatus is what DISPLAY CHSTATUS would tell, and some counts.
type ChannelStatus struct {
	Running  bool
	Partner  string // the name that the other end gave
	Sequence int32  // of the last message committed
	LUWID    LUWID  // of the last batch committed
	InDoubt  LUWID  // of a sender's batch, or zero
	Ended    error  // why the last connection did

	Starts, Batches, LargestBatch, Heartbeats, Pings, Resets int
}

type channel struct {
	ChannelStatus
	name    string
	stopped bool // by the operator
	conn    *conn

	// Senders only.
	source       *queue
	address      string
	launched     bool
	reset        int32 // the number to tell the receiver at the next start, or 0
	doubtful     int   // how many messages at the head of source are in doubt
	doubtfulLast int32 // the number of the last of them

	// Receivers only.
	asked map[LUWID]bool // the batches that it has been asked to confirm
}

// Channel returns the status of a channel, which must have been defined.
func (m *Manager) Channel(name string) (status ChannelStatus) {
	m.locked(func() { status = m.channels[name].ChannelStatus })
	return status
}

func (ch *channel) began(c *conn, partner string) {
	ch.conn, ch.Running, ch.Partner = c, true, partner
	ch.Starts++
}

func (ch *channel) ended(c *conn, why error) {
	if ch.Ended = why; ch.conn == c {
		ch.conn, ch.Running = nil, false
	}
}

func (ch *channel) committed(id LUWID, last int32, messages int) {
	ch.LUWID, ch.Sequence, ch.LargestBatch = id, last, max(ch.LargestBatch, messages)
	ch.Batches++
}
