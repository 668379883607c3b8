package data

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestKindsOfItem(t *testing.T) {
	const text = " a b\r\nc\n \n%\nd\n % \n\n\ne  f"
	for _, c := range []struct {
		o    LoadOptions
		text string
		want []string
	}{
		{LoadOptions{Items: "line"}, text, []string{"%", "a b", "c", "d", "e  f"}},
		{LoadOptions{Items: "paragraph"}, text, []string{"%\nd\n %", "a b\nc", "e  f"}},
		{LoadOptions{Separator: "%"}, text, []string{"a b\nc", "d", "e  f"}},
		{LoadOptions{Items: "word"}, text, []string{"%", "a", "b", "c", "d", "e", "f"}},
		{LoadOptions{Items: "file"}, text, []string{"a b\nc\n \n%\nd\n % \n\n\ne  f"}},
		{LoadOptions{Items: "paragraph", Encoding: "bytes"}, text, []string{" a b\r\nc", "%\nd\n % ", "e  f"}},
		{LoadOptions{Items: "word", Column: "name"}, "name,n\n\"a b\nc\",1\n", []string{"a", "b", "c"}},
	} {
		c.o.Stdin = strings.NewReader(c.text)
		corpus, _ := load(t, "-", c.o)
		got := slices.Sorted(corpus.Items())
		if !slices.Equal(got, c.want) || corpus.Vocab.Multiline() != strings.Contains(strings.Join(got, ""), "\n") {
			t.Errorf("%+v gave %q, want %q", c.o, got, c.want)
		}
	}
}

func TestAnItemStartsWithItsLabelAndEndsWithTheEnd(t *testing.T) {
	dir := t.TempDir()
	for _, label := range []string{"x", "y"} {
		var text strings.Builder
		for i := range 200 {
			fmt.Fprintf(&text, "%s\n%d\n\n", label, i)
		}
		writeFile(t, filepath.Join(dir, label+".txt"), text.String())
	}
	c, _ := load(t, dir, LoadOptions{Items: "paragraph", Label: "file"})
	if got := c.LabelCounts(); !maps.Equal(got, map[string]int{"x": 200, "y": 200}) {
		t.Fatalf("counted %v", got)
	}
	// A model that knows other labels numbers these differently.
	earlier, err := NewListVocab([]rune{-3, 'q', -2}, false, []string{"z", "y"})
	must(t, err)
	vocab, err := earlier.Extend(c.Vocab)
	must(t, err)
	must(t, c.Remap(vocab))
	end, _ := vocab.EndID()
	splits, err := c.Split(1, c.Len(), 0.5, 0.5)
	must(t, err)
	for _, split := range []struct {
		batches                      Batches
		minUnlabelled, maxUnlabelled int // items without their label
	}{{splits.Train, 10, 35}, {splits.Val, 0, 0}} {
		inputs, targets, resets := make([]int32, c.Len()), make([]int32, c.Len()), make([]bool, c.Len())
		split.batches.FillWithResets(0, inputs, targets, resets)
		unlabelled := 0
		for i, target := range targets {
			if target == NoTarget || !resets[i] {
				continue
			}
			label, err := vocab.LabelID(string(vocab.Append(nil, target)))
			if inputs[i] == end {
				unlabelled++
			} else if err != nil || inputs[i] != label || i > 0 && targets[i-1] != end {
				t.Fatalf("the item at %d starts with %d, and not its label %d (%v)", i, inputs[i], label, err)
			}
		}
		if unlabelled < split.minUnlabelled || unlabelled > split.maxUnlabelled {
			t.Errorf("%d of 200 items have no label", unlabelled)
		}
	}
}

func TestRareSymbols(t *testing.T) {
	var text strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&text, "title %d\n", i)
	}
	common := text.String()
	for i := range 100 {
		fmt.Fprintf(&text, "title %c\n", '语'+rune(i))
	}
	list, _ := load(t, "-", LoadOptions{Lines: true, Stdin: strings.NewReader(text.String())})
	if advice := strings.Join(list.Advice(), "\n"); !strings.Contains(advice, "100 of the 116 different symbols") || !strings.Contains(advice, "-min_count 6") {
		t.Errorf("got the advice %q", advice)
	}
	list, notices := load(t, "-", LoadOptions{Lines: true, MinCount: 6, Stdin: strings.NewReader(text.String())})
	if list.ItemCount() != 5000 || list.Vocab.Size() != 16 || !strings.Contains(notices, "100 of the items") || len(list.Advice()) > 0 {
		t.Errorf("kept %d items with %d symbols, and said %q", list.ItemCount(), list.Vocab.Size(), notices)
	}

	val := filepath.Join(t.TempDir(), "val.txt")
	writeFile(t, val, "tit语语语语语语le")
	c, _ := load(t, "-", LoadOptions{MinCount: 6, Val: val, Stdin: strings.NewReader(text.String())})
	whole := func(c *Corpus) string { return string(c.appendItem(nil, item{length: c.Len()})) }
	if whole(c) != common+strings.Repeat("title \n", 100) || whole(c.Val) != "title" || c.Vocab.Size() != 16 {
		t.Errorf("kept %d symbols, and the validation text %q", c.Len(), whole(c.Val))
	}
}

func TestOrdinaryTextsAreNotTakenForTables(t *testing.T) {
	for _, line := range []string{"Smith, John %d\n", "\tx%d := f(a,b);\n", "And so, %d times, we sang;\n", "[%d] A footnote.\n", "Line %d,\n", "{%d} braces\n", "春眠不觉晓,处处闻啼鸟%d。\n", "The Emma%d Lena Band\n"} {
		var text strings.Builder
		for i := range 50 {
			fmt.Fprintf(&text, line, i)
		}
		if advice := corpusOf(t, text.String()).Advice(); len(advice) > 0 {
			t.Errorf("lines like %q got the advice %q", line, advice)
		}
	}
}
