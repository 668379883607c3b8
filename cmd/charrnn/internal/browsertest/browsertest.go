// Package browsertest is for tests only. It runs a page in Chromium.
package browsertest

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	browserlog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// Tab is a page in Chromium, which can resolve no host.
type Tab struct {
	t   *testing.T
	ctx context.Context

	mutex  sync.Mutex
	events []string
}

// Open shows a page from a file, and skips the test if there is no Chromium.
func Open(t *testing.T, page string) *Tab {
	t.Helper()
	if testing.Short() {
		t.Skip("a browser takes seconds to start")
	}
	chromium, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal("needs chromium, and nothing is skipped when CI=true")
	} else if err != nil {
		t.Skip("needs chromium")
	}
	path := filepath.Join(t.TempDir(), "page.html")
	must(t, os.WriteFile(path, []byte(page), 0o600))
	address := (&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String()

	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium), chromedp.NoSandbox, chromedp.DisableGPU, chromedp.StartTimeout(time.Minute),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"), chromedp.Flag("no-proxy-server", true))...)
	t.Cleanup(cancel)
	b := &Tab{t: t}
	b.ctx, cancel = chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			if e.Request.URL != address {
				b.events = append(b.events, "request: "+e.Request.URL)
			}
		case *browserlog.EventEntryAdded:
			b.events = append(b.events, "log: "+e.Entry.Text)
		case *runtime.EventExceptionThrown:
			b.events = append(b.events, fmt.Sprint("exception: ", e.ExceptionDetails.Exception.Description))
		case *runtime.EventConsoleAPICalled:
			b.events = append(b.events, fmt.Sprint("console: ", e.Type))
		}
	}))
	t.Cleanup(cancel)
	b.Do(chromedp.EmulateViewport(1200, 1000), chromedp.Navigate(address))
	return b
}

// Do acts on the page.
func (b *Tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

// Evaluate returns the value of a JavaScript expression.
func Evaluate[T any](b *Tab, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	must(b.t, err)
	return value
}

// Want evaluates JavaScript expressions that must be true. In them, $ finds an element by its id or by a selector,
// and box gives its place.
func (b *Tab) Want(expressions ...string) {
	b.t.Helper()
	const helpers = `const $ = (s) => document.getElementById(s) ?? document.querySelector(s),
		box = (s) => $(s).getBoundingClientRect();`
	for _, expression := range expressions {
		if !Evaluate[bool](b, "{"+helpers+"Boolean(("+expression+"))}") {
			b.t.Errorf("false: %s", expression)
		}
	}
}

// Events lists all console output so far, and every request but that for the page.
func (b *Tab) Events() []string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return slices.Clone(b.events)
}

// Await waits until a JavaScript expression is true. It may fail meanwhile, as it does while a page loads.
func (b *Tab) Await(expression string) {
	b.t.Helper()
	for ; ; time.Sleep(10 * time.Millisecond) {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](expression))
		if holds {
			return
		}
		if b.ctx.Err() != nil {
			b.t.Fatalf("%s never came true (%v)", expression, err)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
