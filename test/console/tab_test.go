package console

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"busway/test/rig"
)

var screenshots = flag.String("screenshots", "", "a folder to save pictures of the pages in")

// A tab is a page with storage of its own, that ends with the test.
type tab struct {
	t   *testing.T
	ctx context.Context

	mu       sync.Mutex
	faults   []string
	requests []string
}

func newTab(t *testing.T) *tab {
	t.Helper()
	b := &tab{t: t}
	ctx, closeTab := chromedp.NewContext(useBrowser(t), chromedp.WithNewBrowserContext(), chromedp.WithNewWindow(true), chromedp.WithListener(b.observe))
	t.Cleanup(closeTab)
	b.ctx = ctx
	check(t, chromedp.Do(ctx, chromedp.EmulateViewport(1360, 860)))
	return b
}

// openConsole opens a page of an engine's console. The test fails if the browser ever reports an error, or asks
// another address for anything.
func openConsole(t *testing.T, r *rig.Rig, engine, route string) *tab {
	t.Helper()
	b, origin := newTab(t), "http://"+r.Admin(engine)+"/"
	t.Cleanup(func() {
		faults, requests := b.observed()
		for _, url := range requests {
			if !strings.HasPrefix(url, origin) {
				t.Errorf("the console asked for %s", url)
			}
		}
		for _, fault := range faults {
			t.Errorf("the browser reported: %s", fault)
		}
	})
	b.do(chromedp.Navigate(origin + "#/" + route))
	b.see("#connection", "Live")
	return b
}

func (b *tab) observe(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		b.requests = append(b.requests, e.Request.URL)
	case *runtime.EventExceptionThrown:
		b.faults = append(b.faults, fmt.Sprintf("%s %+v", e.ExceptionDetails.Text, e.ExceptionDetails.Exception))
	case *runtime.EventConsoleAPICalled:
		b.faults = append(b.faults, fmt.Sprint("a call of console.", e.Type))
	case *log.EventEntryAdded:
		// The browser logs each refusal by the API, which the console shows. It also asks again for the tab's icon
		// whenever it likes, even while a test has killed the engine.
		expected := e.Entry.Source == "network" && (strings.Contains(e.Entry.URL, "/api/v1/") ||
			strings.HasSuffix(e.Entry.URL, "/icon.svg") && strings.Contains(e.Entry.Text, "net::ERR_"))
		if !expected && (e.Entry.Level == "error" || e.Entry.Level == "warning") {
			b.faults = append(b.faults, e.Entry.Text+" "+e.Entry.URL)
		}
	}
}

func (b *tab) observed() (faults, requests []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.faults, b.requests
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, rig.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	check(b.t, err)
	return result
}

func (b *tab) do(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	run(b, action)
}

// call gives the result of a JavaScript function.
func call[T any](b *tab, function string, args ...any) T {
	b.t.Helper()
	encoded, err := json.Marshal(append([]any{}, args...))
	check(b.t, err)
	return run(b, chromedp.Evaluate[T](fmt.Sprintf("(%s)(...%s)", function, encoded), chromedp.EvalAwaitPromise))
}

// await calls a JavaScript function until it returns true.
func (b *tab) await(what, function string, args ...any) {
	b.t.Helper()
	b.until(what, func() bool { return call[bool](b, function, args...) })
}

// awaitFault waits until the browser reports an error that has the text.
func (b *tab) awaitFault(text string) {
	b.t.Helper()
	b.until("an error about "+text, func() bool {
		faults, _ := b.observed()
		return strings.Contains(strings.Join(faults, "\n"), text)
	})
}

func (b *tab) until(what string, holds func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(rig.Patience); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting for %s; the page says:\n%s", what, call[string](b, `() => document.body.innerText.replace(/\s*\n\s*/g, " | ").slice(0, 4000)`))
		}
	}
}

// see waits until one element that a selector picks has all of the texts.
func (b *tab) see(selector string, texts ...string) {
	b.t.Helper()
	b.await(fmt.Sprintf("%s to say %q", selector, texts),
		`(selector, texts) => [...document.querySelectorAll(selector)].some((e) => (texts ?? []).every((text) => e.textContent.includes(text)))`,
		selector, texts)
}

func (b *tab) awaitCount(selector string, n int) {
	b.t.Helper()
	b.await(fmt.Sprint(n, " of ", selector), `(selector, n) => document.querySelectorAll(selector).length === n`, selector, n)
}

// nameOf is JavaScript for a control's accessible name.
const nameOf = `((e) => (e.ariaLabel ?? e.labels?.[0]?.textContent ?? e.textContent).trim())`

// control waits for an enabled control of that name, in the dialog if one is open, and runs a statement on it as e.
func (b *tab) control(selector, name, statement string, value any) {
	b.t.Helper()
	b.await("the control "+name, `(selector, name, value) => {
		const all = (document.querySelector("dialog") ?? document).querySelectorAll(selector);
		const e = [...all].find((e) => `+nameOf+`(e) === name && !e.matches(":disabled, [aria-disabled=true]"));
		if (e) { e.focus(); `+statement+` }
		return e !== undefined;
	}`, selector, name, value)
}

func (b *tab) click(name string) {
	b.t.Helper()
	b.control("a, button, summary, [type=checkbox]", name, `e.dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true}))`, nil)
}

// set gives a field or a list a value.
func (b *tab) set(name, value string) {
	b.t.Helper()
	b.control("input, select", name,
		`e.value = value; for (const type of ["input", "change"]) e.dispatchEvent(new Event(type, {bubbles: true}))`, value)
}

// press sends each key's text with its keydown, so that a page can prevent it as with a real keyboard.
func (b *tab) press(keys string) {
	b.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		down, up := events[0], events[len(events)-1]
		down.Text = events[1].Text
		for _, event := range []*input.DispatchKeyEventParams{down, up} {
			_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, *event)
			check(b.t, err)
		}
	}
}

// visit goes to a route, and waits until the page before it has gone.
func (b *tab) visit(route string) {
	b.t.Helper()
	call[bool](b, `(hash) => new Promise((resolve) => {
		addEventListener("hashchange", () => resolve(true), {once: true});
		if (location.hash === hash) dispatchEvent(new Event("hashchange")); else location.hash = hash;
	})`, "#/"+route)
}

// confirm checks what a dialog says before and after its action, and closes it.
func (b *tab) confirm(verb, preview, outcome string) {
	b.t.Helper()
	b.see("dialog", preview)
	b.click(verb)
	b.see("dialog .output .notice.ok", outcome)
	b.closeDialog()
}

func (b *tab) closeDialog() {
	b.t.Helper()
	b.click("Close")
	b.awaitCount("dialog", 0)
}

// photograph saves the page in both themes, if the test was asked to.
func (b *tab) photograph(name string) {
	b.t.Helper()
	if *screenshots == "" {
		return
	}
	for _, theme := range []string{"dark", "light"} {
		call[string](b, `(theme) => document.documentElement.dataset.theme = theme`, theme)
		check(b.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+theme+".png"), run(b, chromedp.CaptureScreenshot()), 0o600))
	}
}
