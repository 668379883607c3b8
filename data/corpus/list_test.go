package corpus

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestKindsOfItem(t *testing.T) {
	const text = " a b\r\nc\n \n%\nd\n % \n\n\ne  f"
	for _, c := range []struct {
		o    Options
		text string
		want []string
	}{
		{Options{Items: "line"}, text, []string{"%", "a b", "c", "d", "e  f"}},
		{Options{Items: "paragraph"}, text, []string{" a b\nc", "%\nd\n %", "e  f"}},
		{Options{Separator: "%"}, text, []string{" a b\nc", "d", "e  f"}},
		{Options{Items: "word"}, text, []string{"%", "a", "b", "c", "d", "e", "f"}},
		{Options{Items: "file"}, text, []string{" a b\nc\n \n%\nd\n % \n\n\ne  f"}},
		{Options{Items: "paragraph", Encoding: "bytes"}, text, []string{" a b\r\nc", "%\nd\n % ", "e  f"}},
		{Options{Items: "word", Column: "name"}, "name,n\n\"a b\nc\",1\n", []string{"a", "b", "c"}},
	} {
		corpus := mustLoad(t, c.text, c.o)
		got := slices.Sorted(corpus.Items())
		if !slices.Equal(got, c.want) || corpus.Vocab.Multiline() != strings.Contains(strings.Join(got, ""), "\n") {
			t.Errorf("%+v gave %q, want %q", c.o, got, c.want)
		}
	}
}

func TestWhatAnItemIs(t *testing.T) {
	c := mustLoad(t, "\r\n ann lee \r\n\t\r\nbo\u00a0\r\nann lee\r\n\r\ncy", Options{Lines: true})
	const want = `corpus: standard input, a list of 3 items, 14 symbols, 10 distinct
read as: text, utf-8
lengths: 2 to 7 symbols, median 2
items: "ann lee", "bo"
repeats: 1; an item counts as often as it occurs, or once with -unique`
	if got := summaryOf(c); got != want {
		t.Errorf("the summary is:\n%s", got)
	}
	c = mustLoad(t, " a\r\n\r\n\xa0\n", Options{Lines: true, Encoding: "bytes"})
	if got := slices.Sorted(c.Items()); !slices.Equal(got, []string{" a\r", "\xa0"}) {
		t.Errorf("as bytes, got %q", got)
	}
	writeFiles(t, map[string]string{"a.txt": "ann", "b.txt": "bo"})
	if c = mustLoad(t, "", Options{Data: ".", Lines: true}); c.ItemCount() != 2 {
		t.Errorf("two files give %q", slices.Collect(c.Items()))
	}
}

func TestListsThatAreRefused(t *testing.T) {
	limitMemory(t, 200_000)
	for text, want := range map[string]string{
		"": "is empty", "\n\n": "only blank lines",
		numbered("%d\n", 1000): "of memory", numbered("%d", 30_000): "of memory",
	} {
		_, err := load(t, text, Options{Lines: true})
		wantError(t, err, want)
	}
}

func TestRepeatsAndOtherColumnsDoNotCountAgainstMemory(t *testing.T) {
	limitMemory(t, 100_000)
	text := "name,note\n" + strings.Repeat("ann,"+strings.Repeat("a", 999)+"\n", 1000)
	for _, o := range []Options{{Lines: true, Header: "1"}, {Column: "name"}} {
		if c := mustLoad(t, text, o); c.ItemCount() != 1 || c.List.Items[0].Count != 1000 {
			t.Errorf("%+v gives %v", o, c.List.Items)
		}
	}
}

func TestLabelsAndTheDigestFollowTheCounts(t *testing.T) {
	read := func(rows string, unique bool) *Corpus {
		return mustLoad(t, "a,b\n"+rows, Options{Column: "a", Label: "b", Unique: unique})
	}
	once, twice := "x,cat\ny,dog\n", "x,cat\ny,dog\nx, Cat\n"
	if read(twice, false).LabelCounts()["cat"] != 2 || read(twice, true).LabelCounts()["cat"] != 1 {
		t.Error("a label must count as often as its items do, in any letter case")
	}
	if read(twice, false).SHA256 == read(once, false).SHA256 || read(twice, true).SHA256 != read(once, false).SHA256 {
		t.Error("a repeat must change the digest if it counts, and only then")
	}
}

func TestAValueIsCleanedAfterItsEscapes(t *testing.T) {
	c := mustLoad(t, `["a\n`+"\u0301"+`", "e\u0301\r\nb"]`, Options{Column: "1"})
	if got := slices.Sorted(c.Items()); !slices.Equal(got, []string{"a\n\u0301", "é\nb"}) {
		t.Errorf("got %+q", got)
	}
}

func TestRareSymbols(t *testing.T) {
	common := numbered("title %d\n", 5000)
	text := common
	for _, rare := range distinct(300) {
		text += fmt.Sprintf("title %c\n", rare)
	}
	list := mustLoad(t, text, Options{Lines: true, MinCount: 6})
	if list.ItemCount() != 5000 || list.Vocab.Size() != 16 || !strings.Contains(summaryOf(list), "the 300 rare ones") {
		t.Errorf("got:\n%s", summaryOf(list))
	}
	writeFiles(t, map[string]string{"val": "tit语语语语语语le"})
	c := mustLoad(t, text, Options{MinCount: 6, ValData: "val"})
	if textOf(c) != common+strings.Repeat("title \n", 300) || textOf(c.Val) != "title" || c.Vocab.Size() != 16 {
		t.Errorf("kept %d symbols, and the validation text %q", c.Len(), textOf(c.Val))
	}
	for _, isList := range []bool{false, true} {
		_, err := load(t, "abc", Options{MinCount: 2, Lines: isList})
		wantError(t, err, "leaves nothing")
	}
}
