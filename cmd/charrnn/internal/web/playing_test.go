package web

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/charrnn/charrnn/checkpoints"
	"github.com/charrnn/charrnn/cmd/charrnn/internal/browsertest"
	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/model"
)

// reciting returns a model that all but surely follows each symbol of a text by the next, and the last by the first.
func reciting(t *testing.T, symbols []rune, bytes bool) *checkpoints.Checkpoint {
	vocab, err := data.NewVocab(symbols, bytes, nil)
	must(t, err)
	size := len(symbols)
	config := model.Config{Cell: model.RNN, Vocab: size, Hidden: size, Layers: 1}
	layout := config.Layout()
	c := &checkpoints.Checkpoint{Model: config, Vocab: vocab, Params: make([]float32, layout.Size)}
	for id := range size {
		layout.Layers[0].WeightIH.In(c.Params)[id*size+id] = 9
		layout.DecoderWeight.In(c.Params)[(id+1)%size*size+id] = 25
	}
	return c
}

func TestStoppingAndStartingAgain(t *testing.T) {
	const item = "abcdefghijklmnopqrstuvwxyz0123456789"
	tab := openPage(t, asList(reciting(t, []rune("\n"+item), false), ""))
	click := chromedp.Click(chromedp.CSS("#write"))
	const isBusy, hasWholeItems = `$("output").ariaBusy === "true"`, `$("output").textContent.split("\n").every(` +
		`(item) => item === $("prompt").value.slice(0, -1) + "` + item + `")`
	tab.Want(`$("novel").checked = false, $("amount").value = 100000`)
	for _, length := range []string{`""`, "999999999"} {
		tab.Do(click)
		tab.Await(written + ".length > 500")
		tab.Want(isBusy, `$("amount").value = `+length+", true")
		tab.Do(click)
		tab.Want(idle, hasWholeItems, `$("amount").value = 100000`)
	}

	// The second click of a double one does nothing.
	const secondClick = `$("write").dispatchEvent(new MouseEvent("click", {detail: 2}))`
	tab.Do(click)
	tab.Await(written + ".length > 500")
	tab.Want(secondClick, isBusy)
	tab.Do(click)
	tab.Want(secondClick, idle, written+".length > 400")

	// Enter writes from the new prompt, even while the model is writing.
	tab.Do(click, chromedp.Focus(chromedp.CSS("#prompt")), chromedp.KeyEvent("9a"+kb.Enter))
	tab.Await(written + `.startsWith("9abc") && ` + written + ".length > 500")
	tab.Want(isBusy, `$("write").click(), `+hasWholeItems)
}

func TestALongTextIsNotLaidOutAgain(t *testing.T) {
	tab := openPage(t, reciting(t, []rune("ab😀"), false))
	tab.Want(`window.longest = 0, new MutationObserver((changes) => {
			for (const { addedNodes } of changes) {
				for (const node of addedNodes) longest = Math.max(longest, node.length ?? 0);
			}
		}).observe($("output"), {childList: true, subtree: true}), $("amount").value = 100000`,
		`$("prompt").value = "a"`,
		`$("prompt").dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", ctrlKey: true, bubbles: true})), true`)
	tab.Await(idle)
	tab.Want(written+` === "ab😀".repeat(33333) + "ab"`, `longest > 0 && longest <= 8000`,
		`[...$("output").children].every((block) => block.textContent.isWellFormed())`)
}

func TestThePageSuitsAnyReader(t *testing.T) {
	tab := openPage(t, reciting(t, []rune("سلام"), false))
	tab.Want(`$("prompt").value = "س \u200b", $("write").click(), true`)
	tab.Await(idle)
	tab.Want(`$("status").textContent.includes("never seen a space, U+200B,")`,
		`$("prompt").matches(":dir(rtl)") && $("output").firstChild.matches(":dir(rtl)")`,
		`$("temperature").labels[0].textContent.includes("Temperature")`)
	const nothingOverlaps = `[...document.querySelectorAll("h1, p, label > *, button, #output")].
		map((part) => part.getBoundingClientRect()).
		every((a, i, all) => a.right <= innerWidth && all.slice(i + 1).every(
			(b) => a.right <= b.left + 1 || b.right <= a.left + 1 || a.bottom <= b.top + 1 || b.bottom <= a.top + 1))`
	for _, size := range [][3]int64{{320, 640, 200}, {720, 330, 100}, {720, 330, 200}} {
		tab.Do(chromedp.EmulateViewport(size[0], size[1]))
		tab.Want(`document.documentElement.style.fontSize = "`+quote(size[2])+`%"`, nothingOverlaps,
			`document.documentElement.scrollWidth <= innerWidth`, `box("output").height >= 120`)
	}
}

func TestAModelOfBytesIsShownInItsEncoding(t *testing.T) {
	c := reciting(t, []rune{'\n', 0x93, 0xfa, 0x96, 0x7b}, true)
	var page strings.Builder
	if err := WritePage(&page, c, "", ""); err == nil || !strings.Contains(err.Error(), "-encoding is needed") {
		t.Errorf("got %v", err)
	}
	if err := WritePage(&page, reciting(t, []rune{'\n', 0xc3, 'a', 0xa9}, true), "", ""); err == nil {
		t.Error("bytes that could be UTF-8, but are never written as that, were exported")
	}
	must(t, WriteModule(new(strings.Builder), reciting(t, []rune{'\n', 0xc3, 0xa9}, true), ""))
	must(t, WritePage(&page, c, "", "shift_jis"))
	tab := browsertest.Open(t, page.String())
	tab.Await(idle)
	tab.Want(`$("prompt").value = "本語", $("write").click(), true`)
	tab.Await(idle)
	tab.Want(written+`.startsWith("本\n日本\n日本")`, status+`.includes("never seen “語”")`)
}

func TestTheModuleGuardsItsArguments(t *testing.T) {
	c := asList(untrained(t, model.RNN, "utf-8", []rune{-2, -3}, "a", "news"), "")
	got := runInNode(t, c, `import { labels, sample, score } from "./model.mjs";
		for (const misuse of [() => labels.unshift("any"), () => score("so", "news"), () => score("so", { lable: "a" }),
			() => sample("so")]) {
			try { misuse(); console.log("taken") } catch (error) { console.log(error.name) }
		}
		console.log(String(labels));`)
	if got != "TypeError\nRangeError\nRangeError\nRangeError\na,news\n" {
		t.Errorf("got %q", got)
	}
}

func TestNovelGetsPastAMemorisedList(t *testing.T) {
	c := asList(reciting(t, []rune("\nabc"), false), "", "abc")
	got := runInNode(t, c, `import { sample } from "./model.mjs";
		const items = new Set(sample({ novel: true, seed: 1 }));
		console.log(sample({ n: 1, seed: 1 })[0], items.size, items.has("abc"),
			sample({ novel: true, length: 2 }).length);`)
	if got != "abc 20 false 12\n" {
		t.Errorf("got %q", got)
	}
}
