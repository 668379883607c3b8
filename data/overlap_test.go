package data

import (
	"math"
	"strings"
	"testing"
)

func TestOverlap(t *testing.T) {
	whole := func(c *Corpus) Batches {
		s, err := c.SplitBy(3, 5, Holdout{TrainFrac: 1, Tail: true})
		must(t, err)
		return s.Train
	}
	text := func(first, n int) Batches { return whole(corpusOf(t, countingText(first, n))) }
	lines := numbered("%03d\n", 400)
	for name, test := range map[string]struct {
		heldOut, trained Batches
		want             float64
	}{
		"apart":             {text(0, 1000), text(1000, 1000), 0},
		"inside":            {text(5000, 10_000), text(0, 20_000), 1},
		"a quarter":         {text(0, 10_000), text(7500, 5000), 0.25},
		"only short runs":   {text(0, 1000), whole(corpusOf(t, strings.Repeat(countingText(500, 60), 9))), 0},
		"two lists":         {whole(listOf(t, lines)), whole(listOf(t, lines[:400])), 0.25},
		"a list and a text": {whole(listOf(t, lines)), whole(corpusOf(t, lines[:800])), 0.5},
	} {
		if got := test.heldOut.Overlap(test.trained); math.Abs(got-test.want) > 0.01 {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
