package sim_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"busway/internal/admin/api"
	"busway/test/qmgr"
	"busway/test/sim"
)

// fromTheBus lists what tshark must find in some transmission to each queue manager, whose name stands for $QM.
var fromTheBus = []string{
	"tsh.type=0x01 tsh.cflags1=0x31 id.faplevel=4 id.channelname=BRIDGE.TO.$QM id.qm=BRIDGE id.maxmsgbatch=50 id.maxtrsize=32748 " +
		"id.maxmsgsize=4194304 id.seqwrap=999999999 id.hbint=15 id.cflags=0x07 id.cflags2=0x00",
	"tsh.type=0x01 tsh.tcf.error=1 id.faplevel=4 id.ief1.fap=1 id.channelname=$QM.TO.BRIDGE id.qm=BRIDGE",
	"tsh.type=0x01 tsh.cflags1=0x00 id.inierrflg1=0x00 id.channelname=$QM.TO.BRIDGE",
	"tsh.type=0x02 tsh.tcf.confirmreq=1",
	"tsh.type=0x02 tsh.tcf.confirmreq=0",
	"tsh.type=0x03 tsh.tcf.confirmreq=1 reset.length=8 reset.seqnum=500",
	"tsh.type=0x04 tsh.cflags1=0x31 msh.seqnum=1 msh.buflength=528 msh.msglength=528 xqh.version=1 xqh.remoteq=Q xqh.remoteqmgr=$QM " +
		"md.version=1 md.msgtype=1 md.expiry=-1 md.feedback=65537 md.format=PAYMENT md.priority=7 md.persistence=1 " +
		"md.replytoq=REPLY@QM0 md.userid=teller_7 md.appltype=1 md.date=19991231 md.time=23595999 md.origdata=ORIG",
	"tsh.type=0x04 tsh.cflags1=0x10 tsh.seglength=32748 msh.seqnum=2 msh.unknown1=0x00000000 msh.msglength=70428 xqh.remoteq=Q",
	"tsh.type=0x04 tsh.cflags1=0x00 msh.seqnum=2 msh.unknown1=0x00000001 msh.buflength=32700",
	"tsh.type=0x04 tsh.cflags1=0x21 msh.seqnum=2 msh.unknown1=0x00000002 msh.buflength=5028",
	"tsh.type=0x04 msh.seqnum=500 xqh.remoteq=REPLY md.msgtype=8 md.format=MQHRF2 rfh.string=<usr><colour>red</colour></usr>",
	"tsh.type=0x05 tsh.cflags1=0x40 tsh.seglength=28",
	"tsh.type=0x05 tsh.cflags1=0x0a status.length=12 status.code=4 status.value=777",
	"tsh.type=0x05 tsh.cflags1=0x08 status.code=7",
	"tsh.type=0x07 tsh.tcf.confirmreq=1",
	"tsh.type=0x07 tsh.tcf.confirmreq=0 ping.length=20",
	"tsh.type=0x09 tsh.tcf.confirmreq=1 tsh.seglength=28",
	"tsh.type=0x09 tsh.tcf.confirmreq=0 tsh.seglength=28",
}

func TestTsharkDecodesAllThatMQChannelsSay(t *testing.T) {
	if _, err := exec.LookPath("tshark"); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("tshark is not installed")
	}
	recorders := map[string]*qmgr.Recorder{"QM1": {}, "QM2": {}}
	busFile := mqBridge + "foreign-destinations: {REPLY@QM1: {mq-rfh2: true}, REPLY@QM2: {mq-rfh2: true}}"
	eachMQ(t, busFile, func(c *qmgr.Config) { c.Recorder = recorders[c.Name] }, sayEverything)

	for name, coding := range map[string]string{
		"QM1": "tsh.byteorder=0x01 tsh.encoding=273 tsh.ccsid=37", "QM2": "tsh.byteorder=0x02 tsh.encoding=546 tsh.ccsid=437",
	} {
		var fromBus [][]string
		packets := recorders[name].Packets()
		for i, fields := range dissect(t, packets, coding) {
			if slices.ContainsFunc(fields, func(f string) bool { return strings.HasPrefix(f, "_ws.") }) || !slices.Contains(fields, "tsh.structid=TSH") {
				t.Errorf("%s, packet %d: %v", name, i, fields)
			}
			if !packets[i].Sent {
				fromBus = append(fromBus, fields)
			}
		}
		for _, want := range fromTheBus {
			wanted := strings.Fields(strings.ReplaceAll(want, "$QM", name) + " " + coding)
			missing := wanted
			for _, fields := range fromBus {
				lacks := slices.DeleteFunc(slices.Clone(wanted), func(f string) bool { return slices.Contains(fields, f) })
				if len(lacks) < len(missing) {
					missing = lacks
				}
			}
			if len(missing) > 0 {
				t.Errorf("nothing to %s has %v; the nearest lacks %v", name, wanted, missing)
			}
		}
	}
}

// sayEverything has the bus send each kind of transmission to a queue manager.
func sayEverything(_ *testing.T, w *mqWorld, q *queueManager) {
	from := w.other(q)
	from.put("Q", q.name, asking(withEveryField(from.message("request", 100)), "REPLY", "QM0"))
	q.get("Q", 1)
	w.carry(from, from.message("split", 70_000))
	q.run("PING CHANNEL(" + q.senderName() + ")")
	q.ping()
	time.Sleep(time.Minute)

	q.operate(api.LinkAction{Action: api.LinkReset, Sequence: 500})
	m := sim.Message("with properties")
	m.ApplicationProperties = map[string]any{"colour": "red"}
	q.gateway.Send("REPLY@"+q.name, m)
	q.get("REPLY", 1)

	q.operate(api.LinkAction{Action: api.LinkReset, Sequence: 777, Receiver: true})
	q.put("IN", "BRIDGE", q.message("out of step", 10))
	w.Settle()
	q.run("RESET CHANNEL(" + q.senderName() + ") SEQNUM(1)")
	w.Settle()
}

// dissect returns field=value for each packet: the fields that fromTheBus and more name, and tshark's complaints.
func dissect(t *testing.T, packets []qmgr.Packet, more string) (decoded [][]string) {
	names := []string{"_ws.malformed", "_ws.expert.message", "mq.tsh.structid"}
	for _, pair := range strings.Fields(strings.Join(fromTheBus, " ") + " " + more) {
		if name, _, _ := strings.Cut("mq."+pair, "="); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	cmd := exec.CommandContext(t.Context(), "tshark", "-n", "-r", "-", "-T", "fields", "-E", "occurrence=l")
	for _, name := range names {
		cmd.Args = append(cmd.Args, "-e", name)
	}
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewReader(qmgr.Pcap(packets)), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("tshark: %v\n%s", err, &stderr)
	}
	for line := range strings.Lines(string(out)) {
		var fields []string
		for i, value := range strings.Split(line, "\t") {
			if value = strings.TrimSpace(value); value != "" {
				fields = append(fields, fmt.Sprintf("%s=%s", strings.TrimPrefix(names[i], "mq."), value))
			}
		}
		decoded = append(decoded, fields)
	}
	equal(t, "packets decoded", len(decoded), len(packets))
	return decoded
}
