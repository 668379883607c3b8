package data

import (
	"slices"
	"strings"
	"testing"
)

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
		s, err := c.Split(rows, steps, 1, 0)
		must(t, err)
		if used := float64(c.Len()) / float64(s.Train.Len()*rows*steps); used < 0.8 {
			t.Errorf("%s: only %.2f of the positions are used", name, used)
		}

		// Each symbol is predicted once from the one before, and a row that jumps is reset.
		var got, want []string
		inputs, targets, resets, last := make([]int32, rows*steps), make([]int32, rows*steps), make([]bool, rows*steps), make([]int32, rows)
		for i := range s.Train.Len() {
			s.Train.FillWithResets(s.Train.Len()+i, inputs, targets, resets)
			for k, target := range targets {
				if !resets[k] && (inputs[k] != last[k%rows] || inputs[k] == c.Vocab.ids['\n']) {
					t.Fatalf("%s: position %d of batch %d lacks a reset", name, k, i)
				}
				if last[k%rows] = target; target != NoTarget {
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
	s, err := c.Split(50, 50, 1, 0)
	must(t, err)
	if got := epochOf(t, s.Train, 0); len(got) != 7 {
		t.Errorf("got %d items", len(got))
	}
}

func TestAnOutlierIsPointedOut(t *testing.T) {
	for length, want := range map[int]string{
		100:  "",
		4110: `standard input has an item of 4110 symbols, 51% of the list, where the median is 3; it begins "xxxxxxxxxxxxxxxxxxxx". Remove it if it does not belong`,
	} {
		text := numbered("%d\n", 1000) + strings.Repeat("x", length)
		if _, notices := load(t, "-", LoadOptions{Lines: true, Stdin: strings.NewReader(text)}); strings.TrimSpace(notices) != want {
			t.Errorf("an item of %d gets the notices %q", length, notices)
		}
	}
}
