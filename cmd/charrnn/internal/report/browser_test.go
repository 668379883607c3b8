package report

import (
	"context"
	"fmt"
	"math"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"gonum.org/v1/gonum/stat"

	"github.com/charrnn/charrnn/checkpoints"
)

// tab is a page in Chromium, which can resolve no host.
type tab struct {
	t   *testing.T
	ctx context.Context

	mutex  sync.Mutex
	events []string // all console output, and every request but that for the page
}

func openInChromium(t *testing.T, page string) *tab {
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
	path := filepath.Join(t.TempDir(), "report.html")
	must(t, os.WriteFile(path, []byte(page), 0o600))
	address := (&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String()

	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium), chromedp.NoSandbox, chromedp.DisableGPU, chromedp.StartTimeout(time.Minute),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"), chromedp.Flag("no-proxy-server", true))...)
	t.Cleanup(cancel)
	b := &tab{t: t}
	b.ctx, cancel = chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			if e.Request.URL != address {
				b.events = append(b.events, "request: "+e.Request.URL)
			}
		case *log.EventEntryAdded:
			b.events = append(b.events, "log: "+e.Entry.Text)
		case *runtime.EventExceptionThrown:
			b.events = append(b.events, fmt.Sprint("exception: ", e.ExceptionDetails.Exception.Description))
		case *runtime.EventConsoleAPICalled:
			b.events = append(b.events, fmt.Sprint("console: ", e.Type))
		}
	}))
	t.Cleanup(cancel)
	b.do(chromedp.EmulateViewport(1200, 1000), chromedp.Navigate(address))
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

func evaluate[T any](b *tab, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	must(b.t, err)
	return value
}

func (b *tab) seen() []string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return slices.Clone(b.events)
}

// shades returns the opacity of each glyph of a panel, negative where it is blue.
func (b *tab) shades(panel string) []float64 {
	return evaluate[[]float64](b, `[...document.querySelectorAll("`+panel+` span")].map((span) => {
		const [red, , blue, opacity] = getComputedStyle(span).backgroundColor.match(/[\d.]+/g).map(Number);
		return blue > red ? -opacity : opacity;
	})`)
}

func TestThePageWorksInABrowser(t *testing.T) {
	const markup = `</script><script>console.log(1)</script><!--<img src="x.png">&amp;{{.}}`
	text := "\n" + strings.Repeat(markup+"\n\tZoë said 語😀\u2028 so.\n\n", 4)
	r := untrained(t, small, text, false)
	r.Name = markup
	r.Checkpoint.Run = &checkpoints.Run{TrainLosses: []float32{4, 3, 2}, Validations: []checkpoints.Validation{{Step: 3, Loss: 2.5}}}
	var page strings.Builder
	_, err := r.Write(t.Context(), &page)
	must(t, err)
	b := openInChromium(t, page.String())

	firstSample, err := r.sample(t.Context(), temperatures[0], sampleLength, 0)
	must(t, err)
	for selector, want := range map[string]string{"h1": markup, "#surprise": text, "#activation": text, "#samples .text": firstSample[0].Text} {
		if got := evaluate[string](b, `document.querySelector("`+selector+`").textContent`); got != want {
			t.Errorf("%s shows %q, want %q", selector, got, want)
		}
	}
	if got := evaluate[string](b, `document.querySelector("#curves svg").textContent`); !strings.Contains(got, "validation") {
		t.Errorf("the plot says %q", got)
	}

	r.Text = strings.NewReader(text)
	traced, _ := traceOf(t, r)
	for i, shade := range b.shades("#surprise")[1:] {
		if bits := float64(*traced.glyphs[i+1].Bits); math.Abs(shade-0.75*min(bits/10, 1)) > 0.01 {
			t.Fatalf("a surprise of %v bits has the shade %v", bits, shade)
		}
	}

	// The shading must follow the state of the unit that the list names, and change with it.
	var before []float64
	wantShadingToFollow := func(action string) {
		t.Helper()
		var layer, index int
		var kind string
		name := evaluate[string](b, `document.querySelector("#unit").selectedOptions[0].text`)
		_, err := fmt.Sscanf(name, "layer %d, %s %d", &layer, &kind, &index)
		must(t, err)
		var values []float64
		for _, g := range traced.glyphs {
			value := float64(g.state[2*layer*small.Hidden+index])
			if kind == "cell" {
				value = math.Tanh(float64(g.state[(2*layer+1)*small.Hidden+index]))
			}
			values = append(values, value)
		}
		shades := b.shades("#activation")
		if r := stat.Correlation(shades, values, nil); !(r > 0.99) || slices.Equal(shades, before) {
			t.Errorf("after %s, the shading has a correlation of %v with %s, or has not changed", action, r, name)
		}
		before = shades
	}
	wantShadingToFollow("loading")
	b.do(chromedp.Click(chromedp.CSS("#telling button:last-child")))
	wantShadingToFollow("a click")
	b.do(chromedp.Focus(chromedp.CSS("#unit")), chromedp.KeyEvent(kb.End))
	wantShadingToFollow("a key in the list")
	if got := evaluate[int](b, `document.querySelector("#unit").selectedIndex`); got != small.StateSize()-1 {
		t.Errorf("the list ends at %d", got)
	}
	b.do(chromedp.Click(chromedp.CSS("#activation span:nth-child(2)")))
	if got := evaluate[string](b, `document.querySelector("#readout").textContent`); !strings.HasPrefix(got, `"<" had a probability of`) {
		t.Errorf("pointing at a character says %q", got)
	}
	if events := b.seen(); len(events) > 0 {
		t.Errorf("the page caused %q", events)
	}
}

func TestTheBrowserNoticesFaults(t *testing.T) {
	b := openInChromium(t, `<img src="missing.png"><script>console.error(1); missing()</script>`)
	for _, want := range []string{"request: ", "log: ", "console: ", "exception: "} {
		for !slices.ContainsFunc(b.seen(), func(event string) bool { return strings.HasPrefix(event, want) }) {
			if time.Sleep(10 * time.Millisecond); b.ctx.Err() != nil {
				t.Fatalf("there is no %q among %q", want, b.seen())
			}
		}
	}
}
