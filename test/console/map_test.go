package console

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"busway/test/rig"
)

// wantReadableMap checks that nothing on the map covers anything else, or is cut off, or is shrunk much.
func (b *tab) wantReadableMap() {
	b.t.Helper()
	for _, fault := range call[[]string](b, `() => {
		const map = document.querySelector(".map"), frame = map.getBoundingClientRect(), faults = [];
		const parts = [...map.querySelectorAll(".node, .label")].map((e) => [e, e.querySelector("rect:last-of-type").getBoundingClientRect()]);
		const inside = (a, b) => a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;
		if (frame.width < 0.9 * map.viewBox.baseVal.width || frame.height > 760) faults.push("the map is too large");
		parts.forEach(([e, a], i) => {
			if (!inside(a, frame)) faults.push(e.textContent + " is off the map");
			if (![...e.querySelectorAll("text")].every((text) => inside(text.getBoundingClientRect(), a))) faults.push(e.textContent + " spills");
			for (const [other, b] of parts.slice(0, i)) {
				if (a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom) faults.push(e.textContent + " covers " + other.textContent);
			}
		});
		return faults;
	}`) {
		b.t.Error(fault)
	}
}

func TestTheMapShowsABacklogBehindADeadLinkUntilItHasGone(t *testing.T) {
	t.Parallel()
	r := start(t, rig.TwoBuses(t), "ME1", "ME2", "ME3Gateway")
	b := openConsole(t, r, "ME1", "")
	sendMany(t, r, "ME1", "Q1@Bus2", 300)
	sendMany(t, r, "ME2", "Q1@Bus2", 12)
	b.see(".map .label.bad", "312 waiting")
	b.see(".map .node.bad", "Bus2", "retrying")
	b.see(".troubles li", "Link down", "link-transmitter:Bus2:ME1", "300 messages", "since", "Check the other end")
	b.wantReadableMap()
	b.photograph("two-buses")

	r.Start("ME4Gateway", "ME5")
	b.see("main", "All is well")
	keepSending(t, r, "ME2", "Q1@Bus2", 10*time.Millisecond)
	keepSending(t, r, "ME5", "replies@Bus1", 10*time.Millisecond)
	b.see(".map .edge.link.moving", "/s", "to Bus2", "to ME3Gateway")
	b.see(".map .edge.pair.moving", "ME2 and ME3Gateway")
	b.wantReadableMap()
}

func TestTheConsoleSaysWhatItCannotSee(t *testing.T) {
	t.Parallel()
	r := start(t, rig.TwoBuses(t), "ME1", "ME2", "ME3Gateway")
	b := openConsole(t, r, "ME1", "")
	r.Kill("ME2")
	b.see("#notices", "Partial answer", "ME2")
	b.see(".map .node.bad", "ME2", "Unreachable")
	b.photograph("partial")
	b.visit("find?id=order-1")
	b.see(".notice", "Not searched", "ME2")
	b.see(".empty", "No record in what was searched")

	b.visit("")
	r.Kill("ME1")
	b.see("#notices", "Connection lost", "as it was at")
	b.photograph("lost")
	editBusFile(t, r, "queues:\n", "queues:\n  extra: {member: ME2}\n")
	r.Start("ME1", "ME2")
	b.awaitCount("#notices .notice", 0)
	b.see(".troubles li", "Warning", "ME3Gateway", "bus file")
	b.photograph("warning")
}

func TestTheMapOfEachExampleIsReadable(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ example, engine, sendTo, selector, shows string }{
		{"cluster", "ME1", "jobs", ".node.engine", "10 held"},
		{"hub", "ME1", "inbox@site9", ".label", "20 waiting"},
		{"two-mq-networks", "West", "PAY@QM3", ".edge.mq-link", "20 waiting to QM2"},
	} {
		t.Run(c.example, func(t *testing.T) {
			r := start(t, example(t, c.example))
			sendMany(t, r, c.engine, c.sendTo, 20)
			b := openConsole(t, r, c.engine, "")
			b.see(c.selector, c.shows)
			b.wantReadableMap()
			b.photograph(c.example)
		})
	}
}

func TestTheMapOfTwentyEnginesIsReadable(t *testing.T) {
	t.Parallel()
	engines, queues := "  ME1: {address: 127.0.0.1:6001, admin: 127.0.0.1:8672}\n", ""
	for i := 2; i <= 20; i++ {
		engines += fmt.Sprintf("  ME%d: {address: 127.0.0.1:%d}\n", i, 6000+i)
		queues += fmt.Sprintf("  q%d: {member: ME%d}\n", i, i)
	}
	r := start(t, "bus: Large\nengines:\n"+engines+"queues:\n"+queues+"foreign-buses:\n  Far: {link: {gateway: ME7}}\n")
	r.Kill("ME12")
	sendMany(t, r, "ME3", "q12", 40)
	for i := 1; i <= 10; i++ {
		queue := fmt.Sprint("q", 13+i*3%8)
		keepSending(t, r, fmt.Sprint("ME", i), queue, 100*time.Millisecond)
		keepReceiving(t, r, "ME"+queue[1:], queue)
	}
	b := openConsole(t, r, "ME1", "")
	b.awaitCount(".node.engine", 20)
	b.see(".label.bad", "40 waiting")
	b.see(".edge.pair.moving")
	b.wantReadableMap()
	b.photograph("twenty-engines")

	b.tabTo("Engine ME3:")
	b.awaitCount(".edge.pair", 2) // to ME12, and to its other queue's engine
}

func TestTheMapOfAHubKeepsTheWorstOf400Links(t *testing.T) {
	t.Parallel()
	var links strings.Builder
	for i := range 400 {
		fmt.Fprintf(&links, "  shop%d: {link: {gateway: ME1}}\n", i)
	}
	r := start(t, oneEngine+"foreign-buses:\n"+links.String())
	sendMany(t, r, "ME1", "inbox@shop377", 25)
	b := openConsole(t, r, "ME1", "")
	b.see(".edge", "25 waiting to shop377")
	b.see(".node.summary", "394 more buses", "394 not running")
	b.wantReadableMap()
	b.photograph("hub-400")

	b.click("394 more buses: 394 not running")
	b.see(".total", "400 links")
	b.set("Filter by name", "shop37")
	b.see(".total", "11 links")
}
