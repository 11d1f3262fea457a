package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/chromedp/chromedp"

	"busway/internal/admin/api"
	"busway/internal/auth"
	"busway/test/rig"
)

func TestMarkupStaysText(t *testing.T) {
	t.Parallel()
	const markup, queue = `"><img src=x onerror=alert(1)><marquee>`, "x.<marquee>"
	r := start(t, rig.WithQueues(t, rig.TwoBuses(t), "Bus1", `"x.*": {member: ME1}`), "ME1", "ME2")
	check(t, r.Sender("ME1", queue, nil).Send(rig.Context(t), &amqp.Message{
		Properties: &amqp.MessageProperties{MessageID: markup}, ApplicationProperties: map[string]any{markup: "<marquee>"}, Value: markup,
	}, nil))
	keepReceiving(t, r, "ME2", queue, amqp.NewSelectorFilter("a = '"+markup+"'"))
	b := openConsole(t, r, "ME1", "")
	wantText := func(selector, text string) {
		t.Helper()
		b.see(selector, text)
		if n := call[int](b, `() => document.querySelectorAll("main img, dialog img, marquee").length`); n > 0 {
			t.Errorf("%s has %d elements that came from users' text", selector, n)
		}
	}
	wantText(".troubles a", queue)
	b.visit("points")
	wantText("tbody a", queue)
	b.visit("point?point=" + url.QueryEscape("remote-queue:"+queue+":ME2"))
	wantText("[aria-label='Message requests'] td", markup)
	b.visit("find?selector=" + url.QueryEscape("a = 1 '<marquee>'"))
	wantText(".notice.bad", "<marquee>")
	b.visit("link?bus=" + url.QueryEscape(markup))
	wantText(".notice", markup)
	b.visit("find?id=" + url.QueryEscape(markup))
	wantText(".troubles a", markup)
	b.click(markup)
	wantText("h1", markup)
	wantText("[aria-label=Properties] dt", markup)
	wantText("[aria-label=Properties] dd", "<marquee>")
	wantText("[aria-label=Body] pre", markup)
	b.click("Move…")
	b.set("To address", "<marquee>")
	wantText("dialog .notice.bad", "<marquee>")
}

func TestAViewerLogsInAndIsToldWhatItMayNotDo(t *testing.T) {
	t.Parallel()
	hash, err := auth.Hash("secret")
	check(t, err)
	r := start(t, oneEngine+"\nusers: {ann: {password: '"+hash+"'}}\nroles: {viewer: [ann]}\n")
	b := newTab(t)
	b.do(chromedp.Navigate("http://ann:secret@" + r.Admin("ME1")))
	b.see("#connection", "Live")
	b.press("/")
	b.see("h1", "Find")
	b.visit("find?selector=" + url.QueryEscape("a = 1"))
	b.see(".notice.bad", "needs the admin role")
}

func TestTheBrowserRefusesMarkupFromAString(t *testing.T) {
	t.Parallel()
	r, b := start(t, oneEngine), newTab(t)
	b.do(chromedp.Navigate("http://" + r.Admin("ME1")))
	if got := call[string](b, `() => { try { document.body.innerHTML = "<b>"; return "" } catch (e) { return e.message } }`); !strings.Contains(got, "TrustedHTML") {
		t.Errorf("setting innerHTML gave %q", got)
	}
}

func TestAnotherSiteCannotUseTheAPIOrTheConsole(t *testing.T) {
	t.Parallel()
	r := start(t, oneEngine)
	sendOrders(t, r, "ME1", "orders", 1)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<!doctype html><body>") }))
	defer site.Close()
	admin, b := "http://"+r.Admin("ME1"), newTab(t)
	const deletion = `{"point": "queue:orders:ME1", "action": "delete", "all": true}`
	// It gives the HTTP status of a read and of three kinds of post, or 0 where the browser hides it.
	attempt := func(origin string) string {
		return call[string](b, `async (read, act, body) => (await Promise.all([
			fetch(read),
			fetch(act, {method: "POST", body, headers: {"Content-Type": "application/json"}}),
			fetch(act, {method: "POST", body, mode: "no-cors"}),
			fetch(act, {method: "POST", body: new Blob([body]), mode: "no-cors"}),
		].map((answer) => answer.then((response) => response.status, () => 0)))).join()`, origin+api.StatusPath, origin+api.MessageActionPath, deletion)
	}

	for _, page := range []string{site.URL, strings.Replace(site.URL, "127.0.0.1", otherSite, 1)} {
		b.do(chromedp.Navigate(page))
		if got := attempt(admin); got != "0,0,0,0" {
			t.Errorf("%s got the answers %s", page, got)
		}
	}

	b.do(chromedp.Navigate(site.URL))
	call[bool](b, `(src) => new Promise((resolve) => document.body.append(Object.assign(document.createElement("iframe"), {src, onload: () => resolve(true)})))`, admin)
	b.awaitFault("frame-ancestors")

	// Once its name is rebound, the other site has the same origin as the API.
	rebound := strings.Replace(admin, "127.0.0.1", otherSite, 1)
	b.do(chromedp.Navigate(rebound))
	b.see("body", "address the admin API as localhost")
	if got := attempt(rebound); got != "421,421,421,421" {
		t.Errorf("the rebound site got the answers %s", got)
	}
	r.AwaitDepth("ME1", "queue:orders:ME1", 1)

	// The same requests do work from the console's own origin.
	b.do(chromedp.Navigate(admin))
	attempt(admin)
	r.AwaitDepth("ME1", "queue:orders:ME1", 0)
}
