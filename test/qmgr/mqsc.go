package qmgr

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	comment      = regexp.MustCompile(`(?m)^\*.*\n?`)
	continuation = regexp.MustCompile(`\+ *\n *`)
	keyword      = regexp.MustCompile(`^ *([A-Za-z]+)(?: *\( *(?:'((?:[^']|'')*)'|([^'() ]*)) *\))? *`)
	objectName   = regexp.MustCompile(`^[A-Za-z0-9./_%]{1,48}$`)
	connName     = regexp.MustCompile(`^(.+)\((\d+)\)$`)
)

// keywords lists the commands, and what each may say. Anything else is refused, so that nothing is ignored unseen.
var keywords = map[string]string{
	"DEFINE QLOCAL":  "REPLACE DESCR USAGE TRIGGER TRIGTYPE TRIGDATA INITQ MAXMSGL DEFPSIST",
	"DEFINE QREMOTE": "REPLACE DESCR RNAME RQMNAME XMITQ",
	"DEFINE CHANNEL": "REPLACE DESCR CHLTYPE TRPTYPE SSLCIPH CONNAME XMITQ BATCHSZ MAXMSGL SEQWRAP HBINT NPMSPEED",
	"START CHANNEL":  "",
	"STOP CHANNEL":   "",
	"PING CHANNEL":   "",
	"RESET CHANNEL":  "SEQNUM",
}

type command struct {
	action, name string
	values       map[string]string
}

func (c command) says(keyword string) bool {
	_, ok := c.values[keyword]
	return ok
}

// Run carries out MQSC, up to its first mistake. A channel's sizes and intervals come from the Config, not from here.
func (m *Manager) Run(script string) error {
	for line := range strings.Lines(continuation.ReplaceAllString(comment.ReplaceAllString(script, ""), "")) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		c, err := parseCommand(line)
		if err == nil {
			err = m.execute(c)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", line, err)
		}
	}
	return nil
}

func parseCommand(line string) (command, error) {
	c := command{values: map[string]string{}}
	for i := 0; line != ""; i++ {
		match := keyword.FindStringSubmatch(line)
		if match == nil {
			return c, fmt.Errorf("cannot read %q", line)
		}
		line = line[len(match[0]):]
		// Only quotes keep a value's case.
		key, value := strings.ToUpper(match[1]), strings.ReplaceAll(match[2], "''", "'")+strings.ToUpper(match[3])
		switch {
		case i < 2:
			c.action, c.name = strings.TrimSpace(c.action+" "+key), value
		case !slices.Contains(strings.Fields(keywords[c.action]), key) || c.says(key):
			return c, fmt.Errorf("%s does not belong here", key)
		default:
			c.values[key] = value
		}
	}
	if _, ok := keywords[c.action]; !ok {
		return c, errors.New("no such command")
	}
	for _, name := range []string{c.name, c.values["RNAME"], c.values["RQMNAME"], c.values["XMITQ"]} {
		if name = cmp.Or(strings.TrimSpace(name), c.name); !objectName.MatchString(name) {
			return c, fmt.Errorf("%q is not an MQ name", name)
		}
	}
	return c, nil
}

func (m *Manager) execute(c command) error {
	m.mu.Lock()
	ch, ctx := m.channels[c.name], m.ctx
	if c.action == "PING CHANNEL" && ch != nil && ctx != nil {
		m.mu.Unlock()
		return m.ping(ctx, ch)
	}
	defer m.mu.Unlock()
	switch {
	case c.action == "DEFINE CHANNEL":
		return m.defineChannel(c)
	case strings.HasPrefix(c.action, "DEFINE"):
		return m.defineQueue(c)
	case ch == nil:
		return errors.New("no such channel")
	case c.action == "RESET CHANNEL":
		next, err := strconv.ParseInt(cmp.Or(c.values["SEQNUM"], "1"), 10, 32)
		if err == nil && ch.source != nil {
			ch.reset = int32(next)
		} else if err == nil {
			ch.Sequence = int32(next) - 1
		}
		return err
	case c.action == "PING CHANNEL":
		return errors.New("the queue manager is stopped")
	}
	if ch.stopped = c.action == "STOP CHANNEL"; ch.source != nil {
		ch.source.wake()
		m.launch(ch)
	}
	return nil
}

var errExists = errors.New("it exists already")

// defineQueue keeps local and remote queues in one name space, as MQ does.
func (m *Manager) defineQueue(c command) error {
	q, local := m.queues[c.name], c.action == "DEFINE QLOCAL"
	_, isRemote := m.remotes[c.name]
	if q != nil && !local || isRemote && local || (q != nil || isRemote) && !c.says("REPLACE") {
		return errExists
	}
	if !local {
		m.remotes[c.name] = remote{strings.TrimSpace(c.values["RNAME"]), c.values["RQMNAME"], c.values["XMITQ"]}
		return nil
	}
	q = cmp.Or(q, &queue{})
	m.queues[c.name], q.transmission = q, c.values["USAGE"] == "XMITQ"
	if c.says("TRIGGER") {
		q.trigger = c.values["TRIGDATA"]
	}
	return nil
}

func (m *Manager) defineChannel(c command) error {
	ch := cmp.Or(m.channels[c.name], &channel{name: c.name, asked: map[LUWID]bool{}})
	source, address := m.queues[c.values["XMITQ"]], connName.FindStringSubmatch(c.values["CONNAME"])
	switch kind := c.values["CHLTYPE"]; {
	case len(c.name) > 20:
		return errors.New("a channel's name has at most 20 characters")
	case m.channels[c.name] != nil && !c.says("REPLACE"):
		return errExists
	case kind == "SDR" && source != nil && source.transmission && address != nil:
		if ch.source == nil {
			ch.source, ch.address = source, net.JoinHostPort(address[1], address[2])
		}
	case kind != "RCVR":
		return errors.New("a channel is a RCVR, or a SDR with a transmission queue and a CONNAME")
	}
	m.channels[c.name] = ch
	return nil
}
