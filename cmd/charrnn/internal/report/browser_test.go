package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"gonum.org/v1/gonum/stat"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/cmd/charrnn/internal/browsertest"
)

// shadesOf returns the opacity of each glyph of a panel, negative where it is blue.
func shadesOf(b *browsertest.Tab, panel string) []float64 {
	return browsertest.Evaluate[[]float64](b, `[...document.querySelectorAll("`+panel+` span")].map((span) => {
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
	b := browsertest.Open(t, page.String())

	firstSample, err := r.sample(t.Context(), temperatures[0], sampleLength, 0)
	must(t, err)
	for selector, want := range map[string]string{"h1": markup, "#surprise": text, "#activation": text, "#samples .text": firstSample[0].Text} {
		if got := browsertest.Evaluate[string](b, `document.querySelector("`+selector+`").textContent`); got != want {
			t.Errorf("%s shows %q, want %q", selector, got, want)
		}
	}
	if got := browsertest.Evaluate[string](b, `document.querySelector("#curves svg").textContent`); !strings.Contains(got, "validation") {
		t.Errorf("the plot says %q", got)
	}

	r.Text = strings.NewReader(text)
	traced, _ := traceOf(t, r)
	for i, shade := range shadesOf(b, "#surprise")[1:] {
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
		name := browsertest.Evaluate[string](b, `document.querySelector("#unit").selectedOptions[0].text`)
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
		shades := shadesOf(b, "#activation")
		if r := stat.Correlation(shades, values, nil); !(r > 0.99) || slices.Equal(shades, before) {
			t.Errorf("after %s, the shading has a correlation of %v with %s, or has not changed", action, r, name)
		}
		before = shades
	}
	wantShadingToFollow("loading")
	b.Do(chromedp.Click(chromedp.CSS("#telling button:last-child")))
	wantShadingToFollow("a click")
	b.Do(chromedp.Focus(chromedp.CSS("#unit")), chromedp.KeyEvent(kb.End))
	wantShadingToFollow("a key in the list")
	if got := browsertest.Evaluate[int](b, `document.querySelector("#unit").selectedIndex`); got != small.StateSize()-1 {
		t.Errorf("the list ends at %d", got)
	}
	b.Do(chromedp.Click(chromedp.CSS("#activation span:nth-child(2)")))
	if got := browsertest.Evaluate[string](b, `document.querySelector("#readout").textContent`); !strings.HasPrefix(got, `"<" had a probability of`) {
		t.Errorf("pointing at a character says %q", got)
	}
	if events := b.Events(); len(events) > 0 {
		t.Errorf("the page caused %q", events)
	}
}
