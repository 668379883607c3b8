package batch

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/charrnn/charrnn/data/corpus"
)

// countingText has n different symbols in order, so that an id is also a place in the text.
func countingText(first, n int) string {
	var text strings.Builder
	for i := range n {
		text.WriteRune(rune(0x4e00 + first + i))
	}
	return text.String()
}

// prediction is a target, its input, and the input at which its row last had a zero state.
type prediction struct{ target, input, since int32 }

// predictionsOf returns an epoch's predictions in order of target, and fails if a batch has none.
func predictionsOf(t rapid.TB, b Batches) (all []prediction) {
	size := b.shape.Rows * b.shape.Steps
	inputs, targets, resets := make([]int32, size), make([]int32, size), make([]bool, size)
	since := make([]int32, b.shape.Rows)
	for i := range b.Len() {
		b.Fill(i, inputs, targets, resets)
		if slices.Max(targets) == NoTarget {
			t.Fatalf("batch %d is empty", i)
		}
		for k, target := range targets {
			if resets[k] || i == 0 && k < b.shape.Rows {
				since[k%b.shape.Rows] = inputs[k]
			}
			if target != NoTarget {
				all = append(all, prediction{target, inputs[k], since[k%b.shape.Rows]})
			}
		}
	}
	slices.SortFunc(all, func(a, b prediction) int { return int(a.target - b.target) })
	return all
}

func distinctTargets(t rapid.TB, b Batches) (targets []int32) {
	for _, p := range predictionsOf(t, b) {
		if p.target != p.input+1 && p.target != 0 {
			t.Fatalf("symbol %d is predicted from symbol %d", p.target, p.input)
		}
		targets = append(targets, p.target)
	}
	return slices.Compact(targets)
}

func idsFrom(from, to int) (ids []int32) {
	for id := from; id < to; id++ {
		ids = append(ids, int32(id))
	}
	return ids
}

func TestTheBatchDoesNotMoveHeldOutText(t *testing.T) {
	c := corpusOf(t, countingText(0, 3001))
	rapid.Check(t, func(r *rapid.T) {
		size := rapid.IntRange(1, 12)
		h := Holdout{TrainFrac: 0.6, ValFrac: 0.3, Tail: rapid.Bool().Draw(r, "tail")}
		first := Shape{Rows: size.Draw(r, "Rows"), Steps: size.Draw(r, "Steps")}
		want, err := Split(c, first, h)
		must(t, err)
		h.Rows, h.Steps = first.Rows, first.Steps
		got, err := Split(c, Shape{Rows: size.Draw(r, "rows"), Steps: size.Draw(r, "steps")}, h)
		must(t, err)
		if !slices.Equal(predictionsOf(r, got.Val), predictionsOf(r, want.Val)) ||
			!slices.Equal(predictionsOf(r, got.Test), predictionsOf(r, want.Test)) {
			r.Fatal("the held-out symbols, or their contexts, differ")
		}
		trained := distinctTargets(r, got.Train)
		if !slices.Equal(trained, distinctTargets(r, want.Train)) {
			r.Fatal("other symbols are trained on")
		}
		repeats := len(predictionsOf(r, got.Train)) - len(trained)
		if repeats >= got.Train.shape.Rows*got.Train.shape.Steps {
			r.Fatalf("an epoch repeats %d symbols", repeats)
		}
	})
}

func TestTheTailIsCutBySymbols(t *testing.T) {
	c := corpusOf(t, countingText(0, 3001))
	for _, test := range []struct {
		train, val float64
		cuts       [2]int
	}{{0.9, 0.1, [2]int{2700, 3001}}, {0.5, 0.3, [2]int{1500, 2400}}, {1, 0, [2]int{3001, 3001}}} {
		s, err := Split(c, Shape{Rows: 7, Steps: 11}, Holdout{TrainFrac: test.train, ValFrac: test.val, Tail: true})
		must(t, err)
		ends := []int{1, test.cuts[0], test.cuts[1], c.Len()}
		for i, split := range []Batches{s.Train, s.Val, s.Test} {
			if !slices.Equal(distinctTargets(t, split), idsFrom(ends[i], ends[i+1])) {
				t.Errorf("%+v: split %d does not predict symbols %d to %d", test, i, ends[i], ends[i+1]-1)
			}
		}
	}
	_, err := Split(c, Shape{Rows: 1, Steps: 1}, Holdout{TrainFrac: 1e-4, Tail: true})
	wantError(t, err, "too small")
}

func TestValidationOnAnotherText(t *testing.T) {
	path := t.TempDir() + "/val.txt"
	writeFile(t, path, countingText(0, 600))
	c := load(t, countingText(600, 400), corpus.Options{ValData: path})
	s, err := splitBy(c, 3, 7, 0.5, 0.1)
	must(t, err)
	if !slices.Equal(distinctTargets(t, s.Train), idsFrom(601, 1000)) ||
		!slices.Equal(distinctTargets(t, s.Val), idsFrom(1, 600)) || s.Test.Len() != 0 {
		t.Error("each text must be used whole, under one vocabulary")
	}

	writeFile(t, path, "zoe\nyan\n")
	c = load(t, "ann\nbo\n", corpus.Options{Lines: true, ValData: path})
	s, err = splitBy(c, 2, 3, 0.5, 0.1)
	must(t, err)
	got := slices.Concat(sorted(epochOf(t, s.Train, 0)), sorted(epochOf(t, s.Val, 0)))
	if strings.Join(got, "") != "ann\nbo\nyan\nzoe\n" {
		t.Errorf("the lists give %q", got)
	}
}

// Each symbol of this text is unique, so its id is its place.
func TestShuffledChunksCoverTheTrainingTextOnce(t *testing.T) {
	const length, rows, steps, chunk = 1200, 4, 5, 3
	c := corpusOf(t, countingText(0, length))
	splits, err := splitBy(c, rows, steps, 0.9, 0.1)
	must(t, err)
	// epoch returns the targets in order, and how many chunks there were.
	epoch := func(b Batches, number int) (all []int32, starts int) {
		inputs, targets, resets := make([]int32, rows*steps), make([]int32, rows*steps), make([]bool, rows*steps)
		for i := range b.Len() {
			last := slices.Clone(targets[rows*(steps-1):])
			b.Fill(number*b.Len()+i, inputs, targets, resets)
			for row := range rows {
				startsStrip := inputs[row]%(length/rows) == 0
				if resets[row] {
					starts++
				} else if i > 0 && inputs[row] != last[row] && !startsStrip {
					t.Fatalf("row %d jumps from %d to %d without a reset", row, last[row], inputs[row])
				}
			}
			all = append(all, targets...)
		}
		return all, starts
	}
	plain, _ := epoch(splits.Train, 0)
	shuffled := trainingText(c, splits.Train.text, Shape{Rows: rows, Steps: steps, Shuffle: chunk})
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
