package data

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func blankCorpus(length int) *Corpus {
	return &Corpus{ids: packedIDs{&pagedBytes{length: int64(length)}, 1}}
}

func sizesOf(s Splits) [3]int { return [3]int{s.Train.Len(), s.Val.Len(), s.Test.Len()} }

func TestSplitSizes(t *testing.T) {
	for _, test := range []struct {
		length     int
		train, val float64
		want       [3]int
	}{
		{1_115_394, 0.95, 0.05, [3]int{423, 23, 0}},
		{1_115_394, 0.9, 0.05, [3]int{401, 22, 23}},
		{1_115_394, 1, 0, [3]int{446, 0, 0}},
		{1_115_394, 0.95, 0, [3]int{423, 0, 23}},
		{25_000, 0.5, 0.01, [3]int{5, 1, 4}},
		{24_999, 0.95, 0.05, [3]int{8, 1, 0}},
		{25_000, 0.95, 0.05, [3]int{9, 1, 0}},
		{25_001, 0.95, 0.05, [3]int{9, 1, 0}},
		{25_000, 0.75, 0.25 - 1e-15, [3]int{7, 3, 0}},
		{25_000, 1, 1e-20, [3]int{9, 1, 0}},
		{250_000, 0.29, 0.57, [3]int{28, 56, 16}}, // as in Lua, the products fall just short
	} {
		s, err := blankCorpus(test.length).Split(50, 50, test.train, test.val)
		if err != nil || sizesOf(s) != test.want {
			t.Errorf("%+v: got %v, %v", test, sizesOf(s), err)
		}
	}
}

func TestSplitRefuses(t *testing.T) {
	c := blankCorpus(5)
	_, err := c.Split(50, 50, 0.95, 0.05)
	wantError(t, err, "read 5 symbols", "need 5000")
	_, err = c.Split(math.MaxInt, math.MaxInt, 1e-300, 0)
	wantError(t, err, "too small")
	_, err = c.Split(0, 1, 1, 0)
	wantError(t, err, "batch_size")
	for _, f := range [][2]float64{{0, 1}, {0.9, 0.2}, {1, -0.1}, {math.NaN(), 0}, {0.5, math.NaN()}} {
		_, err = c.Split(1, 1, f[0], f[1])
		wantError(t, err, "train_frac")
	}
}

func TestTheSizeNeededIsExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows, steps := rapid.IntRange(1, 4).Draw(t, "rows"), rapid.IntRange(1, 4).Draw(t, "steps")
		percent := rapid.IntRange(1, 100).Draw(t, "train")
		train, val := float64(percent)/100, float64(rapid.IntRange(0, 100-percent).Draw(t, "val"))/100
		needed := int(minParts(train, val)) * rows * steps
		if _, err := blankCorpus(needed-1).Split(rows, steps, train, val); err == nil {
			t.Fatalf("fewer than %d symbols will do", needed)
		}
		s, err := blankCorpus(needed+rapid.IntRange(0, 50).Draw(t, "extra")).Split(rows, steps, train, val)
		if err != nil || s.Train.Len() < 1 || (s.Val.Len() > 0) != (val > 0) || s.Test.Len() < 0 {
			t.Fatalf("got %v, %v", sizesOf(s), err)
		}
	})
}

func TestFill(t *testing.T) {
	// The rows are abcdefgh and ijklmnop; q is cut off, so a follows p.
	c := corpusOf(t, "abcdefghijklmnopq")
	s, err := c.Split(2, 2, 0.5, 0.25)
	must(t, err)
	inputs, targets := make([]int32, 4), make([]int32, 4)
	spell := func(ids []int32) (text []byte) {
		for _, id := range ids {
			text = c.Vocab.Append(text, id)
		}
		return text
	}
	var got []string
	for _, batches := range []Batches{s.Train, s.Val, s.Test} {
		for i := range batches.Len() {
			batches.Fill(i, inputs, targets)
			got = append(got, fmt.Sprintf("%s>%s", spell(inputs), spell(targets)))
		}
	}
	if want := []string{"aibj>bjck", "ckdl>dlem", "emfn>fngo", "gohp>hpia"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if allocs := testing.AllocsPerRun(10, func() { s.Train.Fill(1, inputs, targets) }); allocs != 0 {
		t.Errorf("Fill allocates %v times", allocs)
	}
}
