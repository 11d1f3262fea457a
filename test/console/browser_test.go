package console

import (
	"context"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"busway/test/rig"
)

// otherSite is a name that the browser resolves to loopback. It resolves no other.
const otherSite = "other-site.test"

// needChromium returns the browser's path, or skips the test. Only CI must have it.
func needChromium(t *testing.T) string {
	t.Helper()
	for _, name := range []string{os.Getenv("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	const why = "Chromium is not on the PATH, and CHROMIUM does not name it"
	if os.Getenv("CI") == "true" {
		t.Fatal(why)
	}
	t.Skip(why)
	return ""
}

// browser is shared by the tests that overlap, since starting one costs more than most tests do.
var browser struct {
	sync.Mutex
	users int
	ctx   context.Context
	end   func()
}

func useBrowser(t *testing.T) context.Context {
	t.Helper()
	browser.Lock()
	defer browser.Unlock()
	if browser.users == 0 {
		browser.ctx, browser.end = startBrowser(t)
	}
	browser.users++
	t.Cleanup(func() {
		browser.Lock()
		defer browser.Unlock()
		if browser.users--; browser.users == 0 {
			browser.end()
		}
	})
	return browser.ctx
}

func startBrowser(t *testing.T) (ctx context.Context, end func()) {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(needChromium(t)), chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(rig.Patience), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("force-prefers-reduced-motion", true), // without a GPU, animation takes the engines' processor
		chromedp.Flag("host-resolver-rules", "MAP "+otherSite+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, endProcess := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, disconnect := chromedp.NewContext(allocator)
	end = func() { disconnect(); endProcess() }
	if err := chromedp.Do(ctx); err != nil {
		end()
		t.Fatalf("cannot start Chromium: %v", err)
	}
	return ctx, end
}
