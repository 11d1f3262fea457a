package console

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func (b *tab) focused() string {
	b.t.Helper()
	return call[string](b, `() => `+nameOf+`(document.activeElement)`)
}

// tabTo presses Tab until a control whose name starts so has the focus, and checks that the focus shows at each stop.
func (b *tab) tabTo(name string) {
	b.t.Helper()
	for range 60 {
		b.press(kb.Tab)
		if !call[bool](b, `() => document.activeElement === document.body || getComputedStyle(document.activeElement).outlineStyle !== "none"`) {
			b.t.Errorf("the focus does not show on %s", b.focused())
		}
		if strings.HasPrefix(b.focused(), name) {
			return
		}
	}
	b.t.Fatalf("Tab does not reach %s", name)
}

func (b *tab) wantFocus(name string) {
	b.t.Helper()
	if got := b.focused(); got != name {
		b.t.Fatalf("the focus is on %.80q, and should be on %q", got, name)
	}
}

func TestAMessageIsFoundAndMovedByKeyboardAlone(t *testing.T) {
	t.Parallel()
	r := start(t, oneEngine)
	sendOrders(t, r, "ME1", "orders", 3)
	b := openConsole(t, r, "ME1", "")
	b.see(".troubles li", "3 messages")
	b.photograph("one-engine")
	b.tabTo("queue:orders:ME1")
	sendMany(t, r, "ME1", "parked", 9)
	b.see(".troubles li:first-child", "parked")
	b.wantFocus("queue:orders:ME1") // though a poll has moved its row

	b.press("/order-1" + kb.Enter)
	b.see(".troubles li", "Waiting")
	b.tabTo("order-1")
	b.press(kb.Enter)
	b.see("h1", "order-1")
	b.tabTo("Move…")
	b.press(kb.Enter)
	b.wantFocus("To address")
	for range 5 {
		b.press(kb.Tab)
		b.see("dialog:focus-within")
	}
	b.press(kb.Escape)
	b.awaitCount("dialog", 0)
	b.wantFocus("Move…")

	b.press(kb.Enter + "small")
	b.see("dialog", "1 message would be moved")
	b.press(kb.Enter)
	b.see("dialog", "1 message moved")
	b.wantFocus("Close")
	b.press(kb.Enter)
	b.see("h1", "orders")
	r.AwaitDepth("ME1", "queue:small:ME1", 1)

	const isDark = `() => getComputedStyle(document.body).backgroundColor === "rgb(14, 17, 22)"`
	b.tabTo("Theme")
	b.press("d")
	b.await("the dark theme", isDark)
	b.do(chromedp.Reload())
	b.await("the dark theme to be remembered", isDark)
}
