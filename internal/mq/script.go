package mq

import (
	"fmt"
	"net"
	"strings"

	"busway/internal/topology"
)

// Script returns the MQSC that the gateway queue manager of a foreign bus needs for its end of the link.
func Script(bus *topology.Bus, foreignBus string) (string, error) {
	link := bus.Link(foreignBus)
	if link == nil || link.MQ == nil {
		var names []string
		for _, other := range bus.Links() {
			if other.MQ != nil {
				names = append(names, other.Bus)
			}
		}
		if len(names) == 0 {
			return "", fmt.Errorf("%s has no mq-link at all; add one under foreign-buses (docs/mq-links.md)", bus.Name)
		}
		return "", fmt.Errorf("%s has no mq-link to %q; it has them to [%s]", bus.Name, foreignBus, strings.Join(names, ", "))
	}
	var b strings.Builder
	// Names are quoted, or MQSC would fold them to capitals. No MQ name has a quote.
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	l := link.MQ
	terms := fmt.Sprintf("       BATCHSZ(%d) MAXMSGL(%d) SEQWRAP(%d) HBINT(%d) NPMSPEED(NORMAL) REPLACE",
		l.BatchSize, l.MaxMessageSize, l.SequenceWrap, int(l.Heartbeat.Seconds()))
	if !link.Insecure && (bus.HasTLS() || link.CA != "") {
		terms = "       SSLCIPH('ANY_TLS12_OR_HIGHER') +\n" + terms
	}
	line("* The link between %s and the bus %s, which MQ knows as the queue manager %s.", foreignBus, bus.Name, l.QueueManager)
	line("* Run it with: runmqsc %s < FILE", foreignBus)
	if strings.Contains(terms, "SSLCIPH") {
		line("* TLS: its certificate needs the common name %q, and SSLRKEYC must be 0. Add an SSLPEER for the bus's own.", link.UserOf(foreignBus))
	}
	if l.SenderChannel != "" {
		_, port, _ := net.SplitHostPort(l.Remote[0])
		line("\n* From the bus. A listener must run on port %s, and CHLAUTH rules must admit the bus.", port)
		line("DEFINE CHANNEL('%s') CHLTYPE(RCVR) TRPTYPE(TCP) +\n%s", l.SenderChannel, terms)
	}
	if l.ReceiverChannel == "" {
		return b.String(), nil
	}
	line("\n* To the bus. The transmission queue has the virtual queue manager's name, so replies find it.")
	line("DEFINE QLOCAL('%s') USAGE(XMITQ) MAXMSGL(%d) +", l.QueueManager, min(l.MaxMessageSize+transmissionHeaderSize, 100<<20))
	line("       TRIGGER TRIGDATA('%s') INITQ('SYSTEM.CHANNEL.INITQ') REPLACE", l.ReceiverChannel)
	line("DEFINE CHANNEL('%s') CHLTYPE(SDR) TRPTYPE(TCP) +", l.ReceiverChannel)
	line("       CONNAME('%s') XMITQ('%s') +\n%s", connectionName(bus, link), l.QueueManager, terms)
	if beyond := bus.BusesBeyond(link); len(beyond) > 0 {
		line("\n* Queue managers and buses beyond the bus. Those behind %s need a way to each, and to %s.", foreignBus, l.QueueManager)
		for _, name := range beyond {
			if _, err := topology.MQTarget("Q", name); err != nil {
				line("* %s is no MQ name. To reach its destinations, give them aliases in the bus file.", name)
			} else {
				line("DEFINE QREMOTE('%s') RNAME('') RQMNAME('%[1]s') XMITQ('%s') REPLACE", name, l.QueueManager)
			}
		}
	}
	line("\nSTART CHANNEL('%s')", l.ReceiverChannel)
	return b.String(), nil
}

// connectionName returns where the receiver channel is dialled, as MQ writes that.
func connectionName(bus *topology.Bus, link *topology.Link) string {
	host, port, _ := net.SplitHostPort(link.MQ.Listen)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host, _, _ = net.SplitHostPort(bus.Engine(link.Gateway).Address)
	}
	return host + "(" + port + ")"
}
