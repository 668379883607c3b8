package data

import (
	"slices"
	"strings"
	"testing"
)

// Each symbol of this text is unique, so its id is its place.
func TestShuffledChunksCoverTheTrainingTextOnce(t *testing.T) {
	const length, rows, steps, chunk = 1200, 4, 5, 3
	var text strings.Builder
	for i := range length {
		text.WriteRune(rune(0x4e00 + i))
	}
	corpus, err := Load(t.Context(), "-", LoadOptions{Encoding: "utf-8", Stdin: strings.NewReader(text.String())})
	if err != nil {
		t.Fatal(err)
	}
	splits, err := corpus.Split(rows, steps, 0.9, 0.1)
	if err != nil {
		t.Fatal(err)
	}
	// epoch returns the targets in order, and how many chunks there were.
	epoch := func(b Batches, number int) (all []int32, starts int) {
		inputs, targets, resets := make([]int32, rows*steps), make([]int32, rows*steps), make([]bool, rows*steps)
		for i := range b.Len() {
			last := slices.Clone(targets[rows*(steps-1):])
			b.FillWithResets(number*b.Len()+i, inputs, targets, resets)
			for row := range rows {
				if resets[row] {
					starts++
				} else if i > 0 && inputs[row] != last[row] && !slices.Contains([]int32{0, 300, 600, 900}, inputs[row]) { // or a strip starts
					t.Fatalf("row %d jumps from %d to %d without a reset", row, last[row], inputs[row])
				}
			}
			all = append(all, targets...)
		}
		return all, starts
	}
	plain, _ := epoch(splits.Train, 0)
	shuffled := splits.Train.Shuffled(chunk)
	first, starts := epoch(shuffled, 0)
	second, _ := epoch(shuffled, 1)
	again, _ := epoch(shuffled, 0)
	if slices.Equal(first, second) || !slices.Equal(first, again) || starts != len(plain)/steps/chunk {
		t.Errorf("epochs should differ and repeat, with a reset for each chunk; there are %d", starts)
	}
	for _, targets := range [][]int32{first, second} {
		if !slices.Equal(slices.Sorted(slices.Values(targets)), slices.Sorted(slices.Values(plain))) {
			t.Error("an epoch does not predict each training symbol once")
		}
	}
}
