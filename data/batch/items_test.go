package batch

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/charrnn/charrnn/data"
	"github.com/charrnn/charrnn/data/corpus"
)

func withSeed(b Batches, seed uint64) Batches {
	b.shape.Seed = seed
	return trainingItems(b.corpus, b.items, b.shape)
}

// epochOf reads an epoch's items back, row after row, and fails unless each row is whole items
// and then padding.
func epochOf(t rapid.TB, b Batches, epoch int) (items []string) {
	inputs, targets := make([]int32, b.shape.Rows*b.shape.Steps), make([]int32, b.shape.Rows*b.shape.Steps)
	newline := idOf(b.corpus, '\n')
	rows, last := make([][]byte, b.shape.Rows), slices.Repeat([]int32{newline}, b.shape.Rows)
	for i := range b.Len() {
		b.Fill(epoch*b.Len()+i, inputs, targets, nil)
		if slices.Max(targets) == NoTarget {
			t.Fatalf("batch %d is empty", i)
		}
		for k, target := range targets {
			row := k % b.shape.Rows
			if last[row] == NoTarget && target == NoTarget {
				continue
			}
			if inputs[k] != last[row] || target == NoTarget && last[row] != newline {
				t.Fatalf("in row %d of batch %d, %d is followed by %d and %d", row, i, last[row], inputs[k], target)
			}
			last[row] = target
			if target != NoTarget {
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
		splits, err := splitBy(listOf(t, strings.Join(lines, "")), rows, steps, 0.6, 0.2)
		must(t, err)
		train := withSeed(splits.Train, rapid.Uint64().Draw(r, "seed"))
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
		splits, err := splitBy(listOf(t, text), 10, 8, 0.95, 0.05)
		must(t, err)
		return splits
	}
	s := split(text)
	first, second := epochOf(t, s.Train, 0), epochOf(t, s.Train, 1)
	reseeded := epochOf(t, withSeed(s.Train, 1), 1)
	if slices.Equal(first, second) || slices.Equal(second, reseeded) ||
		slices.Equal(sorted(first[:150]), sorted(second[:150])) {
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

func TestMemoryFollowsTheDistinctItems(t *testing.T) {
	const repeats = 3*roundSlots - 100
	c := listOf(t, strings.Repeat("ok\n", repeats)+numbered("%d\n", 200)+strings.Repeat("fine\n", 1000))
	splits, err := splitBy(c, 50, 50, 1, 0)
	must(t, err)
	if slots := len(splits.Train.layout.(*packing).dealt); slots > roundSlots {
		t.Errorf("%d distinct items take %d slots", c.ItemCount(), slots)
	}
	inputs, targets := make([]int32, 2500), make([]int32, 2500)
	got, want := make([]int, c.Vocab.Size()), c.SymbolCounts()
	want[idOf(c, '\n')] = repeats + 1200
	for i := range splits.Train.Len() {
		splits.Train.Fill(splits.Train.Len()+i, inputs, targets, nil)
		for _, id := range targets {
			if id != NoTarget {
				got[id]++
			}
		}
	}
	if !slices.Equal(got, want) || want[idOf(c, 'k')] != repeats {
		t.Errorf("an epoch has the symbols %v times, and the list %v", got, want)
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
	c := load(t, "", corpus.Options{Data: dir, Items: "paragraph", Label: "file"})
	if got := c.LabelCounts(); !maps.Equal(got, map[string]int{"x": 200, "y": 200}) {
		t.Fatalf("counted %v", got)
	}
	// A model that knows other labels numbers these differently.
	earlier, err := data.NewVocab([]rune{-3, 'q', -2}, false, []string{"z", "y"})
	must(t, err)
	vocab, err := earlier.Extend(c.Vocab)
	must(t, err)
	must(t, c.Remap(vocab))
	end, _ := vocab.EndID()
	splits, err := splitBy(c, 1, c.Len(), 0.5, 0.5)
	must(t, err)
	for _, split := range []struct {
		batches                      Batches
		minUnlabelled, maxUnlabelled int
	}{{splits.Train, 10, 35}, {splits.Val, 0, 0}} {
		inputs, targets, resets := make([]int32, c.Len()), make([]int32, c.Len()), make([]bool, c.Len())
		split.batches.Fill(0, inputs, targets, resets)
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

func TestLongItemsAreSharedAmongRows(t *testing.T) {
	const rows, steps = 10, 8
	var stories strings.Builder
	for i := range 13 {
		stories.WriteString(countingText(i, 2000+100*i) + "\n")
	}
	for name, text := range map[string]string{
		"one outlier":     numbered("%d\n", 1000) + countingText(0, 5000) + "\n",
		"a small outlier": numbered("%d\n", 300) + countingText(0, 900) + "\n",
		"all long":        stories.String(),
	} {
		c := listOf(t, text)
		s, err := splitBy(c, rows, steps, 1, 0)
		must(t, err)
		if used := float64(c.Len()) / float64(s.Train.Len()*rows*steps); used < 0.8 {
			t.Errorf("%s: only %.2f of the positions are used", name, used)
		}

		// Each symbol is predicted once from the one before, and a row that jumps is reset.
		var got, want []string
		inputs, targets, resets := make([]int32, rows*steps), make([]int32, rows*steps), make([]bool, rows*steps)
		last := make([]int32, rows)
		for i := range s.Train.Len() {
			s.Train.Fill(s.Train.Len()+i, inputs, targets, resets)
			for k, target := range targets {
				if !resets[k] && (inputs[k] != last[k%rows] || inputs[k] == idOf(c, '\n')) {
					t.Fatalf("%s: position %d of batch %d lacks a reset", name, k, i)
				}
				last[k%rows] = target
				if target != NoTarget {
					got = append(got, string(c.Vocab.Append(c.Vocab.Append(nil, inputs[k]), target)))
				}
			}
		}
		symbols := []rune("\n" + text)
		for i := range len(symbols) - 1 {
			want = append(want, string(symbols[i:i+2]))
		}
		if !slices.Equal(sorted(got), sorted(want)) {
			t.Errorf("%s: the pairs of input and target are not the list's", name)
		}
	}
}

func TestOrdinaryItemsAreNeverCut(t *testing.T) {
	// Fewer items than rows cannot be level.
	c := listOf(t, numbered("%0600d\n", 6)+strings.Repeat("x", 1000))
	s, err := splitBy(c, 50, 50, 1, 0)
	must(t, err)
	if got := epochOf(t, s.Train, 0); len(got) != 7 {
		t.Errorf("got %d items", len(got))
	}
}
