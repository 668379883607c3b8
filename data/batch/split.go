package batch

import (
	"cmp"
	"fmt"
	"math"

	"github.com/charrnn/charrnn/data/corpus"
)

// Splits divides a corpus's batches by purpose. Val and Test may be empty.
type Splits struct {
	Train, Val, Test Batches
}

// Holdout says which part of a corpus is kept from training.
type Holdout struct {
	TrainFrac, ValFrac float64
	// Tail cuts a text by symbols, as nanoGPT does: the first floor(TrainFrac*Len) train.
	Tail bool
	// Without Tail, a text is cut as for batches of this shape. 0 stands for the batches' own.
	Rows, Steps int
	// PartsLabels lets a list's cut fall between two labels of one text. Runs in checkpoints of format 2 were cut so.
	PartsLabels bool
}

// fractionSlack absorbs rounding, such as that of a train_frac computed as 1 - val_frac.
const fractionSlack = 1e-9

// Split cuts c as char-rnn does. The text is cut to a multiple of Rows*Steps and viewed as that many rows, whose
// columns make n batches. The first floor(TrainFrac*n) train. Validation takes the rest if the fractions add up to 1,
// and otherwise floor(ValFrac*n), but at least one unless ValFrac is 0. Test takes what is left. No held-out symbol is
// a target in training, and each is a target once in its own split.
//
// For a list, n counts distinct items. The rarest are held out, and a text with several labels stays on one side.
// A corpus with a Val trains whole, whatever the fractions. The shape and the fractions must be valid options.
func Split(c *corpus.Corpus, shape Shape, h Holdout) (Splits, error) {
	if c.List != nil {
		return splitList(c, shape, h)
	}
	h.Rows, h.Steps = cmp.Or(h.Rows, shape.Rows), cmp.Or(h.Steps, shape.Steps)
	var train, val, test passages
	switch {
	case c.Val != nil:
		train, val = contiguous(0, c.Len()), contiguous(0, c.Val.Len())
	case h.Tail:
		trained, validated := splitSizes(c.Len(), h)
		valEnd := trained + validated
		train, val, test = contiguous(0, trained), contiguous(trained, valEnd), contiguous(valEnd, c.Len())
	default:
		n := c.Len() / h.Rows / h.Steps
		if needed := minParts(h); float64(n) < needed {
			return Splits{}, fmt.Errorf("%s is too small: read %d symbols, and batches of %d x %d need %.0f; "+
				"use more text, or lower -batch_size and -seq_length",
				corpus.Describe(c.Source), c.Len(), h.Rows, h.Steps, needed*float64(h.Rows)*float64(h.Steps))
		}
		trained, validated := splitSizes(n, h)
		valEnd := trained + validated
		train, val, test = h.columns(n, 0, trained), h.columns(n, trained, valEnd), h.columns(n, valEnd, n)
	}
	if train.total == 0 {
		return Splits{}, fmt.Errorf("%s is too small: read %d symbols, which leaves none to train on; "+
			"use more text, or raise -train_frac", corpus.Describe(c.Source), c.Len())
	}
	return Splits{
		Train: trainingText(c, train, shape),
		Val:   heldOutText(cmp.Or(c.Val, c), val, shape),
		Test:  heldOutText(c, test, shape),
	}, nil
}

// columns is the same strip of every row: batches from to to-1 of n.
func (h Holdout) columns(n, from, to int) passages {
	length := (to - from) * h.Steps
	return passages{
		first: from * h.Steps, stride: n * h.Steps, length: length, total: h.Rows * length, wrap: h.Rows * n * h.Steps,
	}
}

func splitList(c *corpus.Corpus, shape Shape, h Holdout) (Splits, error) {
	items := c.List.Items
	if c.Val != nil {
		return Splits{Train: trainingItems(c, items, shape), Val: heldOutItems(c.Val, c.Val.List.Items, shape)}, nil
	}
	if needed := minParts(h); float64(len(items)) < needed {
		return Splits{}, fmt.Errorf("%s is too small: it has %d distinct items, and these shares need %.0f; "+
			"use a longer list, or raise -train_frac", corpus.Describe(c.Source), len(items), needed)
	}
	trainEnd, val := splitSizes(len(items), h)
	valEnd := trainEnd + val
	if !h.PartsLabels {
		trainEnd, valEnd = betweenTexts(items, trainEnd, -1), betweenTexts(items, valEnd, 1)
		if val == 0 {
			valEnd = trainEnd
		}
	}
	if trainEnd == 0 {
		return Splits{}, fmt.Errorf("%s has too few different texts to hold one out; use a longer list, or -val_frac 0",
			corpus.Describe(c.Source))
	}
	return Splits{
		Train: trainingItems(c, items[:trainEnd], shape),
		Val:   heldOutItems(c, items[trainEnd:valEnd], shape),
		Test:  heldOutItems(c, items[valEnd:], shape),
	}, nil
}

// betweenTexts moves a cut in a direction, 1 or -1, until it parts no text from its other labels.
func betweenTexts(items []corpus.Item, cut, direction int) int {
	for cut > 0 && cut < len(items) && items[cut-1].Hash == items[cut].Hash {
		cut += direction
	}
	return cut
}

// splitSizes divides n batches, symbols or items.
func splitSizes(n int, h Holdout) (train, val int) {
	train = min(int(h.TrainFrac*float64(n)), n)
	if h.ValFrac > 0 {
		train = min(train, n-1)
		val = max(int(h.ValFrac*float64(n)), 1)
		if h.TrainFrac+h.ValFrac >= 1-fractionSlack {
			val = n - train
		}
	}
	return train, val
}

// minParts is the smallest n for which training gets at least one part, and so does validation if it has a share.
func minParts(h Holdout) float64 {
	n := math.Floor(1 / h.TrainFrac)
	if n*h.TrainFrac < 1 {
		n++
	}
	if h.ValFrac > 0 {
		return max(n, 2)
	}
	return n
}
