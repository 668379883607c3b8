package data

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func listOf(t *testing.T, text string) *Corpus {
	t.Helper()
	c, _ := load(t, "-", LoadOptions{Lines: true, Stdin: strings.NewReader(text)})
	return c
}

func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// epochOf reads an epoch's items back, row after row, and fails unless each row is whole items
// and then padding.
func epochOf(t rapid.TB, b Batches, epoch int) (items []string) {
	inputs, targets := make([]int32, b.rows*b.steps), make([]int32, b.rows*b.steps)
	newline := b.corpus.Vocab.ids['\n']
	rows, last := make([][]byte, b.rows), slices.Repeat([]int32{newline}, b.rows)
	for i := range b.Len() {
		b.Fill(epoch*b.Len()+i, inputs, targets)
		if slices.Max(targets) == NoTarget {
			t.Fatalf("batch %d is empty", i)
		}
		for k, target := range targets {
			row := k % b.rows
			if last[row] == NoTarget && target == NoTarget {
				continue
			}
			if inputs[k] != last[row] || target == NoTarget && last[row] != newline {
				t.Fatalf("in row %d of batch %d, target %d is followed by input %d and target %d", row, i, last[row], inputs[k], target)
			}
			if last[row] = target; target != NoTarget {
				rows[row] = b.corpus.Vocab.Append(rows[row], target)
			}
		}
	}
	for _, row := range rows {
		items = slices.AppendSeq(items, strings.Lines(string(row)))
	}
	return items
}

func sorted(items []string) []string { return slices.Sorted(slices.Values(items)) }

func TestAnEpochHasEachItemAsOftenAsItOccursAndTheRarestAreHeldOut(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		lines := rapid.SliceOfN(rapid.StringMatching(`[abé]{1,3}\n|[abé]{1,40}\n`), 0, 80).Draw(r, "lines")
		lines = append(lines, "x\n", "y\n", "x\n")
		rows, steps := rapid.IntRange(1, 9).Draw(r, "rows"), rapid.IntRange(1, 12).Draw(r, "steps")
		splits, err := listOf(t, strings.Join(lines, "")).Split(rows, steps, 0.6, 0.2)
		must(t, err)
		train := splits.Train.WithSeed(rapid.Uint64().Draw(r, "seed"))
		epoch := rapid.IntRange(0, 5).Draw(r, "epoch")
		got := sorted(slices.Concat(epochOf(r, train, epoch), epochOf(r, splits.Val, 0), epochOf(r, splits.Test, 0)))
		counts := map[string]int{}
		for _, line := range lines {
			counts[line]++
		}
		heldOut := slices.Concat(epochOf(r, splits.Val, 0), epochOf(r, splits.Test, 0))
		want := slices.DeleteFunc(lines, func(line string) bool { return slices.Contains(heldOut, line) })
		for _, trained := range want {
			if slices.ContainsFunc(heldOut, func(item string) bool { return counts[item] > counts[trained] }) {
				r.Fatalf("%q is trained on, and a commoner item is among the held-out %q", trained, heldOut)
			}
		}
		want = sorted(append(want, heldOut...))
		if !slices.Equal(got, want) || splits.Val.Len() == 0 {
			r.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestTheOrderIsAFunctionOfSeedAndEpoch(t *testing.T) {
	text := numbered("%d\n", 2000)
	split := func(text string) Splits {
		splits, err := listOf(t, text).Split(10, 8, 0.95, 0.05)
		must(t, err)
		return splits
	}
	s := split(text)
	first, second, reseeded := epochOf(t, s.Train, 0), epochOf(t, s.Train, 1), epochOf(t, s.Train.WithSeed(1), 1)
	if slices.Equal(first, second) || slices.Equal(second, reseeded) || slices.Equal(sorted(first[:150]), sorted(second[:150])) {
		t.Error("another epoch or seed must give another order")
	}
	lines := slices.Collect(strings.Lines(text))
	slices.Reverse(lines)
	if !slices.Equal(second, epochOf(t, split(strings.Join(lines, "")).Train, 1)) {
		t.Error("an epoch depends on those before it, or on the order of the file")
	}
	positions := len(strings.Join(first, ""))
	if len(first) != 1900 || s.Train.Len() > positions/80+2 {
		t.Errorf("%d items of %d positions take %d batches of 80", len(first), positions, s.Train.Len())
	}
}

func TestWhatAnItemIs(t *testing.T) {
	const untidy = "\r\n ann lee \r\n\t\r\nbo\u00a0\r\nann lee\r\n\r\ncy"
	c, notices := load(t, "-", LoadOptions{Lines: true, Stdin: strings.NewReader(untidy)})
	got := slices.Sorted(c.Items())
	if !slices.Equal(got, []string{"ann lee", "bo", "cy"}) || c.Len() != 14 || string(c.Vocab.Symbols()) != "\n abcelnoy" || c.Occurrences() != 4 || notices != "" {
		t.Errorf("got %q, of %d symbols from %q, with the notices %q", got, c.Len(), c.Vocab.Symbols(), notices)
	}
	c, _ = load(t, "-", LoadOptions{Lines: true, Encoding: "bytes", Stdin: strings.NewReader(" a\r\n\r\n\xa0\n")})
	if got := slices.Sorted(c.Items()); !slices.Equal(got, []string{" a\r", "\xa0"}) {
		t.Errorf("as bytes, got %q", got)
	}

	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "a.txt"), "ann")
	writeFile(t, filepath.Join(dir, "b.txt"), "bo")
	if c, _ = load(t, dir, LoadOptions{Lines: true}); c.ItemCount() != 2 {
		t.Errorf("two files give %q", slices.Collect(c.Items()))
	}
}

func TestListsThatAreRefused(t *testing.T) {
	limitMemory(t, 50_000)
	for text, want := range map[string]string{"": "is empty", "\n\n": "only blank lines", numbered("%d\n", 1000): "of memory"} {
		_, err := Load(t.Context(), "-", LoadOptions{Lines: true, Stdin: strings.NewReader(text)})
		wantError(t, err, want)
	}
	_, err := listOf(t, "a\na\n").Split(1, 1, 0.95, 0.05)
	wantError(t, err, "1 distinct items", "need 2")
}

func TestRepeatsDoNotCountAgainstMemory(t *testing.T) {
	limitMemory(t, 1<<20)
	const repeats = detectLength/1000 + 1
	list, path := strings.Repeat(strings.Repeat("a", 999)+"\n", repeats), filepath.Join(t.TempDir(), "list.txt")
	writeFile(t, path, list)
	for _, source := range []string{path, "-"} {
		c, _ := load(t, source, LoadOptions{Lines: true, Stdin: strings.NewReader(list)})
		if c.ItemCount() != 1 || c.Occurrences() != repeats {
			t.Errorf("%s has %d distinct items of %d", source, c.ItemCount(), c.Occurrences())
		}
	}

	// The start of a pipe cannot tell what this is.
	list += "caf\xe9\n"
	_, err := Load(t.Context(), "-", LoadOptions{Lines: true, Stdin: strings.NewReader(list)})
	wantError(t, err, "name its encoding with -encoding")
	c, _ := load(t, "-", LoadOptions{Lines: true, Encoding: "windows-1252", Stdin: strings.NewReader(list)})
	if !slices.Contains(slices.Collect(c.Items()), "café") {
		t.Error("the named encoding was not used")
	}
}

func TestLooksLikeList(t *testing.T) {
	for format, want := range map[string]bool{
		"name%d\n": true, "Upper Slaughter %d\n": true,
		"Shall I compare thee to day %d?\n": false, "ROMEO:\nAy, %d.\n\n": false, "f() {\n\tg(%d)\n}\n": false, "%d,": false,
	} {
		if got := corpusOf(t, numbered(format, 300)).LooksLikeList(); got != want {
			t.Errorf("%q: got %v", format, got)
		}
	}
}

func TestAnExpectedEncodingYieldsToUnicode(t *testing.T) {
	gbk := strings.Repeat("\xc4\xe3\xba\xc3", 20)
	for _, test := range []struct{ text, expected, want string }{
		{gbk, "gbk", "gbk"}, {"plain", "gbk", "gbk"}, {"你好", "gbk", "utf-8"}, {"\xff\xfea\x00", "gbk", "utf-16le"},
		{gbk, "windows-1252", "bytes"}, {gbk, "utf-8", "bytes"}, {gbk, "unheard-of", "bytes"},
	} {
		if c, _ := load(t, "-", LoadOptions{Expected: test.expected, Stdin: strings.NewReader(test.text)}); c.Encoding != test.want {
			t.Errorf("%+v: got %s", test, c.Encoding)
		}
	}
}

func TestMemoryFollowsTheDistinctItems(t *testing.T) {
	const repeats = 3*roundSlots - 100
	c := listOf(t, strings.Repeat("ok\n", repeats)+numbered("%d\n", 200)+strings.Repeat("fine\n", 1000))
	splits, err := c.Split(50, 50, 1, 0)
	must(t, err)
	if slots := len(splits.Train.packing.dealt); c.ids.len() > c.Len() || slots > roundSlots {
		t.Errorf("%d distinct items take %d ids and %d slots", c.ItemCount(), c.ids.len(), slots)
	}
	inputs, targets := make([]int32, 2500), make([]int32, 2500)
	got, want := make([]int, c.Vocab.Size()), c.SymbolCounts()
	want[c.Vocab.ids['\n']] = repeats + 1200
	for i := range splits.Train.Len() {
		splits.Train.Fill(splits.Train.Len()+i, inputs, targets)
		for _, id := range targets {
			if id != NoTarget {
				got[id]++
			}
		}
	}
	if !slices.Equal(got, want) || want[c.Vocab.ids['k']] != repeats {
		t.Errorf("an epoch has the symbols %v times, and the list %v", got, want)
	}
}

func TestLabelsAndTheDigestFollowTheCounts(t *testing.T) {
	read := func(rows string, unique bool) *Corpus {
		table := strings.NewReader("a,b\n" + rows)
		c, _ := load(t, "-", LoadOptions{Column: "a", Label: "b", Unique: unique, Stdin: table})
		return c
	}
	once, twice := "x,cat\ny,dog\n", "x,cat\ny,dog\nx,cat\n"
	if read(twice, false).LabelCounts()["cat"] != 2 || read(twice, true).LabelCounts()["cat"] != 1 {
		t.Error("a label must count as often as its items do")
	}
	if read(twice, false).SHA256 == read(once, false).SHA256 || read(twice, true).SHA256 != read(once, false).SHA256 {
		t.Error("a repeat must change the digest if it counts, and only then")
	}
}
