package console

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const retail = `bus: Retail
engines:
  Web1: {address: 127.0.0.1:5672, admin: 127.0.0.1:8672}
  Web2: {address: 127.0.0.1:5673}
  Gateway: {address: 127.0.0.1:5674}
queues:
  orders: {member: Web2}
  invoices: {member: Web1}
  receipts: {member: Web1}
foreign-buses:
  Payments: {link: {gateway: Gateway, remote: 127.0.0.1:5682}}
  Warehouse: {link: {gateway: Gateway, remote: 127.0.0.1:5692}}
  Carriers: {via: Warehouse}
  QM1:
    mq-link:
      gateway: Gateway
      sender: {channel: RETAIL.TO.QM1, remote: 127.0.0.1:1414}
      receiver: {channel: QM1.TO.RETAIL, listen: 127.0.0.1:5558}
  Partner: {amqp-link: {gateway: Gateway, remote: "amqp://127.0.0.1:5682"}}
---
bus: Payments
engines:
  Pay1: {address: 127.0.0.1:5682}
queues:
  charges: {}
foreign-buses:
  Retail: {link: {gateway: Pay1}}
`

// wantUsable checks that the page fits its window and that every control has a name, in a wide and a narrow one.
func (b *tab) wantUsable(name string) {
	b.t.Helper()
	for _, width := range []int64{400, 1360} {
		b.do(chromedp.EmulateViewport(width, 860))
		for _, fault := range call[[]string](b, `() => [
			...(document.documentElement.scrollWidth > innerWidth ? ["it is too wide"] : []),
			...[...document.querySelectorAll("a, button, input, select")].filter((e) => !`+nameOf+`(e)).map((e) => e.outerHTML + " has no name"),
		]`) {
			b.t.Errorf("%s, %d pixels wide: %s", name, width, fault)
		}
		b.photograph(fmt.Sprint(name, "-", width))
	}
}

func TestEveryPageShowsABusAtWork(t *testing.T) {
	t.Parallel()
	r := start(t, retail)
	startQueueManager(t, r, "Web1", "QM1")
	sendOrders(t, r, "Web1", "picks@Warehouse", 3)
	sendMany(t, r, "Web1", "picks@Warehouse", 1281)
	sendOrders(t, r, "Web2", "invoices", 7)
	keepSending(t, r, "Web1", "orders", 8*time.Millisecond)
	keepSending(t, r, "Web2", "charges@Payments", 12*time.Millisecond)
	keepSending(t, r, "Pay1", "receipts@Retail", 15*time.Millisecond)
	keepSending(t, r, "Web2", "Q@QM1", 50*time.Millisecond)
	keepReceiving(t, r, "Web2", "orders")
	keepReceiving(t, r, "Web1", "receipts")
	keepReceiving(t, r, "Pay1", "charges")
	keepReceiving(t, r, "Gateway", "orders", amqp.NewSelectorFilter("region = 'antarctica'"))

	b := openConsole(t, r, "Web1", "")
	b.see(".label.bad", "1,284 waiting")
	b.see(".edge.mq-link.moving", "to QM1")
	b.see(".node.amqp-link", "Partner", "AMQP")
	b.see(".node.indirect", "Carriers", "via Warehouse")
	b.see(".troubles li", "No consumer", "queue:invoices:Web1", "7 messages")
	b.wantReadableMap()
	b.wantUsable("overview")

	b.click("link-transmitter:Warehouse:Web1")
	b.see(".notice.bad", "Link down", "since")
	b.see("tbody tr", "order-0", "Waiting", "picks@Warehouse")
	b.see(".chart .area")
	b.wantUsable("transmitter")
	b.click("Move…")
	b.set("To address", "invoices")
	b.see("dialog", "1,284 messages would be moved")
	b.wantUsable("dialog")
	b.click("Cancel")

	b.visit("point?point=remote-queue:orders:Gateway")
	b.see("[aria-label='Message requests'] tbody tr", "region = 'antarctica'")
	b.wantUsable("remote-point")

	b.visit("find?id=order-1")
	b.see(".troubles li", "Waiting", "queue:invoices:Web1", "Start the application")
	b.see(".troubles li", "link-transmitter:Warehouse:Web1")
	b.wantUsable("find")

	b.visit("point?point=queue:invoices:Web1")
	b.click("order-1")
	b.see("[aria-label=Properties]", "region", `"eu"`)
	b.see("[aria-label=Body]", `{"order": 1, "item": "tea"}`)
	b.see(".path", "Web2@Retail", "Web1@Retail")
	b.wantUsable("message")

	b.visit("link?bus=QM1")
	b.click("MQSC for the queue manager's end")
	b.see("details", "DEFINE CHANNEL")
	b.wantUsable("link")

	for _, page := range [][2]string{{"points", "invoices"}, {"links", "Warehouse"}, {"engines", "Gateway"}} {
		b.visit(page[0])
		b.see("tbody tr", page[1])
		b.wantUsable(page[0])
	}
	b.visit("point?point=queue:orders:Web2")
	b.see(".chart .line.out")
	b.wantUsable("queue")
}

func TestMessagesArePagedAndFiltered(t *testing.T) {
	t.Parallel()
	r := start(t, oneEngine)
	sendOrders(t, r, "ME1", "orders", 60)
	binary := amqp.NewMessage([]byte{0xff, 0, 'o', 'k'})
	binary.ApplicationProperties = map[string]any{"long": int64(1<<53 + 1)}
	check(t, r.Sender("ME1", "orders", nil).Send(t.Context(), binary, nil))
	b := openConsole(t, r, "ME1", "point?point=queue:orders:ME1")
	b.awaitCount("tbody tr", 50)
	b.click("Next")
	b.awaitCount("tbody tr", 11)
	b.click("Previous")
	b.see("tbody tr", "order-0")

	b.set("Search by", "selector")
	b.set("Selector", "n >= 57")
	b.click("Filter")
	b.awaitCount("tbody tr", 3)
	b.do(chromedp.Reload())
	b.awaitCount("tbody tr", 3)

	b.set("Selector", "n IS NULL")
	b.click("Filter")
	b.awaitCount("tbody tr", 1)
	b.visit(call[string](b, `() => document.querySelector("tbody a").hash.slice(2)`))
	b.see("[aria-label=Body]", "ff 00 6f 6b", "..ok")
	b.see("[aria-label=Properties]", "9007199254740993")
}

func TestTenThousandQueuesKeepThePageAndItsPollsSmall(t *testing.T) {
	t.Parallel()
	var queues strings.Builder
	for i := range 9995 {
		fmt.Fprintf(&queues, "  store.%d: {}\n", i)
	}
	r := start(t, oneEngine+queues.String())
	sendMany(t, r, "ME1", "store.7777", 3)
	b := openConsole(t, r, "ME1", "points?kind=queue")
	b.see(".total", "10,001") // with the exception destination
	b.see("[aria-rowindex='2']", "store.7777", "No consumer")

	b.click("Destination")
	b.click("Destination")
	b.see("[aria-rowindex='2']", "store.9994")
	b.click("Destination")
	b.control("a", "failed", "", nil)
	b.press(kb.End)
	b.see("tr:focus-within", "store.9994")
	b.await("the last row to be in view", `() => {
		const {x, y} = document.activeElement.getBoundingClientRect();
		return document.elementFromPoint(x + 2, y + 8) === document.activeElement;
	}`)
	b.photograph("ten-thousand")
	if n := call[int](b, `() => document.querySelectorAll("*").length`); n > 1500 {
		t.Errorf("the page has %d elements", n)
	}
	b.set("Filter by name", "store.432")
	b.see(".total", "11 of")

	b.await("a poll of under 10 kB", `() => performance.getEntriesByType("resource").some((e) => e.name.endsWith("active=true") && e.decodedBodySize < 10000)`)
	b.click("store.4321")
	b.see(".about", "Queue on ME1")
}
