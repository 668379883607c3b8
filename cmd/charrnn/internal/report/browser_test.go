package report

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"gonum.org/v1/gonum/stat"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/cmd/charrnn/internal/browsertest"
	"github.com/charrnn/charrnn/data"
)

// shadesOf returns the opacity of each glyph of a panel, negative where it is blue, and then on the same scale.
func shadesOf(b *browsertest.Tab, panel string) []float64 {
	return browsertest.Evaluate[[]float64](b, `[...document.querySelectorAll("`+panel+` span")].map((span) => {
		const [red, , blue, opacity] = getComputedStyle(span).backgroundColor.match(/[\d.]+/g).map(Number);
		return blue > red ? -opacity * 0.7 / 0.55 : opacity;
	})`)
}

func TestThePageWorksInABrowser(t *testing.T) {
	const markup = `</script><script>console.log(1)</script><!--<img src="x.png">&amp;{{.}}`
	text := "\n" + strings.Repeat(markup+"\n\tZoë said 語😀\u2028 so.\n\n", 4)
	r := untrained(t, small, text, false)
	r.Source = markup
	r.Checkpoint.Run = &checkpoints.Run{TrainLosses: []float32{4, 3, 2},
		Validations: []checkpoints.Validation{{Step: 3, Loss: 2.5}}}
	b := browsertest.Open(t, pageOf(t, r))

	textOf := func(selector string) string {
		return browsertest.Evaluate[string](b, `document.querySelector("`+selector+`").textContent`)
	}
	firstSample, err := r.sample(t.Context(), temperatures[0], sampleLength, 0)
	must(t, err)
	for selector, want := range map[string]string{
		"h1": filepath.Base(markup), "#surprise": text, "#activation": text, "#samples .text": firstSample[0].Text,
	} {
		if got := textOf(selector); got != want {
			t.Errorf("%s shows %q, want %q", selector, got, want)
		}
	}
	if got := textOf("#curves svg"); !strings.Contains(got, "validation") {
		t.Errorf("the plot says %q", got)
	}

	r.Text = strings.NewReader(text)
	traced, _ := traceOf(t, r)
	for i, shade := range shadesOf(b, "#surprise")[1:] {
		if bits := float64(*traced[i+1].Bits); !(math.Abs(shade-0.75*min(bits/10, 1)) <= 0.01) {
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
		for _, g := range traced {
			value := float64(g.state[2*layer*small.Hidden+index])
			if kind == "cell" {
				value = math.Tanh(float64(g.state[(2*layer+1)*small.Hidden+index]))
			}
			values = append(values, value)
		}
		shades := shadesOf(b, "#activation")
		if r := stat.Correlation(shades, values, nil); !(r > 0.98) || slices.Equal(shades, before) {
			t.Errorf("after %s, the shading has a correlation of %v with %s, or has not changed", action, r, name)
		}
		before = shades
	}
	wantShadingToFollow("loading")
	b.Do(chromedp.Click(chromedp.CSS("#suggested button:last-child")))
	wantShadingToFollow("a click")
	b.Do(chromedp.Focus(chromedp.CSS("#unit")), chromedp.KeyEvent(kb.End))
	wantShadingToFollow("a key in the list")
	b.Want(fmt.Sprint(`$("#unit").selectedIndex === `, small.StateSize()-1))
	b.Do(chromedp.Click(chromedp.CSS("#activation span:nth-child(2)")))
	if got := textOf("#readout"); !strings.HasPrefix(got, `"<" had a probability of`) {
		t.Errorf("pointing at a character says %q", got)
	}
	if events := b.Events(); len(events) > 0 {
		t.Errorf("the page caused %q", events)
	}
}

const prose = "She said \"not at all\", and left.\nThen \"why\" came up again and again.\n\n"

const readoutIsBeside = `!$("#readout").hidden && box("#readout").top >= 0 && box("#readout").bottom <= innerHeight &&
	box("#readout").left >= 0 && box("#readout").right <= innerWidth &&
	Math.abs(box("#readout").bottom - box("#activation .pointed").top) < 150`

func TestTheShadedTextOnAPhoneAndALaptop(t *testing.T) {
	b := browsertest.Open(t, pageOf(t, untrained(t, small, strings.Repeat(prose, 20), false)))
	pointedIs := func(n int) string {
		return fmt.Sprintf(`$("#activation .pointed") === $("#activation span:nth-child(%d)")`, n)
	}
	for _, size := range [][2]int64{{1280, 800}, {390, 720}} {
		b.Do(chromedp.EmulateViewport(size[0], size[1]), chromedp.Click(chromedp.CSS("#activation span:nth-child(2)")))
		b.Want(readoutIsBeside, pointedIs(2), `document.documentElement.scrollWidth <= innerWidth`)
	}

	// A swipe chooses nothing, and the keyboard does.
	b.Want(`["pointerenter", "pointerdown", "pointermove"].every((type) =>
		$("#activation span:nth-child(9)").dispatchEvent(
			new PointerEvent(type, {pointerType: "touch", bubbles: true})))`, pointedIs(2))
	b.Do(chromedp.Focus(chromedp.CSS("#activation")), chromedp.KeyEvent(kb.ArrowRight+kb.ArrowDown))
	b.Want(readoutIsBeside, pointedIs(3+strings.Index(prose, "Then")))

	// The readout follows the unit.
	const namesOneUnit = `$("#readout").textContent.includes(
		$("#unit").selectedOptions[0].text.split(":")[0] + " is") &&
		$("#unit-name").textContent === $("#unit").selectedOptions[0].text`
	b.Do(chromedp.Focus(chromedp.CSS("#unit")), chromedp.KeyEvent(kb.End))
	b.Want(`$("#unit").selectedIndex > 0`, namesOneUnit)

	// The unit's whole name and its buttons stand by its pane, and a weak unit gets no button.
	b.Want(`$("#unit-name").scrollWidth <= $("#unit-name").clientWidth`,
		`box("#activation").top - box("#suggested").bottom < 80`,
		`$("#unit-name").textContent.includes("weakly")`,
		`[...$("#suggested").children].every((button) => Math.abs(units[button.value].r) >= 0.5)`)

	// After Back or reloading, the unit is kept.
	const namesUnit = `$("#unit-name").textContent === $("#unit").selectedOptions[0].text`
	// Listening for unload keeps the page out of the cache.
	browsertest.Evaluate[bool](b, `addEventListener("unload", () => {});
		setTimeout(() => (location = "about:blank")); true`)
	b.Await(`location.href === "about:blank"`)
	browsertest.Evaluate[bool](b, `setTimeout(() => history.back()); true`)
	b.Await(`document.readyState === "complete" && Boolean(document.querySelector("#unit")?.length)`)
	keepsUnit := []string{namesUnit, `$("#unit").selectedIndex === units.length - 1`}
	b.Want(keepsUnit...)
	b.Do(chromedp.Reload())
	b.Want(keepsUnit...)

	// The keys go on from the end, and from wherever the text has been scrolled to.
	b.Do(chromedp.Focus(chromedp.CSS("#activation")), chromedp.KeyEvent(kb.End+kb.ArrowLeft))
	b.Want(`$("#activation .pointed") === $("#activation span:nth-last-child(2)")`,
		`$("#activation").scrollTop /= 2`)
	b.Do(chromedp.KeyEvent(kb.ArrowRight))
	b.Want(`Math.abs(pointed.index / glyphs.length - 0.4) < 0.3`,
		`[...document.querySelectorAll("button, select")].every((control) => control.offsetHeight >= 44)`)
}

func TestSamplesAreWholeAndCanBeCopied(t *testing.T) {
	r := untrained(t, small, prose, false)
	r.Checkpoint.List = checkpoints.NewList(checkpoints.HashItems("x"))
	r.Checkpoint.Run = &checkpoints.Run{ImportedFrom: "torch-rnn", Step: 240}
	b := browsertest.Open(t, pageOf(t, r))
	b.Want(`$("header").textContent.includes("240 steps") && !$("header").textContent.includes("epochs")`,
		`$("#samples .text").scrollHeight <= $("#samples .text").clientHeight + 1`,
		`getSelection().selectAllChildren($("#samples .text")),
			String(getSelection()).trim().split(/\n+/).length === 20`,
		`navigator.clipboard.writeText = async (text) => { window.copied = text }`)
	b.Do(chromedp.Click(chromedp.CSS("#samples .copy")))
	b.Want(`window.copied === $("#samples .text").textContent`)
}

func TestRunsSideBySide(t *testing.T) {
	run := func(name string, loss float64, options string) subject {
		s := untrained(t, small, prose, false)
		s.Checkpoint.Run = &checkpoints.Run{
			Step: 2, CorpusSHA256: "0", Options: []byte(options), ValSeconds: []float64{5, 9},
			Validations: []checkpoints.Validation{{Step: 1, Loss: 3}, {Step: 2, Loss: loss}},
		}
		s.Name, s.History = name, s.Checkpoint.Run
		return s
	}
	b := browsertest.Open(t, pageOf(t, run("plain", 2, `{}`), run("<b>", 1.5, `{"dropout":0.5}`).Run,
		run("other split", 1, `{"val_frac":0.01}`).Run))
	b.Want(`$(".best h3").textContent === "<b>" && document.querySelectorAll(".best").length === 1`,
		`$("header h1").textContent.endsWith("<b>")`,
		`$(".best .settings").textContent === "dropout 0.5 val_frac 0.05 "`,
		`$("#warning").textContent.includes("since they differ in -train_frac or -val_frac.")`,
		`$("#step-chart").querySelectorAll(".curve").length === 3`, `box("#time-chart").height === 0`)
	b.Do(chromedp.Click(chromedp.CSS("#by-time")))
	b.Want(`box("#time-chart").height > 0 && box("#step-chart").height === 0`,
		`$("#time-chart").textContent.includes("seconds")`)
	if events := b.Events(); len(events) > 0 {
		t.Errorf("the page caused %q", events)
	}
}

func TestManyDifferencesFitAPhone(t *testing.T) {
	run := func(i int) subject {
		s := untrained(t, small, prose, false)
		options := `{"dropout":0.%d,"seed":%[1]d,"learning_rate":0.00%[1]d,"warmup":%[1]d,"grad_clip":%[1]d,` +
			`"learning_rate_decay_after":%[1]d,"weight_decay":%[1]d,"embedding_rate":%[1]d,"max_epochs":%[1]d}`
		s.Checkpoint.Run = &checkpoints.Run{Options: fmt.Appendf(nil, options, i)}
		s.Name, s.History = strings.Repeat("name", 5*i), s.Checkpoint.Run
		return s
	}
	b := browsertest.Open(t, pageOf(t, run(1), run(2).Run, run(3).Run, run(4).Run, run(5).Run))
	b.Do(chromedp.EmulateViewport(390, 720))
	b.Want(`document.querySelectorAll(".settings span").length === 45`,
		`[...document.querySelectorAll("#ranking *")].every((part) => part.getBoundingClientRect().right <= 390)`,
		`document.documentElement.scrollWidth <= 390`)
}

func TestLongItemsAreApartWholeAndLabelled(t *testing.T) {
	r := untrained(t, small, "ab\n", false)
	c := r.Checkpoint
	c.Vocab = data.VocabForItems([]rune("ab"), false, []string{"<i>"})
	c.Model.Vocab = c.Vocab.Size()
	c.List, r.Text = checkpoints.NewList(checkpoints.HashItems("x")), nil
	c.List.Labels = map[string]int{"<i>": 1}
	// With these weights an item has about 700 symbols at temperature 1, and does not end at 0.4.
	c.Params = make([]float32, c.Model.Layout().Size)
	end, _ := c.Vocab.EndID()
	c.Model.Layout().DecoderBias.In(c.Params)[end] = -5.9
	b := browsertest.Open(t, pageOf(t, r))
	b.Want(`window.items = [...document.querySelectorAll("#samples .item")]`,
		`items.some((item) => item.textContent.length > 500 && !item.matches(".cut"))`,
		`items[0].matches(".cut") && getComputedStyle(items[0].firstChild, "::after").content.includes("cut off")`,
		`items[1].getBoundingClientRect().top > items[0].getBoundingClientRect().bottom`,
		`items.every((item) => getComputedStyle(item, "::before").content === '"<i>"')`,
		`$("#surprise span").dataset.label === "<i>" && getComputedStyle($("#surprise")).whiteSpace === "pre-wrap"`)
}
