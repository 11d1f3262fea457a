package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"busway/internal/point"
	"busway/internal/stream"
)

// A Cause is a stable code for why a point's messages do not move. docs/runbook.md has the remedy for each.
type Cause = stream.Cause

// The causes.
const (
	LinkDown          Cause = "link-down"
	StoppedLink       Cause = "link-stopped"
	OwnerDown         Cause = "owner-down"
	TargetFull        Cause = "target-full"
	NoConsumer        Cause = "no-consumer"
	NoMatch           Cause = "no-match"
	ConsumersBusy     Cause = "consumers-busy"
	Blocked           Cause = "blocked"
	MediationStopped  Cause = "mediation-stopped"
	InDoubt           Cause = "in-doubt"
	DiskLow           Cause = "disk-low"
	Delayed           Cause = "delayed"
	InTransaction     Cause = "transaction"
	ReceiveNotAllowed Cause = "receive-not-allowed"
	Removed           Cause = "removed"
	Held              Cause = "held"
	Stalled           Cause = "stalled"
)

const (
	// stallTime is how long, in milliseconds, nothing may leave a point before that needs explaining.
	stallTime = 5000
	// maxReasons is how many different reasons one point gives for waiting.
	maxReasons = 3

	notDue         = "their delivery time has not come"
	outcomeUnknown = "a transaction has consumed messages, and the store or engine that knew its outcome is gone"
)

func (e *Engine) stalled(p *PointStatus) bool { return e.Now()-p.StillSince() >= stallTime }

// queueCause explains a queue, mediation point or subscription that has messages, apart from those in doubt.
func (e *Engine) queueCause(p *PointStatus) (Cause, string) {
	q := p.queue
	if p.Kind != Subscription {
		route, err := e.Bus().ResolveFinal("", q.Name)
		switch {
		case err != nil || route.Publish:
			return Removed, "the bus file no longer puts this point on " + e.Self.Name
		case !slices.Contains(route.Owners, e.Self.Name):
			return e.handoverCause(p, "the bus file no longer puts this point on "+e.Self.Name)
		case !route.ReceiveAllowed:
			return ReceiveNotAllowed, "the queue has `receive-allowed: false`"
		}
	} else if e.subscriptions[q.Name].Adopted {
		return e.handoverCause(p, "the subscription is moving to another engine")
	}
	switch wait, held := q.Wait(); {
	case wait == point.NotDue:
		return Delayed, notDue
	case e.mediatorOf[q] != nil && e.mediatorOf[q].waitingFor != "":
		return TargetFull, e.mediatorOf[q].waitingFor
	case wait == point.Claimed:
		return InTransaction, "a transaction holds them"
	case wait == point.Blocked:
		return Blocked, "a message whose delivery failed waits to be tried again, and nothing may pass it"
	case wait == point.NoConsumer && p.Kind == MediationPoint:
		return MediationStopped, "the mediation's program is not running: no consumer is attached"
	case wait == point.NoConsumer:
		return NoConsumer, "no consumer is attached"
	case wait == point.NoMatch:
		return NoMatch, "no consumer's selector matches them: " + joinReasons(q.Selectors())
	case !e.stalled(p):
		return "", ""
	case held > 0:
		return ConsumersBusy, fmt.Sprintf("consumers hold %d of them, and have acknowledged none for a while", held)
	}
	return ConsumersBusy, "its consumers ask for no more, or wait to be given a failed message again"
}

func (e *Engine) handoverCause(p *PointStatus, why string) (Cause, string) {
	if reason := e.handoverWaits[p.ID]; reason != "" {
		return TargetFull, why + ", and its messages cannot be handed on: " + reason
	}
	return Removed, why + ", and its messages are being handed on"
}

// addLimits adds to a point's reason for waiting that it holds its producers back.
func (e *Engine) addLimits(p *PointStatus) {
	switch {
	case p.Full:
		p.Cause, p.WaitingFor = cmp.Or(p.Cause, TargetFull), cmp.Or(p.WaitingFor, "room")+"; it is full, so producers are held back"
	case e.set.DiskLow():
		p.Cause, p.WaitingFor = cmp.Or(p.Cause, DiskLow), cmp.Or(p.WaitingFor, "room")+"; the disk is nearly full, so producers are held back"
	}
}

// cause explains a remote point or a transmitter that has messages. holds is why its receiver refuses some.
func (o *Outbound) cause(p *PointStatus, holds []stream.Obstacle) (Cause, string) {
	e, name := o.engine, o.peer.Name
	switch down := o.peer.String() + " is down: " + cmp.Or(o.Obstacle.Reason, "connecting"); {
	case p.Depth == 0:
		return InDoubt, "they were sent to a store that has since been wiped or restored, so only an operator can tell whether they arrived"
	case o.Sender.Connected() && len(holds) > 0:
		return causeOfHolds(holds...)
	case o.Sender.Connected() && e.stalled(p):
		return Stalled, o.peer.String() + " is connected, but has confirmed nothing for a while"
	case o.Sender.Connected():
		return "", ""
	case o.removed():
		return Removed, o.peer.String() + " is no longer in the bus file"
	case !o.peer.Foreign:
		return OwnerDown, down
	case e.linkStopped(name):
		return StoppedLink, o.peer.String() + " is down: " + ErrLinkStopped.Error()
	case o.Obstacle.Cause == StoppedLink, o.Obstacle.Cause == InDoubt:
		return o.Obstacle.Cause, down
	default:
		return LinkDown, down
	}
}

// linkCause tells why nothing arrives over a link that this engine is the gateway for.
func (e *Engine) linkCause(bus string) Cause {
	if e.linkStopped(bus) {
		return StoppedLink
	}
	return LinkDown
}

// causeOfHolds returns the gravest cause among some holds, and all their reasons.
func causeOfHolds(holds ...stream.Obstacle) (Cause, string) {
	cause, reasons := Held, make([]string, len(holds))
	for i, h := range holds {
		if reasons[i] = h.Reason; h.Cause == DiskLow || h.Cause == TargetFull && cause != DiskLow {
			cause = h.Cause
		}
	}
	return cause, joinReasons(reasons)
}

func obstaclef(cause Cause, format string, args ...any) stream.Obstacle {
	return stream.Obstacle{Cause: cause, Reason: fmt.Sprintf(format, args...)}
}

func joinReasons(reasons []string) string {
	slices.Sort(reasons)
	reasons = slices.Compact(reasons)
	if more := len(reasons) - maxReasons; more > 0 {
		reasons = append(reasons[:maxReasons], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(reasons, "; ")
}
