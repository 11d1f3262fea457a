package qmgr

// A Step is a moment in the life of a channel.
type Step string

// The steps of a sender.
const (
	SenderNegotiated  Step = "the sender has negotiated"
	SenderAskedResync Step = "the sender has asked to resync"
	SentPart          Step = "part of a message is sent"
	SentMessage       Step = "part of a batch is sent"
	InDoubt           Step = "the sender is in doubt but has not asked"
	Asked             Step = "the sender has asked for confirmation"
	Answered          Step = "the sender has an answer but has not committed"
)

// The steps of a receiver.
const (
	ReceiverNegotiated Step = "the receiver has negotiated"
	GotResync          Step = "the receiver is asked to resync"
	GotPart            Step = "part of a message is received"
	GotMessage         Step = "part of a batch is received"
	GotRequest         Step = "the receiver is asked for confirmation"
	Committed          Step = "the receiver has committed but has not answered"
	Confirmed          Step = "the receiver has answered"
)

// The steps of each end, in order.
var (
	SenderSteps   = []Step{SenderNegotiated, SenderAskedResync, SentPart, SentMessage, InDoubt, Asked, Answered}
	ReceiverSteps = []Step{ReceiverNegotiated, GotResync, GotPart, GotMessage, GotRequest, Committed, Confirmed}
)

// A Pause holds the next channel that comes to a step, once all that it has written has left.
type Pause struct {
	Reached chan struct{} // closed then
	verdict chan error
}

// PauseAt sets a pause, which serves once.
func (m *Manager) PauseAt(step Step) *Pause {
	p := &Pause{Reached: make(chan struct{}), verdict: make(chan error, 1)}
	m.locked(func() { m.pauses[step] = p })
	return p
}

// Resume lets the channel carry on.
func (p *Pause) Resume() { p.verdict <- nil }

// Cut closes the channel's connection instead.
func (p *Pause) Cut() { p.verdict <- errCut }

func (m *Manager) pass(c *conn, step Step) error {
	m.mu.Lock()
	p := m.pauses[step]
	delete(m.pauses, step)
	m.mu.Unlock()
	if p == nil {
		return nil
	}
	_ = c.out.Flush() // the next flush fails too
	close(p.Reached)
	select {
	case err := <-p.verdict:
		return err
	case <-c.ctx.Done():
		return c.ctx.Err()
	}
}
