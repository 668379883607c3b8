package data

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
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
	size := b.rows * b.steps
	inputs, targets, resets, since := make([]int32, size), make([]int32, size), make([]bool, size), make([]int32, b.rows)
	for i := range b.Len() {
		if b.FillWithResets(i, inputs, targets, resets); slices.Max(targets) == NoTarget {
			t.Fatalf("batch %d is empty", i)
		}
		for k, target := range targets {
			if resets[k] || i == 0 && k < b.rows {
				since[k%b.rows] = inputs[k]
			}
			if target != NoTarget {
				all = append(all, prediction{target, inputs[k], since[k%b.rows]})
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
		h := Holdout{TrainFrac: 0.6, ValFrac: 0.3, Tail: rapid.Bool().Draw(r, "tail"), Rows: size.Draw(r, "Rows"), Steps: size.Draw(r, "Steps")}
		want, err := c.SplitBy(h.Rows, h.Steps, Holdout{TrainFrac: h.TrainFrac, ValFrac: h.ValFrac, Tail: h.Tail})
		must(t, err)
		got, err := c.SplitBy(size.Draw(r, "rows"), size.Draw(r, "steps"), h)
		must(t, err)
		if !slices.Equal(predictionsOf(r, got.Val), predictionsOf(r, want.Val)) || !slices.Equal(predictionsOf(r, got.Test), predictionsOf(r, want.Test)) {
			r.Fatal("the held-out symbols, or their contexts, differ")
		}
		trained := distinctTargets(r, got.Train)
		if !slices.Equal(trained, distinctTargets(r, want.Train)) {
			r.Fatal("other symbols are trained on")
		}
		if repeats := len(predictionsOf(r, got.Train)) - len(trained); repeats >= got.Train.rows*got.Train.steps {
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
		s, err := c.SplitBy(7, 11, Holdout{TrainFrac: test.train, ValFrac: test.val, Tail: true})
		must(t, err)
		ends := []int{1, test.cuts[0], test.cuts[1], c.Len()}
		for i, split := range []Batches{s.Train, s.Val, s.Test} {
			if !slices.Equal(distinctTargets(t, split), idsFrom(ends[i], ends[i+1])) {
				t.Errorf("%+v: split %d does not predict symbols %d to %d", test, i, ends[i], ends[i+1]-1)
			}
		}
	}
	_, err := c.SplitBy(1, 1, Holdout{TrainFrac: 1e-4, Tail: true})
	wantError(t, err, "too small")
}

func TestValidationOnAnotherText(t *testing.T) {
	path := t.TempDir() + "/val.txt"
	writeFile(t, path, countingText(0, 600))
	c, _ := load(t, "-", LoadOptions{Val: path, Stdin: strings.NewReader(countingText(600, 400))})
	s, err := c.Split(3, 7, 0.5, 0.1)
	must(t, err)
	if !slices.Equal(distinctTargets(t, s.Train), idsFrom(601, 1000)) || !slices.Equal(distinctTargets(t, s.Val), idsFrom(1, 600)) || s.Test.Len() != 0 {
		t.Error("each text must be used whole, under one vocabulary")
	}

	writeFile(t, path, "zoe\nyan\n")
	c, _ = load(t, "-", LoadOptions{Lines: true, Val: path, Stdin: strings.NewReader("ann\nbo\n")})
	s, err = c.Split(2, 3, 0.5, 0.1)
	must(t, err)
	if got := slices.Concat(sorted(epochOf(t, s.Train, 0)), sorted(epochOf(t, s.Val, 0))); strings.Join(got, "") != "ann\nbo\nyan\nzoe\n" {
		t.Errorf("the lists give %q", got)
	}

	for text, want := range map[string]string{"": "is empty", "a": "one symbol", strings.Repeat("\xc4\xe3\xba\xc3", 20): "read as bytes"} {
		writeFile(t, path, text)
		_, err = Load(t.Context(), "-", LoadOptions{Val: path, Stdin: strings.NewReader("some text")})
		wantError(t, err, "validation text", want)
	}
	_, err = Load(t.Context(), "-", LoadOptions{Val: "-"})
	wantError(t, err, "cannot be both")
}
