package netns

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"sync/atomic"

	"busway/test/audit"
	"busway/test/rig"
	"busway/test/workload"
)

const jmsIn, jmsOut = "jms.in", "jms.out"

// jms is a run of the Java class Witness, on two queues of its own. Its failovers hide where one attachment ends and the
// next begins, so its messages are not judged for their order.
type jms struct {
	r        *round
	bus      *workload.Bus
	input    io.Closer
	produced atomic.Bool
	stop     func()

	attachments  map[string]*audit.Attachment
	transactions map[string]*audit.Transaction
}

func newJMS(r *round) *jms {
	return &jms{r: r, bus: r.plan.Queues[0].Bus,
		attachments: map[string]*audit.Attachment{}, transactions: map[string]*audit.Transaction{}}
}

// addQueues has the first drop repeats, since a failover sends again what was not confirmed.
func (j *jms) addQueues(busFile string) string {
	queue := func(name, more string) string {
		return name + ": {member: " + pick(j.r, j.bus.Engines...).Name + ", max-deliveries: 100000, redelivery-delays: 0s" + more + "}"
	}
	return rig.WithQueues(j.r.t, busFile, j.bus.Name, queue(jmsIn, ", deduplicate: {window: 100h}"), queue(jmsOut, ""))
}

func (j *jms) start() {
	t := j.r.t
	var urls []string
	for _, e := range j.bus.Engines {
		urls = append(urls, j.r.URL(e.Name))
	}
	cmd := rig.Java(t, "Witness", strings.Join(urls, ","), jmsIn, jmsOut)
	var log bytes.Buffer
	cmd.Stderr = &log
	input, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StdoutPipe()
	must(t, err)
	must(t, j.r.appsMachine.within(cmd.Start))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			j.record(strings.Fields(lines.Text()))
		}
	}()
	j.input, j.stop = input, func() {
		_ = cmd.Process.Kill() // its state tells if it had ended
		<-ended
		if err := cmd.Wait(); cmd.ProcessState.Exited() {
			t.Errorf("Qpid JMS has ended by itself (%v):\n%s", err, &log)
		}
	}
}

func (j *jms) finish()        { must(j.r.t, j.input.Close()) }
func (j *jms) finished() bool { return j.produced.Load() }

// record takes a line that Witness has printed.
func (j *jms) record(words []string) {
	h, who, args := j.r.history, words[0], words[2:]
	switch t := j.transactions[who]; words[1] {
	case "sends":
		m := audit.Message{Name: args[0], To: args[1], Level: audit.AssuredPersistent, Owed: []string{args[1]}, Connection: who}
		if t != nil {
			t.Send(m)
		} else {
			h.Send(m)
		}
	case "sent":
		h.Confirm(args[0])
	case "finishes":
		j.produced.Store(true)
	case "attaches":
		j.attachments[who] = h.Attach(args[0], false)
	case "begins":
		j.transactions[who] = h.Begin(args[0])
	case "receives":
		d := h.Deliver(audit.Delivery{Name: args[0], Sink: args[1], Attachment: j.attachments[who], Marked: args[2] == "true", Intact: args[3] == "true"})
		t.Consume(d)
	case "commits":
		t.Commit()
	case "committed":
		t.Committed()
	case "fails": // which does not tell whether it has committed
		h.Note("%s fails: %s", who, strings.Join(args, " "))
	default:
		j.r.t.Errorf("Qpid JMS prints %q", words)
	}
}
