package topology

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"busway/internal/mq/wire"
)

// The longest names that IBM MQ has, in characters.
const (
	MaxMQName    = 48
	maxMQChannel = 20
)

// An MQLink is a pair of channels to the gateway queue manager of an IBM MQ network. Either channel may be unnamed,
// for traffic one way.
type MQLink struct {
	QueueManager string // the virtual one: what MQ calls this bus

	SenderChannel   string
	Remote          []string
	ReceiverChannel string
	Listen          string

	BatchSize, MaxMessageSize, SequenceWrap int
	Heartbeat                               time.Duration
	CCSID, Level                            int
	Trace                                   bool
}

// An MQName is a queue on a queue manager.
type MQName struct{ Queue, Manager string }

const mqNameRule = `A-Z, a-z, 0-9, ".", "/", "_" and "%"`

func validMQName(name string, limit int) bool {
	for i := range len(name) {
		if c := name[i]; !alphanumeric(c) && c != '.' && c != '/' && c != '_' && c != '%' {
			return false
		}
	}
	return name != "" && len(name) <= limit
}

func checkMQName(what, name string) error {
	if !validMQName(name, MaxMQName) {
		return fmt.Errorf("%s is no name for an MQ %s, which has 1 to %d of %s", quote(name), what, MaxMQName, mqNameRule)
	}
	return nil
}

// MQTarget returns what MQ calls a destination of a bus that is reached by an MQ link. A destination with an @ names
// its own queue manager.
func MQTarget(destination, bus string) (MQName, error) {
	name := MQName{destination, bus}
	if at := strings.LastIndexByte(destination, '@'); at >= 0 {
		name = MQName{destination[:at], destination[at+1:]}
	}
	return name, cmp.Or(checkMQName("queue", name.Queue), checkMQName("queue manager", name.Manager))
}

// MQReplyAddress returns the address for a reply-to that has come over the MQ link to gateway.
func MQReplyAddress(replyTo MQName, gateway string) string {
	if replyTo.Manager != "" {
		replyTo.Queue += "@" + replyTo.Manager
	}
	return Address{Destination: replyTo.Queue, Bus: gateway}.String()
}

// MQReplyTo returns what the MQ network behind a link must be told, for its replies to reach an address.
func (b *Bus) MQReplyTo(address string, link *Link) (MQName, error) {
	a, err := ParseAddress(address)
	if err != nil {
		return MQName{}, err
	}
	name := MQName{a.Destination, a.Bus}
	switch f := b.foreignBus(a.Bus); {
	case a.Topic != "" || a.TopicScheme:
		return name, errors.New("it is a topic, and MQ answers only to queues; name an alias of it")
	case a.Bus == "" || a.Bus == b.Name:
		name.Manager = link.MQ.QueueManager
	case f != nil && f.link.Bus == link.Bus:
		return MQTarget(a.Destination, a.Bus) // the reply never leaves that network
	}
	if len(name.Queue) > MaxMQName {
		return name, fmt.Errorf("%s has %d characters, and MQ has room for %d", quote(name.Queue), len(name.Queue), MaxMQName)
	}
	// The @ stays, to be split when the reply comes back.
	for part := range strings.SplitSeq(name.Queue, "@") {
		err = cmp.Or(err, checkMQName("queue", part))
	}
	return name, cmp.Or(err, checkMQName("queue manager", name.Manager))
}

// BusesBeyond returns the names of the buses that the other end of a link can reach through this one, sorted.
func (b *Bus) BusesBeyond(link *Link) []string {
	var names []string
	for name, f := range b.foreign {
		if f.link != link {
			names = append(names, name)
		}
	}
	for name, al := range b.aliases {
		if r, err := b.Resolve(al.target); name.bus != b.Name && b.foreign[name.bus] == nil && err == nil && r.Link != link {
			names = append(names, name.bus)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// checkMQRoute refuses what the MQ link of a route could not carry.
func checkMQRoute(r *Route) error {
	switch {
	case r.Link.MQ.SenderChannel == "":
		return fmt.Errorf("the MQ link to %s has no sender channel", r.NextHop)
	case r.Publish && !r.Temporary:
		return errors.New(`an MQ link carries no topics; write a "/" in a queue's name as %2F`)
	}
	_, err := MQTarget(r.Destination, r.Bus)
	return err
}

func (d *document) buildMQLink(s *foreignBusSpec) *MQLink {
	spec := s.MQLink
	l := &MQLink{
		QueueManager: cmp.Or(string(spec.QueueManager), d.bus.Name),
		BatchSize:    int(spec.BatchSize), MaxMessageSize: int(spec.MaxMessageSize), SequenceWrap: int(spec.SequenceWrap),
		Heartbeat: time.Duration(spec.Heartbeat), CCSID: int(spec.CCSID), Level: int(spec.Level), Trace: bool(spec.Trace),
	}
	if err := checkMQName("queue manager", string(s.Name)); err != nil && !isPattern(string(s.Name)) {
		d.report(d.origins[s], "%v; name the foreign bus as its gateway queue manager", err)
	}
	if err := checkMQName("queue manager", d.bus.Name); err != nil && d.bus.Name != "" && !d.has(&spec.QueueManager) {
		d.report(d.origins[spec], `the bus's own name %v; add "virtual-queue-manager"`, err)
	}
	if l.Heartbeat%time.Second != 0 {
		d.report(d.origins[&spec.Heartbeat], "MQ counts it in whole seconds; write it like 15s")
	}
	if spec.Sender != nil {
		l.SenderChannel, l.Remote = string(spec.Sender.Channel), texts(spec.Sender.Remote)
		d.checkRemotes(&spec.Sender.Remote)
		d.onlyFor[&spec.Sender.Remote] = string(spec.Gateway)
	}
	if spec.Receiver != nil {
		l.ReceiverChannel, l.Listen = string(spec.Receiver.Channel), string(spec.Receiver.Listen)
		d.onlyFor[&spec.Receiver.Listen] = string(spec.Gateway)
	}
	switch {
	case spec.Sender == nil && spec.Receiver == nil && !d.unclear[spec]:
		d.report(d.origins[spec], `it has no channel; add "sender", "receiver" or both`)
	case l.SenderChannel != "" && l.SenderChannel == l.ReceiverChannel:
		d.report(d.origins[&spec.Receiver.Channel], "%s is the sender's name too; each direction needs a channel of its own", quote(l.SenderChannel))
	}
	return l
}

// checkMQLinks checks each MQ link against the other foreign buses.
func (d *document) checkMQLinks() {
	receivers, ports := map[[2]string]string{}, map[[2]string]*Link{}
	for _, s := range d.spec.ForeignBuses {
		name := string(s.Name)
		f := d.bus.foreign[name]
		switch {
		case f == nil || f.link == nil:
		case f.link.MQ == nil && !validIdentifier(name) && f.via == "":
			d.report(d.origins[s], `only an MQ queue manager may have such a name; use A-Z, a-z, 0-9, ".", "_" and "-"`)
		case f.link.MQ == nil:
		case f.via != "":
			if err := checkMQName("queue manager", name); err != nil {
				d.report(d.origins[s], "%v, and it is reached through the MQ link to %s", err, f.hop)
			}
		case d.bus.foreign[f.link.MQ.QueueManager] != nil:
			d.report(cmp.Or(d.origins[&s.MQLink.QueueManager], d.origins[s]), "the virtual queue manager has the name of the foreign bus %s, "+
				"whose messages would stay here; choose another", quote(f.link.MQ.QueueManager))
		case f.link.MQ.ReceiverChannel != "":
			key := [2]string{f.link.Gateway, f.link.MQ.ReceiverChannel}
			if other := receivers[key]; other != "" {
				d.report(d.origins[&s.MQLink.Receiver.Channel], "%s already receives from %s on a channel of this name; choose another", key[0], other)
			}
			receivers[key] = name
			port := [2]string{f.link.Gateway, f.link.MQ.Listen}
			if other := ports[port]; other != nil && other.Insecure != f.link.Insecure {
				d.report(d.origins[&s.MQLink.Receiver.Listen], `the link to %s listens there too, and only one of the two is "insecure"; choose another port`, other.Bus)
			}
			ports[port] = f.link
		}
	}
}

type queueManagerName string

func (v *queueManagerName) set(text string) error {
	if !validMQName(text, MaxMQName) {
		return fmt.Errorf("is no name for an MQ queue manager; use up to %d of %s", MaxMQName, mqNameRule)
	}
	*v = queueManagerName(text)
	return nil
}

type channelName string

func (v *channelName) set(text string) error {
	if !validMQName(text, maxMQChannel) {
		return fmt.Errorf("is no name for an MQ channel; use up to %d of %s", maxMQChannel, mqNameRule)
	}
	*v = channelName(text)
	return nil
}

// A ccsid is a character set in which channels can spell names.
type ccsid int

func (v *ccsid) set(text string) error {
	var n count
	if err := n.set(text); err != nil || !(wire.Coding{CCSID: int(n)}).Known() {
		return errors.New("is not a CCSID that channels can use; write 819 for ASCII, or 500, 37 or 1047 for EBCDIC")
	}
	*v = ccsid(n)
	return nil
}
