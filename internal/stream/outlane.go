package stream

import (
	"busway/internal/codec"
	"busway/internal/history"
	"busway/internal/list"
	"busway/internal/store"
)

// firstAllowance is how many messages a lane sends after a hold, before it hears of them. Each one that is confirmed
// allows two more, so a queue that is nearly full does not have a whole window sent to it and dropped.
const firstAllowance = 16

// An outLane is a lane at its sender. Its list's stored limit is the sent limit of rule 2.
type outLane struct {
	sender  *Sender
	name    Lane
	backlog *Backlog
	changed list.Task

	list    *list.List // nil until it has a message
	cursor  *list.Cursor
	inDoubt *list.List
	last    uint64 // the last number appended

	covered uint64 // the receiver has everything up to this
	arrived uint64 // so is everything up to this, whatever a receiver says
	doubt   uint64 // what is left up to this was sent to a receiver that has since lost history

	inFlight   []inFlight // sent and not confirmed, in order
	chunksLeft int        // of the last message in flight
	allowance  int        // how many may be in flight; 0: the window decides
	held       Obstacle
	restart    bool
	queued     bool         // it is in its outlet's line
	barrier    store.Commit // nothing is sent before this is durable

	diverting *list.Cursor // while there is no connection
	diverter  Diverter

	onEmpty map[*list.Task]bool
}

type inFlight struct {
	entry *list.Entry
	cost  int
}

func (l *outLane) listName(kind byte) string {
	return string(l.name.append(codec.AppendBytes([]byte{kind}, l.sender.Peer)))
}

func (l *outLane) adopt(messages *list.List) {
	l.list, l.cursor = messages, messages.NewCursor()
	messages.Own(&l.backlog.Waiting, &l.changed)
	messages.BoundFor = l.name.Destination + "@" + l.name.Bus
	if l.sender.Connected() {
		messages.Flow()
	}
}

func (l *outLane) adoptInDoubt(messages *list.List) {
	l.inDoubt = messages
	messages.Own(&l.backlog.InDoubt, nil)
}

func (l *outLane) setDoubt(upTo uint64) {
	l.doubt = max(l.doubt, upTo)
	l.sender.doubtful[l] = true
}

func (l *outLane) empty() bool { return l.list == nil || l.list.Depth() == 0 }

func (l *outLane) wakeWaiters() {
	for t := range l.onEmpty {
		l.sender.Set.Schedule(t)
	}
	l.onEmpty = nil
}

// offer puts the lane in line to be sent from.
func (l *outLane) offer() {
	if o := l.sender.outlet; o != nil && o.greeted && !l.queued && l.held.Reason == "" && !l.empty() {
		l.queued = true
		o.line[l.name.Priority] = append(o.line[l.name.Priority], l)
		o.wake()
	}
}

// next returns the next message to send, or nil. It clears away those that must not be sent.
func (l *outLane) next(now int64) *list.Entry {
	journal := l.sender.Set.Journal()
	for l.held.Reason == "" && l.barrier <= journal.Durable() && (l.allowance == 0 || len(l.inFlight) < l.allowance) {
		switch e, _ := l.cursor.Peek(); {
		case e == nil:
			return nil
		case l.list.SweptIn() > journal.Durable():
			l.awaitRemovals()
		case e.Seq <= l.doubt:
			// The stored doubt makes a crash repeat this move, so sending need not wait for it.
			if l.inDoubt == nil {
				l.adoptInDoubt(l.sender.Set.New(l.listName(InDoubtKind), l.name.Level.Persistent()))
			}
			l.inDoubt.Append(&e.Message, false)
			l.list.Remove(e)
		case e.Seq <= max(l.covered, l.arrived):
			l.handedOn(e)
		case e.Message.Expired(now):
			l.removeExpired(now)
		default:
			return e
		}
	}
	return nil
}

// removeExpired removes every expired message that is in memory, so that one sync serves them all: a removal is
// synced before anything is sent past it (rule 6).
func (l *outLane) removeExpired(now int64) {
	sweep := l.list.NewCursor()
	defer sweep.Close()
	for e, _ := sweep.Peek(); e != nil; e, _ = sweep.Peek() {
		if e.Message.Expired(now) {
			l.list.Retire(e, history.Expired, "")
		} else {
			sweep.Pass(e)
		}
	}
	l.awaitRemovals()
}

func (l *outLane) handedOn(e *list.Entry) { l.list.Retire(e, history.HandedOn, l.sender.Name) }

func (l *outLane) awaitRemovals() {
	l.sender.Set.Journal().Join((*laneBarrier)(l), &l.barrier, store.Now)
}

type laneBarrier outLane

func (b *laneBarrier) Seal(*store.Batch) {}
func (b *laneBarrier) Synced()           { (*outLane)(b).offer() }

// confirm removes the messages in flight up to n, and returns what they counted for in the window.
func (l *outLane) confirm(n uint64) (cost int) {
	l.covered = max(l.covered, n)
	for len(l.inFlight) > 0 && l.inFlight[0].entry.Seq <= n {
		l.handedOn(l.inFlight[0].entry)
		cost += l.inFlight[0].cost
		l.inFlight[0] = inFlight{}
		l.inFlight = l.inFlight[1:]
		if l.allowance > 0 {
			l.allowance++
		}
	}
	if len(l.inFlight) == 0 {
		l.chunksLeft = 0
	}
	if l.empty() {
		l.wakeWaiters()
	}
	l.offer()
	return cost
}

// rewind takes back the messages in flight, and returns what they counted for in the window. exposed is the highest
// number that may have arrived.
func (l *outLane) rewind(exposed uint64) (cost int) {
	for _, sent := range l.inFlight {
		l.list.Release(sent.entry)
		cost += sent.cost
	}
	l.inFlight, l.chunksLeft = nil, 0
	l.list.Pause(exposed)
	return cost
}
