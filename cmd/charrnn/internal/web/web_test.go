package web

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/charrnn/charrnn/backends"
	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/cmd/charrnn/internal/browsertest"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/model"
	"github.com/charrnn/charrnn/sample"
)

const (
	markup = `</script><img src=x onerror=console.log(1)>`
	text   = "\n  Zoe\u0308 said 語😀 so.\r\n  The € end\n\n" + markup + "\n-----\nso\n"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// untrained knows all of text but the euro sign, and has weights large enough for its predictions to vary.
func untrained(
	t *testing.T, cell model.Cell, encoding string, special []rune, labels ...string,
) *checkpoints.Checkpoint {
	known := []byte(strings.ReplaceAll(text, "€", ""))
	symbols := []rune(string(data.Clean(known)))
	if encoding == data.Bytes {
		symbols = nil
		for _, b := range known {
			symbols = append(symbols, rune(b))
		}
	}
	slices.Sort(symbols)
	vocab, err := data.NewVocab(append(slices.Compact(symbols), special...), encoding == data.Bytes, labels)
	must(t, err)
	config := model.Config{Cell: cell, Vocab: vocab.Size(), Hidden: 13, Layers: 2}
	c := &checkpoints.Checkpoint{Model: config, Vocab: vocab, Encoding: encoding, Params: config.Init(1)}
	for i := range c.Params {
		c.Params[i] *= 6
	}
	return c
}

func asList(c *checkpoints.Checkpoint, items string, known ...string) *checkpoints.Checkpoint {
	c.List = checkpoints.NewList(checkpoints.HashItems(append(known, "x")...))
	c.List.Items, c.List.Labels = items, map[string]int{}
	for _, label := range c.Vocab.Labels() {
		c.List.Labels[label] = 1
	}
	return c
}

func module(t *testing.T, c *checkpoints.Checkpoint) string {
	var source strings.Builder
	must(t, WriteModule(&source, c, "utf-8"))
	return source.String()
}

// runInNode runs a script beside model.mjs, and returns what it printed.
func runInNode(t *testing.T, c *checkpoints.Checkpoint, script string) string {
	t.Helper()
	if _, err := exec.LookPath("node"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("needs node")
	}
	node := exec.CommandContext(t.Context(), "node", "--input-type=module", "--eval", script)
	node.Dir = t.TempDir()
	must(t, os.WriteFile(filepath.Join(node.Dir, "model.mjs"), []byte(module(t, c)), 0o600))
	printed, err := node.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, printed)
	}
	return string(printed)
}

func quote(value any) string {
	quoted, _ := json.Marshal(value)
	return string(quoted)
}

func TestTheEngineScoresAndSamplesAsGoDoes(t *testing.T) {
	cases := map[string]*checkpoints.Checkpoint{
		"bytes":      untrained(t, model.LSTM, "bytes", nil),
		"lines":      asList(untrained(t, model.LSTM, "utf-8", nil), ""),
		"words":      asList(untrained(t, model.GRU, "utf-8", nil), "word"),
		"paragraphs": asList(untrained(t, model.LSTM, "utf-8", []rune{-1, -2, -3}, "__proto__", markup), "paragraph"),
	}
	for _, cell := range model.Cells() {
		cases[string(cell)] = untrained(t, cell, "utf-8", nil)
	}
	engines := map[string]func(t *testing.T) func(c *checkpoints.Checkpoint, expression string) string{
		"node": func(t *testing.T) func(*checkpoints.Checkpoint, string) string {
			return func(c *checkpoints.Checkpoint, expression string) string {
				return runInNode(t, c, `import { sample, score } from "./model.mjs";
					console.log(JSON.stringify(`+expression+"))")
			}
		},
		"chromium": func(t *testing.T) func(*checkpoints.Checkpoint, string) string {
			tab := browsertest.Open(t, "<!DOCTYPE html>")
			return func(c *checkpoints.Checkpoint, expression string) string {
				source := module(t, c) + "window.result = JSON.stringify(" + expression + ")"
				browsertest.Evaluate[bool](tab, `delete window.result;
					document.body.append(Object.assign(document.createElement("script"),
					{type: "module", text: `+quote(source)+"})); true")
				tab.Await("window.result !== undefined")
				return browsertest.Evaluate[string](tab, "window.result")
			}
		},
	}
	for name, open := range engines {
		t.Run(name, func(t *testing.T) {
			run := open(t)
			for name, c := range cases {
				m, label := sample.NewModel(c, backends.Target{}), "undefined"
				if len(c.Vocab.Labels()) > 0 {
					m, _ = m.WithLabel(markup)
					label = quote(markup)
				}
				want, err := m.ScoreText(t.Context(), strings.NewReader(text))
				must(t, err)
				var greedy string
				o := sample.Options{Prime: "so", Length: 6}
				must(t, m.GenerateEach(t.Context(), o, func(text sample.Text) error {
					greedy = strings.ToValidUTF8(text.Text, "")
					return nil
				}))
				must(t, m.Close())

				var got struct {
					Loss    float64
					Symbols int
					Texts   []string
				}
				printed := run(c, fmt.Sprintf(`{...score(%s, {label: %s}),
					texts: sample({prime: "so", n: 1, length: 6, topK: 1, label: %[2]s})}`, quote(text), label))
				must(t, json.Unmarshal([]byte(printed), &got))
				scoresAlike := math.Abs(got.Loss-want.Loss) <= 0.001 && got.Symbols == want.Symbols
				if !scoresAlike || strings.ReplaceAll(got.Texts[0], "\uFFFD", "") != greedy {
					t.Errorf("%s: got %s, want %+v and %q", name, printed, want, greedy)
				}
			}
		})
	}
}

func TestNovelItemsAreNotInTheList(t *testing.T) {
	prime := strings.Repeat("語", 30) // which takes SHA-256 a second block
	c := untrained(t, model.LSTM, "utf-8", nil)
	var known []string
	for _, symbol := range c.Vocab.Symbols() {
		if symbol != 'Z' && symbol != 'ë' {
			known = append(known, strings.TrimSpace(prime+string(symbol)))
		}
	}
	got := runInNode(t, asList(c, "", known...), `import { sample } from "./model.mjs";
		const options = { prime: `+quote(prime)+`, length: 1, novel: true, temperature: 9, seed: 1 };
		console.log(sample(options).map((item) => item.at(-1)).sort().join(""),
			String(sample(options)) === String(sample(options)));`)
	if got != "Zë true\n" {
		t.Errorf("got %q", got)
	}
}

func TestABareModelHasDistinctItemsButNoNovelOnes(t *testing.T) {
	c := asList(untrained(t, model.LSTM, "utf-8", nil), "").Bare()
	got := runInNode(t, c, `import { sample } from "./model.mjs";
		console.log(new Set(sample({ length: 1, temperature: 9, distinct: true, seed: 1 })).size);
		try { sample({ novel: true }) } catch (error) { console.log(error.message) }`)
	if !strings.HasPrefix(got, "20\nnovel needs the hashes") {
		t.Errorf("got %q", got)
	}

	// With these weights and that prompt, every item is one Z.
	z, _ := c.Vocab.ID('Z')
	end, _ := c.Vocab.EndID()
	clear(c.Params)
	bias := c.Model.Layout().DecoderBias.In(c.Params)
	bias[z], bias[end] = 40, 200
	tab := openPage(t, c)
	tab.Want(`$("temperature").value = 0.1, $("prompt").value = "Z", $("write").click(), true`)
	tab.Await(idle)
	const option = `document.querySelector(".check").innerText.trim()`
	shown := browsertest.Evaluate[string](tab, "["+option+","+written+","+status+`].join("|")`)
	if !strings.HasPrefix(shown, "No repeats|Z|Only 1 different") {
		t.Errorf("the page shows %q", shown)
	}
}

func TestUnseenSymbolsCostAsInGo(t *testing.T) {
	c := untrained(t, model.LSTM, "utf-8", nil)
	var got []struct {
		Loss            float64
		Symbols, Unseen int
	}
	must(t, json.Unmarshal([]byte(runInNode(t, c, `import { score } from "./model.mjs";
		const odd = "The 日本ΩΩΩend";
		console.log(JSON.stringify([score("The end"), score(odd), score(odd, { unseen: "skip" })]));`)), &got))
	plain, charged, skipped := got[0], got[1], got[2]
	want := (6*plain.Loss + 5*sample.NewModel(c, backends.Target{}).UnseenLoss()) / 11
	if !(math.Abs(charged.Loss-want) < 1e-9) || charged.Symbols != 11 || charged.Unseen != 5 {
		t.Errorf("got %+v, want %v over 11 symbols", charged, want)
	}
	if skipped.Loss != plain.Loss || skipped.Symbols != 6 {
		t.Errorf("skipping gives %+v, want %+v", skipped, plain)
	}
}

func TestAPromptLosesWholeCharacters(t *testing.T) {
	// The model knows the bytes of 語 and 😀, and so two of the three of 誤, and three of the four of 😁.
	got := runInNode(t, untrained(t, model.LSTM, "bytes", nil), `import { sample } from "./model.mjs";
		console.log(sample({ prime: "s誤語😁😀o", length: 0 })[0]);`)
	if got != "s語😀o\n" {
		t.Errorf("got %q", got)
	}
}

func TestTheDocumentedScriptRuns(t *testing.T) {
	manual, err := os.ReadFile("../../../../docs/export.md")
	must(t, err)
	script := regexp.MustCompile("(?s)```js\n(.*?)```").FindSubmatch(manual)
	got := runInNode(t, untrained(t, model.LSTM, "utf-8", nil), string(script[1]))
	if !strings.HasPrefix(got, "The ") || !strings.Contains(got, "symbols: ") {
		t.Errorf("it printed %q", got)
	}
}

func openPage(t *testing.T, c *checkpoints.Checkpoint) *browsertest.Tab {
	var page strings.Builder
	must(t, WritePage(&page, c, markup, ""))
	tab := browsertest.Open(t, page.String())
	tab.Do(chromedp.EmulateViewport(390, 720))
	tab.Await(idle)
	t.Cleanup(func() {
		if events := tab.Events(); len(events) > 0 {
			t.Errorf("the page caused %q", events)
		}
	})
	return tab
}

const (
	idle    = `document.querySelector("#output").ariaBusy === "false"`
	written = `document.querySelector("#output").textContent`
	status  = `document.querySelector("#status").textContent`
)

func TestThePageWritesATextByKeyboard(t *testing.T) {
	tab := openPage(t, untrained(t, model.LSTM, "utf-8", nil))
	tab.Do(chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(markup+"€"+kb.Tab+kb.Tab+"999"+kb.Enter))
	tab.Await(idle + "&&" + written + ".startsWith(" + quote(markup) + ")")
	if got := browsertest.Evaluate[int](tab, "[..."+written+"].length"); got != len(markup)+999 {
		t.Errorf("it shows %d symbols", got)
	}
	if got := browsertest.Evaluate[string](tab, status); !strings.Contains(got, "never seen “€”") {
		t.Errorf("it says %q", got)
	}
	if !browsertest.Evaluate[bool](tab, `document.querySelector("h1").textContent === `+quote(markup)+` &&
		document.documentElement.scrollWidth <= 390`) {
		t.Error("the title is not text, or the page is wider than a phone")
	}
	browsertest.Evaluate[bool](tab, `navigator.clipboard.writeText = async (text) => { window.copied = text }; true`)
	tab.Do(chromedp.KeyEvent(kb.Tab + kb.Tab + kb.Enter))
	tab.Await("window.copied === " + written)

	// A long text can be stopped, so the page answers while it writes.
	browsertest.Evaluate[bool](tab, `document.querySelector("#amount").value = 100000;
		document.querySelector("#write").click(); true`)
	tab.Await(written + ".length > 2000")
	browsertest.Evaluate[bool](tab, `document.querySelector("#write").click(); true`)
	if !browsertest.Evaluate[bool](tab, idle+"&&"+written+".length < 100000") {
		t.Error("it did not stop")
	}
}

func TestThePageGivesItemsOfALabel(t *testing.T) {
	c := asList(untrained(t, model.RNN, "utf-8", []rune{-2, -3}, "a", markup), "")
	// The second label, and nothing else, turns on a unit that makes the next symbol a Z.
	layout, hidden := c.Model.Layout(), c.Model.Hidden
	label, _ := c.Vocab.LabelID(markup)
	z, _ := c.Vocab.ID('Z')
	clear(c.Params)
	layout.Layers[0].WeightIH.In(c.Params)[label], layout.Layers[1].WeightIH.In(c.Params)[0] = 9, 9
	layout.DecoderWeight.In(c.Params)[int(z)*hidden] = 99

	tab := openPage(t, c)
	allStartWithZ := written + `.split("\n").filter((item) => item[0] === "Z").length === 20`
	if browsertest.Evaluate[bool](tab, allStartWithZ) {
		t.Error("all items have one label")
	}
	tab.Do(chromedp.Focus(chromedp.CSS("#label")), chromedp.KeyEvent(kb.End), chromedp.Click(chromedp.CSS("#write")))
	tab.Await(idle + "&&" + allStartWithZ)
}

func TestTheDefaultModelsPageIsSmall(t *testing.T) {
	c := untrained(t, model.LSTM, "utf-8", nil)
	c.Model.Vocab, c.Model.Hidden = 65, 128
	c.Params = c.Model.Init(1)
	var page bytes.Buffer
	if err := WritePage(&page, c, "", ""); err != nil || page.Len() > 800_000 {
		t.Errorf("it has %d bytes (%v)", page.Len(), err)
	}
	c.Params[0] = 1e5
	if err := WritePage(&page, c, "", ""); err == nil {
		t.Error("a weight that 16 bits cannot hold was exported")
	}
}
